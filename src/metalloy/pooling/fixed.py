"""Fixed-effect pooling. Arrays are (variants, cohorts), with NaN where a cohort lacks a variant."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from metalloy.jit import kernel
from metalloy.models.base import Floats
from metalloy.models.tails import chi_square_neg_log10_p, normal_neg_log10_p


class Fixed(NamedTuple):
    """Each variant's weighted mean and Cochran's Q; NaN where no cohort has it."""

    beta: Floats
    standard_error: Floats
    q: Floats
    n_cohorts: Floats

    @property
    def z(self) -> Floats:
        return self.beta / self.standard_error

    @property
    def neg_log10_p(self) -> Floats:
        return normal_neg_log10_p(self.z)

    @property
    def q_neg_log10_p(self) -> Floats:
        return chi_square_neg_log10_p(self.q, np.maximum(self.n_cohorts - 1, 1))

    @property
    def i2(self) -> Floats:
        """In per cent."""
        excess = np.maximum(self.q - (self.n_cohorts - 1), 0.0)
        return 100 * excess / np.maximum(self.q, np.finfo(float).tiny)


def inverse_variance(
    beta: ArrayLike, standard_error: ArrayLike, tau2: ArrayLike | None = None
) -> Fixed:
    """Weight each estimate by 1 / (SE^2 + tau2), with one tau2 for each variant."""
    effects, errors = as_tables(beta, standard_error)
    between = np.zeros(len(effects))
    if tau2 is not None:
        between[:] = tau2
    results = np.empty((len(Fixed._fields), len(effects)))
    _pool(effects, errors, between, results)
    return Fixed(*results)


def standardised(z: ArrayLike, n: ArrayLike) -> tuple[Floats, Floats]:
    """The effects and standard errors for which inverse variance is sample-size weighting."""
    error = 1 / np.sqrt(n)
    return np.multiply(z, error), error


def effective_n(n: Floats, n_cases: Floats) -> Floats:
    """4 / (1/cases + 1/controls); the plain count without a count of cases, or without controls."""
    return np.where(n_cases < n, 4 * n_cases * (1 - n_cases / n), n)


def as_tables(*arrays: ArrayLike) -> list[Floats]:
    """The one array type that the kernels are compiled for."""
    tables = [np.require(array, np.float64, ["C", "W"]) for array in arrays]
    if any(table.ndim != 2 or table.shape != tables[0].shape for table in tables):
        raise ValueError("The arrays must share one (variants, cohorts) shape.")
    return tables


@kernel(allocates=False)
def weighted_mean(beta: Floats, error: Floats, tau2: float) -> tuple[float, float, float, int]:
    """For one variant: the mean, the sum of the weights, Q and the number of cohorts."""
    total = weighted = q = 0.0
    count = 0
    for k in range(len(beta)):
        if not math.isnan(beta[k] + error[k]):
            weight = 1.0 / (error[k] * error[k] + tau2)
            total += weight
            weighted += weight * beta[k]
            count += 1
    mean = weighted / total
    for k in range(len(beta) if count > 1 else 0):
        if not math.isnan(beta[k] + error[k]):
            q += (beta[k] - mean) ** 2 / (error[k] * error[k] + tau2)
    return mean, total, q, count


@kernel(allocates=False)
def _pool(beta: Floats, error: Floats, tau2: Floats, results: Floats) -> None:
    for v in range(len(beta)):
        mean, total, q, count = weighted_mean(beta[v], error[v], tau2[v])
        results[0, v] = mean
        results[1, v] = 1.0 / math.sqrt(total) if count else math.nan
        results[2, v] = q if count else math.nan
        results[3, v] = count
