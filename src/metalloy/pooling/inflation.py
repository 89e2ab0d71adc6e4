"""Genomic control."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metalloy.models.tails import z_from_neg_log10_p

_MEDIAN_NULL_Z = 0.6744897501960817


def genomic_lambda(z: ArrayLike) -> float:
    """The median chi-square of the Z scores over that of null variants; NaN without any."""
    return _lambda(_middle_two(np.abs(z)))


def lambda_of_p_values(neg_log10_p: ArrayLike) -> float:
    return _lambda(z_from_neg_log10_p(_middle_two(np.array(neg_log10_p))))


def _lambda(middle_z: NDArray) -> float:
    return float(np.mean(middle_z**2)) / _MEDIAN_NULL_Z**2


def _middle_two(values: NDArray) -> NDArray:
    """Reorders `values`. Partitioning at one place takes a fraction of the time of np.median."""
    count = values.size - np.count_nonzero(np.isnan(values))
    if not count:
        return np.full(2, np.nan)
    middle = count // 2
    values.partition(middle)  # NaN sorts last
    return np.array([values[middle] if count % 2 else values[:middle].max(), values[middle]], float)
