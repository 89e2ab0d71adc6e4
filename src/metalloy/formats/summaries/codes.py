"""The integers that stand for the alleles, locus and fate of each summary row."""

from enum import IntEnum

# Allele codes. A base's complement is 5 minus its code; any other allele is a hash of its text.
NO_ALLELE = 0
BASES = "ACGT"
LAST_BASE = 4
COMPLEMENT = 5
FIRST_DIGIT = 5  # the alleles 1 to 4, until the file shows that they mean bases
SEVERAL_ALLELES = 9

# A locus is (chromosome code << 32) + position or, from UNPLACED on, a hash of the marker.
POSITION_BITS = 32
UNPLACED = 1 << 62

# What the reader knows of a row.
EFFECT_IS_REF = 1
MINUS_STRAND = 2
SEPARATED = 4


class Reason(IntEnum):
    """Why a row is not pooled. The audit holds the name in lower case."""

    NONE = 0
    RAGGED_ROW = 1
    OTHER_TEST = 2
    FAILED_FIT = 3
    MISSING_EFFECT = 4
    INVALID_STANDARD_ERROR = 5
    MISSING_Z = 6
    MISSING_N = 7
    MULTIALLELIC = 8
    INVALID_ALLELES = 9
    NO_POSITION_OR_MARKER = 10
    FILTERED = 11
    LOW_MAF = 12
    LOW_MAC = 13
    LOW_INFO = 14
    LOW_N = 15
    REFERENCE_MISMATCH = 16
    AMBIGUOUS_MARKER = 17
    DUPLICATE = 18
    CONFLICTING_DUPLICATE = 19
    OTHER_ALLELE_UNKNOWN = 20
    AMBIGUOUS_STRAND = 21
    SWAPPED_NON_ADDITIVE = 22
    TOO_FEW_COHORTS = 23


# Leaving these out is intended, and says nothing against the file.
INTENDED = frozenset(
    reason.name.lower()
    for reason in Reason
    if reason.name in ("OTHER_TEST", "FILTERED", "DUPLICATE", "TOO_FEW_COHORTS")
    or reason.name.startswith("LOW_")
)
