"""A tabix index built from the offsets that the writer knows, without reading the table again.

Each row covers one base, so it lies in one of the index's finest bins: a window of 16,384 bases.
"""

import struct
from collections.abc import Iterator

import numpy as np
import polars as pl

from metalloy.formats import bgzf

_WINDOW_BITS = 14
_TBI_LEVELS = 5
_CSI_LEVELS = 7

_TBI_BIN = np.dtype([("bin", "<u4"), ("chunks", "<i4"), ("start", "<u8"), ("stop", "<u8")])
_CSI_BIN = np.dtype([("bin", "<u4"), ("first", "<u8"), *_TBI_BIN.descr[1:]])

# For one chromosome: rows of (window, virtual offset of its first row, and after its last).
Spans = np.ndarray


def find_spans(
    frame: pl.DataFrame, row_starts: np.ndarray, block_sizes: list[int]
) -> Iterator[tuple[str, Spans]]:
    """Locate the windows of `frame`, whose text fills blocks from the start of a file."""
    block_starts = np.cumsum([0, *block_sizes])
    block, within = np.divmod(row_starts, bgzf.BLOCK_TEXT)
    offsets = block_starts[block] << 16 | within
    offsets[-1] = block_starts[-1] << 16
    positions = frame["base_pair_location"].cast(pl.Int64).fill_null(-1).to_numpy()
    stop = 0
    for length, name in frame["chromosome"].rle().struct.unnest().iter_rows():
        start, stop = stop, stop + length
        rows = start + np.flatnonzero(positions[start:stop] >= 0)
        if name is not None and len(rows):
            windows = np.maximum(positions[rows] - 1, 0) >> _WINDOW_BITS
            yield str(name), _merged(np.column_stack([windows, offsets[rows], offsets[rows + 1]]))


def _merged(spans: Spans) -> Spans:
    steps = np.diff(spans[:, 0], prepend=-1)
    if (steps < 0).any():
        raise ValueError("rows must be sorted by position")
    first = np.flatnonzero(steps)
    merged = spans[first]
    merged[:, 2] = spans[np.append(first[1:], len(spans)) - 1, 2]
    return merged


class Index:
    """Collects spans in file order."""

    def __init__(self, columns: list[str]) -> None:
        self._name_column = columns.index("chromosome") + 1
        self._position_column = columns.index("base_pair_location") + 1
        self._spans: dict[str, list[Spans]] = {}

    def add(self, chromosome: str, spans: Spans, file_offset: int) -> None:
        if chromosome in self._spans and chromosome != next(reversed(self._spans)):
            raise ValueError("rows must be sorted by chromosome")
        shift = file_offset << 16
        self._spans.setdefault(chromosome, []).append(spans + np.array([0, shift, shift]))

    def encode(self) -> tuple[str, bytes]:
        """The suffix and content of the index: .tbi, or .csi for positions that it cannot hold."""
        chromosomes = [_merged(np.concatenate(spans)) for spans in self._spans.values()]
        count = struct.pack("<i", len(chromosomes))
        layout = self._layout()
        if all(spans[-1, 0] < 8**_TBI_LEVELS for spans in chromosomes):
            suffix, parts = ".tbi", [b"TBI\1", count, layout]
            for spans in chromosomes:
                parts += [_bins(spans, _TBI_BIN, _TBI_LEVELS), _linear_index(spans)]
        else:
            shape = struct.pack("<3i", _WINDOW_BITS, _CSI_LEVELS, len(layout))
            suffix, parts = ".csi", [b"CSI\1", shape, layout, count]
            parts += [_bins(spans, _CSI_BIN, _CSI_LEVELS) for spans in chromosomes]
        return suffix, b"".join([*bgzf.compress(b"".join(parts)), bgzf.END_MARKER])

    def _layout(self) -> bytes:
        """The same as `tabix -s NAME -b POSITION -e POSITION -S 1`."""
        names = b"".join(name.encode() + b"\0" for name in self._spans)
        columns = (self._name_column, self._position_column, self._position_column)
        return struct.pack("<7i", 0, *columns, ord("#"), 1, len(names)) + names


def _bins(spans: Spans, layout: np.dtype, levels: int) -> bytes:
    bins = np.empty(len(spans), layout)
    bins["bin"] = (8**levels - 1) // 7 + spans[:, 0]
    bins["chunks"] = 1
    bins["start"], bins["stop"] = spans[:, 1], spans[:, 2]
    if layout == _CSI_BIN:
        bins["first"] = spans[:, 1]
    return struct.pack("<i", len(bins)) + bins.tobytes()


def _linear_index(spans: Spans) -> bytes:
    """For every window up to the last, the offset of the first row in or after it."""
    offsets = np.repeat(spans[:, 1], np.diff(spans[:, 0], prepend=-1))
    return struct.pack("<i", len(offsets)) + offsets.astype("<u8").tobytes()
