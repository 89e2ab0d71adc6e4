"""The needed columns of a phenotype table, and its sample IDs."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.phenotypes.cells import Cells, MissingColumn, read_cells

if TYPE_CHECKING:
    import pandas as pd

_MISSING = r"(?i)^(\.|na|n/a|nan|#n/a|<na>|null)?$"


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
    table: "Path | pd.DataFrame | pl.DataFrame",
    names: Collection[str],
    sample_column: str | None = None,
    every_column: bool = False,
) -> Phenotypes:
    """Read the sample IDs and the columns `names`; with `every_column`, the others too."""
    id_column = sample_column or "IID"
    try:
        cells = read_cells(
            table, [id_column, *names], () if sample_column else ["FID"], every_column
        )
    except MissingColumn as error:
        if error.name != id_column:
            raise
        advice = "Name the column of sample IDs with `sample_column` (--sample-column)."
        raise InputError(f"{error} {advice}") from error
    family = None if sample_column else cells.text.get_column("FID", default=None)
    ids = cells.text.select(FID=pl.lit(family, dtype=pl.String), IID=pl.lit(cells.text[id_column]))
    _check_ids(ids, Column(id_column, ids["IID"], cells.source, cells.lines))
    if every_column:
        names = [name for name in cells.text.columns if name != id_column]
    return Phenotypes(cells.source, ids, _columns(cells, names))


def read_columns(
    table: "Path | pd.DataFrame | pl.DataFrame", names: Collection[str]
) -> dict[str, Column]:
    """Read the columns `names` of a table that has no sample IDs."""
    return _columns(read_cells(table, list(names)), names)


def _columns(cells: Cells, names: Collection[str]) -> dict[str, Column]:
    text = cells.text.select(pl.when(~pl.all().str.contains(_MISSING)).then(pl.all()))
    return {name: Column(name, text[name], cells.source, cells.lines) for name in names}


def _check_ids(ids: pl.DataFrame, column: Column) -> None:
    if (empty := column.text == "").any():
        row = column.lines.filter(empty)[0]
        raise column.error(f"row {row} has no sample ID. Fill it in or delete the row.")
    if column.text.n_unique() < len(ids) and (repeated := ids.is_duplicated()).any():
        raise column.error(
            f"sample IDs are repeated: {column.examples(repeated)}. Keep one row per sample."
        )
