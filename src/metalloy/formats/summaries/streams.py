"""A summary file's bytes, plain, gzip or zstd, in pieces of whole lines."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from isal import igzip, isal_zlib

from metalloy.errors import InputError
from metalloy.formats import bgzf
from metalloy.formats.summaries.line_kernels import NEWLINE, PADDING, Bytes

PIECE_BYTES = 1 << 21
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_DAMAGE: tuple[Any, ...] = (EOFError, isal_zlib.error, OSError)


class SummarySource:
    """A file, or a DataFrame read as if it had been saved."""

    def __init__(self, source: Any, cohort: str) -> None:
        self.path = source if isinstance(source, Path) else None
        self.label = str(source) if self.path else f"the table of {cohort}"
        self.ends_mid_line = False
        if self.path is None:
            if isinstance(source, pl.DataFrame):
                self._text = source.write_csv().encode()
            else:  # A named index holds columns, such as the IDs or the positions.
                self._text = source.to_csv(index=any(source.index.names)).encode()
        elif not self.path.is_file():
            cause = "this is a folder or a pipe" if self.path.exists() else "no such file"
            raise InputError(f"{source}: {cause}. Give the path of a summary file.")

    def head(self) -> list[bytes]:
        """The lines of the first piece, with their ends."""
        for data, size in self.pieces():
            return data[:size].tobytes().splitlines(keepends=True)
        return []

    def pieces(self, skip: int = 0) -> Iterator[tuple[Bytes, int]]:
        """A reused buffer and the size of the whole lines in it, after the first `skip` bytes."""
        buffer = bytearray(PIECE_BYTES + PADDING + 1)
        data, view, filled = np.frombuffer(buffer, np.uint8), memoryview(buffer), 0
        with self._open() as stream:
            stream.read(skip)
            while True:
                while filled < PIECE_BYTES and (got := stream.readinto(view[filled:PIECE_BYTES])):
                    filled += got
                if filled < PIECE_BYTES:
                    break
                # A carriage return at the very end may be half of a line end.
                last_return = buffer.rfind(b"\r", filled // 2, filled - 1)
                size = max(buffer.rfind(b"\n", 0, filled), last_return) + 1
                if not size:
                    raise InputError(
                        f"{self.label}: a line is longer than {PIECE_BYTES >> 20} MB. "
                        "Give a text table with a row for each variant."
                    )
                yield data, size
                filled -= size
                data[:filled] = data[size : size + filled]
        if filled:
            self.ends_mid_line = buffer[filled - 1] not in b"\r\n"
            buffer[filled] = NEWLINE
            yield data, filled + self.ends_mid_line

    @contextmanager
    def _open(self) -> Iterator[Any]:
        if self.path is None:
            yield io.BytesIO(self._text)
            return
        try:
            with self.path.open("rb") as file:
                magic = file.peek(len(_ZSTD))
                if magic.startswith(_GZIP):
                    bgzf.require_complete(self.path)
                    yield igzip.open(file)
                elif magic.startswith(_ZSTD):
                    import pyarrow

                    yield pyarrow.input_stream(file, compression="zstd")
                else:
                    yield file
        except PermissionError as error:
            raise InputError(f"{self.label}: cannot be read ({error.strerror}).") from error
        except _DAMAGE as error:
            raise InputError(
                f"{self.label}: the file is truncated or damaged ({error}). Copy or write it again."
            ) from error
