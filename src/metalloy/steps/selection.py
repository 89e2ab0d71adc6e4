"""The filters that need no genotypes: regions and lists of variants."""

from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.chromosomes import normal_chromosome, normal_name
from metalloy.formats.phenotypes.text import list_rows
from metalloy.settings.analysis import Filters, parse_region

_PLACE = r"^(?<name>[^:]+):(?<position>[0-9]+)(?:[:_](?<first>[^:_/]+)[:_/](?<second>[^:_/]+))?$"


class Selection:
    """Chooses rows of a catalogue."""

    def __init__(self, filters: Filters) -> None:
        self._reasons: dict[str, pl.Expr] = {}
        if filters.regions:
            self._reasons["outside_regions"] = ~_in_regions(filters.regions)
        if filters.exclude_regions:
            self._reasons["in_excluded_regions"] = _in_regions(filters.exclude_regions)
        if filters.extract:
            self._reasons["not_in_extract_list"] = ~is_named(read_wanted_variants(filters.extract))
        if filters.exclude:
            self._reasons["in_exclude_list"] = is_named(read_variant_list(filters.exclude))

    def apply(self, rows: pl.DataFrame, left_out: Counter[str]) -> pl.DataFrame:
        """The chosen `rows`. The others are added to `left_out` under their first reason."""
        for reason, applies in self._reasons.items():
            chosen = rows.filter(~applies)
            left_out[reason] += len(rows) - len(chosen)
            rows = chosen
        return rows


def read_variant_list(path: Path) -> list[str]:
    """Every name in the file, as PLINK takes them."""
    return [name for row in list_rows(path) for name in row]


def read_wanted_variants(path: Path) -> list[str]:
    """As `read_variant_list`, for a list that must not be empty."""
    if not (names := read_variant_list(path)):
        raise InputError(f"{path} is empty. List one variant a line.")
    return names


def is_named(names: Collection[str]) -> pl.Expr:
    """Whether a variant is among `names`: IDs, CHR:POS or CHR:POS:REF:ALT in either order."""
    given = pl.Series(list(names), dtype=pl.String)
    named = _is_among(pl.col("marker"), given)
    parts = given.str.extract_groups(_PLACE).struct.unnest().drop_nulls("name")
    site = normal_chromosome(pl.col("name")), pl.col("position").cast(pl.Int64, strict=False)
    own_site = pl.col("chromosome"), pl.col("base_pair_location")
    if len(bare := parts.filter(pl.col("first").is_null())):
        named |= _is_among(_key(own_site), bare.select(_key(site)).to_series())
    if len(full := parts.drop_nulls("first")):
        keys = full.select(_key(site, "first", "second")).to_series()
        named |= _is_among(_key(own_site, "other_allele", "effect_allele"), keys)
    return named


def _key(site: tuple[pl.Expr, pl.Expr], *alleles: str) -> pl.Expr:
    """The same text whichever allele comes first."""
    capitals = [pl.col(name).str.to_uppercase() for name in alleles]
    ordered = [pl.min_horizontal(capitals), pl.max_horizontal(capitals)] if alleles else []
    return pl.concat_str(*site, *ordered, separator=":")


def _is_among(key: pl.Expr, keys: pl.Series) -> pl.Expr:
    """By bisection, since `is_in` would hash a list of millions again for every batch."""
    ordered = keys.drop_nulls().sort().rechunk()
    if ordered.is_empty():
        return pl.lit(False)

    def search(batch: pl.Series) -> pl.Series:
        places = ordered.search_sorted(batch, "left").clip(upper_bound=len(ordered) - 1)
        return ordered.gather(places).eq_missing(batch)

    return key.map_batches(search, pl.Boolean, is_elementwise=True)


def _in_regions(regions: Iterable[str]) -> pl.Expr:
    return pl.any_horizontal(
        (pl.col("chromosome") == normal_name(name))
        & pl.col("base_pair_location").is_between(first, last)
        for name, first, last in map(parse_region, regions)
    )
