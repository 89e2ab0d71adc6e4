"""One cohort's profile log-likelihood, rebuilt from its summary.

The curve is l(b) = b U - K(b). The expected score m = K' starts at 0 and has the slope
m' = V + s m + c m^2, so (V, s, c) is its shape: Morris's quadratic variance families.
"""

import math

from metalloy.jit import kernel

Shape = tuple[float, float, float]

# K divides by c, so c V b^2 is kept this far from 0. That and the rounding each cost 1e-8 of K.
_LEAST_BEND = 1e-7
# A hard call's curve nears its edge at a rate of about V / |U| or more, and a dosage's at less.
_LEAST_EDGE_RATE = 0.5


@kernel(inline=True)
def cumulant_shape(variance: float, k3: float, k4: float) -> Shape:
    """The shape that has the right derivatives at zero effect."""
    inverse = 1.0 / variance
    s = k3 * inverse
    return variance, s, 0.5 * (k4 * inverse - s * s) * inverse


@kernel(inline=True)
def extrapolated_shape(at_zero: Shape, b: float) -> Shape:
    """The cumulant shape for use at b, where a positive c would head for a pole.

    c is positive when the carriers' dosages vary. Their variance does not grow with the effect, as
    the information does, so c shrinks by as much.
    """
    variance, s, c = at_zero
    tilt = s * b
    return variance, s, (c * tilt / math.expm1(tilt) if c > 0.0 and tilt > 0.0 else c)


@kernel
def anchored_shape(score: float, variance: float, beta: float, standard_error: float) -> Shape:
    """The shape that peaks at the cohort's own estimate, with the right curvature there."""
    d = standard_error * math.sqrt(variance)
    sinhc = score * d / (variance * beta)
    square = _inverse_sinhc(sinhc)
    s = 2.0 * (_cosh_sinhc(square)[0] - d) / (beta * sinhc)
    return variance, s, (0.25 * s * s - square / (beta * beta)) / variance


@kernel(inline=True)
def edge_shape(at_zero: Shape, score: float) -> Shape:
    """The shape that rises for ever: its expected score tends to the observed one."""
    variance, s, _ = at_zero
    rate = max(2.0 + s * score / variance, _LEAST_EDGE_RATE)
    return variance, (rate - 2.0) * variance / score, (1.0 - rate) * variance / (score * score)


@kernel(inline=True)
def expected_score(shape: Shape, b: float) -> tuple[float, float]:
    """m and m' at b; NaN beyond a pole of the curve."""
    variance, s, c = shape
    d, sinhc = _denominator(s * b, c * variance * b * b)
    inverse = 1.0 / d
    return variance * b * sinhc * inverse, variance * inverse * inverse


@kernel
def cumulant_function(shape: Shape, b: float) -> float:
    """K at b."""
    variance, s, c = shape
    if s == 0.0 and c == 0.0:
        return 0.5 * variance * b * b
    bend = c * variance * b * b
    if abs(bend) < _LEAST_BEND:
        bend = -_LEAST_BEND
    return -variance * b * b * (math.log(_denominator(s * b, bend)[0]) + 0.5 * s * b) / bend


@kernel
def log_edge_probability(shape: Shape, side: float) -> float:
    """ln of the null probability that the score is at its highest (side 1) or lowest (side -1)."""
    variance, s, c = shape
    rate = math.sqrt(s * s - 4.0 * c * variance)
    if not rate > side * s:
        return -math.inf
    reach = 2.0 / (rate - side * s)
    excess = rate * reach - 1.0
    return -variance * reach * reach * (math.log1p(excess) / excess if excess else 1.0)


@kernel(inline=True)
def _denominator(tilt: float, bend: float) -> tuple[float, float]:
    """D = sqrt(V / m') and sinh(x) / x, from tilt = s b and bend = c V b^2."""
    square = 0.25 * tilt * tilt - bend
    cosh, sinhc = _cosh_sinhc(square)
    d = cosh - 0.5 * tilt * sinhc
    return (d if d > 0.0 and square > -(math.pi**2) else math.nan), sinhc


@kernel
def _cosh_sinhc(square: float) -> tuple[float, float]:
    """cosh(x) and sinh(x) / x from x^2, which may be negative."""
    if abs(square) < 0.5:
        cosh = sinhc = 1.0
        for k in range(14, 0, -2):
            cosh = 1.0 + cosh * (square * (1.0 / (k * (k - 1))))
            sinhc = 1.0 + sinhc * (square * (1.0 / (k * (k + 1))))
        return cosh, sinhc
    x = math.sqrt(abs(square))
    if square < 0.0:
        return math.cos(x), math.sin(x) / x
    half = 0.5 * math.exp(x)
    return half + 0.25 / half, (half - 0.25 / half) / x


@kernel
def _inverse_sinhc(target: float) -> float:
    """The x^2, above -pi^2, at which sinh(x) / x is `target`."""
    goal = math.log(target)
    # The log of sinhc is concave in x^2, so Newton's steps rise to the root from below.
    square = max(6.0 * goal, math.pi**2 * (target - 1.0)) if target < 1.0 else 6.0 * goal
    for _ in range(30):
        cosh, sinhc = _cosh_sinhc(square)
        slope = 0.5 * (cosh / sinhc - 1.0) / square if abs(square) > 1e-6 else 1.0 / 6.0
        step = (goal - math.log(sinhc)) / slope
        square += step
        if abs(step) < 1e-4:
            break
    return square
