"""Each variant's counts in one cohort, the thresholds on them, and the coding of genotypes."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.tally import Tally, hardy_weinberg_p, only_where, take_samples, tally
from metalloy.steps.analysis import Analysis
from metalloy.steps.left_out import sift

# As in PLINK 2, a dosage this near a whole number counts as a call for Hardy-Weinberg.
_HARD_CALL_DISTANCE = 0.1 + 1e-6
# Keeps a value that equals its threshold, but for rounding, on the passing side.
_ROUNDING = 1 - 1e-9


class Counts(NamedTuple):
    """Over each variant's called samples. Allele counts use the true ploidy."""

    n: Floats
    n_cases: Floats
    effect_alleles: Floats
    alleles: Floats
    info: Floats

    @property
    def frequency(self) -> Floats:
        return self.effect_alleles / np.where(self.alleles > 0, self.alleles, np.nan)

    @property
    def mac(self) -> Floats:
        return np.minimum(self.effect_alleles, self.alleles - self.effect_alleles)


class Screened(NamedTuple):
    """The variants of a block that pass: their places in it, counts and coded genotypes."""

    kept: Indices
    counts: Counts
    genotypes: Genotypes
    left_out: Counter[str]


def screen(
    genotypes: Genotypes,
    haploid: NDArray[np.bool_] | None,
    callable_samples: Indices,
    analysis: Analysis,
) -> Screened:
    """Apply the thresholds to a block of the analysis's own samples, which is left unchanged.

    `callable_samples` is each variant's number of calls at a call rate of 1: on Y, not the females.
    """
    filters = analysis.filters
    counts = _count(genotypes, haploid, analysis.cases)
    reasons = {
        "min_call_rate": counts.n < filters.min_call_rate * callable_samples * _ROUNDING,
        "min_mac": counts.mac < filters.min_mac,
        "min_maf": counts.mac < filters.min_maf * counts.alleles * _ROUNDING,
        "min_info": counts.info < filters.min_info,
    }
    if filters.min_hwe_p:
        reasons["min_hwe_p"] = _hardy_weinberg(genotypes, haploid, analysis) < filters.min_hwe_p
    if analysis.trait.coding != "additive":
        genotypes = _code(genotypes, analysis.trait.coding)
        # A lone homozygote under recessive coding is as exposed as a lone carrier.
        coded = tally(genotypes, analysis.cases)
        reasons["min_mac"] |= np.minimum(coded.total, coded.called - coded.total) < filters.min_mac
    kept, left_out = sift(np.arange(len(genotypes)), reasons)
    if left_out:
        genotypes, counts = genotypes[kept], Counts(*(values[kept] for values in counts))
    return Screened(kept, counts, genotypes, Counter(left_out))


def _count(
    genotypes: Genotypes, haploid: NDArray[np.bool_] | None, cases: NDArray[np.bool_]
) -> Counts:
    every = tally(genotypes, cases)
    single = Tally(*np.zeros_like(every))
    if haploid is not None:
        single = tally(only_where(genotypes, haploid), cases)
    # A haploid call is coded 0 or 2, and stands for one allele.
    alleles = 2 * every.called - single.called
    effect_alleles = every.total - single.total / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        frequency = effect_alleles / alleles
        scatter = _scatter(every, frequency) - 0.75 * _scatter(single, frequency)
        quality = np.clip(scatter / (alleles * frequency * (1 - frequency)), 0, 1)
    info = np.where(every.fractional > 0, quality, 1.0)
    return Counts(every.called, every.called_cases, effect_alleles, alleles, info)


def _scatter(sums: Tally, frequency: Floats) -> Floats:
    """The sum of squared distances from the expected genotype."""
    return sums.squares - 4 * frequency * sums.total + 4 * frequency**2 * sums.called


def _hardy_weinberg(
    genotypes: Genotypes, haploid: NDArray[np.bool_] | None, analysis: Analysis
) -> Floats:
    """In the diploid calls of controls, or of everyone for a trait that has no controls."""
    if haploid is not None:
        genotypes = only_where(genotypes, ~haploid)
    if analysis.trait.model == "logistic":
        genotypes = take_samples(genotypes, np.flatnonzero(~analysis.cases))
    if genotypes.dtype != np.int8:
        calls = np.rint(genotypes)
        near = np.abs(genotypes - calls) <= _HARD_CALL_DISTANCE
        genotypes = only_where(calls.astype(np.int8), near)
    return hardy_weinberg_p(tally(genotypes, np.zeros(genotypes.shape[1], dtype=bool)))


def _code(genotypes: Genotypes, coding: str) -> Genotypes:
    """From 0 to 1. Dosages are taken as a mix of the two nearest genotypes, as in PLINK 2."""
    if coding == "dominant":
        return np.minimum(genotypes, 1)
    return genotypes - np.clip(genotypes, 0, 1)
