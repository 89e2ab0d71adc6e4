"""Chen et al.'s example: 22 centres' trials of beta-blockers after myocardial infarction."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from metalloy.models.counts import log_odds, rows_of_counts
from metalloy.models.mixed.design import Design
from metalloy.models.mixed.logistic import fit_logistic_mixed
from metalloy.models.tails import normal_neg_log10_p
from metalloy.pooling.fixed import inverse_variance
from metalloy.pooling.multivariate import pool_estimates
from metalloy.steps.reproduce.tables import Run, Table, published, side_by_side

_HALF_THE_LAST_DIGIT = 0.0005


def tables(run: Run) -> Iterator[Table]:
    counts = published("chen_table16")
    events = counts.select("control_deaths", "treated_deaths").to_numpy().astype(np.float64)
    totals = counts.select("control_total", "treated_total").to_numpy().astype(np.float64)
    each = log_odds(events, totals)
    beta, variance = each.beta[:, 1], each.covariance[:, 1, 1]
    centres = pl.DataFrame({"center": counts["center"], "beta": beta, "variance": variance})
    rows = side_by_side(
        published("chen_table17"), centres.to_dicts(), ["center"], pl.lit(_HALF_THE_LAST_DIGIT)
    )
    yield Table("chen_table17", rows, "published", "chen_table17")

    # The paper does not give this recipe, but it alone matches every digit: both standard errors
    # come from the centres' own covariances plus the joint fit's between-centre covariance.
    joint = fit_logistic_mixed(Design.of(rows_of_counts(events, totals)))
    between = joint.between[0]
    bivariate = pool_estimates(each.beta[:, None], each.covariance[:, None], between)
    summary = inverse_variance(beta[None], np.sqrt(variance)[None], between[1, 1])
    ours = {
        "joint": _effect(joint.beta[0, 1], np.sqrt(bivariate.covariance[0, 1, 1]))
        | {"rho": between[0, 1] / np.sqrt(between[0, 0] * between[1, 1])},
        "summary": _effect(summary.beta[0], summary.standard_error[0]),
    }
    theirs = published("beta_blocker")
    values = [ours[analysis][quantity] for analysis, quantity, *_ in theirs.iter_rows()]
    rows = theirs.insert_column(3, pl.Series("ours", values))
    yield Table("beta_blocker", rows, "inferred", "beta_blocker")


def _effect(beta: float, error: float) -> dict[str, float]:
    p_value = 10.0 ** -normal_neg_log10_p(np.array([beta / error]))[0]
    return {"beta": beta, "standard_error": error, "p_value": p_value}
