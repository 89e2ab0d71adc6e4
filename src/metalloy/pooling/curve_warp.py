"""A correction to a cohort's anchored or edge shape, for large effects.

Such a shape has given up k4, and perhaps k3, to be right far from zero. Running along it at a
varying pace restores them: the corrected expected score at b is m(b + shift), where the shift grows
at the rate rho. rho is a polynomial in the progress from zero effect (0) to the anchor (1).
"""

import math

from metalloy.jit import kernel
from metalloy.pooling.curve_shapes import Shape, edge_shape, expected_score, log_edge_probability

# The coefficients of the first to the fourth power of the progress.
Pace = tuple[float, float, float, float]

_NODES = (0.0694318442029737, 0.3300094782075719, 0.6699905217924281, 0.9305681557970263)
_WEIGHTS = (0.1739274225687269, 0.3260725774312731, 0.3260725774312731, 0.1739274225687269)
# Far past its anchor the polynomial means nothing.
_LARGEST_RHO = 0.5


@kernel
def warp(
    shape: Shape, at_zero: Shape, score: float, anchor: float, error: float, b: float
) -> tuple[float, float, float, float]:
    """At b: the shift, rho, the slope of rho (only for an edge), and what they add to K.

    `at_zero` is the cumulant shape. `anchor` is the cohort's estimate, with its standard `error`,
    or infinite for a score at its edge.
    """
    at_edge = math.isinf(anchor)
    # Progress slows down with the effect, the more so where the information fades.
    drag = 0.0 if at_edge else 0.25 + 0.5 * max(error * math.sqrt(shape[0]) - 1.0, 0.0)
    pace = _edge_pace(shape, at_zero, score) if at_edge else _pace(shape, at_zero, anchor, drag)
    end, information = expected_score(shape, b)
    shift = extra = 0.0
    for node, weight in zip(_NODES, _WEIGHTS):  # noqa: B905 (numba has no strict)
        expected = expected_score(shape, node * b)[0]
        progress = expected / score if at_edge else _progress(node * b / anchor, drag)
        part = weight * b * _rho(pace, progress)
        shift += part
        extra += part * (end - expected)
    x = end / score if at_edge else _progress(b / anchor, drag)
    rho = _rho(pace, x)
    if not at_edge or abs(rho) == _LARGEST_RHO:
        return shift, rho, 0.0, extra
    return shift, rho, x * (2.0 * pace[1] + 3.0 * x * pace[2]) * information / score, extra


@kernel
def log_probability_at_edge(at_zero: Shape, score: float) -> float:
    """ln of the null probability of a cohort's observed score, which is at its edge."""
    variance, s, _ = shape = edge_shape(at_zero, score)
    pace, excess = _edge_pace(shape, at_zero, score), 1.0 + s * score / variance
    saved = 0.0
    for x, weight in zip(_NODES, _WEIGHTS):  # noqa: B905
        saved += weight * (1.0 - 1.0 / (1.0 + _rho(pace, x))) / (1.0 + excess * x)
    return log_edge_probability(shape, math.copysign(1.0, score)) + saved * score * score / variance


@kernel(inline=True)
def _pace(shape: Shape, at_zero: Shape, anchor: float, drag: float) -> Pace:
    """Restores k3 and k4, with no shift and no change of pace at the anchor."""
    first, second = _lost_terms(shape, at_zero)
    reach = anchor / (1.0 + drag)
    linear = first * reach
    square = (second + 0.5 * first * at_zero[1]) * reach * reach + linear * drag / (1.0 + drag)
    # rho = u (1 - u) (linear + middle u + last u^2), and `last` makes its integral vanish.
    middle = linear + square
    known = unknown = 0.0
    for node, weight in zip(_NODES, _WEIGHTS):  # noqa: B905
        u = _progress(node, drag)
        known += weight * u * (1.0 - u) * (linear + middle * u)
        unknown += weight * u * (1.0 - u) * u * u
    last = -known / unknown
    return linear, square, last - middle, -last


@kernel(inline=True)
def _edge_pace(shape: Shape, at_zero: Shape, score: float) -> Pace:
    """Restores k4, and for whole carriers the approach to the edge as exp(-|b|)."""
    variance, s, c = shape
    square = _lost_terms(shape, at_zero)[1] * (score / variance) ** 2
    if c >= 0.0:  # more spread than Poisson: dosages, or homozygotes
        return 0.0, square, 0.0, 0.0
    at_end = 1.0 / abs(s + 2.0 * c * score) - 1.0
    # With few carriers k4 mostly tells how the covariates react, so it has only so much say.
    rest = min(max(square - at_end, -abs(at_end)), abs(at_end))
    return 0.0, at_end + rest, -rest, 0.0


@kernel(inline=True)
def _lost_terms(shape: Shape, at_zero: Shape) -> tuple[float, float]:
    """rho = first (m / V) + second (m / V)^2 + ... turns `shape` into `at_zero`."""
    variance, s, c = shape
    first = at_zero[1] - s
    return first, (at_zero[2] - c) * variance - s * first


@kernel(inline=True)
def _progress(share: float, drag: float) -> float:
    return (1.0 + drag) * share / (1.0 + drag * share)


@kernel(inline=True)
def _rho(pace: Pace, x: float) -> float:
    value = x * (pace[0] + x * (pace[1] + x * (pace[2] + x * pace[3])))
    return min(max(value, -_LARGEST_RHO), _LARGEST_RHO)
