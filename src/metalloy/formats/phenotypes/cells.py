"""The cells of chosen columns, as text: from a text file, a workbook or a DataFrame."""

import csv
import difflib
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, compress, islice
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.delimited import (
    Layout,
    column_key,
    find_header,
    find_layout,
    has_width,
    split_rows,
)
from metalloy.formats.phenotypes.text import require_file, text_lines

if TYPE_CHECKING:
    import pandas as pd

_LAYOUT_ROWS = 100
# Few enough that their Python strings stay in the processor's cache.
_BATCH_ROWS = 1_000
_REGULAR_CELLS = 1_000_000

# Rows with their line numbers.
_Rows = Iterator[tuple[int, Sequence[str]]]
# Line numbers with their cells.
_Batches = Iterator[tuple[pl.Series, pl.DataFrame]]
# The header, and what reads the columns at given places under given names.
_Table = tuple[list[str], Callable[[dict[str, int]], _Batches]]


class Cells(NamedTuple):
    source: str
    lines: pl.Series
    text: pl.DataFrame


class MissingColumn(InputError):
    def __init__(self, source: str, name: str, header: Sequence[str]) -> None:
        shown = ", ".join(given[:30] for given in header[:20]) + ", ..." * (len(header) > 20)
        near = difflib.get_close_matches(name, header, n=1)
        advice = f" Did you mean {near[0]}?" if near else ""
        parts = re.split(r"\s*[\s,;+:-]\s*", name)
        if len(parts) > 1 and set(parts) <= set(header):
            advice = " List each column: as a,b,c in a command, and otherwise as [a, b, c]."
        super().__init__(f"{source} has no column {name}; its columns are {shown}.{advice}")
        self.name = name


def read_cells(
    table: "Path | pd.DataFrame | pl.DataFrame",
    wanted: Sequence[str],
    optional: Sequence[str] = (),
    every_column: bool = False,
) -> Cells:
    """The columns under the names asked for, without stray spaces. Empty cells are ""."""
    source = str(table) if isinstance(table, Path) else "the DataFrame"
    if not isinstance(table, Path):
        header, read = _open_frame(table)
    elif table.suffix.lower() in (".xlsx", ".xlsm"):
        header, read = _open_workbook(table, wanted)
    elif table.suffix.lower() in (".xls", ".ods"):
        raise InputError(f'{table}: this format is not read. Save it as .xlsx or "CSV UTF-8".')
    else:
        header, read = _open_text(table, wanted)
    places = _locate(header, wanted, optional, source)
    if every_column:
        others = [name for at, name in enumerate(header) if name and at not in places.values()]
        places |= _locate(header, others, (), source)
    batches = list(read(places))
    if not any(len(lines) for lines, _ in batches):
        raise InputError(f"{source} has a header but no rows.")
    lines, cells = zip(*batches, strict=True)
    return Cells(source, pl.concat(lines), _stripped(pl.concat(cells).fill_null("")))


def _stripped(text: pl.DataFrame) -> pl.DataFrame:
    """Stripping copies a column, which takes longer than finding that it has no spaces."""
    spaced = text.select(pl.all().str.contains(r"\s").any()).row(0)
    return text.with_columns(column.str.strip_chars() for column in compress(text, spaced))


def _locate(
    header: Sequence[str], wanted: Sequence[str], optional: Sequence[str], source: str
) -> dict[str, int]:
    """Each name's place in `header`. Letter case counts only between columns that differ in it."""
    keys = [column_key(name) for name in header]
    places = {}
    for name in (*wanted, *optional):
        found = [place for place, given in enumerate(header) if given == name]
        found = found or [place for place, key in enumerate(keys) if key == column_key(name)]
        if len(found) > 1:
            raise InputError(f"{source} has {len(found)} columns named {name}. Keep one.")
        if found:
            places[name] = found[0]
        elif name in wanted:
            raise MissingColumn(source, name, header)
    return places


def _collect(rows: _Rows, places: dict[str, int]) -> _Batches:
    schema = dict.fromkeys(places, pl.String)
    pick = itemgetter(*places.values(), 0)  # Two or more items, so that it gives a tuple.
    while batch := [(line, pick(row)) for line, row in islice(rows, _BATCH_ROWS)]:
        lines, picked = zip(*batch, strict=True)
        columns = zip(places, zip(*picked, strict=True), strict=False)
        yield pl.Series(lines, dtype=pl.Int64), pl.DataFrame(dict(columns), schema=schema)


def _open_text(path: Path, known: Sequence[str]) -> _Table:
    lines = text_lines(path)
    start = list(islice(lines, _LAYOUT_ROWS))
    layout = find_layout(start, str(path), known)
    if path.suffix == ".sample":  # Its second line gives the columns' types.
        layout = replace(layout, header_row=layout.header_row + 1)
    elif _has_row_names(start[layout.header_row + 1 :], layout):
        layout = replace(layout, columns=["", *layout.columns])
    body = chain(start[layout.header_row + 1 :], lines)

    def read(places: dict[str, int]) -> _Batches:
        """By polars while the lines are regular, and then row by row, which is slower."""
        line = layout.header_row + 1
        while batch := list(islice(body, _REGULAR_CELLS // len(layout.columns) + 1)):
            if (cells := _regular_cells(batch, layout, places)) is None:
                rows = split_rows(chain(batch, body), layout.separator)
                yield from _collect(_checked(rows, layout.columns, line, path), places)
            else:
                yield pl.int_range(line + 1, line + 1 + len(batch), eager=True), cells
                line += len(batch)

    return layout.columns, read


def _has_row_names(lines: list[str], layout: Layout) -> bool:
    """By default R's write.table starts each row with its number, which has no header."""
    rows = (row for row in split_rows(lines, layout.separator) if row)
    filled = False
    with suppress(csv.Error):
        for row in rows:
            if len(row) != len(layout.columns) + 1 or not row[0].isdecimal():
                return False
            filled |= bool(row[-1].strip())  # Otherwise the rows just end in a separator.
    return filled


def _regular_cells(lines: list[str], layout: Layout, places: dict[str, int]) -> pl.DataFrame | None:
    """None unless each line is one row of the header's width, with nothing odd in its quotes."""
    separator, width = layout.separator or " ", len(layout.columns)
    # polars pads short rows silently, so a mark ends each line and must land in the next column.
    text = "".join(lines).removesuffix("\n").replace("\n", f"{separator}$\n") + f"{separator}$\n"
    if f'{separator} "' in text or (
        layout.separator is None and any(odd in "\n" + text for odd in ("  ", "\t", "\n "))
    ):
        return None
    try:
        frame = pl.read_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            schema=dict.fromkeys(map(str, range(width + 1)), pl.String),
            columns=sorted({*places.values(), width}),
        )
    except pl.exceptions.PolarsError:
        return None
    cells = frame.select(**{name: str(place) for name, place in places.items()})
    first = cells.to_series().str.strip_chars()
    regular = frame[str(width)].eq_missing("$") & (first.fill_null("") != "")
    return cells if len(frame) == len(lines) and regular.all() else None


def _checked(rows: Iterable[list[str]], header: list[str], line: int, path: Path) -> _Rows:
    """The rows after the header on `line` that are not empty, each as wide as the header."""
    width = max(place for place, name in enumerate(header, 1) if name)
    try:
        for row in rows:
            line += 1
            if not (row and row[0].strip()) and not "".join(row).strip():
                continue
            if len(row) != len(header) and not has_width(row, width):
                raise InputError(
                    f"{path}, row {line}: {len(row)} cells, but the header has {width}. Give every "
                    "column a name and every cell a value or NA, quote values that hold the "
                    "separator, and check that the file is not cut short."
                )
            if row[-1].endswith("\n"):
                raise csv.Error("a quote is never closed")
            yield line, row
    except csv.Error as error:
        raise InputError(f"{path}, near row {line}: {error}. Check its quotes.") from error


def _open_workbook(path: Path, known: Sequence[str]) -> _Table:
    import openpyxl

    require_file(path)
    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            header, body = _best_sheet(book.worksheets, known, path)
            rows = [(line, row + [""] * (len(header) - len(row))) for line, row in body if any(row)]
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError) as error:
        raise InputError(f"{path} is not a whole Excel workbook. Save it again.") from error
    return header, partial(_collect, iter(rows))


def _best_sheet(
    sheets: Sequence[Any], known: Sequence[str], path: Path
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The header and rows of the sheet whose header has the most `known` names."""
    keys = set(map(column_key, known))
    tables, found = {}, {}
    for sheet in sheets:
        sheet.reset_dimensions()  # Some writers state too few rows, and the rest would be lost.
        rows = ([_cell_text(cell) for cell in row] for row in sheet.iter_rows(values_only=True))
        start = list(islice(rows, _LAYOUT_ROWS))
        if (place := find_header(start, known)) is not None:
            body = enumerate(chain(start[place + 1 :], rows), place + 2)
            tables[sheet.title] = start[place], body
            found[sheet.title] = len(keys.intersection(map(column_key, start[place])))
    if not tables:
        raise InputError(f"{path} has no sheet with a header of two or more columns.")
    if len(complete := [title for title, count in found.items() if count == len(keys)]) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(complete)} each have the columns. Keep one, with all "
            "the samples."
        )
    return tables[max(found, key=found.__getitem__)]


def _cell_text(cell: object) -> str:
    text = "" if cell is None else str(cell).strip()
    return text.removesuffix(".0") if isinstance(cell, float) else text


def _open_frame(frame: "pd.DataFrame | pl.DataFrame") -> _Table:
    if isinstance(frame, pl.DataFrame):
        column_at = frame.to_series
    else:
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()
        column_at = partial(_pandas_column, frame)

    def read(places: dict[str, int]) -> _Batches:
        cells = {name: _series_text(column_at(place)) for name, place in places.items()}
        yield pl.int_range(1, len(frame) + 1, eager=True), pl.DataFrame(cells)

    return list(map(str, frame.columns)), read


def _pandas_column(frame: "pd.DataFrame", place: int) -> pl.Series:
    column = frame.iloc[:, place]
    return pl.Series(column if column.dtype.kind == "f" else column.astype("string"))


def _series_text(column: pl.Series) -> pl.Series:
    if not column.dtype.is_float():
        return column.cast(pl.String)
    # pandas turns whole numbers into floats when one is missing.
    return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
