"""Lists of variants in memory, matched by the rules of pooling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metalloy.formats.summaries import identity
from metalloy.formats.summaries.cells import Column
from metalloy.formats.summaries.codes import Reason
from metalloy.formats.summaries.loci import Chromosomes, to_loci
from metalloy.formats.summaries.rows import Rows
from metalloy.formats.variant_columns import IDENTITY
from metalloy.pooling.matching import match
from metalloy.pooling.relations import COMPLEMENTED
from metalloy.pooling.strands import Survey, judge, survey, unknown_strands

_FREQUENCY = "effect_allele_frequency"


class Alignment(NamedTuple):
    """Arrays of (variants, frames), with the variants in order of position."""

    rows: NDArray[np.intp]  # in the frame, or -1
    swapped: NDArray[np.bool_]
    other_strand: NDArray[np.bool_]


def align(frames: Sequence[pl.DataFrame]) -> Alignment:
    """Which rows of the frames are one variant, and how their alleles relate.

    The frames have chromosome, base_pair_location, effect_allele, other_allele, and may have
    effect_allele_frequency. The first frame with a variant gives its alleles. A variant that
    a frame repeats is left out of it.
    """
    cohorts, sizes = len(frames), [len(frame) for frame in frames]
    wanted = pl.selectors.by_name(*IDENTITY, _FREQUENCY, require_all=False)
    table = pl.concat([frame.select(wanted) for frame in frames], how="diagonal_relaxed")
    if table.is_empty():
        return Alignment(np.empty((0, cohorts), np.intp), *np.empty((2, 0, cohorts), np.bool_))
    rows = _as_rows(table, sizes)
    counts, reasons = Survey.empty(cohorts), rows["reason"].copy()
    for matched in match(rows, unknown_strands(cohorts)):
        counts += survey(matched)
    rows.columns["reason"] = reasons
    distinct = np.arange(len(rows), dtype=np.float64)
    blocks = [m.orient(cohorts) for m in match(rows, judge(counts), (distinct, distinct))]
    slots = np.concatenate([block.slots for block in blocks])
    own_rows = np.where(slots >= 0, slots - (np.cumsum(sizes) - sizes), -1)
    swapped = np.concatenate([block.swapped for block in blocks])
    return Alignment(own_rows, swapped, (slots >= 0) & (rows["relation"][slots] & COMPLEMENTED > 0))


def _as_rows(table: pl.DataFrame, sizes: list[int]) -> Rows:
    names, chromosomes = table["chromosome"].cast(pl.String).fill_null(""), Chromosomes()
    # Position 0 and unknown chromosomes are ordinary in genotype files, and match like any other.
    codes = {name: chromosomes.code(name) + 1 for name in names.unique().sort()}
    code = names.replace_strict(codes, return_dtype=pl.Int64).to_numpy()
    position = table["base_pair_location"].cast(pl.Int64).fill_null(0).to_numpy()
    texts = (table[name].cast(pl.String).fill_null("").to_list() for name in IDENTITY[2:])
    effect, other = identity.allele_codes(*map(Column.of, texts))
    for end, size in zip(np.cumsum(sizes), sizes, strict=True):
        own = effect[end - size : end], other[end - size : end]
        if identity.has_numbered_bases(*own):
            identity.digits_to_bases(*own)
    frequency = table.get_column(_FREQUENCY, default=pl.Series([None] * len(table)))
    columns = {
        "cohort": np.repeat(np.arange(len(sizes), dtype=np.int32), sizes),
        "locus": to_loci(code, position + 1),
        "effect": effect,
        "other": other,
        "marks": np.zeros(len(table), np.uint8),
        "reason": identity.are_invalid(effect, other) * np.uint8(Reason.INVALID_ALLELES),
        _FREQUENCY: frequency.cast(pl.Float64).to_numpy(writable=True),
    }
    return Rows(columns, text=None)
