"""Monotone likelihood: every event has the highest genotype of its risk set, or the lowest."""

import numpy as np
from numpy.typing import NDArray

from metalloy.jit import kernel
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.cox.risk_sets import RiskSets


@kernel
def confirm_edges(
    sets: RiskSets, order: NDArray[np.uint32], genotypes: Genotypes, edge: NDArray[np.int8]
) -> None:
    """Clear each variant's `edge` (+1 or -1) unless the likelihood rises for ever that way."""
    steps = len(sets.failing)
    lowest, next_lower = np.empty(steps), np.empty(steps, np.intp)
    for variant in range(len(edge)):
        if edge[variant]:
            calls = genotypes[variant]
            _lowest_events(sets, order, calls, edge[variant], lowest, next_lower)
            if _anyone_above(sets, order, calls, edge[variant], lowest, next_lower):
                edge[variant] = 0


@kernel(inline=True)
def _lowest_events(
    sets: RiskSets,
    order: NDArray[np.uint32],
    calls: Genotypes,
    sign: int,
    lowest: Floats,
    next_lower: Indices,
) -> None:
    """Each step's lowest signed call among its events, and the next step with a lower one."""
    for step in range(len(lowest) - 1, -1, -1):
        lowest[step] = np.inf
        for i in range(sets.failing[step], sets.joining[step + 1]):
            if calls[order[i]] >= 0:
                lowest[step] = min(lowest[step], sign * calls[order[i]])
        later = step + 1
        while later < len(lowest) and lowest[later] >= lowest[step]:
            later = next_lower[later]
        next_lower[step] = later


@kernel(inline=True)
def _anyone_above(
    sets: RiskSets,
    order: NDArray[np.uint32],
    calls: Genotypes,
    sign: int,
    lowest: Floats,
    next_lower: Indices,
) -> bool:
    """Whether any sample's signed call exceeds that of an event while it is at risk."""
    for i in range(len(order)):
        call = calls[order[i]]
        step = np.intp(sets.steps_at_risk[i, 0])
        while call >= 0 and step < sets.steps_at_risk[i, 1]:
            if lowest[step] < sign * call:
                return True
            step = next_lower[step]
    return False
