"""The filters that need no genotypes: regions and lists of variants."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.chromosomes import normal_name
from metalloy.formats.phenotypes.text import list_rows
from metalloy.settings.analysis import Filters, parse_region

_PLACE = re.compile(r"([^:]+):(\d+)(?:[:_]([^:_/]+)[:_/]([^:_/]+))?")


class Selection:
    """Chooses rows of a catalogue."""

    def __init__(self, filters: Filters) -> None:
        self._reasons: dict[str, pl.Expr] = {}
        if filters.regions:
            self._reasons["outside_regions"] = ~_in_regions(filters.regions)
        if filters.exclude_regions:
            self._reasons["in_excluded_regions"] = _in_regions(filters.exclude_regions)
        if filters.extract:
            if not (names := read_variant_list(filters.extract)):
                raise InputError(f"{filters.extract} is empty. List one variant a line.")
            self._reasons["not_in_extract_list"] = ~is_named(names)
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


def is_named(names: Collection[str]) -> pl.Expr:
    """Whether a variant is among `names`: IDs, CHR:POS or CHR:POS:REF:ALT in either order."""
    places = set()
    for match in filter(None, map(_PLACE.fullmatch, names)):
        chromosome, position, first, second = match.groups()
        site = f"{normal_name(chromosome)}:{int(position)}"
        places.add(f"{site}:{first.upper()}:{second.upper()}" if first else site)
    named = pl.col("marker").is_in(pl.Series(list(names), dtype=pl.String).implode())
    if places:
        alleles = [pl.col(name).str.to_uppercase() for name in ("other_allele", "effect_allele")]
        for order in ([], alleles, alleles[::-1]):
            place = pl.concat_str("chromosome", "base_pair_location", *order, separator=":")
            named |= place.is_in(pl.Series(list(places)).implode())
    return named.fill_null(False)


def _in_regions(regions: Iterable[str]) -> pl.Expr:
    return pl.any_horizontal(
        (pl.col("chromosome") == normal_name(name))
        & pl.col("base_pair_location").is_between(first, last)
        for name, first, last in map(parse_region, regions)
    )
