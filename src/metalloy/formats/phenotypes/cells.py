"""The cells of chosen columns, as text: from a text file, a workbook or a DataFrame."""

import csv
import difflib
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.delimited import column_key, find_header, find_layout, has_width, split_rows
from metalloy.formats.phenotypes.text import text_lines

if TYPE_CHECKING:
    import pandas as pd

_LAYOUT_ROWS = 100
# Few enough that their Python strings stay in the processor's cache.
_BATCH_ROWS = 1_000

# Rows with their line numbers.
_Rows = Iterator[tuple[int, Sequence[str]]]


class Cells(NamedTuple):
    source: str
    lines: pl.Series
    text: pl.DataFrame


class MissingColumn(InputError):
    def __init__(self, source: str, name: str, header: Sequence[str]) -> None:
        shown = ", ".join(given[:30] for given in header[:20]) + ", ..." * (len(header) > 20)
        near = difflib.get_close_matches(name, header, n=1)
        advice = f" Did you mean {near[0]}?" if near else ""
        super().__init__(f"{source} has no column {name}; its columns are {shown}.{advice}")
        self.name = name


def read_cells(
    table: "Path | pd.DataFrame",
    wanted: Sequence[str],
    optional: Sequence[str] = (),
    every_column: bool = False,
) -> Cells:
    """The columns under the names asked for, without stray spaces. Empty cells are ""."""
    if isinstance(table, Path):
        source = str(table)
        reader = _workbook_rows if table.suffix.lower() in (".xlsx", ".xlsm") else _text_rows
        header, rows = reader(table, wanted)
    else:
        source = "the DataFrame"
        if any(name is not None and name not in table.columns for name in table.index.names):
            table = table.reset_index()
        header = list(map(str, table.columns))
    places = _locate(header, wanted, optional, source)
    if every_column:
        others = [name for at, name in enumerate(header) if name and at not in places.values()]
        places |= _locate(header, others, (), source)
    lines, text = _collect(rows, places) if isinstance(table, Path) else _frame_cells(table, places)
    if text.is_empty():
        raise InputError(f"{source} has a header but no rows.")
    return Cells(source, lines, text.select(pl.all().str.strip_chars().fill_null("")))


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


def _collect(rows: _Rows, places: dict[str, int]) -> tuple[pl.Series, pl.DataFrame]:
    """Line numbers and cells."""
    schema = dict.fromkeys(places, pl.String)
    lines: list[int] = []
    batches = [pl.DataFrame(schema=schema)]
    pick = itemgetter(*places.values(), 0)  # Two or more items, so that it gives a tuple.
    while batch := [(line, pick(row)) for line, row in islice(rows, _BATCH_ROWS)]:
        numbers, picked = zip(*batch, strict=True)
        lines += numbers
        columns = zip(places, zip(*picked, strict=True), strict=False)
        batches.append(pl.DataFrame(dict(columns), schema=schema))
    return pl.Series(lines, dtype=pl.Int64), pl.concat(batches, rechunk=True)


def _text_rows(path: Path, known: Sequence[str]) -> tuple[list[str], _Rows]:
    lines = text_lines(path)
    start = list(islice(lines, _LAYOUT_ROWS))
    layout = find_layout(start, str(path), known)
    body = chain(start[layout.header_row + 1 :], lines)
    rows = split_rows(body, layout.separator)
    return layout.columns, _checked(rows, layout.columns, layout.header_row + 1, path)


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


def _workbook_rows(path: Path, known: Sequence[str]) -> tuple[list[str], _Rows]:
    """The rows of the sheet whose header has the most `known` names."""
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{path} is not a whole Excel workbook. Save it again.") from error
    keys = set(map(column_key, known))
    tables = []
    for sheet in book.worksheets:
        rows = ([_cell_text(cell) for cell in row] for row in sheet.iter_rows(values_only=True))
        start = list(islice(rows, _LAYOUT_ROWS))
        if (place := find_header(start, known)) is not None:
            tables.append((start[place], enumerate(chain(start[place + 1 :], rows), place + 2)))
    if not tables:
        raise InputError(f"{path} has no sheet with a header of two or more columns.")
    header, body = max(tables, key=lambda table: len(keys.intersection(map(column_key, table[0]))))
    padded = [(line, row + [""] * (len(header) - len(row))) for line, row in body if any(row)]
    book.close()
    return header, iter(padded)


def _cell_text(cell: object) -> str:
    text = "" if cell is None else str(cell).strip()
    return text.removesuffix(".0") if isinstance(cell, float) else text


def _frame_cells(frame: "pd.DataFrame", places: dict[str, int]) -> tuple[pl.Series, pl.DataFrame]:
    cells = {}
    for name, place in places.items():
        column = frame.iloc[:, place]
        floats = column.dtype.kind == "f"
        text = pl.Series(column if floats else column.astype("string"), nan_to_null=True).cast(
            pl.String
        )
        # pandas turns whole numbers into floats when one is missing.
        cells[name] = text.str.strip_suffix(".0") if floats else text
    return pl.int_range(1, len(frame) + 1, eager=True), pl.DataFrame(cells)
