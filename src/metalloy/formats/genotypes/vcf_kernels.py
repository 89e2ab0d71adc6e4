"""The sample columns of VCF lines as genotypes.

Nothing here checks bounds. The text ends in zero bytes, every scan stops at a control character,
and the only ones that are ever stepped over are tabs, so no input can lead outside it.
"""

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
from metalloy.formats.words import load_byte, load_word, trailing_zeros
from metalloy.jit import kernel

Text = NDArray[np.uint8]

ABSENT = -1

_TAB, _RETURN, _COLON, _COMMA, _POINT, _SLASH, _BAR, _ZERO, _MINUS, _PLUS = b"\t\r:,./|0-+"
_LOWER_CASE, _E = 0x20, ord("e")
_NAN = int.from_bytes(b"nan", "little")
_ONES = 0x0101010101010101
_HIGH_BITS = -0x7F7F7F7F7F7F7F80


@kernel(allocates=False)
def parse_lines(
    text: Text,
    lines: NDArray[np.int64],
    values: NDArray[np.float64],
    out: NDArray[np.float32],
    haploid: NDArray[np.bool_],
) -> tuple[Fault, int, int]:
    """Fill `out` and `haploid` (lines, samples). Returns the first fault, its line and sample.

    Each of `lines` (lines, 8) holds: the start and stop of its sample columns; the allele to count
    and the number of alleles; the places of GT, DS and GP in FORMAT; whether it is on X, Y or MT.
    `values` is room for one sample's DS or GP.
    """
    for line in range(len(lines)):
        fault, sample = _parse_line(text, lines[line], values, out[line], haploid[line])
        if fault != Fault.NONE:
            return fault, line, sample
    return Fault.NONE, 0, 0


@kernel(inline=True, allocates=False)
def _parse_line(
    text: Text,
    line: NDArray[np.int64],
    values: NDArray[np.float64],
    out: NDArray[np.float32],
    haploid: NDArray[np.bool_],
) -> tuple[Fault, int]:
    at, stop, allele, alleles = line[0], line[1], line[2], line[3]
    gt_field, ds_field, gp_field, sex_chromosome = line[4], line[5], line[6], line[7] != 0
    last_field = max(gt_field, ds_field, gp_field)
    for sample in range(len(out)):
        copies, ploidy, count, fault = NO_CALL, UNSTATED, 0, Fault.NONE
        for field in range(last_field + 1):
            if field == gt_field:
                copies, ploidy, at, fault = _call(text, at, allele, alleles, sex_chromosome)
            elif field in (ds_field, gp_field):
                count, at, fault = _numbers(text, at, values)
            else:
                at = _end_of_field(text, at)
            if fault != Fault.NONE or load_byte(text, at) != _COLON:
                break
            at += 1
        else:
            at = _end_of_column(text, at)
        value = float(copies)
        if count and fault == Fault.NONE:
            if gp_field != ABSENT:
                value, ploidy, fault = from_probabilities(values, count, allele, alleles)
            elif count == alleles - 1:
                value, fault = from_dosage(values[allele - 1], ploidy)
            else:
                fault = Fault.COUNT
        if fault != Fault.NONE:
            return fault, sample
        out[sample] = value
        haploid[sample] = ploidy == 1
        if sample < len(out) - 1:
            if at >= stop or load_byte(text, at) != _TAB:
                return Fault.COLUMNS, sample + 1
            at += 1
    return Fault.NONE if at == stop else Fault.COLUMNS, len(out) - 1


@kernel(inline=True, allocates=False)
def _ends_field(byte: int) -> bool:
    return (byte == _COLON) | (byte <= _RETURN)


@kernel(inline=True, allocates=False)
def _is_digit(byte: int) -> bool:
    return (byte >= _ZERO) & (byte <= _ZERO + 9)


@kernel(inline=True, allocates=False)
def _is_separator(byte: int) -> bool:
    return (byte == _SLASH) | (byte == _BAR)


@kernel(inline=True, allocates=False)
def _bytes_below(word: int, limit: int) -> int:
    """The lowest set bit lies in the first byte of `word` that is below `limit`."""
    return (word - limit * _ONES) & ~word & _HIGH_BITS


@kernel(inline=True, allocates=False)
def _end_of_column(text: Text, at: int) -> int:
    while True:
        ends = _bytes_below(load_word(text, at), _RETURN + 1)
        if ends:
            return at + (trailing_zeros(ends) >> 3)
        at += 8


@kernel(inline=True, allocates=False)
def _end_of_field(text: Text, at: int) -> int:
    while True:
        word = load_word(text, at)
        ends = _bytes_below(word, _RETURN + 1) | _bytes_below(word ^ _COLON * _ONES, 1)
        if ends:
            return at + (trailing_zeros(ends) >> 3)
        at += 8


@kernel(inline=True, allocates=False)
def _call(
    text: Text, at: int, allele: int, alleles: int, sex_chromosome: bool
) -> tuple[int, int, int, Fault]:
    """GT as copies of `allele` (0 to 2), ploidy, and where it ends. A half-call is no call."""
    word = load_word(text, at)
    first, second = (word & 0xFF) - _ZERO, (word >> 16 & 0xFF) - _ZERO
    first_missing, second_missing = first == _POINT - _ZERO, second == _POINT - _ZERO
    known = min(alleles, 10)
    # The usual a/b, without a branch that depends on the genotype.
    if (
        _is_separator(word >> 8 & 0xFF)
        & _ends_field(word >> 24 & 0xFF)
        & ((first >= 0) & (first < known) | first_missing)
        & ((second >= 0) & (second < known) | second_missing)
    ):
        copies = int(first == allele) + int(second == allele)
        copies += (NO_CALL - copies) * (first_missing | second_missing)
        return copies, 2, at + 3, Fault.NONE
    return _any_call(text, at, allele, alleles, sex_chromosome)


@kernel(inline=True, allocates=False)
def _any_call(
    text: Text, at: int, allele: int, alleles: int, sex_chromosome: bool
) -> tuple[int, int, int, Fault]:
    if _ends_field(load_byte(text, at)):
        return NO_CALL, UNSTATED, at, Fault.NONE
    at += _is_separator(load_byte(text, at))  # VCF 4.4 may state the first allele's phase
    copies, length, called = 0, 0, True
    while True:
        length += 1
        if load_byte(text, at) == _POINT:
            called = False
            at += 1
        else:
            number, end = _digits(text, at, 0.0)
            if end == at or number >= alleles:
                return NO_CALL, UNSTATED, at, Fault.CALL
            copies += number == allele
            at = end
        if not _is_separator(load_byte(text, at)):
            break
        at += 1
    if not _ends_field(load_byte(text, at)):
        return NO_CALL, UNSTATED, at, Fault.CALL
    if length > 2:
        return NO_CALL, UNSTATED, at, Fault.POLYPLOID
    ploidy = stated_ploidy(length, called, sex_chromosome)
    return copies * (3 - length) if called else NO_CALL, ploidy, at, Fault.NONE


@kernel(inline=True, allocates=False)
def _numbers(text: Text, at: int, values: NDArray[np.float64]) -> tuple[int, int, Fault]:
    """A list with commas: how many values (0 if any is missing), and where it ends."""
    count, complete = 0, True
    while count < len(values):
        value, at = _number(text, at)
        values[count] = value
        count += 1
        complete &= value == value
        following = load_byte(text, at)
        if following != _COMMA:
            return count * complete, at, Fault.NONE if _ends_field(following) else Fault.NUMBER
        at += 1
    return 0, at, Fault.COUNT


@kernel(inline=True, allocates=False)
def _number(text: Text, at: int) -> tuple[float, int]:
    """A number, NaN if it is missing, and where it ends."""
    word = load_word(text, at)
    # The usual 1 or 0.123456, without a branch that depends on its length: with the point
    # turned into a zero, it is a run of digits.
    has_point = (word >> 8 & 0xFF) == _POINT
    digits = word ^ _ZERO * _ONES ^ has_point * ((_POINT ^ _ZERO) << 8)
    length = trailing_zeros(((digits + 0x76 * _ONES) | digits) & _HIGH_BITS) >> 3
    following = load_byte(text, at + length)
    if (
        (length > 0)
        & (has_point | (length == 1))
        & (_ends_field(following) | (following == _COMMA))
    ):
        fraction = _eight_digits(digits & ((2 << 8 * length - 1) - 1) & ~0xFF)
        return (digits & 0xFF) + fraction * 1e-6, at + length
    return _any_number(text, at)


@kernel(inline=True, allocates=False)
def _eight_digits(digits: int) -> int:
    """The number with one digit in each byte, first digit lowest."""
    twos = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF
    fours = (twos * 100 + (twos >> 16)) & 0x0000FFFF0000FFFF
    return (fours * 10000 + (fours >> 32)) & 0xFFFFFFFF


@kernel(inline=True, allocates=False)
def _any_number(text: Text, start: int) -> tuple[float, int]:
    if (load_word(text, start) | _LOWER_CASE * _ONES) & 0xFFFFFF == _NAN:
        return np.nan, start + 3
    sign, first = _sign(text, start)
    value, at = _digits(text, first, 0.0)
    count, power = at - first, 0.0
    if load_byte(text, at) == _POINT:
        value, end = _digits(text, at + 1, value)
        count, power, at = count + end - at - 1, float(at + 1 - end), end
    if count == 0:
        return np.nan, at if first == start else start
    if load_byte(text, at) | _LOWER_CASE == _E:
        power_sign, first = _sign(text, at + 1)
        exponent, end = _digits(text, first, 0.0)
        if end > first:
            power, at = power + power_sign * exponent, end
    return sign * value * 10.0**power, at


@kernel(inline=True, allocates=False)
def _sign(text: Text, at: int) -> tuple[float, int]:
    byte = load_byte(text, at)
    return -1.0 if byte == _MINUS else 1.0, at + ((byte == _MINUS) | (byte == _PLUS))


@kernel(inline=True, allocates=False)
def _digits(text: Text, at: int, value: float) -> tuple[float, int]:
    """`value` with the digits at `at` appended, and where they end."""
    while _is_digit(load_byte(text, at)):
        value = value * 10 + (load_byte(text, at) - _ZERO)
        at += 1
    return value, at
