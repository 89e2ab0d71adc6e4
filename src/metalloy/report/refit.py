"""Refits by statsmodels, which shares no code with our kernels."""

import warnings
from typing import NamedTuple

import numpy as np
from statsmodels.discrete.discrete_model import Logit
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.regression.linear_model import OLS

from metalloy.models.base import Floats, Indices

_NO_FIT = (np.nan, np.nan)
# A Cox fit has converged once one more Newton step would move the effect by less than this, in SE.
_COX_STEP = 1e-5


class Samples(NamedTuple):
    """One cohort's data for one trait."""

    model: str
    outcome: Floats
    covariates: Floats
    time: Floats | None = None
    entry: Floats | None = None
    strata: Indices | None = None
    ties: str = "efron"


def refit(samples: Samples, genotype: Floats) -> tuple[float, float]:
    """The effect and its SE among the samples with a call; NaN where statsmodels finds no fit."""
    called = ~np.isnan(genotype)
    if not called.any():
        return _NO_FIT
    kept = Samples._make(x[called] if isinstance(x, np.ndarray) else x for x in samples)
    varying = kept.covariates[:, np.ptp(kept.covariates, axis=0) > 0]
    design = np.column_stack([genotype[called], (varying - varying.mean(0)) / varying.std(0)])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # convergence is judged below
        try:
            return _FITS[kept.model](kept, design)
        except np.linalg.LinAlgError:
            return _NO_FIT


def _logistic(samples: Samples, design: Floats) -> tuple[float, float]:
    fit = Logit(samples.outcome, _with_intercept(design)).fit(disp=False, maxiter=100)
    return (fit.params[0], fit.bse[0]) if fit.mle_retvals["converged"] else _NO_FIT


def _linear(samples: Samples, design: Floats) -> tuple[float, float]:
    fit = OLS(samples.outcome, _with_intercept(design)).fit()
    return fit.params[0], fit.bse[0]


def _cox(samples: Samples, design: Floats) -> tuple[float, float]:
    assert samples.time is not None
    # statsmodels takes no negative time, and counts a sample as at risk at the moment of entry.
    entry = np.full(len(design), -np.inf) if samples.entry is None else samples.entry
    ranks = np.unique([entry, samples.time], return_inverse=True)[1].reshape(2, -1)
    model = PHReg(
        ranks[1],
        design,
        status=samples.outcome,
        entry=ranks[0] + 0.5,
        strata=samples.strata,
        ties=samples.ties,
    )
    fit = model.fit(tol=_COX_STEP, maxiter=25)
    step = fit.cov_params()[0] @ model.score(fit.params)
    return (fit.params[0], fit.bse[0]) if abs(step) < _COX_STEP * fit.bse[0] else _NO_FIT


def _with_intercept(design: Floats) -> Floats:
    return np.column_stack([design, np.ones(len(design))])


_FITS = {"logistic": _logistic, "linear": _linear, "cox": _cox}
