"""What a sample's GT, DS or GP means, in VCF and BCF alike, and what can be wrong with it."""

from enum import IntEnum
from pathlib import Path

import numpy as np

from metalloy.errors import InputError
from metalloy.jit import kernel

# A sample's GT is summed up by its ploidy and its number of copies of the effect allele.
NO_CALL = -9
UNSTATED = 0

# Room for values that were rounded to two decimals.
_ROUNDING = 0.021


class Fault(IntEnum):
    NONE = 0
    COLUMNS = 1
    CALL = 2
    POLYPLOID = 3
    NUMBER = 4
    COUNT = 5
    RANGE = 6
    HAPLOID_RANGE = 7
    PROBABILITIES = 8


_OTHER_FIELD = "Mend the record, or choose another genotype field"
_EXPLANATIONS = {
    Fault.COLUMNS: "there is not one column per sample. Mend the record, or copy the file again",
    Fault.CALL: "GT is not a call of the record's alleles. Mend the record",
    Fault.POLYPLOID: "the ploidy is above 2. Remove such calls",
    Fault.NUMBER: f"DS or GP is not a number. {_OTHER_FIELD}",
    Fault.COUNT: f"DS or GP has the wrong number of values for the alleles. {_OTHER_FIELD}",
    Fault.RANGE: f"DS is outside 0 to 2. {_OTHER_FIELD}",
    Fault.HAPLOID_RANGE: f"DS is above 1, but GT is haploid. {_OTHER_FIELD}",
    Fault.PROBABILITIES: "GP does not hold probabilities that sum to 1 (is it on the Phred "
    f"scale?). {_OTHER_FIELD}",
}


def bad_call(path: Path, variant: str, sample: str, fault: int) -> InputError:
    return InputError(f"{path}: {variant}, sample {sample}: {_EXPLANATIONS[Fault(fault)]}.")


@kernel(inline=True, allocates=False)
def stated_ploidy(length: int, called: bool, sex_chromosome: bool) -> int:
    """A lone '.' is a missing haploid call where there are such, and says nothing elsewhere."""
    return UNSTATED if length == 1 and not called and not sex_chromosome else length


@kernel(inline=True, allocates=False)
def from_dosage(dosage: float, ploidy: int) -> tuple[float, Fault]:
    """DS on the scale of 0 to 2."""
    largest = 1.0 if ploidy == 1 else 2.0
    if not -_ROUNDING <= dosage <= largest + _ROUNDING:
        return 0.0, Fault.HAPLOID_RANGE if 1 < dosage <= 2 else Fault.RANGE
    return min(max(dosage, 0.0), largest) * (2.0 if ploidy == 1 else 1.0), Fault.NONE


@kernel(inline=True, allocates=False)
def from_probabilities(
    values: np.ndarray, count: int, allele: int, alleles: int
) -> tuple[float, int, Fault]:
    """The dosage (0 to 2) and ploidy that the first `count` values of GP imply."""
    total = copies = 0.0
    if count == alleles:
        ploidy = 1
        for index in range(count):
            total += values[index]
        copies = 2.0 * values[allele]
    elif count == alleles * (alleles + 1) // 2:
        ploidy = 2
        index = 0
        for second in range(alleles):
            for first in range(second + 1):
                total += values[index]
                copies += values[index] * ((first == allele) + (second == allele))
                index += 1
    elif count == 1 and values[0] == 1:  # a site without an ALT allele
        return 0.0, UNSTATED, Fault.NONE
    else:
        return 0.0, UNSTATED, Fault.COUNT
    for index in range(count):
        if values[index] < 0:
            return 0.0, ploidy, Fault.PROBABILITIES
    if total == 0:
        return float(NO_CALL), ploidy, Fault.NONE
    if not abs(total - 1) <= _ROUNDING + 0.005 * count:
        return 0.0, ploidy, Fault.PROBABILITIES
    return copies / total, ploidy, Fault.NONE
