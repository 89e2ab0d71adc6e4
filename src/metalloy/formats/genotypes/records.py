"""Walking the records of a VCF or BCF once, and fetching chosen ones later."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from metalloy.errors import InputError
from metalloy.formats.genotypes.base import SITES_PER_BATCH, site_frame
from metalloy.formats.genotypes.streams import Locate, Stream

LARGEST_RECORD = 1 << 30

# Neighbours are fetched together while that is cheaper than seeking, and fits the CPU's cache.
_LARGEST_GAP = 1 << 16
_LARGEST_SPAN = 2 << 20
_SAMPLE_SIZE = 4 << 20


class Record(NamedTuple):
    site: tuple  # the columns of SITE_SCHEMA up to the alternates
    start: int  # of its genotypes, in the bytes given to the parser
    stop: int
    fields: int


# (bytes, where a record starts, whether the file ends with these bytes) to the record, None if
# there is only a blank line, and where the next starts. That does not advance if bytes are lacking.
Parse = Callable[[bytes, int, bool], tuple[Record | None, int]]


def walk(stream: Stream, header_size: int, parse: Parse, threads: int) -> Iterator[pl.DataFrame]:
    """The sites of all records after the header."""
    sites = []
    data = b""
    base, at = 0, header_size  # where `data` starts in the stream, and the next record in `data`
    waiting: list[bytes] = []
    locators: list[tuple[int, Locate]] = []
    reached = 0
    for piece, locate in _with_end(stream.pieces(threads)):
        locators.append((reached, locate))
        reached += len(piece)
        waiting.append(piece)
        # Doubling keeps the time linear when one record spans many pieces.
        if piece and reached - base - len(data) < len(data) - at:
            continue
        done = min(at, len(data))
        data = b"".join([memoryview(data)[done:], *waiting])
        base, at, waiting = base + done, at - done, []
        while at < len(data):
            record, following = parse(data, at, not piece)
            if following == at:
                break
            at = following
            if record:
                offset = base + record.start
                while len(locators) > 1 and locators[1][0] <= offset:
                    del locators[0]
                size = record.stop - record.start
                sites.append((*record.site, offset, size, locators[0][1](offset), record.fields))
        if len(data) - at > LARGEST_RECORD:
            raise InputError(
                f"{stream.path}: a record is longer than the limit of {LARGEST_RECORD:,} bytes. "
                "Check the file, or remove FORMAT fields that are not needed."
            )
        if len(sites) >= SITES_PER_BATCH or not piece:
            yield site_frame(sites)
            sites = []


def estimate_records(stream: Stream, header_size: int, parse: Parse) -> int:
    """Extrapolate from the records in the first megabytes."""
    size = _SAMPLE_SIZE
    while True:
        data, share = stream.start(header_size + size)
        count, at = 0, header_size
        while at < len(data) and (following := parse(data, at, False)[1]) > at:
            count, at = count + 1, following
        if share == 1:
            return count
        if count or size > LARGEST_RECORD:
            return round(count * (len(data) / share - header_size) / max(at - header_size, 1))
        size *= 4


def _with_end(pieces: Iterator[tuple[bytes, Locate]]) -> Iterator[tuple[bytes, Locate]]:
    """The pieces, of which only the last is empty."""
    yield from (piece for piece in pieces if piece[0])
    yield b"", lambda offset: 0


def fetch(stream: Stream, rows: pl.DataFrame) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Runs of catalogue rows, with bytes that hold them, and the offset of each in those bytes."""
    offsets = rows["offset"].to_numpy()
    starts, stops = offsets.tolist(), (offsets + rows["size"].to_numpy()).tolist()
    first = 0
    for row in range(1, len(starts) + 1):
        if (
            row < len(starts)
            and starts[row - 1] <= starts[row] <= stops[row - 1] + _LARGEST_GAP
            and (starts[row] - starts[first] < _LARGEST_SPAN or starts[row] == starts[row - 1])
        ):
            continue
        size = max(stops[first:row]) - starts[first]
        data = stream.read(starts[first], rows["block"][first], size)
        yield slice(first, row), data, offsets[first:row] - starts[first]
        first = row
