"""Kernels that read one column of the cells that line_kernels has found."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metalloy.formats.summaries.codes import BASES, FIRST_DIGIT, NO_ALLELE, SEVERAL_ALLELES
from metalloy.formats.summaries.line_kernels import NEWLINE, TAB, Bytes, Offsets
from metalloy.formats.words import load_byte, load_word, store_word, trailing_zeros
from metalloy.jit import kernel

PLUS, COMMA, MINUS, ZERO, NINE = b"+,-09"
_LOWER_CASE, _LAST_ASCII = 0x20, 0x7F
_EVERY_BYTE = 0x0101010101010101
_POWERS_OF_TEN = np.array([float(f"1e{power}") for power in range(301)])
_LN10 = math.log(10.0)
_NA = int.from_bytes(b"na", "little")
_HASHED = 1 << 31
_u = np.uint64


def _single_letter_alleles() -> NDArray[np.uint32]:
    codes = np.full(256, _HASHED, np.uint32)
    codes[list(b".0?")] = NO_ALLELE
    codes[list(b"1234")] = np.arange(FIRST_DIGIT, FIRST_DIGIT + 4)
    codes[list(BASES.encode())] = codes[list(BASES.lower().encode())] = np.arange(1, 5)
    return codes


_SINGLE_LETTER_ALLELES = _single_letter_alleles()


@kernel(inline=True, allocates=False)
def _span(breaks: Offsets, stride: int, row: int) -> tuple[Any, Any]:
    return np.int64(breaks[_u(row * stride)]) + 1, np.int64(breaks[_u(row * stride + 1)])


@kernel(inline=True, allocates=False)
def _digits(data: Bytes, at: int, value: float) -> tuple[float, int]:
    """Append the digits at `at` to `value`, eight at a time, and say where they end."""
    count = 8
    while count == 8:
        word = _u(load_word(data, at)) ^ _u(ZERO * _EVERY_BYTE)
        others = ((word + _u(0x76 * _EVERY_BYTE)) | word) & (_u(_EVERY_BYTE) << _u(7))
        count = trailing_zeros(np.int64(others)) >> 3
        word = word << _u(32 - 4 * count) << _u(32 - 4 * count)
        word = (word * _u(10) + (word >> _u(8))) & _u(0x00FF00FF00FF00FF)
        word = (word * _u(100) + (word >> _u(16))) & _u(0x0000FFFF0000FFFF)
        word = (word * _u(10000) + (word >> _u(32))) & _u(0xFFFFFFFF)
        value = value * _POWERS_OF_TEN[_u(count)] + np.int64(word)
        at += count
    return value, at


@kernel(allocates=False)
def read_numbers(
    data: Bytes, breaks: Offsets, stride: int, point: int, log_tiny: bool, out: NDArray[np.float64]
) -> int:
    """Fill `out`, with NaN for words such as NA. Returns the first malformed row, or -1.

    With `log_tiny`, a number too small for a float becomes its natural log.
    """
    malformed = -1
    for row in range(len(out)):
        start, end = _span(breaks, stride, row)
        sign = load_byte(data, start)
        first = start + ((sign == MINUS) | (sign == PLUS))
        value, at = _digits(data, first, 0.0)
        digits, power = at - first, 0.0
        if load_byte(data, at) == point and at < end:
            value, fraction_end = _digits(data, at + 1, value)
            digits, power, at = fraction_end - first - 1, at + 1.0 - fraction_end, fraction_end
        if digits and load_byte(data, at) | _LOWER_CASE == ord("e"):
            after = load_byte(data, at + 1)
            first = at + 1 + ((after == MINUS) | (after == PLUS))
            exponent, exponent_end = _digits(data, first, 0.0)
            power += -exponent if after == MINUS else exponent
            at = exponent_end if exponent_end > first else at
        if not digits or at != end:
            value = math.nan
            if malformed < 0 and _looks_numeric(data, start, end):
                malformed = row
        elif -len(_POWERS_OF_TEN) < power <= 0.0:
            value /= _POWERS_OF_TEN[_u(np.int64(-power))]
        elif log_tiny and value > 0.0 and power < 0.0:
            value = min(math.log(value) + power * _LN10, 0.0)
        elif value > 0.0:
            value = value * 10.0 ** (power // 2) * 10.0 ** (power - power // 2)
        out[row] = value * (1 - 2 * (sign == MINUS))
    return malformed


@kernel(allocates=False)
def _looks_numeric(data: Bytes, start: int, end: int) -> bool:
    """Whether a digit or an unusual sign comes before any letter, unlike in NA or a header."""
    for at in range(start, end):
        if ZERO <= data[at] <= NINE or data[at] > _LAST_ASCII:
            return True
        if ord("a") <= data[at] | _LOWER_CASE <= ord("z"):
            break
    return False


@kernel(inline=True, allocates=False)
def _hash(data: Bytes, start: int, end: int, fold: int) -> np.int64:
    """64 bits from a cell, with `fold` set in every byte. Equal only for equal short cells."""
    mixed = _u(end - start)
    at = start
    while at < end:
        word = _u(load_word(data, at) | fold * _EVERY_BYTE) << _u(8 * max(0, at + 8 - end))
        mixed = (mixed ^ word ^ (word >> _u(32))) * _u(0x9E3779B97F4A7C15)
        mixed ^= mixed >> _u(29)
        at += 8
    return np.int64(mixed)


@kernel(allocates=False)
def read_categories(
    data: Bytes,
    breaks: Offsets,
    stride: int,
    table: Offsets,
    kinds: NDArray[np.int64],
    out: NDArray[np.int64],
) -> int:
    """Number the distinct cells in `out`, note each one's first row and hash in `kinds`, and count.

    `table` is all -1, with a power-of-two size above the count of rows.
    """
    count = 0
    for row in range(len(out)):
        start, end = _span(breaks, stride, row)
        key = _hash(data, start, end, 0)
        slot = key & (len(table) - 1)
        while table[slot] >= 0 and kinds[table[slot], 1] != key:
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot], kinds[count, 0], kinds[count, 1] = count, row, key
            count += 1
        out[row] = table[slot]
    return count


@kernel(allocates=False)
def read_alleles(
    data: Bytes, breaks: Offsets, stride: int, keep_case: bool, out: NDArray[np.uint32]
) -> None:
    """Fill `out` with the allele codes of `codes`."""
    for row in range(len(out)):
        start, end = _span(breaks, stride, row)
        code = _SINGLE_LETTER_ALLELES[load_byte(data, start)] if end - start == 1 else _HASHED
        if code == _HASHED:
            code |= _hash(data, start, end, 0 if keep_case else _LOWER_CASE) & (_HASHED - 1)
            for at in range(start, end):
                code = SEVERAL_ALLELES if load_byte(data, at) == COMMA else code
            pair = (load_word(data, start) | _LOWER_CASE * _EVERY_BYTE) & 0xFFFF
            if start == end or (end - start == 2 and pair == _NA):
                code = NO_ALLELE
        out[row] = code


@kernel(inline=True, allocates=False)
def _append(data: Bytes, start: int, end: int, out: Bytes, written: int) -> int:
    store_word(out, written, load_word(data, start))
    store_word(out, written + 8, load_word(data, start + 8))
    at = 16
    while at < end - start:
        store_word(out, written + at, load_word(data, start + at))
        at += 8
    return written + end - start


@kernel(allocates=False)
def join_cells(
    data: Bytes, breaks: tuple[Offsets, ...], strides: tuple[int, ...], out: Bytes, ends: Offsets
) -> None:
    """Write a tab-separated line for each row from three columns, and note where each ends."""
    written = 0
    for row in range(len(ends)):
        written = _append_cell(data, breaks[0], strides[0], row, TAB, out, written)
        written = _append_cell(data, breaks[1], strides[1], row, TAB, out, written)
        ends[row] = written = _append_cell(data, breaks[2], strides[2], row, NEWLINE, out, written)


@kernel(inline=True, allocates=False)
def _append_cell(
    data: Bytes, breaks: Offsets, stride: int, row: int, after: int, out: Bytes, written: int
) -> int:
    start, end = _span(breaks, stride, row)
    written = _append(data, start, end, out, written)
    out[_u(written)] = after
    return written + 1


@kernel(allocates=False)
def take_lines(
    data: Bytes, ends: Offsets, rows: NDArray[np.int64], out: Bytes, new_ends: Offsets
) -> None:
    """Copy the lines `rows` of the text from `join_cells`."""
    written = 0
    for i, row in enumerate(rows):
        start = np.int64(ends[row - 1]) if row else 0
        new_ends[i] = written = _append(data, start, np.int64(ends[row]), out, written)
