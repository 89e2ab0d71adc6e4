"""Delimited text as columns of cells, which are only read when asked for.

A CSV library takes several times as long here, and cannot give padded columns, p-values beyond a
float's range, or the line of a bad cell.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray

from metalloy.formats.summaries import cell_kernels as kernels
from metalloy.formats.summaries.line_kernels import (
    BLANK,
    NEWLINE,
    PADDING,
    RETURN,
    TAB,
    Bytes,
    Offsets,
    split_regular,
    tidy,
)


@dataclass(frozen=True)
class Column:
    """Row i's cell lies between breaks[i * stride] and breaks[i * stride + 1] of `data`."""

    data: Bytes
    breaks: Offsets
    stride: int
    rows: int

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Column":
        text = "\n".join([*texts, ""]).encode()
        data = np.frombuffer(bytearray(text + bytes(PADDING)), np.uint8)
        breaks = np.concatenate([[-1], np.flatnonzero(data == NEWLINE)]).astype(np.int32)
        return cls(data, breaks, 1, len(texts))

    def text(self, row: int) -> str:
        before, end = self.breaks[row * self.stride : row * self.stride + 2]
        return self.data[before + 1 : end].tobytes().decode(errors="replace")

    def numbers(self, point: str = ".", log_tiny: bool = False) -> tuple[NDArray[np.float64], int]:
        """The numbers, and the first row that looks like one but is not, or -1."""
        out = np.empty(self.rows)
        return out, kernels.read_numbers(*self._cells, ord(point), log_tiny, out)

    def first_bytes(self) -> Bytes:
        return self.data[self._spans()[:, 0] + 1]

    def lengths(self) -> Offsets:
        return np.diff(self._spans())[:, 0] - 1

    def alleles(self, keep_case: bool = False) -> NDArray[np.uint32]:
        out = np.empty(self.rows, np.uint32)
        kernels.read_alleles(*self._cells, keep_case, out)
        return out

    def map(self, function: Callable[[str], object], dtype: DTypeLike) -> NDArray:
        """`function` of each cell, called once for each distinct one."""
        table = np.full(2 << self.rows.bit_length(), -1, np.int32)
        kinds, codes = np.empty((self.rows, 2), np.int64), np.empty(self.rows, np.int64)
        count = kernels.read_categories(*self._cells, table, kinds, codes)
        return np.array([function(self.text(row)) for row in kinds[:count, 0]], dtype).take(codes)

    def where(self, condition: NDArray[np.bool_], other: "Column") -> "Column":
        """This column's cells where `condition` holds, and elsewhere those of `other`."""
        spans = np.where(condition[:, None], self._spans(), other._spans())
        return Column(self.data, np.ascontiguousarray(spans).ravel(), 2, self.rows)

    def _spans(self) -> Offsets:
        starts = np.arange(self.rows)[:, None] * self.stride
        return self.breaks[starts + np.arange(2)]

    @property
    def _cells(self) -> tuple[Bytes, Offsets, int]:
        return self.data, self.breaks, self.stride


class Cells:
    """The rows of a piece of text, which ends with a line end and has PADDING bytes after it."""

    def __init__(self, data: Bytes, size: int, separator: str | None, width: int) -> None:
        byte = ord(separator) if separator else BLANK
        self.width = width
        # For tidied text, each row's line and the number of cells that it came with.
        self._origins: Offsets | None = None
        self._split(data, size, byte, tidied=False)
        self.lines = self.rows
        if self.rows < 0:
            text = data[:size]
            most = int(np.count_nonzero(text == NEWLINE) + np.count_nonzero(text == RETURN))
            tidied = np.empty(size + most * width + PADDING, np.uint8)
            origins = np.empty((most, 2), np.int32)
            size, rows, self.lines = tidy(data, size, byte, width, tidied, origins)
            self._origins = origins[:rows]
            self._split(tidied, size, TAB, tidied=True)

    def column(self, index: int | None) -> Column:
        """A column by number; None gives empty cells."""
        if index is None:
            return Column(self._data, np.array([-1, 0], np.int32), 0, self.rows)
        return Column(self._data, self._breaks[index:], self.width, self.rows)

    def line(self, row: int) -> int:
        """The row's line within this piece, from 0."""
        return row if self._origins is None else int(self._origins[row, 0])

    def widths(self) -> Offsets | None:
        """The number of cells that each row came with; None if all are known to be right."""
        return None if self._origins is None else self._origins[:, 1]

    def _split(self, data: Bytes, size: int, separator: int, tidied: bool) -> None:
        self._data, self._breaks = data, np.empty(size + 1, np.int32)
        self.rows = split_regular(data, size, separator, self.width, tidied, self._breaks)


def join_columns(first: Column, second: Column, third: Column) -> tuple[Bytes, Offsets]:
    """A tab-separated line for each row, with PADDING after them, and where each line ends."""
    columns, data, rows = (first, second, third), first.data, first.rows
    out = np.empty(len(columns) * (len(data) + rows), np.uint8)
    ends = np.empty(rows, np.int32)
    breaks, strides = tuple(c.breaks for c in columns), tuple(c.stride for c in columns)
    kernels.join_cells(data, breaks, strides, out, ends)
    return out[: (ends[-1] if rows else 0) + PADDING].copy(), ends
