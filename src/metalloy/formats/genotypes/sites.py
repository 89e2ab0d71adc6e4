"""From a file's records to rows of the catalogue."""

import logging
from pathlib import Path

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.chromosomes import PSEUDOAUTOSOMAL_NAMES, normal_name
from metalloy.formats.genotypes.base import Inheritance

log = logging.getLogger(__name__)

LARGEST_POSITION = 2**32 - 1

_INHERITANCE = {"X": Inheritance.X, "Y": Inheritance.Y, "MT": Inheritance.MITOCHONDRIAL}


def catalogue_rows(sites: pl.DataFrame, file: int, path: Path) -> pl.DataFrame:
    """One row per ALT, which is number `allele` of the site's `alleles` (REF is number 0)."""
    sites = _placed(sites, path)
    names = sites["chromosome"].unique().to_list()
    name = pl.col("chromosome")
    rows = _one_per_alternate(sites)
    return rows.select(
        name.replace_strict(names, list(map(normal_name, names)), return_dtype=pl.String),
        "base_pair_location",
        pl.col("alternates").alias("effect_allele"),
        "other_allele",
        "marker",
        "offset",
        "size",
        "block",
        "fields",
        pl.col("allele", "alleles").cast(pl.Int32),
        file=pl.lit(file, pl.Int32),
        inheritance=name.replace_strict(
            names, list(map(_inheritance, names)), return_dtype=pl.Int8
        ),
    )


def _placed(sites: pl.DataFrame, path: Path) -> pl.DataFrame:
    position = sites["base_pair_location"]
    if (beyond := position > LARGEST_POSITION).any():
        marker = sites["marker"].filter(beyond)[0]
        raise InputError(
            f"{path}: the position of variant {marker} is beyond the limit of "
            f"{LARGEST_POSITION:,}. Mend or remove it."
        )
    if excluded := (position < 0).sum():
        log.warning("%s: skipping %d variants at negative positions, as PLINK does", path, excluded)
        return sites.filter(position >= 0)
    return sites


def _one_per_alternate(sites: pl.DataFrame) -> pl.DataFrame:
    if not sites["alternates"].str.contains(",", literal=True).any():
        return sites.with_columns(allele=1, alleles=2)
    alternates = pl.col("alternates").str.split(",")
    alleles = alternates.list.len() + 1
    numbered = sites.with_columns(alternates, allele=pl.int_ranges(1, alleles), alleles=alleles)
    return numbered.explode("alternates", "allele")


def _inheritance(name: str) -> int:
    if name.upper().removeprefix("CHR") in PSEUDOAUTOSOMAL_NAMES:
        return Inheritance.PSEUDOAUTOSOMAL.value
    return _INHERITANCE.get(normal_name(name), Inheritance.AUTOSOMAL).value
