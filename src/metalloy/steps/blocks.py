"""Blocks of genotypes, decoded once for all the cohorts and traits that share a data set."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from metalloy.formats.genotypes import Block
from metalloy.formats.genotypes.base import FEMALE
from metalloy.formats.threads import map_in_order
from metalloy.models.base import Model
from metalloy.models.tally import take_samples
from metalloy.steps.analysis import Analysis
from metalloy.steps.qc import Screened, screen

# Genotypes in a cohort's block, which suits the kernels, and in all that a thread holds at once.
_COHORT_GENOTYPES = 8_000_000
_HELD_GENOTYPES = 24_000_000
# Floats take four times the room, and are found in the cache only if there are fewer.
_COHORT_FLOATS = 3_000_000
_FEWEST_VARIANTS, _MOST_VARIANTS = 16, 4_096
# Each cohort passes over the whole block for its samples. For more, it pays to sort them first.
_MOST_INTERLEAVED = 10


class Read(NamedTuple):
    """Rows of the catalogue and their genotypes."""

    variants: pl.DataFrame
    block: Block


class SharedReader:
    """Reads the samples of any of `analyses`, which have one source. Threads can share it."""

    def __init__(self, analyses: Sequence[Analysis]) -> None:
        self.source = analyses[0].source
        sex = self.source.data.samples["sex"].to_numpy().copy()
        numbers = {name: k for k, name in enumerate(dict.fromkeys(a.cohort for a in analyses))}
        cohort = np.full(len(sex), -1)
        for analysis in analyses:
            cohort[analysis.samples] = numbers[analysis.cohort]
            sex[analysis.samples[analysis.sex > 0]] = analysis.sex[analysis.sex > 0]
        samples = np.flatnonzero(cohort >= 0)
        if len(numbers) > _MOST_INTERLEAVED:
            samples = samples[np.argsort(cohort[samples], kind="stable")]
        place = np.empty(len(sex), np.intp)
        place[samples] = np.arange(len(samples))
        self.n = len(samples)
        self._reader = self.source.data.reader(samples, sex[samples])
        self._places = {each: place[each.samples] for each in analyses}
        self._females = {each: np.count_nonzero(sex[each.samples] == FEMALE) for each in analyses}

    def __enter__(self) -> "SharedReader":
        self._reader.__enter__()
        return self

    def __exit__(self, *failure: object) -> None:
        self._reader.__exit__(*failure)

    def read(self, variants: pl.DataFrame) -> Read:
        return Read(variants, self._reader.read(variants))

    def screened(self, read: Read, analysis: Analysis) -> Screened:
        """The part of what was read that is the analysis's samples and passes its thresholds."""
        places = self._places[analysis]
        genotypes, haploid = read.block
        callable_samples = np.full(len(genotypes), analysis.n)
        if haploid is not None:
            haploid = take_samples(np.ascontiguousarray(haploid).view(np.int8), places).view(bool)
            callable_samples[read.variants["chromosome"] == "Y"] -= self._females[analysis]
        return screen(take_samples(genotypes, places), haploid, callable_samples, analysis)


def block_variants(analyses: Sequence[Analysis], held_samples: int) -> int:
    """How many variants a block has, when a thread holds them for `held_samples` in all."""
    largest = max(analysis.n for analysis in analyses)
    floats = any(file.decodes_floats for each in analyses for file in each.source.data.files)
    genotypes = _COHORT_FLOATS if floats else _COHORT_GENOTYPES
    variants = min(genotypes // largest, _HELD_GENOTYPES // held_samples, _MOST_VARIANTS)
    return max(variants, _FEWEST_VARIANTS)


def null_models(analyses: Sequence[Analysis], threads: int) -> dict[Analysis, Model]:
    return dict(zip(analyses, map_in_order(Analysis.model, analyses, threads), strict=True))


def count_rows(catalogue: pl.LazyFrame) -> int:
    return catalogue.select(pl.len()).collect().item()
