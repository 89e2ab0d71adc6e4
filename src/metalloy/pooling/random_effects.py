"""Random-effects pooling. Arrays are (variants, cohorts), with NaN for what is absent."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from metalloy.jit import kernel
from metalloy.models.base import Floats
from metalloy.models.tails import t_neg_log10_p
from metalloy.pooling.fixed import as_tables, inverse_variance, weighted_mean

_METHODS = ("dl", "reml", "ml", "pm")
_DL, _REML, _ML, _PAULE_MANDEL = range(len(_METHODS))
# The likelihood can have several peaks, so tau2 is scanned in steps of this ratio.
_SCAN_RATIO = 2.0
_TOLERANCE = 1e-12
_MAX_STEPS = 200


class Random(NamedTuple):
    beta: Floats
    standard_error: Floats
    neg_log10_p: Floats
    tau2: Floats


def between_variance(beta: ArrayLike, standard_error: ArrayLike, method: str = "dl") -> Floats:
    """tau2 by DerSimonian-Laird (dl), reml, ml or Paule-Mandel (pm); 0 for a single cohort."""
    effects, errors = as_tables(beta, standard_error)
    tau2 = np.empty(len(effects))
    if method == "dl":
        _moment_estimates(effects, errors, tau2)
    else:
        _iterated_estimates(effects, errors, _METHODS.index(method), tau2)
    return tau2


def random_effects(
    beta: ArrayLike, standard_error: ArrayLike, method: str = "dl", hartung_knapp: bool = False
) -> Random:
    """The mean effect. Hartung-Knapp's test is NaN for estimates that are all equal."""
    tau2 = between_variance(beta, standard_error, method)
    mean = inverse_variance(beta, standard_error, tau2)
    if not hartung_knapp:
        return Random(mean.beta, mean.standard_error, mean.neg_log10_p, tau2)
    df = np.where(mean.n_cohorts > 1, mean.n_cohorts - 1, np.nan)
    error = mean.standard_error * np.sqrt(np.where(mean.q > _TOLERANCE, mean.q, np.nan) / df)
    alone = np.isnan(df)
    neg_log10_p = np.where(alone, mean.neg_log10_p, t_neg_log10_p(mean.beta / error, df))
    return Random(mean.beta, np.where(alone, mean.standard_error, error), neg_log10_p, tau2)


@kernel(allocates=False)
def _moment_estimates(beta: Floats, error: Floats, tau2: Floats) -> None:
    for v in range(len(beta)):
        _, total, q, count = weighted_mean(beta[v], error[v], 0.0)
        tau2[v] = 0.0 if count else math.nan
        if count > 1 and q > count - 1:
            # Summing over pairs avoids the cancellation in total - sum(w^2) / total.
            pairs = earlier = 0.0
            for k in range(beta.shape[1]):
                if not math.isnan(beta[v, k] + error[v, k]):
                    weight = 1.0 / (error[v, k] * error[v, k])
                    pairs += weight * earlier
                    earlier += weight
            tau2[v] = (q - (count - 1)) * total / (2.0 * pairs)


@kernel(allocates=False)
def _iterated_estimates(beta: Floats, error: Floats, method: int, tau2: Floats) -> None:
    for v in range(len(beta)):
        mean, total, _, count = weighted_mean(beta[v], error[v], 0.0)
        tau2[v] = 0.0 if count else math.nan
        if count > 1:
            # No root lies above a few times the squared range of the estimates and their errors.
            reach = 0.0
            for k in range(beta.shape[1]):
                if not math.isnan(beta[v, k] + error[v, k]):
                    reach = max(reach, 8.0 * (beta[v, k] - mean) ** 2 + error[v, k] ** 2)
            tau2[v] = _best_root(beta[v], error[v], method, 0.25 / total, reach)


@kernel(allocates=False)
def _best_root(beta: Floats, error: Floats, method: int, start: float, reach: float) -> float:
    """The likeliest of 0 and of the points where the estimating equation falls through 0."""
    best = low = 0.0
    high = start
    at_low = _equation(beta, error, method, low)
    least_deviance = _deviance(beta, error, method, low) if at_low <= 0.0 else math.inf
    while 0.0 < high < math.inf and low <= reach:
        at_high = _equation(beta, error, method, high)
        if at_low > 0.0 >= at_high:
            root = _root(beta, error, method, low, at_low, high, at_high)
            deviance = _deviance(beta, error, method, root)
            if deviance < least_deviance:
                best, least_deviance = root, deviance
        low, at_low, high = high, at_high, high * _SCAN_RATIO
    return best


@kernel(allocates=False)
def _root(
    beta: Floats, error: Floats, method: int, a: float, at_a: float, b: float, at_b: float
) -> float:
    """The Illinois method, between points where the equation has opposite signs."""
    for _ in range(_MAX_STEPS):
        if at_b == 0.0 or abs(b - a) <= _TOLERANCE * b:
            break
        c = b - at_b * (b - a) / (at_b - at_a)
        at_c = _equation(beta, error, method, c)
        if (at_c > 0.0) != (at_b > 0.0):
            a, at_a = b, at_b
        else:
            at_a *= 0.5
        b, at_b = c, at_c
    return b


@kernel(allocates=False)
def _equation(beta: Floats, error: Floats, method: int, tau2: float) -> float:
    """Positive where tau2 should be larger: twice the likelihood's slope, or Q less its mean."""
    mean, total, q, count = weighted_mean(beta, error, tau2)
    if method == _PAULE_MANDEL:
        return q - (count - 1)
    slope = -total
    for k in range(len(beta)):
        if not math.isnan(beta[k] + error[k]):
            weight = 1.0 / (error[k] * error[k] + tau2)
            slope += weight * weight * ((beta[k] - mean) ** 2 + (method == _REML) / total)
    return slope


@kernel(allocates=False)
def _deviance(beta: Floats, error: Floats, method: int, tau2: float) -> float:
    _, total, deviance, _ = weighted_mean(beta, error, tau2)
    for k in range(len(beta)):
        if not math.isnan(beta[k] + error[k]):
            deviance += math.log(error[k] * error[k] + tau2)
    return deviance + math.log(total) if method == _REML else deviance
