"""Summary rows in the one form that every dialect is read into."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.formats.summaries.cell_kernels import take_lines
from metalloy.formats.summaries.line_kernels import PADDING, Bytes

LABELS = ("marker", "effect_allele", "other_allele")
SCORES = ("score", "score_variance", "score_k3", "score_k4")
NO_MARKER = ("", ".", "NA", "#NA", "-", "nan")


@dataclass
class Rows:
    """Equally long columns, and a line of `text` for each row with its LABELS as they were given.

    Always there: locus, effect and other (allele codes), marks, reason (all as in `codes`)
    and text_end. The numeric columns vary by file.
    """

    columns: dict[str, Any]
    text: Any

    def __len__(self) -> int:
        return len(self.columns["locus"])

    def __getitem__(self, name: str) -> NDArray:
        return self.columns[name]

    def take(self, rows: NDArray[np.int64]) -> "Rows":
        columns = {name: c.take(rows) for name, c in self.columns.items() if name != "text_end"}
        text, columns["text_end"] = self._lines(rows)
        return Rows(columns, text)

    def labels(self, rows: NDArray[np.integer] | None = None) -> pl.DataFrame:
        """The LABELS of distinct `rows`, or of all."""
        text = self.text if rows is None else self._lines(rows.astype(np.int64))[0]
        schema = dict.fromkeys(LABELS, pl.String)
        if len(text) == PADDING:
            return pl.DataFrame(schema=schema)
        # The header keeps a first marker from being taken for a sign of compression.
        return pl.read_csv(
            b"\t\t\n" + text[:-PADDING].tobytes(),
            separator="\t",
            has_header=False,
            skip_lines=1,
            quote_char=None,
            schema=schema,
            encoding="utf8-lossy",
        )

    def _lines(self, rows: NDArray[np.int64]) -> tuple[Bytes, NDArray[np.int32]]:
        text, ends = np.empty(len(self.text), np.uint8), np.empty(len(rows), np.int32)
        take_lines(self.text, self["text_end"], rows, text, ends)
        return text[: (ends[-1] if len(rows) else 0) + PADDING], ends


@dataclass(frozen=True)
class Slice:
    """The rows `start` to `stop` of `rows`, whose lines are `text_start` to `text_stop`."""

    rows: Rows
    start: int
    stop: int
    text_start: int
    text_stop: int

    @classmethod
    def whole(cls, rows: Rows) -> "Slice":
        return cls(rows, 0, len(rows), 0, len(rows.text) - PADDING)

    def column(self, name: str) -> NDArray:
        if name in self.rows.columns:
            return self.rows[name][self.start : self.stop]
        return _absent()[: self.stop - self.start]


class _Joined(dict[str, Any]):
    """Columns that are copied together when first used, with NaN where a slice has none."""

    def __init__(self, slices: Sequence[Slice]) -> None:
        self._slices = slices

    def __missing__(self, name: str) -> NDArray:
        column = np.concatenate([part.column(name) for part in self._slices])
        if name == "text_end":
            row = written = 0
            for part in self._slices:
                column[row : row + part.stop - part.start] += written - part.text_start
                row += part.stop - part.start
                written += part.text_stop - part.text_start
        self[name] = column
        return column


def join(slices: Sequence[Slice], names: Sequence[str] = (), text: bool = True) -> Rows:
    """The slices as one. Columns other than `names` are only copied when they are asked for."""
    lines = [part.rows.text[part.text_start : part.text_stop] for part in slices if text]
    if sum(map(len, lines)) > np.iinfo(np.int32).max:
        raise InputError(
            "The IDs and alleles of neighbouring rows take over 2 GB. "
            "Shorten the longest, or check which columns are read as these."
        )
    rows = Rows(_Joined(slices), np.concatenate([*lines, np.zeros(PADDING, np.uint8)]))
    for name in names:
        rows[name]
    return rows


@cache
def _absent() -> NDArray[np.float32]:
    return np.broadcast_to(np.float32(np.nan), 1 << 31)
