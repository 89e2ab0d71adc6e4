"""Chen et al.'s Tables 6 to 11: the linear mixed model against univariate pooling."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from metalloy.models.base import Floats
from metalloy.models.mixed.normal import fit_normal
from metalloy.models.roots import inverses_of, roots_of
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

DEFAULT_CELLS = (pl.col("sigma") == 10) | (pl.col("K") == 10)

_RHO_OF_TABLE = {7: USUAL_RHO, 8: "0", 9: "U(0,0.7)", 10: USUAL_RHO, 11: USUAL_RHO}
_UNCORRELATED_EFFECT_TABLES = (10, 11)
_KNOWN_VARIANCES_TABLE = 10
_ROWS_AT_A_TIME = 50_000
# Four SDs of the difference between two simulations, in SDs of one.
_MONTE_CARLO_WIDTH = 4.0 * np.sqrt(2.0)


class _Studies(NamedTuple):
    """(replicates, studies, ...) sufficient statistics, for any sigma and between covariance."""

    size: int
    roots: Floats  # of X'X
    inverses: Floats  # of X'X
    departures: Floats  # standard normal: of the study's coefficients from their means
    errors: Floats  # standard normal: the residuals projected on X
    squares: Floats  # chi-square: the rest of the residuals


def tables(run: Run, subset: pl.Expr = DEFAULT_CELLS) -> Iterator[Table]:
    cells = published("chen_tables7_11").filter(subset | run.full)
    # Cells that share their covariates share one simulation; the largest go first.
    groups = (
        cells.with_columns(rho=pl.col("table").replace_strict(_RHO_OF_TABLE))
        .sort(pl.col("n") * pl.col("K"), descending=True)
        .partition_by("rho", "n", "K")
    )
    ours = pl.DataFrame(list(chain.from_iterable(run.map(partial(_simulate, run), groups))))

    table6 = ours.filter(table=7, sigma=10).to_dicts()
    rows = side_by_side(published("chen_table6"), table6, ["K", "n"], _table6_tolerance())
    yield Table("chen_table6", rows, "inferred", "chen_table6", REPLICATES)
    for (number,), part in ours.sort("table", "sigma", "n", "K").group_by(
        "table", maintain_order=True
    ):
        rows = part.select(
            "sigma",
            "n",
            "K",
            quantity=pl.lit("relative_efficiency"),
            published="published",
            ours="relative_efficiency",
            tolerance=_MONTE_CARLO_WIDTH * pl.col("monte_carlo_sd") + 0.001,
        )
        yield Table(f"chen_table{number}", rows, "inferred", "chen_tables7_11", REPLICATES)


def _table6_tolerance() -> pl.Expr:
    kind, value = pl.col("quantity").str.split("_").list.last(), pl.col("published")
    analysis = pl.col("quantity").str.split("_").list.first()
    error = value.filter(kind == "se").first().over("K", "n", analysis)
    return (
        pl.when(kind == "mean")
        .then(_MONTE_CARLO_WIDTH * error / np.sqrt(REPLICATES))
        .when(kind == "cp")
        .then(0.035)
        .when(kind == "ese")
        .then(0.03 * value)
        .otherwise(0.12 * value)
    )


def _simulate(run: Run, cells: pl.DataFrame) -> list[dict[str, Any]]:
    rho, size, count = cells.select("rho", "n", "K").row(0)
    random = run.generator(6, list(RHO_RANGES).index(rho), size, count)
    products = _design_products(random, rho, REPLICATES * count, size)
    products = products.reshape(REPLICATES, count, 4, 4)
    departures, errors = random.standard_normal((2, REPLICATES, count, 4))
    squares = random.chisquare(size - 4, (REPLICATES, count))
    studies = _Studies(size, roots_of(products), inverses_of(products), departures, errors, squares)
    return [
        cell | _analyse(studies, cell["table"], cell["sigma"])
        for cell in cells.rename({"relative_efficiency": "published"}).to_dicts()
    ]


def _design_products(random: np.random.Generator, rho: str, count: int, size: int) -> Floats:
    """X'X of `count` studies. Those with too few in an arm to fit its slope are discarded."""
    batches = []
    while count > 0:
        x1, x2 = covariates(random, rho, min(count, _ROWS_AT_A_TIME // size), size)
        everyone, treated = _moments(np.full(len(x2), size), x2), _moments(x1.sum(axis=1), x1 * x2)
        products = np.kron(everyone, [[1, 0], [0, 0]]) + np.kron(treated, [[0, 1], [1, 1]])
        batches.append(products[(treated[:, 0, 0] >= 2) & (treated[:, 0, 0] <= size - 2)])
        count -= len(batches[-1])
    return np.concatenate(batches)


def _moments(sizes: np.ndarray, x: Floats) -> Floats:
    sums = x.sum(axis=1)
    return np.column_stack([sizes, sums, sums, np.vecdot(x, x)]).reshape(-1, 2, 2)


def _analyse(studies: _Studies, table: int, sigma: float) -> dict[str, float]:
    """The pooled estimate takes its variance components from the joint fit."""
    between = BETWEEN.copy()
    if table in _UNCORRELATED_EFFECT_TABLES:
        between[3, :3] = between[:3, 3] = 0.0
    coefficients = TRUE_EFFECT + studies.departures @ roots_of(between)
    outcome = np.matvec(studies.roots, coefficients) + sigma * studies.errors
    each = np.matvec(studies.inverses, np.vecmat(outcome, studies.roots))

    if table == _KNOWN_VARIANCES_TABLE:
        # With known variances, the mixed model is multivariate pooling of all coefficients.
        sampling = sigma**2 * studies.inverses
        beta, covariance, *_ = pool_estimates(each.swapaxes(0, 1), sampling.swapaxes(0, 1), between)
    else:
        rows = np.concatenate([studies.roots, outcome[..., None]], axis=-1)
        products = rows.mT @ rows
        products[..., -1, -1] += sigma**2 * studies.squares
        fits = fit_normal(products, 4, n_rows=np.full(len(rows), studies.size * rows.shape[1]))
        beta, covariance, between = fits.beta, fits.covariance, fits.between
        sampling = fits.residual_variance[:, None, None, None] * studies.inverses
    summary = inverse_variance(each[..., 3], np.sqrt(sampling[..., 3, 3]), between[..., 3, 3])
    return performance(
        (beta[:, 3], np.sqrt(covariance[:, 3, 3])), (summary.beta, summary.standard_error)
    )
