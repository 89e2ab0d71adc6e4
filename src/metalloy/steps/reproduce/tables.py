"""The published figures, and the tables that set ours beside them."""

from collections.abc import Callable, Iterable, Iterator
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl


class Run(NamedTuple):
    full: bool
    seed: int
    # Like the built-in `map`, but it may use threads.
    map: Callable[..., Iterator[Any]] = map

    def generator(self, *cell: int) -> np.random.Generator:
        """A stream for one cell, so that no result depends on threads or on the other cells."""
        return np.random.default_rng([self.seed, *cell])


class Table(NamedTuple):
    """`rows` hold a cell's keys, then quantity, published, ours and tolerance (null for none)."""

    name: str
    rows: pl.DataFrame
    design: Literal["published", "inferred"]
    source: str  # the file of published figures
    replicates: int | None = None

    def judged(self) -> pl.DataFrame:
        gap = (pl.col("ours") - pl.col("published")).abs().fill_nan(None)
        verdict = (
            pl.when(pl.col("tolerance").is_null())
            .then(pl.lit("qualitative"))
            .when(gap <= pl.col("tolerance"))
            .then(pl.lit("ok"))
            .otherwise(pl.lit("miss"))
        )
        return self.rows.with_columns(
            pl.col("tolerance").cast(pl.Float64),
            verdict=verdict,
            design=pl.lit(self.design),
            replicates=pl.lit(self.replicates, pl.Int64),
        )


def published(name: str) -> pl.DataFrame:
    return pl.read_csv(_text(name).encode(), separator="\t", comment_prefix="#")


def citation(name: str) -> str:
    return _text(name).partition("\n")[0].removeprefix("# ")


def side_by_side(
    theirs: pl.DataFrame, ours: Iterable[dict[str, Any]], keys: list[str], tolerance: pl.Expr
) -> pl.DataFrame:
    """A row for each published value of the cells in `ours`; both have a column per quantity."""

    def long(table: pl.DataFrame, name: str) -> pl.DataFrame:
        return table.unpivot(index=keys, variable_name="quantity", value_name=name)

    found = pl.DataFrame(list(ours)).select(theirs.columns)
    rows = long(theirs, "published").join(
        long(found, "ours"), on=[*keys, "quantity"], maintain_order="left"
    )
    return rows.sort(keys, maintain_order=True).with_columns(tolerance=tolerance)


def _text(name: str) -> str:
    return (files(__package__) / "published" / f"{name}.tsv").read_text(encoding="utf-8")
