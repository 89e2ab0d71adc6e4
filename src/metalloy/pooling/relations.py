"""What alignment finds out about rows, cohorts and variants."""

from enum import IntEnum, IntFlag

# How a row's alleles relate to its variant's.
SWAPPED = 1
COMPLEMENTED = 2
INFERRED = 4


class Strand(IntEnum):
    """A cohort's strand, against that of the result."""

    SAME = 0
    FLIPPED = 1
    MIXED = 2


class Flag(IntFlag):
    """Remarks on a pooled variant. The `flags` column holds the names in lower case."""

    STRAND_FROM_FREQUENCY = 1
    FREQUENCY_MISMATCH = 2
    OTHER_ALLELE_INFERRED = 4
    N_INCOMPLETE = 8
    PENALISED = 16
