"""Each matched variant's strand and effect allele. The arrays are those of match_kernel."""

import math

import numpy as np

from metalloy.formats.summaries.codes import COMPLEMENT, LAST_BASE, Reason
from metalloy.jit import kernel
from metalloy.pooling.match_kernel import FIRST, ON_REFERENCE, SECOND, SOURCE, Array
from metalloy.pooling.relations import COMPLEMENTED, INFERRED, SWAPPED, Flag, Strand

# Nearer to a half than this, a frequency does not tell the two alleles apart.
TELLING_MAF = 0.4

_FLIPPED, _MIXED = int(Strand.FLIPPED), int(Strand.MIXED)
_AMBIGUOUS, _TOO_FEW = int(Reason.AMBIGUOUS_STRAND), int(Reason.TOO_FEW_COHORTS)
_NON_ADDITIVE = int(Reason.SWAPPED_NON_ADDITIVE)
_BY_FREQUENCY, _MISMATCH = int(Flag.STRAND_FROM_FREQUENCY), int(Flag.FREQUENCY_MISMATCH)
_INFERRED = int(Flag.OTHER_ALLELE_INFERRED)
_u = np.uint64


@kernel(allocates=False)
def orient_variants(
    variants: Array,
    slots: Array,
    strands: Array,
    rows: tuple[Array, Array, Array, Array],
    cohorts: int,
    min_cohorts: int,
    additive: bool,
    results: tuple[Array, Array, Array],
) -> int:
    """Settle every variant, move those that remain to the front, and count them.

    `rows` are cohort, frequency, reason and relation. A slot after the first `cohorts` is the
    reference table's. `results` get each variant's first row, its flags, and which slots are
    swapped.
    """
    cohort, frequency, reason, relation = rows
    anchors, flags, swapped = results
    any_mixed = False
    for strand in strands:
        any_mixed |= strand == _MIXED
    kept = 0
    for v in range(len(variants)):
        variant, members, flag = variants[v], slots[v], 0
        if any_mixed and variant[SECOND] and max(variant[FIRST], variant[SECOND]) <= LAST_BASE:
            if variant[FIRST] + variant[SECOND] == COMPLEMENT:
                flag = _place_palindrome(members, strands, cohorts, frequency, reason, relation)
            elif strands[cohort[variant[SOURCE]]] == _MIXED and not variant[ON_REFERENCE]:
                _take_trusted_strand(variant, members, strands, relation)
        anchor, present = _count(members, cohorts, reason)
        turn = 0
        if present and not (additive and variant[ON_REFERENCE]):
            turn = relation[anchor] & SWAPPED
        if not additive:
            for row in members[:cohorts]:
                if row >= 0 and relation[row] & SWAPPED != turn:
                    reason[row] = _NON_ADDITIVE
            _, present = _count(members, cohorts, reason)
        if present < min_cohorts:
            for row in members:
                if row >= 0:
                    reason[row] = _TOO_FEW
            continue
        above = below = False
        for k in range(len(members)):
            row = slots[kept, k] = members[k]
            swapped[kept, k] = False
            if row >= 0:
                swap = swapped[kept, k] = (relation[_u(row)] ^ turn) & SWAPPED
                lean = (frequency[_u(row)] - 0.5) * (1 - 2 * np.int64(swap))
                above |= lean > 0.5 - TELLING_MAF
                below |= lean < TELLING_MAF - 0.5
                flag |= _INFERRED if relation[_u(row)] & INFERRED and k < cohorts else 0
        first, second = variant[FIRST + turn], variant[SECOND - turn]
        variants[kept, SOURCE], variants[kept, FIRST], variants[kept, SECOND] = (
            variant[SOURCE],
            first,
            second,
        )
        anchors[kept], flags[kept] = anchor, flag | _MISMATCH * (above & below)
        kept += 1
    return kept


@kernel(inline=True, allocates=False)
def _count(members: Array, cohorts: int, reason: Array) -> tuple[int, int]:
    """Empty the slots of dropped rows. Gives the first row that remains, and how many do."""
    anchor, present = -1, 0
    for k in range(len(members) - 1, -1, -1):
        row = members[k]
        if row >= 0 and reason[_u(row)]:
            members[k] = -1
        elif row >= 0 and k < cohorts:
            anchor, present = row, present + 1
    return anchor, present


@kernel(allocates=False)
def _take_trusted_strand(variant: Array, members: Array, strands: Array, relation: Array) -> None:
    """Put a variant that a file of mixed strands showed first on the strand of the others."""
    for k, row in enumerate(members):
        if row >= 0 and strands[k] != _MIXED:
            if bool(relation[row] & COMPLEMENTED) != (strands[k] == _FLIPPED):
                variant[FIRST] = COMPLEMENT - variant[FIRST]
                variant[SECOND] = COMPLEMENT - variant[SECOND]
                for member in members:
                    if member >= 0:
                        relation[member] ^= COMPLEMENTED
            return


@kernel(allocates=False)
def _place_palindrome(
    members: Array, strands: Array, cohorts: int, frequency: Array, reason: Array, relation: Array
) -> int:
    """Find the strand of an A/T or C/G SNP in the files of mixed strands, or drop their rows.

    Their guide is the reference table, else the files of known strand, else the first of them.
    """
    total = 0.0
    known = trusted = present = 0
    for k, row in enumerate(members):
        if row >= 0 and not reason[row]:
            present += 1
            trusted += strands[k] != _MIXED
            lean = _lean(row, frequency, relation)
            if strands[k] != _MIXED and not math.isnan(lean):
                total, known = (lean, 1) if k == cohorts else (total + lean, known + 1)
    guide, flag = total / known if known else math.nan, 0
    for k, row in enumerate(members[: cohorts if present > 1 else 0]):
        if row >= 0 and not reason[row] and strands[k] == _MIXED:
            lean = _lean(row, frequency, relation)
            guide = lean if not trusted and not _tells(guide) else guide
            if not (_tells(lean) and _tells(guide)):
                reason[row] = _AMBIGUOUS
                continue
            flag = _BY_FREQUENCY
            if lean * guide < 0.0:
                relation[row] ^= SWAPPED | COMPLEMENTED
    return flag


@kernel(inline=True, allocates=False)
def _lean(row: int, frequency: Array, relation: Array) -> float:
    """The frequency of the variant's first allele, less a half."""
    return 0.5 - frequency[row] if relation[row] & SWAPPED else frequency[row] - 0.5


@kernel(inline=True, allocates=False)
def _tells(lean: float) -> bool:
    return abs(lean) > 0.5 - TELLING_MAF + 1e-12
