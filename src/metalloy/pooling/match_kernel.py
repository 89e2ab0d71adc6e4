"""Which rows at a locus are the same variant.

Rows are arrays by row: `cohort`, the allele codes `effect` and `other`, `marks`, and the `reason`
and `relation` that are filled in here. A variant is a row of `variants`, with the columns below,
and one of `slots`, which holds each cohort's row or -1.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metalloy.formats.summaries.codes import COMPLEMENT, EFFECT_IS_REF, LAST_BASE, NO_ALLELE, Reason
from metalloy.jit import kernel
from metalloy.pooling.relations import COMPLEMENTED, INFERRED, SWAPPED, Strand

Array = NDArray[Any]

# The row that first showed the variant; its two alleles; whether their order is part of its
# identity; whether the reference genome has fixed its strand.
SOURCE, FIRST, SECOND, ORDERED, ON_REFERENCE = range(5)
VARIANT_FIELDS = 5
MAX_VARIANTS_AT_LOCUS = 1000

_FLIPPED, _MIXED = int(Strand.FLIPPED), int(Strand.MIXED)
_DUPLICATE, _CONFLICT = int(Reason.DUPLICATE), int(Reason.CONFLICTING_DUPLICATE)
_UNKNOWN, _MISMATCH = int(Reason.OTHER_ALLELE_UNKNOWN), int(Reason.REFERENCE_MISMATCH)
_NO_MATCH = -1
_u = np.uint64


@kernel(allocates=False)
def match_rows(
    order: Array,
    starts: Array,
    reference: Array,
    strands: Array,
    rows: tuple[Array, Array, Array, Array, Array, Array],
    estimates: tuple[Array, Array],
    variants: Array,
    slots: Array,
) -> int:
    """Fill `variants` and `slots`, and count them; -1 if a locus has too many.

    Locus i has the rows order[starts[i] : starts[i + 1]], by cohort, and the base reference[i].
    `estimates` tell a repeated row from a conflicting one: the first changes sign with the alleles.
    """
    cohort, effect, other, marks, reason, relation = rows
    count = 0
    for locus in range(len(starts) - 1):
        here, first, one_allele = order[starts[locus] : starts[locus + 1]], count, False
        for index in here:
            row = _u(index)
            if reason[row]:
                continue
            if other[row] == NO_ALLELE:
                one_allele = True
                continue
            a, b, related = np.int64(effect[row]), np.int64(other[row]), 0
            is_snp = max(a, b) <= LAST_BASE
            if is_snp and strands[_u(cohort[row])] == _FLIPPED:
                a, b, related = COMPLEMENT - a, COMPLEMENT - b, COMPLEMENTED
            for variant in range(first, count + 1):
                if variant == count:
                    if not _create(variants[count], index, a, b, reference[locus], here, rows):
                        reason[row] = _MISMATCH
                        break
                    slots[count] = -1
                    count += 1
                found = _relate(variants[variant], a, b, is_snp, marks[row] & EFFECT_IS_REF)
                if found != _NO_MATCH:
                    relation[row] = related ^ found
                    slot = slots[_u(variant), _u(cohort[row])]
                    if slot < 0:
                        slots[_u(variant), _u(cohort[row])] = index
                    else:
                        _repeat(slot, index, reason, relation, estimates)
                    break
            if count - first > MAX_VARIANTS_AT_LOCUS:
                return -1
        if one_allele:
            count = _match_single(here, first, count, strands, rows, estimates, variants, slots)
    return count


@kernel(inline=True, allocates=False)
def _relate(variant: Array, a: int, b: int, is_snp: bool, effect_is_ref: int) -> int:
    """How the alleles a and b relate to the variant's. Only single bases are complemented."""
    first, second = variant[FIRST], variant[SECOND]
    if (min(a, b) == min(first, second)) & (max(a, b) == max(first, second)):
        swapped = a != first
        return _NO_MATCH if variant[ORDERED] and swapped != (effect_is_ref != 0) else int(swapped)
    a, b = COMPLEMENT - a, COMPLEMENT - b
    if is_snp and min(a, b) == min(first, second) and max(a, b) == max(first, second):
        return COMPLEMENTED + int(a != first)
    return _NO_MATCH


@kernel(inline=True, allocates=False)
def _create(variant: Array, row: int, a: int, b: int, base: int, here: Array, rows: tuple) -> bool:
    """Describe a new variant with ALT first, as far as that is known; False if `base` denies it."""
    is_snp = max(a, b) <= LAST_BASE
    if rows[3][row] & EFFECT_IS_REF:
        a, b = b, a
    if is_snp and base:
        if base != a and base != b:
            a, b = COMPLEMENT - a, COMPLEMENT - b
        if base == a:
            a, b = b, a
        if base != b:
            return False
    variant[SOURCE], variant[FIRST], variant[SECOND] = row, a, b
    variant[ORDERED] = not is_snp and _has_both_orders(here, a, b, rows)
    variant[ON_REFERENCE] = base != 0
    return True


@kernel(allocates=False)
def _has_both_orders(here: Array, alt: int, ref: int, rows: tuple) -> bool:
    """Whether a cohort lists both T/TG and TG/T, which are then an insertion and a deletion."""
    cohort, effect, other, marks, _, _ = rows
    forward = backward = -1
    for row in here:
        a, b = (
            (other[row], effect[row]) if marks[row] & EFFECT_IS_REF else (effect[row], other[row])
        )
        forward = cohort[row] if a == alt and b == ref else forward
        backward = cohort[row] if a == ref and b == alt else backward
        if forward == backward >= 0:
            return True
    return False


@kernel(allocates=False)
def _repeat(kept: int, row: int, reason: Array, relation: Array, estimates: tuple) -> None:
    """A cohort's second row for a variant is dropped, and its first too if they differ."""
    signed, unsigned = estimates
    sign = -1.0 if (relation[kept] ^ relation[row]) & SWAPPED else 1.0
    if _same(signed[kept], sign * signed[row]) and _same(unsigned[kept], unsigned[row]):
        reason[row] = _DUPLICATE
    else:
        reason[row] = reason[kept] = _CONFLICT


@kernel(inline=True, allocates=False)
def _same(a: float, b: float) -> bool:
    return a == b or (math.isnan(a) and math.isnan(b))


@kernel(allocates=False)
def _match_single(
    here: Array,
    first: int,
    count: int,
    strands: Array,
    rows: tuple,
    estimates: tuple,
    variants: Array,
    slots: Array,
) -> int:
    """Join each row that names only its effect allele to the one variant which has that allele."""
    cohort, effect, other, _, reason, relation = rows
    for row in here:
        if reason[row] or other[row] != NO_ALLELE:
            continue
        a, related, strand = np.int64(effect[row]), 0, strands[cohort[row]]
        if a <= LAST_BASE and strand == _FLIPPED:
            a, related = COMPLEMENT - a, COMPLEMENTED
        if count == first:
            variants[count] = 0
            variants[count, SOURCE], variants[count, FIRST] = row, a
            slots[count] = -1
            count += 1
        candidates = chosen = 0
        for v in range(first, count):
            one, two = variants[v, FIRST], variants[v, SECOND]
            unsure = _MIXED in (strand, strands[cohort[variants[v, SOURCE]]])
            if a in (one, two):
                found = int(a == two)
            elif unsure and two and max(a, one, two) <= LAST_BASE and COMPLEMENT - a in (one, two):
                found = COMPLEMENTED + int(COMPLEMENT - a == two)
            else:
                continue
            candidates, chosen = candidates + 1, v
            relation[row] = (related ^ found) | (INFERRED if two else 0)
        if candidates != 1:
            reason[row] = _UNKNOWN
        elif slots[chosen, cohort[row]] < 0:
            slots[chosen, cohort[row]] = row
        else:
            _repeat(slots[chosen, cohort[row]], row, reason, relation, estimates)
    return count
