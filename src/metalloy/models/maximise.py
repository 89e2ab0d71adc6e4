"""The effect that maximises the sum of cohorts' profile likelihoods, or one cohort's."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from metalloy.models.base import (
    SERIES_REACH,
    Fits,
    Floats,
    Indices,
    Likelihood,
    Profile,
    Scores,
    Status,
)

Flags = NDArray[np.bool_]
Evaluate = Callable[[Indices, Floats], Profile]

MAX_ITERATIONS = 60
# The error allowed in beta (in standard errors) and in the information (relative).
TOLERANCE = 2e-5
# The same for a worst-case bound, in the standard error rather than the information.
_SERIES_TOLERANCE = 5e-5
# Information below this is a likelihood that has levelled off on its way to an infinite effect.
_LEVEL_INFORMATION = 1e-4
_PENALTY_TOLERANCE = 1e-3
_DIFFERENCE_STEP = 0.01
_GAUSS_RULE = ((0.1127016653792583, 5 / 18), (0.5, 8 / 18), (0.8872983346207417, 5 / 18))


def summed_scores(likelihoods: Sequence[Likelihood], used: Flags | None = None) -> Scores:
    """The joint model's scores. `used` (cohorts, variants) says who takes part; by default, all."""
    if len(likelihoods) == 1 and used is None:
        return likelihoods[0].scores
    informative = _informative(likelihoods, used)

    def stacked(name: str) -> NDArray:
        return np.stack([getattr(likelihood.scores, name) for likelihood in likelihoods])

    def summed(name: str) -> NDArray:
        return np.where(informative, stacked(name), 0).sum(axis=0)

    score, variance, k3, k4, edge = map(summed, ("score", "variance", "k3", "k4", "edge"))
    k5_bound = None if likelihoods[0].scores.k5_bound is None else summed("k5_bound")
    count = informative.sum(axis=0)
    reasons = stacked("status") if used is None else np.where(used, stacked("status"), 0)
    status = np.where(count > 0, Status.OK, np.maximum(reasons.max(axis=0), Status.MONOMORPHIC))
    common_edge = np.where(np.abs(edge) == count, np.sign(edge), 0).astype(np.int8)
    return Scores(score, variance, k3, k4, common_edge, status.astype(np.int8), k5_bound)


def maximise(likelihoods: Sequence[Likelihood], used: Flags | None = None) -> Fits:
    """The common effect by maximum likelihood or, if that is infinite, with Jeffreys' penalty."""
    scores = summed_scores(likelihoods, used)
    evaluate = partial(_summed_profile, likelihoods, _informative(likelihoods, used))
    fits = maximum_likelihood(scores, evaluate)
    _penalised(scores, evaluate, fits)
    return fits


def maximum_likelihood(scores: Scores, evaluate: Evaluate) -> Fits:
    """Safeguarded Newton steps. Variants without a finite maximum are left as NOT_CONVERGED."""
    usable = scores.status == Status.OK
    status = np.where(usable, Status.NOT_CONVERGED, scores.status).astype(np.int8)
    fits = Fits(*np.full((3, len(status)), np.nan), status)  # type: ignore[call-arg]
    rows = np.flatnonzero(usable & (scores.edge == 0))
    beta = _first_guess(scores, rows)
    is_open = ~_settle_by_series(scores, rows, beta, fits)
    rows, beta = rows[is_open], beta[is_open]
    low, high = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
    for _ in range(MAX_ITERATIONS):
        if not len(rows):
            break
        gain, slope, information = evaluate(rows, beta)
        variance = scores.variance[rows]
        curved = information > _LEVEL_INFORMATION * np.minimum(variance, 1)
        information = np.where(curved, information, np.nan)
        step = slope / information
        done = _is_last_step(beta, step, information)
        rate = _log_information_rate(beta, information / variance, scores.k3[rows] / variance)
        found = rows[done]
        fits.beta[found] = (beta + step)[done]
        fits.standard_error[found] = (information * (1 + rate * step))[done] ** -0.5
        fits.gain[found] = (gain + slope * step / 2)[done]
        fits.status[found] = Status.OK
        # A level stretch with the slope pointing back is an overshoot, not an infinite estimate.
        going = ~done & (curved | (slope * beta < -_LEVEL_INFORMATION))
        step = np.where(curved, step, -beta / 2)
        beta, low, high = (x[going] for x in _bracketed_step(beta, step, low, high, variance))
        rows = rows[going]
    return fits


def _settle_by_series(scores: Scores, rows: Indices, guess: Floats, fits: Fits) -> Flags:
    """Fill in the fits for which the profile's series to k4 is provably within tolerance.

    That is most variants of a large cohort, and they then need no pass at their estimate.
    """
    if scores.k5_bound is None:
        return np.zeros(len(rows), np.bool_)
    score, variance, k3, k4 = (
        x[rows] for x in (scores.score, scores.variance, scores.k3, scores.k4)
    )
    b = np.clip(guess, -SERIES_REACH, SERIES_REACH)
    b += (score - b * (variance + b * (k3 / 2 + b * k4 / 6))) / np.fmax(
        variance + b * (k3 + b * k4 / 2), variance / 2
    )
    size = np.abs(b)
    information_error = scores.k5_bound[rows] * size**3 / (6 * variance)
    # The standard error is off by half of that, and the estimate by z / 4 times as much.
    error = information_error * np.maximum(1 / 2, size * np.sqrt(variance) / 4)
    done = (error < _SERIES_TOLERANCE) & (size < SERIES_REACH) & (np.abs(b - guess) < 1e-3)
    found = rows[done]
    fits.beta[found] = b[done]
    fits.standard_error[found] = (variance + b * (k3 + b * k4 / 2))[done] ** -0.5
    fits.gain[found] = (b * (score - b * (variance / 2 + b * (k3 / 6 + b * k4 / 24))))[done]
    fits.status[found] = Status.OK
    return done


def unsettled(scores: Scores, fits: Fits) -> Indices:
    """The variants that have a score but no maximum likelihood, which a penalised fit can serve."""
    return np.flatnonzero((scores.status == Status.OK) & (fits.status != Status.OK))


def _penalised(scores: Scores, evaluate: Evaluate, fits: Fits) -> None:
    """Maximise gain + log(information) / 2 for the variants that `fits` has not settled."""
    rows = unsettled(scores, fits)
    beta = penalised_guess(scores, rows)
    low, high = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
    last_beta = last_slope = np.full(len(rows), np.nan)
    for _ in range(MAX_ITERATIONS):
        if not len(rows):
            break
        ahead = evaluate(rows, beta + _DIFFERENCE_STEP)
        behind = evaluate(rows, beta - _DIFFERENCE_STEP)
        gain, slope, information = ((a + b) / 2 for a, b in zip(ahead, behind, strict=True))
        information = np.where(information > 0, information, np.nan)
        rate = (ahead.information - behind.information) / (2 * _DIFFERENCE_STEP * information)
        # The penalty has a curvature of its own, which the last two slopes show.
        penalised_slope = slope + rate / 2
        secant = (last_slope - penalised_slope) / (beta - last_beta)
        step = penalised_slope / np.fmax(information, np.minimum(secant, 3 * information))
        small = np.abs(step) * np.sqrt(information) < _PENALTY_TOLERANCE
        done = (small | (high - low < _PENALTY_TOLERANCE)) & np.isfinite(step)
        found = rows[done]
        fits.beta[found] = (beta + step)[done]
        fits.standard_error[found] = (information[done] * np.exp((rate * step)[done])) ** -0.5
        fits.gain[found] = (gain + slope * step)[done]
        fits.status[found] = Status.FIRTH
        going = ~done & np.isfinite(step)
        moved = _bracketed_step(beta, step, low, high, scores.variance[rows])
        last_beta, last_slope = beta[going], penalised_slope[going]
        beta, low, high = (x[going] for x in moved)
        rows = rows[going]


def _informative(likelihoods: Sequence[Likelihood], used: Flags | None) -> Flags:
    has_score = np.stack([likelihood.scores.status == Status.OK for likelihood in likelihoods])
    return has_score if used is None else has_score & used


def _summed_profile(
    likelihoods: Sequence[Likelihood], informative: Flags, rows: Indices, beta: Floats
) -> Profile:
    sums = np.zeros((3, len(rows)))
    for likelihood, takes_part in zip(likelihoods, informative[:, rows], strict=True):
        if takes_part.any():
            sums[:, takes_part] += likelihood.profile(rows[takes_part], beta[takes_part])
    return Profile(*sums)


def _first_guess(scores: Scores, rows: Indices) -> Floats:
    """Integrates db = dm / information(m) up to the score, with the information quadratic in m."""
    score, variance = scores.score[rows], scores.variance[rows]
    skew = scores.k3[rows] / variance
    bend = (scores.k4[rows] / variance - skew**2) / 2
    one_step = score / variance
    stretch = np.zeros_like(score)
    for place, weight in _GAUSS_RULE:
        b = place * one_step
        stretch += weight / np.maximum(1 + skew * b + bend * b * b, 0.2)
    limit = 2 * _longest_step(variance)
    return np.clip(one_step * stretch, -limit, limit)


def penalised_guess(scores: Scores, rows: Indices) -> Floats:
    """At an edge: the estimate if all carriers were alike, with half a case and control added."""
    size, edge = np.abs(scores.score[rows]), scores.edge[rows]
    chance = np.clip(scores.variance[rows] / np.maximum(size, 1e-9), 0.02, 0.999)
    at_edge = edge * np.log((2 * size + 1 - chance) / chance)
    return np.where(edge == 0, _first_guess(scores, rows) / 2, at_edge)


def _longest_step(variance: Floats) -> Floats:
    """Dosages that hardly vary have effects, and so steps, on a larger scale."""
    return np.maximum(2.0, 0.2 / np.sqrt(variance))


def _is_last_step(beta: Floats, step: Floats, information: Floats) -> Flags:
    """Whether a Newton step, with the information extrapolated along it, is within tolerance."""
    size, scale = np.abs(step), np.sqrt(information)
    information_error = size * np.minimum(1, beta * beta / 2 + size)
    return (np.maximum(size * size * scale, information_error) < TOLERANCE) | (
        size * scale < TOLERANCE / 10
    )


def _log_information_rate(beta: Floats, information_ratio: Floats, rate_at_zero: Floats) -> Floats:
    """The slope of log(information) at beta, from a parabola through what is known of it."""
    near_zero = np.abs(beta) < 1e-3
    secant = np.log(information_ratio) / np.where(near_zero, 1, beta)
    return np.where(near_zero, rate_at_zero, 2 * secant - rate_at_zero) * (np.abs(beta) < 1.5)


def _bracketed_step(
    beta: Floats, step: Floats, low: Floats, high: Floats, variance: Floats
) -> tuple[Floats, Floats, Floats]:
    """The next effect and the narrowed bracket; a step that would leave it bisects it."""
    low, high = np.where(step > 0, beta, low), np.where(step > 0, high, beta)
    limit = np.maximum(_longest_step(variance), np.abs(beta) / 2)
    moved = beta + np.clip(step, -limit, limit)
    return np.where((moved > low) & (moved < high), moved, (low + high) / 2), low, high
