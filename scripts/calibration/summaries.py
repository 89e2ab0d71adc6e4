"""What cohort files would hold for simulated variants, and the three ways to pool it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metalloy.models.base import Likelihood, Status
from metalloy.models.maximise import maximise
from metalloy.models.tails import normal_neg_log10_p
from metalloy.pooling.curve import calibrated_neg_log10_p, pool_curves

METHODS = ("curves", "inverse variance", "plain score")


class Summaries(NamedTuple):
    """Each field is (variants, cohorts)."""

    beta: np.ndarray
    standard_error: np.ndarray
    score: np.ndarray
    variance: np.ndarray
    k3: np.ndarray
    k4: np.ndarray
    separated: np.ndarray


class Estimates(NamedTuple):
    beta: np.ndarray
    standard_error: np.ndarray
    neg_log10_p: np.ndarray


def summarise(likelihoods: Sequence[Likelihood]) -> Summaries:
    cohorts = []
    for likelihood in likelihoods:
        scores, fits = likelihood.scores, likelihood.fit()
        score = np.where(scores.status == Status.OK, scores.score, np.nan)
        cumulants = (score, scores.variance, scores.k3, scores.k4)
        cohorts.append((fits.beta, fits.standard_error, *cumulants, fits.status == Status.FIRTH))
    return Summaries(*map(np.column_stack, zip(*cohorts, strict=True)))


def fit_jointly(
    likelihoods: Sequence[Likelihood], samples: Sequence[np.ndarray] | None = None
) -> Estimates:
    fits = maximise(likelihoods, None)
    scores = [likelihood.scores for likelihood in likelihoods]
    by_cohort = samples and [counts.T for counts in samples]
    neg_log10_p = calibrated_neg_log10_p(scores, fits, samples=by_cohort)
    return Estimates(fits.beta, fits.standard_error, neg_log10_p)


def pool_each_way(
    summaries: Summaries, samples: Sequence[np.ndarray] | None = None
) -> dict[str, Estimates]:
    """Inverse variance is given the cohorts' Firth estimates, as it is by `pool`."""
    weight = summaries.standard_error**-2.0
    variance = np.where(np.isnan(summaries.score), np.nan, summaries.variance)
    estimates = (
        Estimates(*pool_curves(*summaries, samples)[:3]),
        _parabola(weight * summaries.beta, weight),
        _parabola(summaries.score, variance),
    )
    return dict(zip(METHODS, estimates, strict=True))


def _parabola(scores: np.ndarray, variances: np.ndarray) -> Estimates:
    score, variance = np.nansum(scores, axis=1), np.nansum(variances, axis=1)
    variance[variance == 0] = np.nan
    return Estimates(score / variance, variance**-0.5, normal_neg_log10_p(score / variance**0.5))
