import numpy as np
import statsmodels.api as sm
from numpy.testing import assert_allclose

from metalloy.models.base import Status
from metalloy.models.counts import TableLikelihood, log_odds
from metalloy.models.maximise import maximise

EVENTS = np.array([[3.0, 9], [40, 22], [0, 5], [1, 30]])
TOTALS = np.array([[39.0, 38], [100, 120], [50, 60], [300, 31]])


def binomial_fit(design, events, totals):
    outcome = np.column_stack([events.ravel(), (totals - events).ravel()])
    return sm.GLM(outcome, design, sm.families.Binomial()).fit(tol=1e-12)


def test_woolfs_estimate_is_the_logistic_fit():
    halves = np.concatenate([EVENTS[0] / 2 + 1, EVENTS[0] / 2 - 1])
    peer = binomial_fit([[1, 0], [1, 1]] * 2, halves, np.tile(TOTALS[0] / 2, 2))
    beta, covariance = log_odds(EVENTS[0], TOTALS[0])
    assert_allclose(beta, peer.params, rtol=1e-8)
    assert_allclose(covariance, peer.cov_params(), rtol=1e-6)


def test_the_joint_fit_matches_statsmodels():
    intercepts = np.repeat(np.eye(4), 2, axis=0)
    peer = binomial_fit(np.column_stack([intercepts, [0, 1] * 4]), EVENTS, TOTALS)
    fits = maximise(list(map(TableLikelihood, EVENTS[:, None], TOTALS[:, None])))
    assert_allclose(fits.beta, peer.params[-1], atol=1e-4 * peer.bse[-1])
    assert_allclose(fits.standard_error, peer.bse[-1], rtol=1e-4)
    assert_allclose(fits.gain, peer.llf - binomial_fit(intercepts, EVENTS, TOTALS).llf, rtol=1e-6)


def test_cumulants_are_the_derivatives_of_the_profile():
    likelihood, step = TableLikelihood(EVENTS, TOTALS), 1e-3
    below, at, above = (
        likelihood.profile(np.arange(4), np.full(4, beta)).information for beta in (-step, 0, step)
    )
    assert_allclose(likelihood.scores.variance, at)
    assert_allclose(likelihood.scores.k3, (above - below) / (2 * step), rtol=1e-4)
    assert_allclose(likelihood.scores.k4, (above - 2 * at + below) / step**2, rtol=1e-4)


def test_tables_without_an_estimate_get_a_status():
    events, totals = np.array([[0, 5], [0, 0], [9, 9], [0, 3]]), np.array([[9, 9]] * 3 + [[0, 9]])
    fits = TableLikelihood(events, totals).fit()
    constant = [Status.CONSTANT_TRAIT] * 2
    assert fits.status.tolist() == [Status.FIRTH, *constant, Status.MONOMORPHIC]
    assert np.isfinite(fits.beta).tolist() == [True, False, False, False]
