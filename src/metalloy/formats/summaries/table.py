"""One summary file: its header understood, and its rows in batches that are read by role."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from metalloy.errors import InputError
from metalloy.formats.delimited import DECIMAL_COMMA, find_layout, split_rows
from metalloy.formats.summaries import vcf
from metalloy.formats.summaries.cells import Cells, Column
from metalloy.formats.summaries.mapping import (
    KNOWN_NAMES,
    find_columns,
    find_dialect,
    map_roles,
)
from metalloy.formats.summaries.streams import SummarySource
from metalloy.models.base import Floats
from metalloy.settings.pool import SummarySettings, assignments

log = logging.getLogger(__name__)

_SEPARATORS = {"tab": "\t", "comma": ",", "semicolon": ";", "blanks": None}
MAX_COLUMNS = 5000
_LAYOUT_LINES = 30
_DECIMAL_MARK_ROWS = 100
_ROWS_TO_JUDGE_LENGTH = 30


class SummaryTable:
    """A file whose header has been read."""

    def __init__(self, source: Any, cohort: str, settings: SummarySettings) -> None:
        self.source = SummarySource(source, cohort)
        self.label = self.source.label
        self.settings = settings
        raw = self.source.head()
        if any(b"\0" in line for line in raw[:2]):
            raise InputError(
                f"{self.label}: this is not UTF-8 text, plain or packed by gzip or zstd. "
                "Save it as a UTF-8 table separated by tabs or commas."
            )
        comments = next((i for i, line in enumerate(raw) if not line.startswith(b"#")), len(raw))
        lines = [line.decode("utf-8-sig", "replace") for line in raw[: comments + _LAYOUT_LINES]]
        self._is_vcf = bool(lines) and lines[0].startswith("##fileformat=VCF")
        self.separator: str | None
        if self._is_vcf:
            header_row = vcf.header_line(lines, self.label)
            self.headers, self.separator = list(vcf.HEADERS), "\t"
        else:
            header_row = self._find_header(lines, max(0, comments - 1))
        if len(self.headers) > MAX_COLUMNS:
            raise InputError(
                f"{self.label}: there are {len(self.headers):,} columns, over the limit of "
                f"{MAX_COLUMNS:,}. Give a table of one trait's results, a row for each variant."
            )
        self._first_line, self._skip = header_row + 2, sum(map(len, raw[: header_row + 1]))
        self.dialect = find_dialect(self.headers, settings.dialect, self.label)
        self.roles = map_roles(
            self.headers, self.dialect, assignments(settings.columns), self.label
        )
        self.cases, self.controls = (
            vcf.sample_sizes(lines) if self._is_vcf else self._header_sizes()
        )

    @property
    def is_linear(self) -> bool:
        return bool(find_columns(self.dialect.linear, self.headers))

    def mapping(self) -> dict[str, str]:
        return {role: self.headers[index] for role, index in self.roles.items()}

    def lacks(self, what: str, role: str) -> InputError:
        return InputError(
            f"{self.label}: there is no column with {what}. The header has "
            f"{', '.join(self.headers)}. If one of these is it, say so with "
            f"--columns {role}=HEADER (`columns`)."
        )

    def batches(self) -> Iterator["Batch"]:
        """Each is only valid until the next is asked for."""
        line, point = self._first_line, None
        for data, size in self.source.pieces(self._skip):
            if self._is_vcf:
                data, size = vcf.flatten(data, size, self.label)
            cells = Cells(data, size, self.separator, len(self.headers))
            if cells.rows:
                point = point or self._decimal_mark(cells)
                yield Batch(self, cells, line, point)
            line += cells.lines
        if point is None:
            raise InputError(f"{self.label}: there are no rows after the header. Write it again.")
        if self.source.ends_mid_line:
            log.warning("%s: the last line has no line end. Check that it is whole.", self.label)

    def _find_header(self, lines: list[str], first: int) -> int:
        layout = find_layout(lines[first:], self.label, KNOWN_NAMES)
        header_row = first + layout.header_row
        self.headers, self.separator = layout.columns, layout.separator
        if self.settings.separator:
            self.separator = _SEPARATORS[self.settings.separator]
            cells = next(split_rows([lines[header_row].rstrip("\r\n")], self.separator))
            self.headers = [cell.strip() for cell in cells]
        while self.headers and not self.headers[-1]:
            self.headers.pop()
        body = (line.rstrip("\r\n") for line in lines[header_row + 1 :] if line.strip())
        if _has_row_names(body, self.separator, len(self.headers)):
            self.headers.insert(0, "")
        return header_row

    def _header_sizes(self) -> tuple[float | None, float | None]:
        """The cases and controls that daner files give in the names of their frequency columns."""
        names = self.mapping()
        found = (
            re.search(r"_(\d+)$", names.get(f"frequency_in_{who}", ""))
            for who in ("cases", "controls")
        )
        cases, controls = (float(match[1]) if match else None for match in found)
        return cases, controls

    def _decimal_mark(self, cells: Cells) -> str:
        numeric = (
            "beta",
            "odds_ratio",
            "standard_error",
            "z",
            "p_value",
            "effect_allele_frequency",
        )
        columns = [cells.column(self.roles[role]) for role in numeric if role in self.roles]
        rows = range(0, cells.rows, 1 + cells.rows // _DECIMAL_MARK_ROWS)
        texts = "\n".join(column.text(row) for column in columns for row in rows)
        return "," if re.search(DECIMAL_COMMA, texts, re.MULTILINE) else "."


def _has_row_names(lines: Iterable[str], separator: str | None, width: int) -> bool:
    """R's write.table numbers the rows by default, in a first column that the header leaves out."""
    try:
        rows = list(split_rows(lines, separator))
    except csv.Error:
        return False
    numbered = {row[0] for row in rows if len(row) == width + 1 and row[0].isdigit() and row[-1]}
    return len(numbered) == len(rows) > 0


class Batch:
    """Some rows of a table."""

    def __init__(self, table: SummaryTable, cells: Cells, first_line: int, point: str) -> None:
        self.table, self.cells, self.rows = table, cells, cells.rows
        self._first_line, self._point = first_line, point
        self._numbers: dict[int, Floats] = {}
        if table.source.ends_mid_line and self._last_line_is_short():
            raise self.error(
                self.rows - 1,
                "the file seems to be truncated in this line. Copy or write it again, or end the "
                "line if it is whole.",
            )
        self.ragged = self._find_ragged()

    def has(self, *roles: str) -> bool:
        return all(role in self.table.roles for role in roles)

    def column(self, role: str) -> Column:
        return self.cells.column(self.table.roles.get(role))

    def numbers(self, role: str) -> Floats:
        """A role's numbers, all NaN if the file lacks it. Tiny p-values come as natural logs."""
        if not self.has(role):
            return self._absent
        return self.numbers_in(self.table.roles[role], log_tiny=role == "p_value")

    def numbers_in(self, index: int, log_tiny: bool = False) -> Floats:
        if index not in self._numbers:
            column = self.cells.column(index)
            self._numbers[index], malformed = column.numbers(self._point, log_tiny)
            if malformed >= 0 and self.ragged is None:
                mark = "comma" if self._point == "," else "point"
                raise self.error(
                    malformed,
                    f"{self.table.headers[index]} is {column.text(malformed)!r}, which is not a "
                    f"number. Write it with a decimal {mark} and no thousands separator, or as NA.",
                )
        return self._numbers[index]

    def error(self, row: int, message: str) -> InputError:
        line = self._first_line + self.cells.line(row)
        return InputError(f"{self.table.label}, line {line}: {message}")

    @cached_property
    def _absent(self) -> Floats:
        return np.broadcast_to(np.nan, self.rows)

    def _last_line_is_short(self) -> bool:
        """Whether it lacks cells, or its last cell is shorter than that of every other row."""
        widths, width = self.cells.widths(), self.cells.width
        if widths is not None and widths[-1] < width:
            return True
        lengths = self.cells.column(width - 1).lengths()
        return self.rows >= _ROWS_TO_JUDGE_LENGTH and lengths[-1] < lengths[:-1].min()

    def _find_ragged(self) -> np.ndarray | None:
        """The rows to skip for their number of cells, if any."""
        widths, width = self.cells.widths(), self.cells.width
        if widths is None or not (ragged := widths != width).any():
            return None
        if self.table.settings.ragged == "error":
            row = int(ragged.argmax())
            raise self.error(
                row,
                f"there are {widths[row]} cells, but the header has {width}. Mend the line if the "
                "file is not truncated, or leave such rows out with --ragged skip (`ragged`).",
            )
        return ragged if self.table.settings.ragged == "skip" else None
