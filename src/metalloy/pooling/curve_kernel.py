"""The kernels of curve pooling: choose each cohort's shape, then find the peak of the sum."""

import math

import numpy as np
from numpy.typing import NDArray

from metalloy.jit import kernel
from metalloy.pooling.curve_shapes import (
    Shape,
    anchored_shape,
    cumulant_function,
    cumulant_shape,
    edge_shape,
    expected_score,
    log_edge_probability,
)
from metalloy.pooling.curve_tail import log_tail, log_two_sided
from metalloy.pooling.pvalues import LN10, log_normal_p

Floats = NDArray[np.float64]

# The columns of one variant's table of curved cohorts.
_BETA, _ERROR, _SCORE, _VARIANCE, _K3, _K4, _SEPARATED, _S, _C = range(9)
# Within this effect, the summed cumulants describe the summed curves.
_SMALL_EFFECT = 0.1
# An estimate nearer to zero than this, in standard errors, tells more of rounding than of shape.
_LEAST_ANCHOR_Z = 0.5
# An estimate more than this many times the pooled one is a worse guide than the cumulants.
_FARTHEST_ANCHOR = 2.5
# A smaller gain has too few exact digits for r*, and the curves are as good there.
_LEAST_FITTED_GAIN = 0.5
_MAX_STEPS = 60
_TOLERANCE = 1e-3


@kernel
def pool_block(
    summaries: tuple[Floats, ...],
    separated: NDArray[np.bool_],
    peaks: Floats,
    results: Floats,
    penalised: NDArray[np.bool_],
) -> None:
    """Fill `results` (3, variants) with beta, its standard error and -log10 p.

    `summaries` are beta, standard error, score, variance, k3 and k4, each (variants, cohorts).
    `peaks` is empty, or (variants, 3) with the beta, standard error and gain of an exact fit.
    """
    beta, error, score, variance, k3, k4 = summaries
    cohorts = np.empty((beta.shape[1] + 1, _C + 1))
    for i in range(beta.shape[0]):
        count, parabola_score, parabola_variance = 0, 0.0, 0.0
        for k in range(beta.shape[1]):
            scored = math.isfinite(score[i, k]) and 0.0 < variance[i, k] < math.inf
            if scored and 0.0 < abs(k3[i, k]) + abs(k4[i, k]) < math.inf:
                cohorts[count, _BETA], cohorts[count, _ERROR] = beta[i, k], error[i, k]
                cohorts[count, _SCORE], cohorts[count, _VARIANCE] = score[i, k], variance[i, k]
                cohorts[count, _K3], cohorts[count, _K4] = k3[i, k], k4[i, k]
                cohorts[count, _SEPARATED] = separated[i, k]
                count += 1
            elif math.isfinite(beta[i, k]) and error[i, k] > 0.0:
                weight = 1.0 / (error[i, k] * error[i, k])
                parabola_score += weight * beta[i, k]
                parabola_variance += weight
            elif scored:
                parabola_score += score[i, k]
                parabola_variance += variance[i, k]
        peak = (peaks[i, 0], peaks[i, 1], peaks[i, 2]) if len(peaks) else (0.0, 0.0, 0.0)
        b, information, log_p, penalised[i] = _pool_variant(
            cohorts, count, parabola_score, parabola_variance, peak
        )
        results[0, i] = b
        results[1, i] = 1.0 / math.sqrt(information) if information else math.nan
        results[2, i] = abs(log_p) / LN10


@kernel(inline=True)
def _pool_variant(
    cohorts: Floats,
    count: int,
    parabola_score: float,
    parabola_variance: float,
    peak: tuple[float, float, float],
) -> tuple[float, float, float, bool]:
    """The estimate, its information, ln p, and whether the estimate is penalised."""
    score, variance, k3, k4 = parabola_score, parabola_variance, 0.0, 0.0
    if count == 0:
        return score / variance, variance, log_normal_p(score / math.sqrt(variance)), False
    at_edge = parabola_variance == 0.0
    for k in range(count):
        score += cohorts[k, _SCORE]
        variance += cohorts[k, _VARIANCE]
        k3 += cohorts[k, _K3]
        k4 += cohorts[k, _K4]
        at_edge &= cohorts[k, _SEPARATED] * cohorts[k, _SCORE] * cohorts[0, _SCORE] > 0.0
    side = math.copysign(1.0, score)
    b = _first_guess(score, variance, k3)
    if abs(b) < _SMALL_EFFECT and not at_edge:
        count = 1
        _set_shape(cohorts, 0, cumulant_shape(variance, k3, k4))
        log_far_edge = log_edge_probability(_shape(cohorts, 0), -side)
    else:
        log_far_edge = _choose_shapes(cohorts, count, b)
        if parabola_variance > 0.0:
            _set_shape(cohorts, count, (parabola_variance, 0.0, 0.0))
            count, log_far_edge = count + 1, -math.inf

    if peak[2] > _LEAST_FITTED_GAIN:
        b, information, gain, penalised = peak[0], 1.0 / (peak[1] * peak[1]), peak[2], False
    else:
        b, information, penalised = _find_peak(cohorts, count, score, b, at_edge)
        gain = b * score
        for k in range(count):
            gain -= cumulant_function(_shape(cohorts, k), b)

    if at_edge:
        tail = 0.0
        for k in range(count):
            tail += log_edge_probability(_shape(cohorts, k), side)
    elif penalised:
        tail = -gain
    else:
        skewness = side * k3 / (variance * math.sqrt(variance))
        # A normal term blurs a lattice of unit spacing by this factor.
        step = math.exp(-2.0 * math.pi**2 * parabola_variance) if parabola_variance else 1.0
        tail = log_tail(abs(b), information, gain, skewness, step)
    return b, information, log_two_sided(tail, log_far_edge), penalised


@kernel(inline=True)
def _first_guess(score: float, variance: float, k3: float) -> float:
    """The one-step estimate, shortened where a Poisson curve with the same skew would peak."""
    b = score / variance
    tilt = b * k3 / variance
    return b * math.log1p(tilt) / tilt if tilt > 0.1 else b


@kernel
def _choose_shapes(cohorts: Floats, count: int, b: float) -> float:
    """Give each cohort the shape that is most accurate near the effect `b`.

    Returns ln of the null probability that every score is at its edge on the other side of 0.
    """
    log_far_edge = 0.0
    for k in range(count):
        score, variance, beta = cohorts[k, _SCORE], cohorts[k, _VARIANCE], cohorts[k, _BETA]
        shape = cumulant_shape(variance, cohorts[k, _K3], cohorts[k, _K4])
        log_far_edge += log_edge_probability(shape, -math.copysign(1.0, b))
        if score * b > 0.0:
            if cohorts[k, _SEPARATED]:
                shape = edge_shape(score, variance, cohorts[k, _K3])
            elif (
                score * score > _LEAST_ANCHOR_Z**2 * variance
                and 0.0 < beta / b < _FARTHEST_ANCHOR
                and cohorts[k, _ERROR] > 0.0
            ):
                shape = anchored_shape(score, variance, beta, cohorts[k, _ERROR])
        _set_shape(cohorts, k, shape)
    return log_far_edge


@kernel
def _find_peak(
    cohorts: Floats, count: int, score: float, start: float, at_edge: bool
) -> tuple[float, float, bool]:
    """The estimate, its information, and whether it took the penalty to make it finite."""
    if not at_edge:
        b, information = _solve(cohorts, count, score, start, 0.0)
        if not math.isnan(b):
            return b, information, False
    b, information = _solve(cohorts, count, score, 0.0, 0.5)
    return b, information, True


@kernel
def _solve(
    cohorts: Floats, count: int, score: float, b: float, penalty: float
) -> tuple[float, float]:
    """Maximise the summed curves plus `penalty` * ln(information); NaN if they have no peak."""
    low, high = -math.inf, math.inf
    last = 0.0
    for _ in range(_MAX_STEPS):
        expected, information, third, fourth = _derivatives(cohorts, count, b)
        if not 0.0 < information < math.inf:  # beyond a pole
            low, high = (low, b) if b > last else (b, high)
            b = 0.5 * (b + last)
            continue
        last, skew = b, third / information
        slope = score - expected + penalty * skew
        low, high = (b, high) if slope > 0.0 else (low, b)
        if penalty:
            curvature = information - penalty * (fourth / information - skew * skew)
            step = slope / max(curvature, information)
            step /= max(1.0, abs(step * skew))
            size = abs(step) * (math.sqrt(information) + abs(skew)) / _TOLERANCE
        else:
            step = slope / information
            step /= max(1.0 + 0.5 * step * skew, 0.5)  # Halley
            size = abs(step) * (math.sqrt(information) + abs(skew))
        if size < _TOLERANCE:
            return b + step, information + step * (third + 0.5 * step * fourth)
        b = b + step if low < b + step < high else 0.5 * (low + high)
    return math.nan, math.nan


@kernel(inline=True)
def _derivatives(cohorts: Floats, count: int, b: float) -> tuple[float, float, float, float]:
    """The first four derivatives of the summed K at b."""
    first = second = third = fourth = 0.0
    for k in range(count):
        expected, information = expected_score(_shape(cohorts, k), b)
        skew = cohorts[k, _S] + 2.0 * cohorts[k, _C] * expected
        first += expected
        second += information
        third += information * skew
        fourth += information * (skew * skew + 2.0 * cohorts[k, _C] * information)
    return first, second, third, fourth


@kernel(inline=True)
def _shape(cohorts: Floats, k: int) -> Shape:
    return cohorts[k, _VARIANCE], cohorts[k, _S], cohorts[k, _C]


@kernel(inline=True)
def _set_shape(cohorts: Floats, k: int, shape: Shape) -> None:
    cohorts[k, _VARIANCE], cohorts[k, _S], cohorts[k, _C] = shape
