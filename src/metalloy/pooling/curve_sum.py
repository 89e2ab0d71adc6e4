"""The sum of one variant's curves: each cohort's shape, and the peak that they add up to.

`cohorts` is a table with a row for each curve and the columns named below.
"""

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
    extrapolated_shape,
    log_edge_probability,
)
from metalloy.pooling.curve_warp import log_probability_at_edge, warp

Table = NDArray[np.float64]
# The first four derivatives of K.
Derivatives = tuple[float, float, float, float]

# ANCHOR is the effect at which the shape is exact: 0, the cohort's estimate, or infinity.
BETA, ERROR, SCORE, VARIANCE, K3, K4, SEPARATED, S, C, ANCHOR = range(10)
COLUMNS = ANCHOR + 1
# The weight of ln(information) in the penalised likelihood.
JEFFREYS = 0.5

# An estimate nearer to zero than this, in standard errors, tells more of rounding than of shape.
_LEAST_ANCHOR_Z = 0.5
# An estimate more than this many times the pooled one is a worse guide than the cumulants.
_FARTHEST_ANCHOR = 2.5
# Up to this effect, an odds ratio of 2, the shapes need no correction.
_LARGE_EFFECT = 0.7
_MAX_STEPS = 60
_TOLERANCE = 1e-3


@kernel(inline=True, allocates=False)
def set_shape(cohorts: Table, k: int, shape: Shape, anchor: float) -> None:
    cohorts[k, VARIANCE], cohorts[k, S], cohorts[k, C] = shape
    cohorts[k, ANCHOR] = anchor


@kernel(allocates=False)
def choose_shapes(cohorts: Table, count: int, b: float, side: float) -> float:
    """Give each cohort the shape that is most accurate near the effect `b`.

    Returns ln of the null probability that every score is at the edge opposite `side`.
    """
    log_far_edge = 0.0
    for k in range(count):
        score, variance, beta = cohorts[k, SCORE], cohorts[k, VARIANCE], cohorts[k, BETA]
        at_zero, error = _shape_at_zero(cohorts, k), cohorts[k, ERROR]
        log_far_edge += log_edge_probability(at_zero, -side)
        leans = score * b > 0.0
        clear = score * score > _LEAST_ANCHOR_Z**2 * variance and 0.0 < error < math.inf
        if leans and cohorts[k, SEPARATED]:
            set_shape(cohorts, k, edge_shape(at_zero, score), math.inf)
        elif leans and clear and 0.0 < beta / b < _FARTHEST_ANCHOR:
            set_shape(cohorts, k, anchored_shape(score, variance, beta, error), beta)
        else:
            set_shape(cohorts, k, extrapolated_shape(at_zero, b), 0.0)
    return log_far_edge


@kernel(allocates=False)
def log_probability_at_edges(cohorts: Table, count: int) -> float:
    """ln of the null probability of the observed scores, when all are at the same edge."""
    total = 0.0
    for k in range(count):
        total += log_probability_at_edge(_shape_at_zero(cohorts, k), cohorts[k, SCORE])
    return total


@kernel(allocates=False)
def find_peak(
    cohorts: Table, count: int, score: float, start: float, at_edge: bool
) -> tuple[float, float, float, bool]:
    """The estimate, the information and gain there, and whether it needed the penalty."""
    b, information = (math.nan, math.nan) if at_edge else _solve(cohorts, count, score, start, 0.0)
    penalty = JEFFREYS if math.isnan(b) else 0.0
    if penalty:
        b, information = _solve(cohorts, count, score, 0.0, penalty)
    gain = b * score
    for k in range(count):
        gain -= cumulant_function(_shape(cohorts, k), b)
    if abs(b) > _LARGE_EFFECT:
        derivatives, extra = _warped_derivatives(cohorts, count, b)
        step = _step(score, derivatives, penalty)
        # One step settles a small correction, and a large one is not to be trusted.
        if abs(step * derivatives[2]) < derivatives[1]:
            gain += 0.5 * step * (score - derivatives[0]) - extra
            b, information = b + step, _information_after(step, derivatives)
    return b, information, gain, penalty > 0.0


@kernel(allocates=False)
def _solve(
    cohorts: Table, count: int, score: float, b: float, penalty: float
) -> tuple[float, float]:
    """Maximise the summed curves plus `penalty` * ln(information); NaN if they have no peak."""
    low, high, last = -math.inf, math.inf, 0.0
    for _ in range(_MAX_STEPS):
        derivatives = _derivatives(cohorts, count, b)
        information = derivatives[1]
        if not 0.0 < information < math.inf:  # beyond a pole
            low, high = (low, b) if b > last else (b, high)
            b = 0.5 * (b + last)
            continue
        last, step = b, _step(score, derivatives, penalty)
        low, high = (b, high) if step > 0.0 else (low, b)
        if abs(step) * (math.sqrt(information) + abs(derivatives[2]) / information) < _TOLERANCE:
            return b + step, _information_after(step, derivatives)
        b = b + step if low < b + step < high else 0.5 * (low + high)
    return math.nan, math.nan


@kernel(inline=True)
def _step(score: float, derivatives: Derivatives, penalty: float) -> float:
    """Halley's step, or with a penalty a damped Newton step."""
    expected, information, third, fourth = derivatives
    skew = third / information
    if not penalty:
        step = (score - expected) / information
        return step / max(1.0 + 0.5 * step * skew, 0.5)
    curvature = information - penalty * (fourth / information - skew * skew)
    step = (score - expected + penalty * skew) / max(curvature, 0.5 * information)
    return step / max(1.0, abs(step * skew))


@kernel(inline=True)
def _information_after(step: float, derivatives: Derivatives) -> float:
    return derivatives[1] + step * (derivatives[2] + 0.5 * step * derivatives[3])


@kernel(inline=True, allocates=False)
def _derivatives(cohorts: Table, count: int, b: float) -> Derivatives:
    sums = (0.0, 0.0, 0.0, 0.0)
    for k in range(count):
        sums = _add(sums, _shape(cohorts, k), b, 1.0, 0.0)
    return sums


@kernel(allocates=False)
def _warped_derivatives(cohorts: Table, count: int, b: float) -> tuple[Derivatives, float]:
    """The derivatives of the corrected curves, and what the corrections add to K."""
    sums, total = (0.0, 0.0, 0.0, 0.0), 0.0
    for k in range(count):
        shape, anchor = _shape(cohorts, k), cohorts[k, ANCHOR]
        shift = rho = slope = extra = 0.0
        if anchor:
            shift, rho, slope, extra = warp(
                shape, _shape_at_zero(cohorts, k), cohorts[k, SCORE], anchor, cohorts[k, ERROR], b
            )
        sums = _add(sums, shape, b + shift, 1.0 + rho, slope)
        total += extra
    return sums, total


@kernel(inline=True)
def _add(sums: Derivatives, shape: Shape, b: float, pace: float, pace_slope: float) -> Derivatives:
    """`sums` plus the derivatives of one more curve, which is run through at `pace`."""
    expected, information = expected_score(shape, b)
    skew = shape[1] + 2.0 * shape[2] * expected
    return (
        sums[0] + expected,
        sums[1] + information * pace,
        sums[2] + information * (skew * pace * pace + pace_slope),
        sums[3] + information * (skew * skew + 2.0 * shape[2] * information) * pace * pace * pace,
    )


@kernel(inline=True, allocates=False)
def _shape(cohorts: Table, k: int) -> Shape:
    return cohorts[k, VARIANCE], cohorts[k, S], cohorts[k, C]


@kernel(inline=True, allocates=False)
def _shape_at_zero(cohorts: Table, k: int) -> Shape:
    return cumulant_shape(cohorts[k, VARIANCE], cohorts[k, K3], cohorts[k, K4])
