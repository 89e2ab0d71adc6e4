"""Which variant each row of a batch is about."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.formats.summaries.cells import Column
from metalloy.formats.summaries.codes import FIRST_DIGIT, NO_ALLELE, SEVERAL_ALLELES
from metalloy.formats.summaries.loci import MAX_POSITION, Chromosomes, Loci, to_loci
from metalloy.formats.summaries.table import Batch

Alleles = NDArray[np.uint32]


class AllelePairs(NamedTuple):
    effect: Alleles
    other: Alleles
    other_column: Column
    effect_is_ref: NDArray[np.bool_]


def read_loci(batch: Batch, chromosomes: Chromosomes) -> Loci:
    """0 for rows without a chromosome or a position."""
    if not batch.has("chromosome", "base_pair_location"):
        return np.zeros(batch.rows, np.int64)
    aliases = batch.table.dialect.chromosomes
    codes = batch.column("chromosome").map(lambda name: chromosomes.code(name, aliases), np.int64)
    given = np.fmax(batch.numbers("base_pair_location"), 0.0)
    positions = given.astype(np.int64)
    if (wrong := (positions != given) | (given > MAX_POSITION)).any():
        row = int(wrong.argmax())
        raise batch.error(
            row,
            f"the position {batch.column('base_pair_location').text(row)} is not a whole number "
            f"up to {MAX_POSITION:,}. Check which column is read as base_pair_location.",
        )
    return to_loci(codes, positions)


def read_markers(batch: Batch) -> Column:
    """The IDs, from the file's second such column where the first has none."""
    markers = batch.column("marker")
    if not batch.has("spare_marker"):
        return markers
    # What stands for a missing allele stands for a missing ID too.
    missing = (markers.alleles() == NO_ALLELE) | (markers.first_bytes() == ord("#"))
    return batch.column("spare_marker").where(missing, markers)


def read_alleles(batch: Batch) -> AllelePairs:
    effect_column, other_column = batch.column("effect_allele"), batch.column("other_allele")
    effect_is_ref = np.zeros(batch.rows, np.bool_)
    if batch.has("ref"):
        ref, alt = batch.column("ref"), batch.column("alt")
        effect_is_ref = effect_column.alleles() == ref.alleles()
        if not batch.has("other_allele"):
            other_column = alt.where(effect_is_ref, ref)
    return AllelePairs(*allele_codes(effect_column, other_column), other_column, effect_is_ref)


def allele_codes(effect_column: Column, other_column: Column) -> tuple[Alleles, Alleles]:
    """Letter case does not count, unless it is all that tells the two apart, as in d/D."""
    effect, other = effect_column.alleles(), other_column.alleles()
    if (same := effect == other).any():
        effect[same] = effect_column.alleles(keep_case=True)[same]
        other[same] = other_column.alleles(keep_case=True)[same]
    return effect, other


def has_numbered_bases(*alleles: Alleles) -> bool:
    """Whether 1 to 4 mean A, C, G and T. Files with only 1 and 2 just number their alleles."""
    return any(((codes >= FIRST_DIGIT + 2) & (codes < SEVERAL_ALLELES)).any() for codes in alleles)


def digits_to_bases(*alleles: Alleles) -> None:
    for codes in alleles:
        codes[(codes >= FIRST_DIGIT) & (codes < SEVERAL_ALLELES)] -= FIRST_DIGIT - 1


def are_invalid(effect: Alleles, other: Alleles) -> NDArray[np.bool_]:
    return (effect == NO_ALLELE) | (effect == other)
