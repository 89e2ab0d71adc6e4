"""Variants whose genotype alone decides that no finite estimate exists."""

import numpy as np
from numpy.typing import NDArray

from metalloy.jit import kernel
from metalloy.models.base import Genotypes, Indices, Status

_OK, _MONOMORPHIC, _CONSTANT_TRAIT = map(
    int, (Status.OK, Status.MONOMORPHIC, Status.CONSTANT_TRAIT)
)
_STRIDE = 32


@kernel(allocates=False)
def classify(
    genotypes: Genotypes,
    cases: Indices,
    controls: Indices,
    edge: NDArray[np.int8],
    status: NDArray[np.int8],
) -> None:
    """Fill in `Scores.edge` and `Scores.status` from the ranges among cases and controls.

    The search ends once the ranges overlap, which takes a few samples for a common variant.
    """
    for variant in range(len(genotypes)):
        calls = genotypes[variant]
        in_cases = in_controls = (np.inf, -np.inf)
        can_rise = can_fall = True
        for start in range(0, max(len(cases), len(controls)), _STRIDE):
            in_cases = _widened(in_cases, calls, cases[start : start + _STRIDE])
            in_controls = _widened(in_controls, calls, controls[start : start + _STRIDE])
            can_rise, can_fall = in_cases[0] >= in_controls[1], in_cases[1] <= in_controls[0]
            if not (can_rise or can_fall):
                break
        edge[variant], status[variant] = 0, _OK
        if min(in_cases[0], in_controls[0]) >= max(in_cases[1], in_controls[1]):
            status[variant] = _MONOMORPHIC
        elif can_rise and can_fall:
            status[variant] = _CONSTANT_TRAIT
        else:
            edge[variant] = int(can_rise) - int(can_fall)


@kernel(inline=True)
def _widened(span: tuple[float, float], calls: Genotypes, samples: Indices) -> tuple[float, float]:
    low, high = span
    for sample in samples:
        call = float(calls[np.uint64(sample)])
        if call >= 0 and not low <= call <= high:
            low, high = min(low, call), max(high, call)
    return low, high
