"""Tail probabilities in log space, so that they stay finite however strong the signal.

The scalar kernels work in natural logs; the array functions below them in -log10 p. scipy has
most of these, but cannot be called from a cached kernel and takes longer to import than they run.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metalloy.jit import kernel

LN10 = math.log(10.0)
LN2 = math.log(2.0)
Z_OF_95_PER_CENT = 1.959963984540054
_LOG_ROOT_TWO_PI = 0.5 * math.log(2.0 * math.pi)
_ERFC_UNDERFLOWS = 35.0
_TOLERANCE = 1e-13
_MAX_TERMS = 100_000
_NORMAL, _CHI_SQUARE, _T, _INVERSE_NORMAL = range(4)


@kernel
def log_normal_tail(z: float) -> float:
    """ln P(Z > z)."""
    if z < _ERFC_UNDERFLOWS:
        return math.log(0.5 * math.erfc(z * math.sqrt(0.5)))
    x = 1.0 / (z * z)
    mills_series = math.log1p(x * (-1.0 + x * (3.0 + x * (-15.0 + x * 105.0))))
    return -0.5 * z * z - math.log(z) - _LOG_ROOT_TWO_PI + mills_series


@kernel
def log_normal_p(z: float) -> float:
    """ln P(|Z| > |z|)."""
    return LN2 + log_normal_tail(abs(z))


@kernel
def z_from_log_p(log_p: float) -> float:
    """The |z| whose two-sided p-value is exp(log_p)."""
    if log_p == 0.0 or log_p == -math.inf:
        return abs(log_p)
    if not log_p < 0.0:
        return math.nan
    # Hastings' rational approximation is within 0.003, and Halley's steps cube the error.
    t = math.sqrt(2.0 * (LN2 - log_p))
    z = t - (2.30753 + 0.27061 * t) / (1.0 + t * (0.99229 + 0.04481 * t))
    for _ in range(2):
        log_tail = log_normal_tail(z)
        hazard = math.exp(-0.5 * z * z - _LOG_ROOT_TWO_PI - log_tail) if z < 1e3 else z + 1.0 / z
        step = (log_tail + LN2 - log_p) / hazard
        z += step / (1.0 + 0.5 * step * (hazard - z))
    return abs(z)


@kernel
def log_chi_square_p(statistic: float, df: float) -> float:
    """ln P(X > statistic) for a chi-square variable; NaN unless df is positive."""
    if math.isnan(statistic) or not df > 0.0:
        return math.nan
    if statistic <= 0.0:
        return 0.0
    if statistic == math.inf:
        return -math.inf
    a, x = 0.5 * df, 0.5 * statistic
    log_front = a * math.log(x) - x - math.lgamma(a)
    if x < a + 4.0:
        return math.log1p(-math.exp(log_front) * _gamma_series(a, x))
    return log_front + math.log(_gamma_fraction(a, x))


@kernel
def _gamma_series(a: float, x: float) -> float:
    """The lower incomplete gamma function over x^a exp(-x)."""
    total = term = 1.0 / a
    while term > total * _TOLERANCE:
        a += 1.0
        term *= x / a
        total += term
    return total


@kernel
def _gamma_fraction(a: float, x: float) -> float:
    """The upper incomplete gamma function over x^a exp(-x), by Lentz's method."""
    value = above = x + 1.0 - a
    below = 0.0
    for i in range(1, _MAX_TERMS):
        numerator, denominator = i * (a - i), x + 2 * i + 1.0 - a
        above = denominator + numerator / above
        below = 1.0 / (denominator + numerator * below)
        value *= above * below
        if abs(above * below - 1.0) < _TOLERANCE:
            break
    return 1.0 / value


@kernel
def log_t_p(t: float, df: float) -> float:
    """ln P(|T| > |t|) for Student's t; NaN unless df is positive."""
    if math.isnan(t) or not df > 0.0:
        return math.nan
    ratio = t * t / df
    if df >= 200.0 and ratio < 0.1:
        # Hill's transformation to a normal deviate: the fraction is slow just here.
        y, scale = (df - 0.5) * math.log1p(ratio), 48.0 * (df - 0.5) ** 2
        higher = (((0.4 * y + 3.3) * y + 24.0) * y + 85.5) / (0.8 * y * y + 100.0 + scale)
        return log_normal_p(math.sqrt(y) * (1.0 + (y + 3.0 - higher) / scale))
    a, x = 0.5 * df, 1.0 / (1.0 + ratio)
    log_beta = math.lgamma(a) + math.lgamma(0.5) - math.lgamma(a + 0.5)
    log_front = -a * math.log1p(ratio) - 0.5 * math.log1p(1.0 / ratio) - log_beta
    if x < (a + 1.0) / (a + 2.5):
        return log_front + math.log(_beta_fraction(a, 0.5, x))
    return math.log1p(-math.exp(log_front) * _beta_fraction(0.5, a, ratio * x))


@kernel
def _beta_fraction(a: float, b: float, x: float) -> float:
    """The incomplete beta function over x^a (1 - x)^b, by Lentz's method."""
    value = above = 1.0
    below = 0.0
    for i in range(1, _MAX_TERMS):
        half = i // 2
        factor = -(a + half) * (a + b + half) if i % 2 else half * (b - half)
        numerator = factor * x / ((a + i - 1.0) * (a + i))
        above = 1.0 + numerator / above
        below = 1.0 / (1.0 + numerator * below)
        value *= above * below
        if abs(above * below - 1.0) < _TOLERANCE:
            break
    return 1.0 / (a * value)


def normal_neg_log10_p(z: ArrayLike) -> NDArray[np.float64]:
    """-log10 of the two-sided p-value of each normal deviate."""
    return _elementwise(_NORMAL, z)


def chi_square_neg_log10_p(statistic: ArrayLike, df: ArrayLike) -> NDArray[np.float64]:
    """-log10 of the upper tail of each chi-square statistic."""
    return _elementwise(_CHI_SQUARE, statistic, df)


def t_neg_log10_p(t: ArrayLike, df: ArrayLike) -> NDArray[np.float64]:
    """-log10 of the two-sided p-value of each t statistic."""
    return _elementwise(_T, t, df)


def z_from_neg_log10_p(neg_log10_p: ArrayLike) -> NDArray[np.float64]:
    """The |z| that has each two-sided p-value."""
    return _elementwise(_INVERSE_NORMAL, neg_log10_p)


def _elementwise(function: int, values: ArrayLike, df: ArrayLike = 0.0) -> NDArray[np.float64]:
    shape = np.broadcast_shapes(np.shape(values), np.shape(df))
    result, degrees = np.empty(shape), np.empty(shape)
    result[...], degrees[...] = values, df
    _apply(function, result.reshape(-1), degrees.reshape(-1))
    return result


@kernel
def _apply(function: int, values: NDArray[np.float64], df: NDArray[np.float64]) -> None:
    """In place. One kernel serves all four functions, since loading one costs milliseconds."""
    for i, value in enumerate(values):
        if function == _NORMAL:
            values[i] = abs(log_normal_p(value)) / LN10
        elif function == _CHI_SQUARE:
            values[i] = abs(log_chi_square_p(value, df[i])) / LN10
        elif function == _T:
            values[i] = abs(log_t_p(value, df[i])) / LN10
        else:
            values[i] = z_from_log_p(-LN10 * value)
