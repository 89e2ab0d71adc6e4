"""Han and Eskin's test of any effect (RE2). Arrays are (variants, cohorts), NaN where absent."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from metalloy.models.base import Floats
from metalloy.models.tails import LN10, chi_square_neg_log10_p
from metalloy.pooling.fixed import as_tables, inverse_variance
from metalloy.pooling.random_effects import between_variance

# Values of ln(Q / cohorts) at which the null distribution is tabulated.
_GRID = np.geomspace(1e-4, 16, 1000)
_NODES = 48


class AnyEffect(NamedTuple):
    statistic: Floats
    neg_log10_p: Floats
    asymptotic_neg_log10_p: Floats


def han_eskin(beta: ArrayLike, standard_error: ArrayLike) -> AnyEffect:
    """The likelihood-ratio test against no effect in any cohort.

    Its limit for many cohorts, an even mixture of chi-squares with 1 and 2 df, gives p-values about
    twice too large. The other p-value is exact for cohorts of equal size.
    """
    effects, errors = as_tables(beta, standard_error)
    tau2 = between_variance(effects, errors, "ml")
    mean = inverse_variance(effects, errors, tau2)
    gains = (effects / errors) ** 2 - np.log1p(tau2[:, None] / errors**2)
    statistic = np.maximum(np.nansum(gains, axis=1) - mean.q, 0.0)
    exact = chi_square_neg_log10_p(statistic, 1)
    mixture = (statistic / 2 - np.log((1 + np.exp(statistic / 2 - LN10 * exact)) / 2)) / LN10
    asymptotic = np.where(mean.n_cohorts > 1, mixture, exact)
    for cohorts in np.unique(mean.n_cohorts[mean.n_cohorts > 1]):
        rows = mean.n_cohorts == cohorts
        excess = np.interp(_axis(statistic[rows]), *_null_table(int(cohorts)))
        exact[rows] = np.maximum(statistic[rows] / 2 - excess, 0.0) / LN10
    return AnyEffect(statistic, exact, asymptotic)


def _axis(statistic: Floats) -> Floats:
    """A scale on which the table is nearly a straight line."""
    return np.log1p(np.sqrt(statistic))


@cache
def _null_table(k: int) -> tuple[Floats, Floats]:
    """The axis of statistics s, and ln P(S > s) + s / 2, for k cohorts with equal errors.

    Then S is a chi-square with 1 df plus, where Cochran's independent Q exceeds k, the gain
    Q - k - k ln(Q / k). So S exceeds s by the first alone, by the gain alone, or by their sum.
    """

    def gain(log_ratio: Floats) -> Floats:
        return k * (np.expm1(log_ratio) - log_ratio)

    def log_tail(value: ArrayLike, df: int) -> Floats:
        return -LN10 * chi_square_neg_log10_p(value, df)

    s, half_df = gain(_GRID), (k - 1) / 2
    # The sine crowds the nodes at the upper end, where the integrand has a square-root cusp.
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    angle = (nodes + 1) * math.pi / 4
    log_ratio = _GRID[:, None] * np.sin(angle)
    steps = _GRID[:, None] * np.cos(angle) * weights * math.pi / 4
    half_q = k / 2 * np.exp(log_ratio)
    log_density = half_df * np.log(half_q) - half_q - math.lgamma(half_df)
    log_terms = log_density + log_tail(s[:, None] - gain(log_ratio), 1) + s[:, None] / 2
    scaled = (
        -np.expm1(log_tail(k, k - 1)) * np.exp(log_tail(s, 1) + s / 2)
        + np.exp(log_tail(k * np.exp(_GRID), k - 1) + s / 2)
        + (np.exp(log_terms) * steps).sum(axis=1)
    )
    return _axis(np.append(0.0, s)), np.append(0.0, np.log(scaled))
