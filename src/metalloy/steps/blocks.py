"""Blocks of genotypes, decoded once for all the cohorts and traits that share a data set."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import polars as pl

from metalloy.formats.genotypes import Block, Reader
from metalloy.formats.threads import map_in_order
from metalloy.models.base import Model
from metalloy.models.tally import take_samples
from metalloy.steps.analysis import Analysis
from metalloy.steps.qc import Screened, screen

# Genotypes in a cohort's block, which suits the kernels, and in all that a thread holds at once.
_COHORT_GENOTYPES = 8_000_000
_HELD_GENOTYPES = 24_000_000
_FEWEST_VARIANTS, _MOST_VARIANTS = 16, 4_096


class SharedReader:
    """Reads the samples of any of `analyses`, which have one source. Threads can share it."""

    def __init__(self, reader: Reader, samples: np.ndarray, analyses: Sequence[Analysis]) -> None:
        self.read = reader.read
        self.n = len(samples)
        self._places = {each: np.searchsorted(samples, each.samples) for each in analyses}

    def screened(self, block: Block, analysis: Analysis) -> Screened:
        """The part of `block` that is the analysis's samples and passes its thresholds."""
        places = self._places[analysis]
        haploid = block.haploid
        if haploid is not None:
            haploid = take_samples(np.ascontiguousarray(haploid).view(np.int8), places).view(bool)
        return screen(take_samples(block.genotypes, places), haploid, analysis)


@contextmanager
def shared_reader(analyses: Sequence[Analysis]) -> Iterator[SharedReader]:
    data = analyses[0].source.data
    wanted = np.zeros(len(data.samples), dtype=bool)
    sex = np.zeros(len(data.samples), dtype=np.int8)
    for analysis in analyses:
        wanted[analysis.samples] = True
        sex[analysis.samples] = analysis.sex
    samples = np.flatnonzero(wanted)
    with data.reader(samples, sex[samples]) as reader:
        yield SharedReader(reader, samples, analyses)


def block_variants(analyses: Sequence[Analysis], held_samples: int) -> int:
    """How many variants a block has, when a thread holds them for `held_samples` in all."""
    largest = max(analysis.n for analysis in analyses)
    variants = min(_COHORT_GENOTYPES // largest, _HELD_GENOTYPES // held_samples, _MOST_VARIANTS)
    return max(variants, _FEWEST_VARIANTS)


def null_models(analyses: Sequence[Analysis], threads: int) -> dict[Analysis, Model]:
    return dict(zip(analyses, map_in_order(Analysis.model, analyses, threads), strict=True))


def count_rows(catalogue: pl.LazyFrame) -> int:
    return catalogue.select(pl.len()).collect().item()
