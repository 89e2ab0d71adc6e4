"""The kernel of curve pooling: from each variant's summaries to its estimate and p-value."""

import math

import numpy as np
from numpy.typing import NDArray

from metalloy.jit import kernel
from metalloy.models.base import Floats
from metalloy.models.tails import LN10, log_normal_tail
from metalloy.pooling.curve_shapes import cumulant_shape, log_edge_probability
from metalloy.pooling.curve_sum import (
    BETA,
    COLUMNS,
    ERROR,
    JEFFREYS,
    K3,
    K4,
    SCORE,
    SEPARATED,
    VARIANCE,
    choose_shapes,
    find_peak,
    log_probability_at_edges,
    set_shape,
)
from metalloy.pooling.curve_tail import log_tail, log_two_sided

# Within this effect, the summed cumulants describe the summed curves.
_SMALL_EFFECT = 0.1
# A smaller gain has too few exact digits for r*, and the curves are as good there.
_LEAST_FITTED_GAIN = 0.5
# Firth's estimate at an edge rests on half an observation. A precise one had another cause.
_LEAST_EDGE_ERROR = 0.5


@kernel
def pool_block(
    summaries: tuple[Floats, ...],
    separated: NDArray[np.bool_],
    samples: tuple[Floats, ...],
    peaks: Floats,
    results: Floats,
    penalised: NDArray[np.bool_],
) -> None:
    """Fill `results` (3, variants) with beta, its standard error and -log10 p.

    `summaries` are beta, standard error, score, variance, k3 and k4, each (variants, cohorts).
    `samples` are empty, or likewise the effect allele's frequency, n and n_cases.
    `peaks` is empty, or (variants, 3) with the beta, standard error and gain of an exact fit.
    """
    beta, error, score, variance, k3, k4 = summaries
    cohorts = np.empty((beta.shape[1] + 1, COLUMNS))
    for i in range(beta.shape[0]):
        count, parabola_score, parabola_variance = 0, 0.0, 0.0
        for k in range(beta.shape[1]):
            scored = math.isfinite(score[i, k]) and 0.0 < variance[i, k] < math.inf
            if scored and 0.0 < abs(k3[i, k]) + abs(k4[i, k]) < math.inf:
                cohorts[count, BETA], cohorts[count, ERROR] = beta[i, k], error[i, k]
                cohorts[count, SCORE], cohorts[count, VARIANCE] = score[i, k], variance[i, k]
                cohorts[count, K3], cohorts[count, K4] = k3[i, k], k4[i, k]
                cohorts[count, SEPARATED] = separated[i, k] and not error[i, k] < _LEAST_EDGE_ERROR
                count += 1
            elif math.isfinite(beta[i, k]) and error[i, k] > 0.0:
                weight = 1.0 / (error[i, k] * error[i, k])
                parabola_score += weight * beta[i, k]
                parabola_variance += weight
            elif scored:
                parabola_score += score[i, k]
                parabola_variance += variance[i, k]
        peak = (peaks[i, 0], peaks[i, 1], peaks[i, 2]) if len(peaks) else (0.0, 0.0, 0.0)
        b, information, tail, far_edge, long_side, penalised[i] = _pool_variant(
            cohorts, count, parabola_score, parabola_variance, peak
        )
        if long_side and far_edge > tail and len(samples[0]):
            far_edge = min(far_edge, _log_chance_of_no_case(samples, i, long_side))
        results[0, i] = b
        results[1, i] = 1.0 / math.sqrt(information) if information else math.nan
        results[2, i] = abs(log_two_sided(tail, far_edge)) / LN10


@kernel(inline=True, allocates=False)
def _log_chance_of_no_case(samples: tuple[Floats, ...], i: int, side: float) -> float:
    """ln of the null probability that no carrier of a rare risk allele is a case.

    The curves tell this too, but not in a Cox model: carriers' early events shorten their time at
    risk, which makes it look as if few events had been due.
    """
    frequency, n, n_cases = samples
    total = 0.0
    for k in range(n.shape[1]):
        share = frequency[i, k] if side > 0.0 else 1.0 - frequency[i, k]
        if share < 0.5 and 0.0 < n_cases[i, k] <= n[i, k]:
            total += 2.0 * n[i, k] * share * math.log1p(-n_cases[i, k] / (n[i, k] + 1.0))
    return total


@kernel(inline=True, allocates=False)
def _pool_variant(
    cohorts: Floats,
    count: int,
    parabola_score: float,
    parabola_variance: float,
    peak: tuple[float, float, float],
) -> tuple[float, float, float, float, float, bool]:
    """The estimate and its information; ln of the null probabilities of its tail and of the far
    edge; the score's sign if that tail is the long one, else 0; and whether it is penalised.
    """
    score, variance, k3, k4 = parabola_score, parabola_variance, 0.0, 0.0
    if count == 0:
        tail = log_normal_tail(abs(score) / math.sqrt(variance))
        return score / variance, variance, tail, -math.inf, 0.0, False
    at_edge = parabola_variance == 0.0
    for k in range(count):
        score += cohorts[k, SCORE]
        variance += cohorts[k, VARIANCE]
        k3 += cohorts[k, K3]
        k4 += cohorts[k, K4]
        at_edge &= cohorts[k, SEPARATED] * cohorts[k, SCORE] * cohorts[0, SCORE] > 0.0
    side = math.copysign(1.0, score)
    b = _first_guess(score + at_edge * JEFFREYS * k3 / variance, variance, k3)
    if abs(b) < _SMALL_EFFECT and not at_edge:
        shape, count = cumulant_shape(variance, k3, k4), 1
        set_shape(cohorts, 0, shape, 0.0)
        log_far_edge = log_edge_probability(shape, -side)
    else:
        log_far_edge = choose_shapes(cohorts, count, b, side)
        if parabola_variance > 0.0:
            set_shape(cohorts, count, (parabola_variance, 0.0, 0.0), 0.0)
            count, log_far_edge = count + 1, -math.inf

    if peak[2] > _LEAST_FITTED_GAIN:
        b, information, gain, penalised = peak[0], 1.0 / (peak[1] * peak[1]), peak[2], False
    else:
        guess = b
        b, information, gain, penalised = find_peak(cohorts, count, score, guess, at_edge)
        if math.isnan(b + gain):
            # The summaries fit no likelihood. Chebyshev's bound on the tail needs none.
            b, information, gain = guess, variance, math.log(max(score * score / variance, 1.0))
            penalised = True

    if at_edge:
        tail = log_probability_at_edges(cohorts, count)
    elif penalised:
        tail = -gain  # Chernoff's bound
    else:
        skewness = side * k3 / (variance * math.sqrt(variance))
        # A normal term blurs a lattice of unit spacing by this factor.
        step = math.exp(-2.0 * math.pi**2 * parabola_variance) if parabola_variance else 1.0
        tail = log_tail(abs(b), information, gain, skewness, step)
    return b, information, tail, log_far_edge, side * (side * k3 > 0.0), penalised


@kernel(inline=True)
def _first_guess(score: float, variance: float, k3: float) -> float:
    """The one-step estimate, shortened where a Poisson curve with the same skew would peak."""
    b = score / variance
    tilt = b * k3 / variance
    return b * math.log1p(tilt) / tilt if tilt > 0.1 else b
