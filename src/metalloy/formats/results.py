"""Opening the tables that earlier steps wrote."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.tables import TEXT_COLUMNS, scan_table

_TEXT = (*TEXT_COLUMNS, "flags", "status")


def header_of(given: Any) -> list[str]:
    with reading(given):
        return _scan(given).collect_schema().names()


def _scan(given: Any) -> pl.LazyFrame:
    if isinstance(given, str | os.PathLike):
        return scan_table(Path(given))
    return (given if isinstance(given, pl.DataFrame) else pl.from_pandas(given)).lazy()


def scan_result(given: Any, columns: Sequence[str], step: str) -> pl.LazyFrame:
    """Those `columns` of the result of `step`, given as a path or a data frame."""
    table = _scan(given)
    with reading(given):
        present = table.collect_schema().names()
    if missing := [name for name in columns if name not in present]:
        raise InputError(
            f"{_name(given)}: the header lacks {', '.join(missing)}. "
            f"Give the table that `metalloy {step}` wrote."
        )
    return table.select(_typed(name) for name in columns)


@contextmanager
def reading(given: Any) -> Iterator[None]:
    """Blame `given` for a damaged row, which shows only once a query runs."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(
            f"{_name(given)}: cannot be read ({cause}). Copy it, or write it, again."
        ) from error


def companion(table: Path, suffix: str) -> Path:
    """The file beside `table` that has `suffix` in place of .tsv.gz."""
    return table.with_name(table.name.removesuffix(".gz").removesuffix(".tsv") + suffix)


def _typed(name: str) -> pl.Expr:
    """A column of nothing but NA has no type of its own."""
    if name in _TEXT:
        return pl.col(name).cast(pl.String)
    if name in ("base_pair_location", "n_cohorts"):
        return pl.col(name).cast(pl.Int64)
    return pl.col(name).cast(pl.Float64).fill_nan(None)


def _name(given: Any) -> str:
    return str(given) if isinstance(given, str | os.PathLike) else "The data frame"
