"""The needed columns of a phenotype table, as text: from a file, a workbook or a DataFrame."""

import csv
import difflib
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.delimited import column_key, find_header, find_layout, has_width, split_rows
from metalloy.formats.phenotypes.text import text_lines

if TYPE_CHECKING:
    import pandas as pd

_MISSING = ("", ".", "na", "n/a", "nan", "#n/a", "<na>", "null")
_LAYOUT_ROWS = 100
_BATCH_ROWS = 10_000
_FAMILY_COLUMN = "FID"

# Rows with their line numbers.
_Rows = Iterator[tuple[int, Sequence[str]]]


@dataclass(frozen=True)
class Column:
    """One column's cells, null where missing, and where they came from."""

    name: str
    text: pl.Series
    source: str
    lines: pl.Series

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.source}, column {self.name}: {problem}")

    def examples(self, rows: pl.Series) -> str:
        """The first few distinct values among the `rows` that are true, with their places."""
        found = pl.DataFrame({"text": self.text, "line": self.lines}).filter(rows)
        first = found.unique("text", keep="first", maintain_order=True).head(5)
        return ", ".join(f"{text[:40]!r} (row {line})" for text, line in first.iter_rows())


@dataclass(frozen=True)
class Phenotypes:
    """`ids` has FID (null if the table has none) and IID."""

    source: str
    ids: pl.DataFrame
    columns: dict[str, Column]


def read_phenotypes(
    table: "Path | pd.DataFrame",
    names: Collection[str],
    sample_column: str | None = None,
    every_column: bool = False,
) -> Phenotypes:
    """Read the sample IDs and the columns `names`; with `every_column`, the others too."""
    id_column = sample_column or "IID"
    wanted = list(dict.fromkeys([id_column, *names]))
    optional = [] if sample_column else [_FAMILY_COLUMN]
    if isinstance(table, Path):
        source = str(table)
        reader = _workbook_rows if table.suffix.lower() in (".xlsx", ".xlsm") else _text_rows
        header, rows = reader(table, wanted)
    else:
        source = "the phenotype DataFrame"
        if any(name is not None and name not in table.columns for name in table.index.names):
            table = table.reset_index()
        header = list(map(str, table.columns))
    places = _locate(header, wanted, optional, source)
    if every_column:
        others = [name for at, name in enumerate(header) if name and at not in places.values()]
        places |= _locate(header, others, (), source)
        names = [*names, *others]
    lines, cells = (
        _collect(rows, places) if isinstance(table, Path) else _frame_cells(table, places)
    )
    if cells.is_empty():
        raise InputError(f"{source} has a header but no samples.")

    cells = cells.select(pl.all().str.strip_chars().fill_null(""))
    family = cells[_FAMILY_COLUMN] if optional and _FAMILY_COLUMN in cells else None
    ids = pl.DataFrame({"IID": cells[id_column]}).select(
        FID=pl.lit(family, dtype=pl.String), IID="IID"
    )
    _check_ids(ids, Column(id_column, ids["IID"], source, lines))
    cells = cells.select(pl.when(~pl.all().str.to_lowercase().is_in(_MISSING)).then(pl.all()))
    return Phenotypes(source, ids, {n: Column(n, cells[n], source, lines) for n in names})


def _check_ids(ids: pl.DataFrame, column: Column) -> None:
    if (empty := column.text == "").any():
        row = column.lines.filter(empty)[0]
        raise column.error(f"row {row} has no sample ID. Fill it in or delete the row.")
    if (repeated := ids.is_duplicated()).any():
        raise column.error(
            f"sample IDs are repeated: {column.examples(repeated)}. Keep one row per sample."
        )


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
            near = difflib.get_close_matches(name, header, n=1)
            advice = f" Did you mean {near[0]}?" if near else ""
            if name == wanted[0]:
                advice = " Name the column of sample IDs with `sample_column` (--sample-column)."
            shown = ", ".join(given[:30] for given in header[:20]) + ", ..." * (len(header) > 20)
            raise InputError(f"{source} has no column {name}; its columns are {shown}.{advice}")
    return places


def _collect(rows: _Rows, places: dict[str, int]) -> tuple[pl.Series, pl.DataFrame]:
    """Line numbers and cells. Batches keep the Python strings of a large table few."""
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
            yield line, row
    except csv.Error as error:
        raise InputError(f"{path}, row {line + 1}: {error}. Check its quotes.") from error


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
        if column.dtype.kind == "f":
            # pandas turns whole numbers into floats when one is missing.
            cells[name] = pl.from_pandas(column).cast(pl.String).str.strip_suffix(".0")
        else:
            cells[name] = pl.from_pandas(column.astype("string")).cast(pl.String)
    return pl.int_range(1, len(frame) + 1, eager=True), pl.DataFrame(cells)
