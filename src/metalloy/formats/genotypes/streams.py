"""A file's uncompressed bytes: all in order for the catalogue, or any stretch for a chunk."""

import io
import logging
import struct
import tempfile
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from isal import igzip, isal_zlib

from metalloy.formats import bgzf
from metalloy.formats.atomic import atomic_path
from metalloy.formats.genotypes.base import damaged
from metalloy.formats.threads import map_in_order

log = logging.getLogger(__name__)

# Zero bytes after what `read` returns: kernels load whole words, and stop scanning at a zero.
SLACK = 32

_PIECE_SIZE = 2 << 20
_LARGEST_BLOCK = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b"

# From an offset in the uncompressed bytes to whatever else `read` needs to get there.
Locate = Callable[[int], int]


class Stream:
    """An uncompressed file."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def open(self) -> IO[bytes] | igzip.IGzipFile:
        return self.path.open("rb")

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, bgzf.InflateError) as error:
            raise damaged(self.path, f"cannot be read ({error})") from error

    def pieces(self, threads: int) -> Iterator[tuple[bytes, Locate]]:
        """All the bytes, each piece with the means to locate offsets within it."""
        with self.reading(), self.open() as file:
            while piece := file.read(_PIECE_SIZE):
                yield piece, lambda offset: 0

    def start(self, size: int) -> tuple[bytes, float]:
        """The first bytes, and roughly what share of the file they are."""
        with self.reading(), self.open() as file:
            data = file.read(size)
            if not file.read(1):
                return data, 1.0
        return data, min(self._stored_size(data) / self.path.stat().st_size, 0.99)

    def _stored_size(self, data: bytes) -> int:
        return len(data)

    def read(self, offset: int, block: int, size: int) -> np.ndarray:
        with self.reading(), self.path.open("rb") as file:
            file.seek(offset)
            return _read_padded(file, 0, size)


class CompressedStream(Stream):
    def open(self) -> igzip.IGzipFile:
        return igzip.IGzipFile(self.path, "rb")

    def _stored_size(self, data: bytes) -> int:
        """Counted by inflating again, since the readers above read far ahead."""
        stored = inflated = 0
        member = isal_zlib.decompressobj(bgzf.GZIP_WINDOW)
        with self.reading(), self.path.open("rb") as file:
            while inflated < len(data) and (packed := file.read(4096)):
                inflated += len(member.decompress(packed))
                stored += len(packed) - len(member.unused_data)
                if member.eof:
                    file.seek(stored)
                    member = isal_zlib.decompressobj(bgzf.GZIP_WINDOW)
        return stored


class BgzfStream(CompressedStream):
    """`block` is the virtual offset: the block's place in the file, then 16 bits within it."""

    def pieces(self, threads: int) -> Iterator[tuple[bytes, Locate]]:
        with self.reading():
            yield from map_in_order(_inflate, self._runs_of_blocks(), threads)

    def read(self, offset: int, block: int, size: int) -> np.ndarray:
        with self.reading(), self.path.open("rb") as file:
            file.seek(block >> 16)
            with igzip.IGzipFile(fileobj=file, mode="rb") as text:
                return _read_padded(text, block & 0xFFFF, size)

    def _runs_of_blocks(self) -> Iterator[tuple[bytes, list[int], list[int]]]:
        """Whole blocks, with the offset of each (and of the end) in the file and in the text."""
        in_file = in_text = 0
        with self.path.open("rb") as file:
            while True:
                blocks, file_starts, text_starts = [], [in_file], [in_text]
                while in_text - text_starts[0] < _PIECE_SIZE and (block := self._next_block(file)):
                    blocks.append(block)
                    in_file += len(block)
                    in_text += int.from_bytes(block[-4:], "little")
                    file_starts.append(in_file)
                    text_starts.append(in_text)
                if not blocks:
                    return
                yield b"".join(blocks), file_starts, text_starts

    def _next_block(self, file: IO[bytes]) -> bytes:
        block = file.read(len(bgzf.HEADER) + 2)
        if not block:
            return block
        if bgzf.starts_block(block) and len(block) == len(bgzf.HEADER) + 2:
            size = struct.unpack_from("<H", block, len(bgzf.HEADER))[0] + 1
            block += file.read(max(size - len(block), 0))
            if len(block) == size and int.from_bytes(block[-4:], "little") <= _LARGEST_BLOCK:
                return block
        raise damaged(self.path, f"no whole bgzip block at byte {file.tell() - len(block):,}")


class GzipStream(CompressedStream):
    """Ordinary gzip cannot be entered in the middle, so chunks come from a bgzipped copy."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._lock = threading.Lock()
        self._copy: BgzfStream | None = None

    def read(self, offset: int, block: int, size: int) -> np.ndarray:
        with self._lock:
            self._copy = self._copy or self._make_copy()
        number, within = divmod(offset, bgzf.BLOCK_TEXT)
        start = int(self._block_starts[min(number, len(self._block_starts) - 1)])
        return self._copy.read(offset, start << 16 | within, size)

    def _make_copy(self) -> BgzfStream:
        log.warning(
            "%s is compressed with gzip, so every job must first copy all of it. "
            "Compress it with bgzip to save that time.",
            self.path,
        )
        self._folder = tempfile.TemporaryDirectory(prefix="metalloy-")
        copy = Path(self._folder.name) / self.path.name
        sizes = [0]
        with atomic_path(copy) as temporary, temporary.open("wb") as file, self.open() as text:
            while True:
                with self.reading():
                    piece = text.read(bgzf.BLOCK_TEXT)
                if not piece:
                    break
                sizes.append(file.write(*bgzf.compress(piece)))
        self._block_starts = np.cumsum(sizes)
        return BgzfStream(copy)


def open_stream(path: Path) -> Stream:
    """By content, since names such as .vcf.gz and .bcf do not settle the compression."""
    with path.open("rb") as file:
        start = file.read(len(bgzf.HEADER))
    if bgzf.starts_block(start):
        bgzf.require_complete(path)
        return BgzfStream(path)
    return GzipStream(path) if start.startswith(_GZIP_MAGIC) else Stream(path)


def _inflate(run: tuple[bytes, list[int], list[int]]) -> tuple[bytes, Locate]:
    blocks, file_starts, text_starts = run
    size = text_starts[-1] - text_starts[0]

    def locate(offset: int) -> int:
        block = bisect_right(text_starts, offset) - 1
        return file_starts[block] << 16 | offset - text_starts[block]

    with igzip.IGzipFile(fileobj=io.BytesIO(blocks), mode="rb") as file:
        text = file.read(size)
        # Reading on checks the last block's checksum.
        if len(text) < size or file.read(1):
            raise EOFError("a block's length is wrong")
    return text, locate


def _read_padded(file: IO[bytes] | igzip.IGzipFile, skip: int, size: int) -> np.ndarray:
    data = np.empty(skip + size + SLACK, np.uint8)
    data[-SLACK:] = 0
    if file.readinto(data.data[:-SLACK]) < skip + size:  # type: ignore[union-attr]
        raise EOFError("it is shorter than when its variants were listed")
    return data[skip:]
