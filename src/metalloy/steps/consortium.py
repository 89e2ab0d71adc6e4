"""The genotypes of several cohorts, variant by variant on one effect allele."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.formats.variant_columns import VARIANT_COLUMNS
from metalloy.models.base import Genotypes
from metalloy.models.tally import other_allele
from metalloy.steps.analysis import Analysis, by_source
from metalloy.steps.blocks import Read, SharedReader
from metalloy.steps.matching import Matched, Matcher
from metalloy.steps.qc import Counts, Screened

_COMPLEMENTS = {"A": "T", "C": "G", "G": "C", "T": "A"}


class Aligned(NamedTuple):
    """The variants that some cohort uses, as the first of those cohorts names them.

    `counts` and `used` are (cohorts, variants). A cohort's genotypes are 0 where it is not used.
    """

    variants: pl.DataFrame
    genotypes: list[Genotypes]
    counts: Counts
    used: NDArray[np.bool_]
    left_out: list[Counter[str]]  # by cohort


class Consortium:
    """Open data sets. Threads can share it."""

    def __init__(
        self,
        analyses: Sequence[Analysis],
        readers: Sequence[SharedReader],
        catalogues: Sequence[pl.LazyFrame],
    ) -> None:
        self._places = {source: place for place, source in enumerate(by_source(analyses))}
        self._readers = readers
        self.n = sum(reader.n for reader in readers)
        self.matcher = Matcher(catalogues, readers)

    def read(self, matched: Matched) -> list[Read]:
        """For each data set, the catalogue rows and genotypes of the variants that it has."""
        frames = (
            frame[rows[rows >= 0]]
            for frame, rows in zip(matched.catalogues, matched.rows.T, strict=True)
        )
        return [reader.read(rows) for rows, reader in zip(frames, self._readers, strict=True)]

    def align(
        self,
        matched: Matched,
        read: Sequence[Read],
        analyses: Sequence[Analysis],
    ) -> Aligned:
        """One trait's cohorts, each with the variants that would be in its summary file."""
        places = np.array([self._places[analysis.source] for analysis in analyses])
        present = matched.rows >= 0
        used = np.zeros((len(analyses), len(present)), dtype=bool)
        screened = []
        for cohort, (analysis, place) in enumerate(zip(analyses, places, strict=True)):
            screened.append(self._readers[place].screened(read[place], analysis))
            used[cohort, np.flatnonzero(present[:, place])[screened[-1].kept]] = True

        tested = np.flatnonzero(used.any(axis=0))
        used = used[:, tested]
        leading = places[used.argmax(axis=0)]
        flipped = matched.swapped[tested, leading] != matched.swapped[tested][:, places].T
        # Row numbers in the frames that were read, laid end to end.
        numbers = (np.cumsum(present.T) - 1).reshape(present.T.shape)
        names = pl.concat(rows.select(VARIANT_COLUMNS) for rows, _ in read)

        spread = list(map(_spread, screened, used, flipped))
        left_out = [block.left_out for block in screened]
        if analyses[0].trait.coding != "additive":
            # Dominance of one allele is not dominance of the other, so pooling drops these too.
            for counts, dropped in zip(left_out, used & flipped, strict=True):
                counts["other_effect_allele"] += int(dropped.sum())
            used &= ~flipped
        return Aligned(
            _as_pooled(names[numbers[leading, tested]], matched.other_strand[tested, leading]),
            [genotypes for genotypes, _ in spread],
            Counts(*np.stack([counts for _, counts in spread], axis=1)),
            used,
            left_out,
        )


def _as_pooled(variants: pl.DataFrame, other_strand: NDArray[np.bool_]) -> pl.DataFrame:
    """Alleles as the meta-analysis has them: in capitals, and on the common strand."""
    alleles = [variants[name].str.to_uppercase() for name in ("effect_allele", "other_allele")]
    if other_strand.any():
        turned = pl.Series(other_strand)
        alleles = [given.replace(_COMPLEMENTS).zip_with(turned, given) for given in alleles]
    return variants.with_columns(alleles)


def _spread(
    block: Screened, used: NDArray[np.bool_], flipped: NDArray[np.bool_]
) -> tuple[Genotypes, np.ndarray]:
    """A cohort's genotypes and counts on the common rows and effect alleles."""
    counts = Counts(*np.zeros((len(Counts._fields), len(used))))
    for values, own in zip(counts, block.counts, strict=True):
        values[used] = own
    flips = np.flatnonzero(used & flipped)
    genotypes: np.ndarray = block.genotypes
    if len(flips) or not used.all():
        genotypes = np.zeros_like(block.genotypes, shape=(len(used), genotypes.shape[1]))
        genotypes[used] = block.genotypes
        genotypes[flips] = other_allele(genotypes[flips])
        counts.effect_alleles[flips] = (counts.alleles - counts.effect_alleles)[flips]
    return genotypes, np.array(counts)


@contextmanager
def open_consortium(
    analyses: Sequence[Analysis], catalogues: Sequence[Path] = (), threads: int = 1
) -> Iterator[Consortium]:
    """`catalogues` are stored ones, for each data set in order of first appearance."""
    groups = by_source(analyses)
    if catalogues and len(catalogues) != len(groups):
        raise InputError(
            f"{len(catalogues)} catalogues were given for {len(groups)} genotype data sets. "
            "Give one for each, or none."
        )
    with ExitStack() as stack:
        readers = [stack.enter_context(SharedReader(sharing)) for sharing in groups.values()]
        scans = [
            source.catalogue(stored, threads) for source, stored in zip_longest(groups, catalogues)
        ]
        yield Consortium(analyses, readers, scans)
