"""One variant's three random-effects estimates: joint, univariate and multivariate."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from metalloy.formats.vector_terms import BETA, ERROR, TESTS, Terms
from metalloy.models.base import Floats
from metalloy.models.mixed.design import Design, Estimates
from metalloy.models.mixed.families import fit_each, fit_mixed, lay_out
from metalloy.models.mixed.normal import MixedFits
from metalloy.models.mixed.status import MixedStatus
from metalloy.models.tails import normal_neg_log10_p
from metalloy.pooling.multivariate import pool_random
from metalloy.pooling.random_effects import random_effects
from metalloy.pooling.vector_p_values import columns_of_wald_tests
from metalloy.steps.mixed.cohorts import CohortRows

_ESTIMATE = {"beta": float, "standard_error": float, "p_value": float, "tau2": float}
_POOLED = _ESTIMATE | {"relative_efficiency": float}
_TAU2 = "vector_tau2_"
_WITH_INTERCEPT = {"intercept_tau2": float, "rho": float, "status": str}


def _prefixed(prefix: str, columns: dict[str, Any]) -> dict[str, Any]:
    return {f"{prefix}_{name}": value for name, value in columns.items()}


_ADDITIVE_COLUMNS: dict[str, type] = (
    {"n": int, "n_cohorts": int}
    | _ESTIMATE
    | {"neg_log_10_p_value": float}
    | _WITH_INTERCEPT
    | {"n_pooled": int}
    | _prefixed("univariate", _POOLED)
    | _prefixed("multivariate", _POOLED | _WITH_INTERCEPT)
)


def columns_for(terms: Terms) -> dict[str, type]:
    """The table's columns and their types, after those that name the variant."""
    if len(terms.genetic) == 1:
        return _ADDITIVE_COLUMNS
    names = [prefix + name for name in terms.genetic for prefix in (BETA, ERROR, _TAU2)]
    names += [name for test in terms.tests for name in (f"{test}_p_value", TESTS[test])]
    vector = dict.fromkeys(names, float) | {"vector_status": str}
    return _ADDITIVE_COLUMNS | vector | _prefixed("multivariate", vector)


def fit_variant(
    cohorts: Sequence[CohortRows],
    terms: Terms,
    model: str,
    method: Any,
    genotypes: Sequence[Floats],
) -> dict[str, Any]:
    """A row of the table. `genotypes` has each cohort's dosages, with NaN for a missing call."""
    called = [pair for pair in zip(cohorts, genotypes, strict=True) if not np.isnan(pair[1]).all()]
    n = sum(np.count_nonzero(~np.isnan(dosages)) for _, dosages in called)
    row: dict[str, Any] = {"n": n, "n_cohorts": len(called)}
    if len(called) < 2:
        return row | dict.fromkeys(("status", "vector_status"), _name(MixedStatus.TOO_FEW_STUDIES))

    def design(effects: int) -> Design:
        return lay_out([cohort.with_variant(dosages, effects) for cohort, dosages in called], model)

    row |= _additive_fits(design(1), model, method)
    if len(terms.genetic) > 1:
        joint, _, pooled = _fits(design(len(terms.genetic)), model, method)
        row |= _term_columns(terms, joint) | _prefixed("multivariate", _term_columns(terms, pooled))
    return row


def _fits(design: Design, model: str, method: Any) -> tuple[MixedFits, Estimates, MixedFits]:
    """The joint fit, the cohorts' own estimates, and their multivariate pooling."""
    own = fit_each(design, model)
    pooled = pool_random(own.beta[:, None], own.covariance[:, None], method)
    return fit_mixed(design, model, restricted=method == "reml"), own, pooled


def _additive_fits(design: Design, model: str, method: Any) -> dict[str, Any]:
    joint, (beta, covariance), multivariate = _fits(design, model, method)
    row = _additive_columns(joint) | {"n_pooled": int(np.isfinite(beta[:, 1]).sum())}
    scalar = random_effects(beta[None, :, 1], np.sqrt(covariance[None, :, 1, 1]), method)
    pooled = {
        "univariate": _columns(scalar.beta, scalar.standard_error, scalar.tau2),
        "multivariate": _additive_columns(multivariate),
    }
    for name, columns in pooled.items():
        efficiency = (row["standard_error"] / columns["standard_error"]) ** 2
        row |= _prefixed(name, columns | {"relative_efficiency": efficiency})
    return row


def _columns(beta: Floats, error: Floats, tau2: Floats) -> dict[str, Any]:
    significance = normal_neg_log10_p(beta / error).item()
    return {
        "beta": beta.item(),
        "standard_error": error.item(),
        "p_value": 10.0**-significance,
        "neg_log_10_p_value": significance,
        "tau2": tau2.item(),
    }


def _additive_columns(fits: MixedFits) -> dict[str, Any]:
    effect = _columns(fits.beta[:, 1], np.sqrt(fits.covariance[:, 1, 1]), fits.between[:, 1, 1])
    return effect | {
        "intercept_tau2": fits.between[0, 0, 0],
        "rho": fits.correlations()[0, 0, 1],
        "status": _name(fits.status[0]),
    }


def _term_columns(terms: Terms, fits: MixedFits) -> dict[str, Any]:
    genetic = slice(1, 1 + len(terms.genetic))
    estimates = fits.beta[:, genetic], fits.covariance[:, genetic, genetic]
    columns = terms.estimate_columns(*estimates) | columns_of_wald_tests(terms, *estimates)
    columns |= {_TAU2 + name: fits.between[:, i, i] for i, name in enumerate(terms.genetic, 1)}
    row = {name: values.item() for name, values in columns.items()}
    return row | {"vector_status": _name(fits.status[0])}


def _name(status: int) -> str:
    return MixedStatus(status).name.lower()
