"""Rows of text from columns of numbers, several times faster than a general CSV writer."""

import numpy as np
from numpy.typing import NDArray

from metalloy.formats.words import leading_zeros, load_word, store_word, trailing_zeros
from metalloy.jit import kernel

Bytes = NDArray[np.uint8]

# The longest number with its separator, as in "-1.2345678e-100\t".
NUMBER_WIDTH = 16
# Text is moved in whole words, which may reach this far past its end.
SLACK = 32

_TAB, _NEWLINE, _MINUS, _POINT, _ZERO = b"\t\n-.0"
_NA, _INFINITY, _ZEROS, _SMALL, _NEGATIVE_POWER, _POSITIVE_POWER = (
    int.from_bytes(text, "little")
    for text in (b"NA", b"inf", b"00000000", b"0.000000", b"e-", b"e+")
)
_ONES = 0x0101010101010101
_TILE = 64
_LOWEST = -301
_POWERS = np.array([float(f"1e{power}") for power in range(_LOWEST, 310)])


@kernel
def write_rows(
    numbers: NDArray[np.float64],
    text: Bytes,
    is_number: NDArray[np.bool_],
    out: Bytes,
    starts: NDArray[np.int64],
) -> None:
    """Interleave `numbers` (columns, rows) with the tab-terminated cells of `text`.

    `is_number` (all columns) says where each cell of a row comes from. `starts` (rows + 1)
    receives each row's offset in `out`, and the end of the last.
    """
    source = at = 0
    digits = np.empty((len(numbers), _TILE), np.int64)
    powers = np.empty_like(digits)
    for row in range(len(starts) - 1):
        within = row % _TILE
        if within == 0:
            _convert_tile(numbers, row, digits, powers)
        starts[row] = at
        column = 0
        for number in is_number:
            if number:
                value = numbers[column, row]
                at = _write_number(value, digits[column, within], powers[column, within], out, at)
                column += 1
            else:
                length = _copy_cell(text, source, out, at)
                source += length + 1
                at += length
            store_word(out, at, _TAB)
            at += 1
        store_word(out, at - 1, _NEWLINE)
    starts[-1] = at


@kernel(inline=True, allocates=False)
def _convert_tile(
    numbers: NDArray[np.float64], start: int, digits: NDArray[np.int64], powers: NDArray[np.int64]
) -> None:
    """The arithmetic for some rows, in loops that have no branches to wait for."""
    for column in range(len(numbers)):
        values = numbers[column, start : start + _TILE]
        for row in range(len(values)):
            size = abs(values[row])
            digits[column, row], powers[column, row] = _decimal(size if 0 < size < np.inf else 1.0)
        for row in range(len(values)):
            digits[column, row] = _eight_digits(digits[column, row])


@kernel(inline=True, allocates=False)
def _copy_cell(text: Bytes, source: int, out: Bytes, at: int) -> int:
    """Copy up to the next tab, and return the length."""
    length = 0
    while True:
        word = load_word(text, source + length)
        store_word(out, at + length, word)
        difference = word ^ (_TAB * _ONES)
        tabs = (difference - _ONES) & ~difference & (_ONES << 7)
        if tabs:
            return length + (trailing_zeros(tabs) >> 3)
        length += 8


@kernel(inline=True, allocates=False)
def _write_number(value: float, digits: int, power: int, out: Bytes, at: int) -> int:
    """Write `value` like printf's %.8g, NaN as NA, and return the offset after it."""
    if value != value:
        store_word(out, at, _NA)
        return at + 2
    if value == 0:
        store_word(out, at, _ZERO)
        return at + 1
    store_word(out, at, _MINUS)
    at += value < 0
    if abs(value) == np.inf:
        store_word(out, at, _INFINITY)
        return at + 3
    count = 8 - (leading_zeros(digits) >> 3)
    digits |= _ZEROS
    if -4 <= power < 0:
        store_word(out, at, _SMALL)
        store_word(out, at + 1 - power, digits)
        return at + 1 - power + count
    if 0 <= power < 8:
        return _write_digits(digits, count, power + 1, out, at)
    at = _write_digits(digits, count, 1, out, at)
    store_word(out, at, _NEGATIVE_POWER if power < 0 else _POSITIVE_POWER)
    width = 2 if abs(power) < 100 else 3
    store_word(out, at + 2, (_eight_digits(abs(power)) | _ZEROS) >> (64 - 8 * width))
    return at + 2 + width


@kernel(inline=True, allocates=False)
def _write_digits(digits: int, count: int, whole: int, out: Bytes, at: int) -> int:
    """Write `whole` digits, and the rest of the `count` after a point."""
    store_word(out, at, digits)
    store_word(out, at + whole, (digits >> (8 * whole - 8)) & ~0xFF | _POINT)
    return at + (count + 1 if count > whole else whole)


@kernel(inline=True, allocates=False)
def _decimal(value: float) -> tuple[int, int]:
    """The first eight digits of a positive number, rounded, and the power of ten of the first."""
    shift = 0
    if value < 1e-280:  # the scale below would overflow
        value *= 1e100
        shift = 100
    binary_power = (np.float64(value).view(np.int64) >> 52) - 1023
    power = (binary_power * 78913) >> 18  # times log10(2), rounded down
    power += value >= _POWERS[np.uint64(power + 1 - _LOWEST)]
    mantissa = int(value * _POWERS[np.uint64(7 - power - _LOWEST)] + 0.5)
    if mantissa == 100_000_000:
        return 10_000_000, int(power + 1 - shift)
    return mantissa, int(power - shift)


@kernel(inline=True, allocates=False)
def _eight_digits(number: int) -> int:
    """One digit in each byte, first digit lowest: halve the groups thrice, all at once."""
    high = (number * 109951163) >> 40
    fours = high | (number - high * 10000) << 32
    high = (fours * 10486 >> 20) & 0x7F0000007F
    twos = high | (fours - high * 100) << 16
    high = (twos * 103 >> 10) & 0x000F000F000F000F
    return high | (twos - high * 10) << 8
