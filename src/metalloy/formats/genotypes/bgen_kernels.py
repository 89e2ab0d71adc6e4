"""The probabilities of one BGEN variant (layout 2, uncompressed) as dosages.

Nothing here checks bounds: the caller has checked the block's size against its ploidies.
"""

import numpy as np
from numpy.typing import NDArray

from metalloy.formats.words import load_byte, load_uint16, load_word
from metalloy.jit import kernel

Bytes = NDArray[np.uint8]

PLOIDY_BITS = 0x3F

_IS_MISSING = 0x80
_NO_CALL = -9


@kernel(allocates=False)
def decode_common(
    ploidies: Bytes, data: Bytes, bits: int, phased: bool, allele: int, out: NDArray[np.float32]
) -> bool:
    """Two alleles, diploid, 8 or 16 bits. Returns whether all probabilities are possible."""
    one = np.int32((1 << bits) - 1)
    weight = np.int32(1 if phased else 2)
    # Copies of the first allele, or 2 less those.
    base, sign = (np.int32(0), np.int32(1)) if allele == 0 else (np.int32(2 * one), np.int32(-1))
    largest = np.int32(0)
    for sample in range(len(out)):
        if bits == 8:
            first = np.int32(load_byte(data, 2 * sample))
            second = np.int32(load_byte(data, 2 * sample + 1))
        else:
            first = np.int32(load_uint16(data, 4 * sample))
            second = np.int32(load_uint16(data, 4 * sample + 2))
        missing = ploidies[sample] >= _IS_MISSING
        copies = np.int32(base + sign * min(np.int32(weight * first + second), np.int32(2 * one)))
        out[sample] = np.float32(_NO_CALL) if missing else np.float32(copies) / np.float32(one)
        largest = max(largest, np.int32(0) if missing else np.int32(first + second))
    return phased or bool(largest <= one + 1)


@kernel(allocates=False)
def decode_any(
    ploidies: Bytes,
    data: Bytes,
    bits: int,
    phased: bool,
    allele: int,
    alleles: int,
    out: NDArray[np.float32],
) -> bool:
    """Any alleles and bits, ploidy up to 2. `data` has eight bytes to spare at its end."""
    one = (1 << bits) - 1
    at, possible = 0, True
    for sample in range(len(out)):
        ploidy = ploidies[sample] & PLOIDY_BITS
        if ploidy == 2 and not phased:
            copies, rest, at = _genotype(data, at, bits, allele, alleles)
        else:
            copies = rest = 0
            for _ in range(ploidy):
                share, last, at = _haplotype(data, at, bits, allele, alleles)
                copies += share * (3 - ploidy)
                rest = min(rest, last)
        missing = ploidy == 0 or ploidies[sample] >= _IS_MISSING
        out[sample] = _NO_CALL if missing else min(copies / one, 2.0)
        possible &= missing or rest >= -1
    return possible


@kernel(inline=True, allocates=False)
def _value(data: Bytes, at: int, bits: int) -> int:
    return load_word(data, at >> 3) >> (at & 7) & ((1 << bits) - 1)


@kernel(inline=True, allocates=False)
def _haplotype(data: Bytes, at: int, bits: int, allele: int, alleles: int) -> tuple[int, int, int]:
    """The probability of `allele`, that of the last allele (not stored), and the next bit."""
    rest, share = (1 << bits) - 1, 0
    for index in range(alleles - 1):
        value = _value(data, at, bits)
        share += value * (index == allele)
        rest -= value
        at += bits
    return max(rest, 0) if allele == alleles - 1 else share, rest, at


@kernel(inline=True, allocates=False)
def _genotype(data: Bytes, at: int, bits: int, allele: int, alleles: int) -> tuple[int, int, int]:
    """Expected copies of `allele`, the last genotype's probability (not stored), the next bit."""
    rest, copies = (1 << bits) - 1, 0
    for second in range(alleles):
        for first in range(min(second + 1, alleles - 1)):
            value = _value(data, at, bits)
            copies += value * (int(first == allele) + int(second == allele))
            rest -= value
            at += bits
    return copies + 2 * max(rest, 0) * (allele == alleles - 1), rest, at
