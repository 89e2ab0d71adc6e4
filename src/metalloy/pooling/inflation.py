"""Genomic control."""

import math

import numpy as np
from numpy.typing import ArrayLike

_MEDIAN_NULL_Z = 0.6744897501960817


def genomic_lambda(z: ArrayLike) -> float:
    """The median chi-square of the Z scores over that of null variants; NaN without any."""
    sizes = np.abs(z)
    count = sizes.size - np.count_nonzero(np.isnan(sizes))
    if not count:
        return math.nan
    # NaN sorts last. Partitioning at one place takes a fraction of the time of np.median.
    middle = count // 2
    sizes.partition(middle)
    upper = float(sizes[middle])
    lower = upper if count % 2 else float(sizes[:middle].max())
    return (lower**2 + upper**2) / 2 / _MEDIAN_NULL_Z**2
