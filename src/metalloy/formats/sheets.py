"""Small tables for people, in which an apostrophe keeps a spreadsheet from running their text."""

import re
from pathlib import Path

import polars as pl

from metalloy.formats.atomic import atomic_path

# The start of a cell that a spreadsheet would run.
_FORMULA = r"\s*[=+@-]."


def write_sheet(table: pl.DataFrame, path: Path) -> None:
    text = pl.col(pl.String).exclude("direction").str.replace(f"^{_FORMULA}", "'$0")
    with atomic_path(path) as temporary:
        table.with_columns(text).write_csv(temporary, separator="\t", null_value="NA")


def unescaped(cell: str) -> str:
    return cell[1:] if re.match(f"'{_FORMULA}", cell) else cell
