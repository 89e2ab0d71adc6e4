"""One variant's three random-effects estimates: joint, univariate and multivariate."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from metalloy.errors import InputError
from metalloy.models.base import Floats
from metalloy.models.mixed.design import StudyRows
from metalloy.models.mixed.families import fit_each, fit_mixed, lay_out
from metalloy.models.mixed.normal import MixedFits
from metalloy.models.mixed.status import MixedStatus
from metalloy.pooling.multivariate import pool_random
from metalloy.pooling.pvalues import normal_neg_log10_p
from metalloy.pooling.random_effects import random_effects
from metalloy.steps.analysis import Analysis

_ESTIMATE = {"beta": float, "standard_error": float, "p_value": float, "tau2": float}
_POOLED = _ESTIMATE | {"relative_efficiency": float}
_VECTOR = {"intercept_tau2": float, "rho": float, "status": str}


def _prefixed(prefix: str, columns: dict[str, Any]) -> dict[str, Any]:
    return {f"{prefix}_{name}": value for name, value in columns.items()}


COLUMNS: dict[str, type] = (
    {"n": int, "n_cohorts": int}
    | _ESTIMATE
    | {"neg_log_10_p_value": float}
    | _VECTOR
    | {"n_pooled": int}
    | _prefixed("univariate", _POOLED)
    | _prefixed("multivariate", _POOLED | _VECTOR)
)


def cohort_rows(analyses: Sequence[Analysis], random_covariates: Sequence[str]) -> list[StudyRows]:
    """Each cohort's rows, still without the variant."""
    first, cohorts = _columns_of(analyses[0], random_covariates), []
    for analysis in analyses:
        if (random := _columns_of(analysis, random_covariates)).keys() != first.keys():
            raise InputError(
                f"{analysis} has the random terms {', '.join(random)}, but {analyses[0]} has "
                f"{', '.join(first)}. Each of `random_covariates` needs the same levels in all."
            )
        places, matrix = [random[name] for name in first], analysis.covariates
        own = np.delete(matrix, places, axis=1)
        cohorts.append(StudyRows(analysis.outcome, matrix[:, places], matrix[:, :0], own))
    return cohorts


def _columns_of(analysis: Analysis, covariates: Sequence[str]) -> dict[str, int]:
    """The places of the columns that stand for `covariates`."""
    found: dict[str, int] = {}
    for covariate in covariates:
        columns = {
            name: place
            for place, name in enumerate(analysis.covariate_names)
            if covariate in (name, name.partition("=")[0])
        }
        if not columns:
            reason = analysis.dropped_covariates.get(covariate, "not among its covariates")
            raise InputError(
                f"{analysis}: {covariate} is {reason}. `random_covariates` (--random-covariates) "
                "can name only covariates that every cohort is adjusted for."
            )
        found |= columns
    return found


def fit_variant(
    cohorts: Sequence[StudyRows], model: str, method: Any, genotypes: Sequence[Floats]
) -> dict[str, Any]:
    """A row of `COLUMNS`. `genotypes` has each cohort's dosages, with NaN for a missing call."""
    studies = [
        rows._replace(random=np.column_stack([dosages, rows.random])).take(called)
        for rows, dosages in zip(cohorts, genotypes, strict=True)
        if (called := ~np.isnan(dosages)).any()
    ]
    row: dict[str, Any] = {"n": sum(len(s.outcome) for s in studies), "n_cohorts": len(studies)}
    if len(studies) < 2:
        return row | {"status": MixedStatus.TOO_FEW_STUDIES.name.lower()}

    design = lay_out(studies, model)
    joint = _vector_columns(fit_mixed(design, model, restricted=method == "reml"))
    beta, covariance = fit_each(design, model)
    row |= joint | {"n_pooled": int(np.isfinite(beta[:, 1]).sum())}
    scalar = random_effects(beta[None, :, 1], np.sqrt(covariance[None, :, 1, 1]), method)
    pooled = {
        "univariate": _columns(scalar.beta, scalar.standard_error, scalar.tau2),
        "multivariate": _vector_columns(pool_random(beta[:, None], covariance[:, None], method)),
    }
    for name, columns in pooled.items():
        efficiency = (joint["standard_error"] / columns["standard_error"]) ** 2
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


def _vector_columns(fits: MixedFits) -> dict[str, Any]:
    effect = _columns(fits.beta[:, 1], np.sqrt(fits.covariance[:, 1, 1]), fits.between[:, 1, 1])
    return effect | {
        "intercept_tau2": fits.between[0, 0, 0],
        "rho": fits.correlations()[0, 0, 1],
        "status": MixedStatus(fits.status[0]).name.lower(),
    }
