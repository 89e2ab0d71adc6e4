"""Each variant's sample sizes and allele frequency over its cohorts."""

import math
from typing import NamedTuple

import numpy as np

from metalloy.jit import kernel
from metalloy.models.base import Floats
from metalloy.pooling.match_kernel import Array


class Totals(NamedTuple):
    """The sizes are sums over the cohorts that give them, and NaN if none does."""

    n: Floats
    n_cases: Floats
    n_effective: Floats
    frequency: Floats
    n_cohorts: Floats
    incomplete: Floats


def totals(
    slots: Array, n: Floats, cases: Floats, effective: Floats, frequency: Floats, error: Floats
) -> Totals:
    """From (variants, cohorts) arrays. Frequencies are weighted by N, or by inverse variance where
    a cohort with a frequency has no N."""
    results = np.empty((len(Totals._fields), len(slots)))
    _add_up(slots, n, cases, effective, frequency, error, results)
    return Totals(*results)


@kernel(allocates=False)
def _add_up(
    slots: Array,
    n: Floats,
    cases: Floats,
    effective: Floats,
    frequency: Floats,
    error: Floats,
    results: Floats,
) -> None:
    for v in range(len(slots)):
        present = 0
        for row in slots[v]:
            present += row >= 0
        results[0, v], with_n = _known_sum(n[v])
        results[1, v], with_cases = _known_sum(cases[v])
        results[2, v], _ = _known_sum(effective[v])
        mean = _mean(frequency[v], n[v], False)
        if math.isnan(mean):
            mean = _mean(frequency[v], error[v], True)
        results[3, v], results[4, v] = mean, present
        results[5, v] = 0 < with_n < present or 0 < with_cases < present


@kernel(inline=True, allocates=False)
def _known_sum(values: Floats) -> tuple[float, int]:
    total, known = 0.0, 0
    for value in values:
        total += 0.0 if math.isnan(value) else value
        known += not math.isnan(value)
    return total if known else math.nan, known


@kernel(inline=True, allocates=False)
def _mean(values: Floats, weights: Floats, are_errors: bool) -> float:
    """NaN if a known value lacks its weight."""
    total = weighted = 0.0
    for k in range(len(values)):
        if not math.isnan(values[k]):
            weight = 1.0 / (weights[k] * weights[k]) if are_errors else weights[k]
            total += weight
            weighted += weight * values[k]
    return weighted / total
