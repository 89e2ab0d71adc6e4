"""Cohorts for vector effects, and their fits by statsmodels."""

from typing import NamedTuple

import numpy as np
import statsmodels.api as sm
from statsmodels.duration.hazard_regression import PHReg


class Reference(NamedTuple):
    beta: np.ndarray
    covariance: np.ndarray
    log_likelihood: float

    @property
    def standard_error(self):
        return np.sqrt(np.diag(self.covariance))


def reference(model, design, outcome, time=None, strata=None):
    """`design` holds its own intercepts, of which Cox has none."""
    if model == "cox":
        fit = PHReg(time, design, outcome, strata=strata, ties="efron").fit()
    elif model == "logistic":
        fit = sm.Logit(outcome, design).fit(disp=False, tol=1e-10)
    else:
        fit = sm.OLS(outcome, design).fit()
    return Reference(fit.params, np.asarray(fit.cov_params()), fit.llf)


def outcome_of(model, rng, risk):
    """The outcome, and the time that goes with it."""
    if model == "linear":
        return risk + rng.normal(size=len(risk)), None
    if model == "logistic":
        return (risk + rng.logistic(size=len(risk)) > 0).astype(float), None
    onset, end = rng.exponential(np.exp(-risk)), rng.exponential(2, len(risk))
    return (onset < end).astype(float), np.ceil(20 * np.minimum(onset, end))


def assert_close(beta, covariance, expected, tolerance=1e-4):
    """The leading terms of `expected`, in standard errors."""
    size = len(beta)
    errors = expected.standard_error[:size]
    assert np.abs((beta - expected.beta[:size]) / errors).max() < tolerance
    gaps = (covariance - expected.covariance[:size, :size]) / np.outer(errors, errors)
    assert np.abs(gaps).max() < 2 * tolerance
