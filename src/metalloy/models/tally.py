"""Counts and selections over blocks of genotypes, laid out as in `base`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.jit import kernel
from metalloy.models.base import Floats, Genotypes, Indices

# Counters of 16 bits fit many to a vector register, and cannot overflow within a stretch.
_STRETCH = 32_768
# Terms of the Hardy-Weinberg sum this far below the observed one no longer change it.
_NEGLIGIBLE = 1e-17


class Tally(NamedTuple):
    """Sums over each variant's called samples."""

    called: Floats
    called_cases: Floats
    total: Floats
    squares: Floats
    fractional: Floats  # values that are not whole


def tally(genotypes: Genotypes, cases: NDArray[np.bool_]) -> Tally:
    sums = np.zeros((len(Tally._fields), len(genotypes)))
    add = _add_calls if genotypes.dtype == np.int8 else _add_dosages
    add(genotypes, cases.view(np.uint8), sums)
    return Tally(*sums)


@kernel
def _add_calls(genotypes: Genotypes, cases: NDArray[np.uint8], sums: Floats) -> None:
    """genotypes (variants, samples), cases (samples), sums (Tally's fields, variants)."""
    for variant in range(len(genotypes)):
        for start in range(0, len(cases), _STRETCH):
            calls = genotypes[variant, start : start + _STRETCH]
            is_case = cases[start : start + _STRETCH]
            called = called_cases = ones = twos = np.uint16(0)
            for i in range(len(calls)):
                called = np.uint16(called + np.uint16(calls[i] >= 0))
                called_cases = np.uint16(called_cases + np.uint16((calls[i] >= 0) & is_case[i]))
                ones = np.uint16(ones + np.uint16(calls[i] == 1))
                twos = np.uint16(twos + np.uint16(calls[i] == 2))
            sums[0, variant] += called
            sums[1, variant] += called_cases
            sums[2, variant] += ones + 2.0 * twos
            sums[3, variant] += ones + 4.0 * twos


@kernel(reorder=True)
def _add_dosages(genotypes: Genotypes, cases: NDArray[np.uint8], sums: Floats) -> None:
    """As `_add_calls`."""
    for variant in range(len(genotypes)):
        dosages = genotypes[variant]
        called = called_cases = fractional = np.int32(0)
        total = squares = 0.0
        for i in range(len(dosages)):
            is_called = dosages[i] >= np.float32(0)
            dosage = dosages[i] if is_called else np.float32(0)
            called = np.int32(called + is_called)
            called_cases = np.int32(called_cases + (is_called & cases[i]))
            fractional = np.int32(fractional + (np.floor(dosage) != dosage))
            total += np.float64(dosage)
            squares += np.float64(dosage) * np.float64(dosage)
        sums[0, variant], sums[1, variant], sums[2, variant] = called, called_cases, total
        sums[3, variant], sums[4, variant] = squares, fractional


def take_samples(genotypes: Genotypes, samples: Indices) -> Genotypes:
    """The columns `samples`; `genotypes` itself if that is all of them, which must then ascend."""
    if len(samples) == genotypes.shape[1]:
        return genotypes
    taken = np.empty_like(genotypes, shape=(len(genotypes), len(samples)))
    _take_samples(genotypes, samples.view(np.uintp), taken)
    return taken


@kernel
def _take_samples(genotypes: Genotypes, samples: NDArray[np.uintp], taken: Genotypes) -> None:
    for variant in range(len(genotypes)):
        source, target = genotypes[variant], taken[variant]
        for i in range(len(samples)):
            target[i] = source[samples[i]]


def only_where(genotypes: Genotypes, wanted: NDArray[np.bool_]) -> Genotypes:
    """A copy with missing calls wherever `wanted` is false."""
    return genotypes * wanted - (~wanted).view(np.int8)


def other_allele(genotypes: Genotypes) -> Genotypes:
    """Counts of the other allele. Missing calls stay negative."""
    return genotypes + (genotypes >= 0) * (2 - 2 * genotypes)


def hardy_weinberg_p(counts: Tally) -> Floats:
    """The exact test of Wigginton, Cutler and Abecasis (2005), from a tally of hard calls."""
    twos = (counts.squares - counts.total) / 2
    ones = counts.total - 2 * twos
    p_values = np.empty(len(ones))
    _hardy_weinberg(counts.called - ones - twos, ones, twos, p_values)
    return p_values


@kernel
def _hardy_weinberg(zeros: Floats, ones: Floats, twos: Floats, p_values: Floats) -> None:
    for i in range(len(ones)):
        fewer, rare_fewer = _walk(zeros[i], ones[i], twos[i], -2.0)
        more, rare_more = _walk(zeros[i], ones[i], twos[i], 2.0)
        p_values[i] = (1 + rare_fewer + rare_more) / (1 + fewer + more)


@kernel(inline=True)
def _walk(zeros: float, ones: float, twos: float, step: float) -> tuple[float, float]:
    """Probabilities, relative to the observed table's, of those with `step` more heterozygotes,
    twice that, and so on: the sum of all, and of those that are no likelier."""
    total = rare = 0.0
    term = 1.0
    while _NEGLIGIBLE < term < np.inf:
        if step > 0:
            term *= 4 * zeros * twos / ((ones + 1) * (ones + 2))
        else:
            term *= ones * (ones - 1) / (4 * (zeros + 1) * (twos + 1))
        zeros, ones, twos = zeros - step / 2, ones + step, twos - step / 2
        total += term
        if term <= 1 + 1e-9:
            rare += term
    return total, rare
