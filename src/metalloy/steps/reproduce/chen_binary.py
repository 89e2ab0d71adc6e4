"""Chen et al.'s Tables 12 to 14: the logistic mixed model against pooling.

Too much of this design is guessed for the figures to be held to a tolerance.
"""

import logging
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from metalloy.models.base import Floats
from metalloy.models.mixed.design import Design, StudyRows
from metalloy.models.mixed.logistic import fit_each_logistic, fit_logistic_mixed
from metalloy.models.roots import roots_of
from metalloy.pooling.fixed import inverse_variance
from metalloy.pooling.multivariate import pool_estimates
from metalloy.steps.reproduce.chen_design import (
    BETWEEN,
    REPLICATES,
    RHO_RANGES,
    TRUE_EFFECT,
    USUAL_RHO,
    covariates,
    performance,
)
from metalloy.steps.reproduce.tables import Run, Table, published, side_by_side

log = logging.getLogger(__name__)

DEFAULT_CELLS = (pl.col("rho_x") == USUAL_RHO) & (pl.col("K") == 30) & (pl.col("n") <= 500)

_MEANS = np.array([0.0, 0.0, 1.0, TRUE_EFFECT])
_X2_SD = 0.14


def tables(
    run: Run, subset: pl.Expr = DEFAULT_CELLS, replicates: int = REPLICATES
) -> Iterator[Table]:
    cells = published("chen_table14").filter(subset | run.full)
    cells = cells.sort(pl.col("n") * pl.col("K"), descending=True)
    ours = list(
        run.map(partial(_simulate, run, replicates), cells["rho_x"], cells["n"], cells["K"])
    )
    usual = [cell for cell in ours if cell["rho_x"] == USUAL_RHO]
    multivariate = [cell | {"relative_efficiency": cell["multivariate"]} for cell in ours]
    for name, found, keys in (
        ("chen_table12", usual, ["K", "n"]),
        ("chen_table13", usual, ["n", "K"]),
        ("chen_table14", multivariate, ["rho_x", "n", "K"]),
    ):
        rows = side_by_side(published(name), found, keys, pl.lit(None, pl.Float64))
        yield Table(name, rows, "inferred", name, replicates)


def _simulate(run: Run, replicates: int, rho: str, size: int, count: int) -> dict[str, Any]:
    random = run.generator(12, list(RHO_RANGES).index(rho), size, count)
    results = np.empty((replicates, 5))
    for result in results:
        large = _draw(random, rho, count // 5, 3 * size)
        result[:] = _analyse(Design.of(large + _draw(random, rho, count - len(large), size)))
    fitted = np.isfinite(results).all(axis=1)
    if not fitted.all():
        log.warning("K = %d, n = %d: %d replicates have no fit.", count, size, (~fitted).sum())
    joint, joint_error, summary, summary_error, multivariate = results[fitted].T
    cell = {"rho_x": rho, "n": size, "K": count, "multivariate": multivariate.var() / joint.var()}
    return cell | performance((joint, joint_error), (summary, summary_error))


def _draw(random: np.random.Generator, rho: str, count: int, size: int) -> list[StudyRows]:
    x1, x2 = covariates(random, rho, count, size)
    terms = np.stack([x1, _X2_SD * x2, _X2_SD * x1 * x2], axis=1)
    beta = _MEANS + random.standard_normal((count, 4)) @ roots_of(BETWEEN)
    log_odds = beta[:, :1] + (beta[:, None, 1:] @ terms)[:, 0]
    cases = random.random(log_odds.shape) * (1.0 + np.exp(-log_odds)) < 1.0
    nothing = np.empty((size, 0))
    return [StudyRows(y, x.T, nothing, nothing) for y, x in zip(cases, terms, strict=True)]


def _analyse(design: Design) -> Floats:
    """The joint, univariate and multivariate effects, with the first two's standard errors."""
    joint, (beta, covariance) = fit_logistic_mixed(design), fit_each_logistic(design)
    errors = np.sqrt(covariance[None, :, 3, 3])
    summary = inverse_variance(beta[None, :, 3], errors, joint.between[:, 3, 3])
    multivariate = pool_estimates(beta[:, None], covariance[:, None], joint.between)
    joint_effect = (joint.beta[:, 3], np.sqrt(joint.covariance[:, 3, 3]))
    return np.concatenate([*joint_effect, *summary[:2], multivariate.beta[:, 3]])
