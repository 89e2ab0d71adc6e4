"""Chromosome names and their order."""

from typing import TypeVar

import polars as pl

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

CHROMOSOMES = (*map(str, range(1, 23)), "X", "Y", "MT")
# PLINK's names for the pseudoautosomal regions, whose positions are those of X.
PSEUDOAUTOSOMAL_NAMES = ("25", "XY", "PAR1", "PAR2")

_ALIASES = {
    **{name: name for name in CHROMOSOMES},
    **{f"0{number}": str(number) for number in range(1, 10)},
    **dict.fromkeys(("23", *PSEUDOAUTOSOMAL_NAMES), "X"),
    "24": "Y",
    "26": "MT",
    "M": "MT",
}
_NORMAL = _ALIASES | {f"CHR{alias}": name for alias, name in _ALIASES.items()}
_RANKS = {name: rank for rank, name in enumerate(CHROMOSOMES, start=1)}


def normal_name(name: str) -> str:
    """1-22, X, Y or MT for any usual spelling of these; other names as given."""
    return _NORMAL.get(name.upper(), name)


def normal_chromosome(name: pl.Expr) -> pl.Expr:
    """`normal_name` for a column."""
    text = name.cast(pl.String)
    return text.str.to_uppercase().replace_strict(_NORMAL, default=text, return_dtype=pl.String)


def chromosome_rank(name: pl.Expr) -> pl.Expr:
    """1 to 25 for the normal names in their order, 26 for any other name and 27 for none."""
    other = name.is_null().cast(pl.UInt8) + len(_RANKS) + 1
    return name.cast(pl.String).replace_strict(_RANKS, default=other, return_dtype=pl.UInt8)


def sort_by_position(frame: Frame, *tie_breakers: str | pl.Expr) -> Frame:
    """Stable sort into the order of every table. Rows without a position come last."""
    name = pl.col("chromosome")
    keys = (chromosome_rank(name), name.cast(pl.String), "base_pair_location", *tie_breakers)
    return frame.sort(*keys, nulls_last=True, maintain_order=True)
