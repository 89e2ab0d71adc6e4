"""Kernels that find the cells of delimited text.

`data` is whole lines followed by at least PADDING more bytes. `breaks` holds the offset before the
first cell and that of each separator or line end, so a column is an offset into it and a stride.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from metalloy.formats.words import load_byte, load_uint16, trailing_zeros
from metalloy.jit import kernel

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int32]

PADDING = 64
TAB, NEWLINE, RETURN, BLANK, QUOTE, HASH = b'\t\n\r "#'
_NOT_COMMENTS = (int.from_bytes(b"NA", "little"), int.from_bytes(b"N/", "little"))
_u = np.uint64


def _compare_bytes(_: Any, data: Any, offset: Any, byte: Any) -> Any:
    """A bit for each of the 64 bytes from `offset` that equals `byte`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, index = ir.VectorType(ir.IntType(8), 64), ir.IntType(32)
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        address = builder.bitcast(builder.gep(array.data, [arguments[1]]), vector.as_pointer())
        one = builder.insert_element(vector(None), arguments[2], index(0))
        spread = builder.shuffle_vector(one, one, ir.VectorType(index, 64)(None))
        equal = builder.icmp_unsigned("==", builder.load(address, align=1), spread)
        return builder.bitcast(equal, ir.IntType(64))

    return types.uint64(data, types.int64, types.uint8), generate


_matches: Callable[..., Any] = intrinsic(_compare_bytes)


@kernel(allocates=False)
def split_regular(
    data: Bytes, size: int, separator: int, width: int, tidied: bool, breaks: Offsets
) -> int:
    """Fill `breaks` and count the rows, or return -1 if the text needs `tidy` first."""
    breaks[0] = -1
    count, lines, previous = 1, 0, _u(1)
    for offset in range(0, size, 64):
        inside = ~_u(0) >> _u(max(0, offset + 64 - size))
        ends = _matches(data, offset, NEWLINE) & inside
        found = (_matches(data, offset, separator) & inside) | ends
        odd = _matches(data, offset, QUOTE) | _matches(data, offset, RETURN)
        odd |= (_matches(data, offset, BLANK) | _matches(data, offset, TAB)) & ~found
        if separator == BLANK:
            odd |= found & ((found << _u(1)) | previous)
            previous = found >> _u(63)
        if odd & inside and not tidied:
            return -1
        while found:
            breaks[_u(count)] = offset + trailing_zeros(np.int64(found))
            found &= found - _u(1)
            count += 1
        while ends:
            ends &= ends - _u(1)
            lines += 1
    if count - 1 != lines * width:
        return -1
    for row in range(0 if tidied else lines):
        first = load_byte(data, breaks[row * width] + 1)
        if first in (HASH, separator) or load_byte(data, breaks[(row + 1) * width]) != NEWLINE:
            return -1
    return lines


@kernel(allocates=False)
def tidy(
    data: Bytes, size: int, separator: int, width: int, out: Bytes, rows: Offsets
) -> tuple[int, int, int]:
    """Rewrite text as `width` bare cells a line, separated by tabs.

    Comments and empty rows go, as do quotes and blanks around cells. `rows` gets each row's line
    and its own count of cells. Returns the size of the text, its rows and the lines of `data`.
    """
    at = written = count = line = 0
    while at < size:
        line_start, cells, filled = written, 0, 0
        # A row may start with #NA or #N/A for a missing value.
        comment = load_byte(data, at) == HASH and load_uint16(data, at + 1) not in _NOT_COMMENTS
        while True:
            start = written
            at, written = _copy_cell(data, at, separator, out, written)
            last = load_byte(data, at) in (NEWLINE, RETURN)
            if not (last and separator == BLANK and written == start):
                cells += 1
                filled = cells if written > start else filled
                written = written + 1 if cells <= width else start
                out[_u(written - 1)] = TAB
            at += 1
            if last:
                break
        at += at < size and load_byte(data, at - 1) == RETURN and load_byte(data, at) == NEWLINE
        if comment or not filled:
            written = line_start
        else:
            for _ in range(cells, width):
                out[_u(written)] = TAB
                written += 1
            out[_u(written - 1)] = NEWLINE
            rows[count, 0], rows[count, 1] = line, max(filled, min(cells, width))
            count += 1
        line += 1
    return written, count, line


@kernel(inline=True, allocates=False)
def _copy_cell(data: Bytes, at: int, separator: int, out: Bytes, written: int) -> tuple[int, int]:
    """Copy the cell at `at`. Returns the offsets of what ends it, in `data` and in `out`."""
    byte = load_byte(data, at)
    while byte == BLANK or (byte == TAB and separator != TAB):
        at += 1
        byte = load_byte(data, at)
    quoted, has_quotes, kept = False, byte == QUOTE, written
    while byte != NEWLINE and byte != RETURN:
        byte = np.uint8(BLANK) if byte == TAB and (quoted or separator != TAB) else byte
        if byte == separator and not quoted:
            break
        if byte == QUOTE and has_quotes:
            quoted = not quoted
        else:
            out[_u(written)] = byte
            written += 1
        at += 1
        byte = load_byte(data, at)
    while written > kept and out[_u(written - 1)] == BLANK:
        written -= 1
    return at, written
