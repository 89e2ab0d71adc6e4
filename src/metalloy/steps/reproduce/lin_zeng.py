"""Lin & Zeng's simulated trials: pooled log odds ratios against the joint logistic fit.

Counts are (trials, replicates, 2) arrays, with the control arm first.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from metalloy.models.base import Fits, Floats
from metalloy.models.counts import TableLikelihood, log_odds
from metalloy.models.maximise import maximise
from metalloy.models.tails import Z_OF_95_PER_CENT
from metalloy.pooling.fixed import Fixed, inverse_variance
from metalloy.pooling.multivariate import pool_estimates
from metalloy.steps.reproduce.tables import Run, Table, published, side_by_side

_TABLE1_KEYS = ["beta1", "beta2", "p1", "p2", "n1", "n2"]
_TABLE1_REPLICATES, _TABLE1_PAPERS_REPLICATES = 100_000, 1_000_000
_TABLE1_TOLERANCES = {"mean": 0.004, "se": 0.003, "power": 0.007}
_TABLE2_REPLICATES = 10_000
_TABLE2_TOLERANCE = 0.02
# Replicates at a time, few enough for the arrays to stay in cache.
_BATCH = 10_000


def tables(run: Run) -> Iterator[Table]:
    yield table1(run, published("lin_zeng_table1"))
    yield table2(run, published("lin_zeng_table2"))


def table1(run: Run, cells: pl.DataFrame) -> Table:
    replicates = _TABLE1_PAPERS_REPLICATES if run.full else _TABLE1_REPLICATES
    ours = run.map(partial(_two_trials, run, replicates), cells.select(_TABLE1_KEYS).to_dicts())
    tolerance = pl.col("quantity").str.split("_").list.last().replace_strict(_TABLE1_TOLERANCES)
    rows = side_by_side(cells, ours, _TABLE1_KEYS, tolerance)
    return Table("lin_zeng_table1", rows, "published", "lin_zeng_table1", replicates)


def table2(run: Run, cells: pl.DataFrame) -> Table:
    ours = run.map(partial(_many_trials, run), cells["n"], cells["K"])
    rows = side_by_side(cells, ours, ["n", "K"], pl.lit(_TABLE2_TOLERANCE))
    return Table("lin_zeng_table2", rows, "published", "lin_zeng_table2", _TABLE2_REPLICATES)


def _two_trials(run: Run, replicates: int, cell: dict[str, float]) -> dict[str, float]:
    """Each patient is treated with probability p. Replicates with an empty cell are dropped."""
    random = run.generator(1, *(round(10 * value) for value in cell.values()))
    beta, share, size = (np.array([[cell[f"{x}1"]], [cell[f"{x}2"]]]) for x in ("beta", "p", "n"))
    risks = _risks(np.array([[0.0], [-1.0]]), beta)
    batches = []
    for _ in range(replicates // _BATCH):
        treated = random.binomial(size, share, (2, _BATCH))
        totals = np.stack([size - treated, treated], axis=-1)
        events = random.binomial(totals, risks)
        kept = _has_no_empty_cell(events, totals).all(axis=0)
        events, totals = events[:, kept], totals[:, kept]
        fits: list[Fixed | Fits] = [_pooled(events, totals), _joint(events, totals)]
        batches.append([(fit.beta, fit.standard_error) for fit in fits])

    results = dict(cell)
    for name, (estimates, errors) in zip(("summary", "ipd"), np.dstack(batches), strict=True):
        results[f"{name}_mean"] = estimates.mean()
        results[f"{name}_se"] = estimates.std(ddof=1)
        results[f"{name}_power"] = np.mean(np.abs(estimates) > Z_OF_95_PER_CENT * errors)
    return results


def _many_trials(run: Run, size: int, trials: int) -> dict[str, float]:
    """Variance ratios of joint to pooled estimates, in trials with two arms of equal size."""
    random, risks = run.generator(2, size, trials), _risks(np.array(-1.0), np.array(1.0))
    totals = np.full((trials, _TABLE2_REPLICATES, 2), size // 2)
    events = np.zeros_like(totals)
    # Trials are independent, so redrawing each one is the same as redrawing whole replicates.
    while (again := ~_has_no_empty_cell(events, totals)).any():
        events[again] = random.binomial(totals[again], risks)

    pooled = _pooled(events, totals).beta.var()
    pooled_with_intercept = pool_estimates(*log_odds(events, totals)).beta[:, 1].var()
    joint = _joint(events, totals).beta.var()
    one_intercept = TableLikelihood(events.sum(axis=0), totals.sum(axis=0)).fit().beta.var()
    return {
        "n": size,
        "K": trials,
        "RE1": one_intercept / pooled_with_intercept,
        "RE2": one_intercept / pooled,
        "RE3": joint / pooled,
    }


def _risks(intercept: Floats, effect: Floats) -> Floats:
    return 1.0 / (1.0 + np.exp(-np.stack([intercept, intercept + effect], axis=-1)))


def _has_no_empty_cell(events: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return np.all((events > 0) & (events < totals), axis=-1)


def _pooled(events: np.ndarray, totals: np.ndarray) -> Fixed:
    beta, covariance = log_odds(events, totals)
    return inverse_variance(beta[..., 1].T, np.sqrt(covariance[..., 1, 1]).T)


def _joint(events: np.ndarray, totals: np.ndarray) -> Fits:
    return maximise([TableLikelihood(*trial) for trial in zip(events, totals, strict=True)])
