"""The per-sample vectors of one BCF record as genotypes."""

import numpy as np
from numpy.typing import NDArray

from metalloy.formats.genotypes.calls import (
    NO_CALL,
    UNSTATED,
    Fault,
    from_dosage,
    from_probabilities,
    stated_ploidy,
)
from metalloy.jit import kernel

_END_OF_FLOATS = 0x7F800002


@kernel(allocates=False)
def decode_calls(
    codes: NDArray[np.int32],
    allele: int,
    alleles: int,
    sex_chromosome: bool,
    out: NDArray[np.float32],
    ploidies: NDArray[np.int8],
) -> tuple[Fault, int]:
    """GT (samples, 2): twice (allele + 1) plus a bit for phase; negative past the ploidy."""
    wrong = False
    for sample in range(len(out)):
        first, second = (codes[sample, 0] >> 1) - 1, (codes[sample, 1] >> 1) - 1
        single = codes[sample, 1] < 0
        second = first if single else second
        called = (first >= 0) & (second >= 0)
        out[sample] = int(first == allele) + int(second == allele) if called else NO_CALL
        length = 1 if single else 2
        ploidy = stated_ploidy(length, called, sex_chromosome)
        ploidies[sample] = UNSTATED if codes[sample, 0] < 0 else ploidy
        wrong |= max(first, second) >= alleles
    if wrong:
        for sample in range(len(out)):
            if max(codes[sample, 0], codes[sample, 1]) >> 1 > alleles:
                return Fault.CALL, sample
    return Fault.NONE, 0


@kernel(allocates=False)
def decode_dosages(
    values: NDArray[np.float32],
    are_probabilities: bool,
    allele: int,
    alleles: int,
    out: NDArray[np.float32],
    ploidies: NDArray[np.int8],
) -> tuple[Fault, int]:
    """DS or GP (samples, values), which replace the calls in `out` unless they are missing."""
    bits = values.view(np.int32)
    for sample in range(len(out)):
        count, complete = 0, True
        while count < values.shape[1] and bits[sample, count] != _END_OF_FLOATS:
            complete &= values[sample, count] == values[sample, count]
            count += 1
        if count == 0 or not complete:
            continue
        if are_probabilities:
            value, ploidy, fault = from_probabilities(values[sample], count, allele, alleles)
            ploidies[sample] = ploidy
        elif count == alleles - 1:
            value, fault = from_dosage(values[sample, allele - 1], ploidies[sample])
        else:
            value, fault = 0.0, Fault.COUNT
        if fault != Fault.NONE:
            return fault, sample
        out[sample] = value
    return Fault.NONE, 0
