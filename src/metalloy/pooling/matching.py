"""Rows of several cohorts, matched into variants."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.formats.summaries.loci import Loci
from metalloy.formats.summaries.rows import Rows
from metalloy.models.base import Floats
from metalloy.pooling.match_kernel import MAX_VARIANTS_AT_LOCUS, VARIANT_FIELDS, Array, match_rows
from metalloy.pooling.orient_kernel import orient_variants

# Bounds the (variants, cohorts) arrays, also where each variant is in few of many cohorts.
BLOCK_CELLS = 1 << 19

Strands = NDArray[np.int64]


class Oriented(NamedTuple):
    """The variants that can be pooled. `slots` and `swapped` are (variants, cohorts)."""

    variants: NDArray[np.int64]
    slots: NDArray[np.int32]
    swapped: NDArray[np.bool_]
    anchors: NDArray[np.int64]
    flags: NDArray[np.int64]


@dataclass
class Matched:
    """The variants of the rows `order`, in the arrays of match_kernel."""

    rows: Rows
    order: NDArray[np.int64]
    strands: Strands
    variants: NDArray[np.int64]
    slots: NDArray[np.int32]

    def orient(self, cohorts: int, min_cohorts: int = 1, additive: bool = True) -> Oriented:
        """Settle strands and effect alleles. This uses up the match."""
        rows, size = self.rows, len(self.slots)
        frequency = np.asarray(rows["effect_allele_frequency"], np.float64)
        by_row = (rows["cohort"], frequency, rows["reason"], rows["relation"])
        anchors, flags = np.empty(size, np.int64), np.empty(size, np.int64)
        swapped = np.empty(self.slots.shape, np.bool_)
        arrays: tuple[Array, ...] = (self.variants, self.slots, swapped, anchors, flags)
        settings = (cohorts, min_cohorts, additive)
        kept = orient_variants(
            *arrays[:2], self.strands, by_row, *settings, (anchors, flags, swapped)
        )
        return Oriented(*(array[:kept] for array in arrays))


def match(
    rows: Rows,
    strands: Strands,
    estimates: tuple[Floats, Floats] | None = None,
    reference_bases: Callable[[Loci], NDArray[np.uint32]] | None = None,
) -> Iterator[Matched]:
    """Match rows that are in the order of their cohorts, a block of ascending loci at a time.

    This sets their `reason` and adds their `relation`. Without `estimates`, a repeated row counts
    as identical.
    """
    order = np.argsort(rows["locus"], kind="stable")  # This merges the cohorts' sorted runs.
    loci = rows["locus"].take(order)
    starts = np.flatnonzero(np.concatenate([[True], loci[1:] != loci[:-1], [True]]))
    size = len(starts) - 1
    bases = reference_bases(loci[starts[:-1]]) if reference_bases else np.zeros(size, np.uint32)
    rows.columns["relation"] = np.zeros(len(rows), np.uint8)
    names = ("cohort", "effect", "other", "marks", "reason", "relation")
    by_row = tuple(rows[name] for name in names)
    estimates = estimates or (np.zeros(len(rows)),) * 2
    blocks = -(-size * len(strands) // BLOCK_CELLS)
    step = -(-size // blocks)
    for first in range(0, size, step):
        own = starts[first : first + step + 1]
        # There are at most as many variants as rows. Memory that is never written costs nothing.
        variants = np.empty((own[-1] - own[0], VARIANT_FIELDS), np.int64)
        slots = np.empty((len(variants), len(strands)), np.int32)
        count = match_rows(order, own, bases[first:], strands, by_row, estimates, variants, slots)
        if count < 0:
            raise InputError(
                f"Over {MAX_VARIANTS_AT_LOCUS:,} different variants share one position or ID. "
                "Check which columns are read as the position and the alleles."
            )
        yield Matched(rows, order[own[0] : own[-1]], strands, variants[:count], slots[:count])
