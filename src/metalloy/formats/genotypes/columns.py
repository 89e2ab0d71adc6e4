"""The text files beside genotypes, whose columns are separated by any run of blanks."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from metalloy.errors import InputError

_BYTES_PER_BATCH = 4 << 20
_BLANKS_AS_TABS = bytes.maketrans(b" \r", b"\t\t")


class Columns:
    """A file's first line after any ## comments, and all lines from there as text columns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._skipped = 0
        for chunk in self._chunks():
            for match in re.finditer(rb"[^\n]*\n", chunk):
                if match[0].strip() and not match[0].startswith(b"##"):
                    self.first = match[0].decode(errors="replace").split()
                    return
                self._skipped += 1
        raise InputError(f"{path}: the file is empty. Copy or write it again.")

    def batches(
        self, names: list[str], header_lines: int = 0, more_allowed: bool = False
    ) -> Iterator[pl.DataFrame]:
        """The leading columns under `names`, and each row's `line` in the file."""
        skip = self._skipped + header_lines
        line = 1
        for chunk in self._chunks():
            count = int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            if skip < count:
                frame = _parse(chunk.split(b"\n", skip)[-1], [*names, "surplus"])
                frame = frame.with_row_index("line", line + skip).drop_nulls(names[0])
                self._check_width(frame, names, more_allowed)
                yield frame.drop("surplus")
            skip = max(0, skip - count)
            line += count

    def _check_width(self, frame: pl.DataFrame, names: list[str], more_allowed: bool) -> None:
        wrong = frame[names[-1]].is_null()
        if not more_allowed:
            wrong |= frame["surplus"].is_not_null()
        if wrong.any():
            raise InputError(
                f"{self.path}, line {frame['line'].filter(wrong)[0]}: expected {len(names)} "
                "columns. Mend the line (no value may hold a space), or copy the file again."
            )

    def _chunks(self) -> Iterator[bytes]:
        """Whole lines, the first chunk small for the sake of the header."""
        size, rest = 1 << 16, b""
        with self._open() as file:
            chunk = self._read(file, size).removeprefix(codecs.BOM_UTF8)
            while chunk:
                lines, newline, rest = (rest + chunk).rpartition(b"\n")
                yield lines + newline
                chunk = self._read(file, _BYTES_PER_BATCH)
        if rest:
            yield rest + b"\n"

    def _open(self) -> IO[bytes]:
        if self.path.suffix != ".zst":
            return self.path.open("rb")
        import zstandard

        return zstandard.open(self.path, "rb")

    def _read(self, file: IO[bytes], size: int) -> bytes:
        try:
            return file.read(size)
        except Exception as error:  # zstandard's error has no narrower base
            raise InputError(f"{self.path}: cannot be read ({error}). Copy it again.") from error


def _parse(lines: bytes, names: list[str]) -> pl.DataFrame:
    lines = lines.translate(_BLANKS_AS_TABS)
    codes = np.frombuffer(b"\n" + lines, np.uint8)
    if ((codes[:-1] <= ord("\n")) & (codes[1:] == ord("\t"))).any():
        lines = re.sub(rb"(?m)^\t+|(?<=\t)\t+", b"", lines)
    # A full header makes polars accept first rows of any width.
    return pl.read_csv(
        "\t".join(names).encode() + b"\n" + lines,
        separator="\t",
        quote_char=None,
        infer_schema=False,
        truncate_ragged_lines=True,
        encoding="utf8-lossy",
    )
