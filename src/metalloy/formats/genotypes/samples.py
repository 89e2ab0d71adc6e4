"""The samples of a genotype file: FID (null if the format has none), IID and sex."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.genotypes.base import FEMALE, MALE, UNKNOWN_SEX
from metalloy.formats.genotypes.columns import Columns

_SEXES = dict.fromkeys(("1", "M", "MALE"), MALE) | dict.fromkeys(("2", "F", "FEMALE"), FEMALE)


def named_samples(ids: Sequence[str], source: Path) -> pl.DataFrame:
    return _samples(pl.DataFrame({"IID": ids}, {"IID": pl.String}), source)


def read_plink_samples(path: Path) -> pl.DataFrame:
    """A .fam or .psam file."""
    file = Columns(path)
    if not file.first[0].startswith("#"):
        names = ["FID", "IID", "PAT", "MAT", "SEX"]
        return _read(file, names + _unused(len(file.first) - len(names)), header_lines=0)
    header = [name.lstrip("#").upper() for name in file.first]
    if "IID" not in header:
        raise InputError(f"{path}: the header has no IID column. Start it with #IID or #FID IID.")
    return _read(file, _keeping(header, "FID", "IID", "SEX"), header_lines=1)


def read_oxford_samples(path: Path) -> pl.DataFrame:
    """The .sample file of BGEN: names, a line of column types, and then the samples."""
    file = Columns(path)
    header = [name.upper() for name in file.first]
    ids = ["FID", "IID"] if header[1:2] in (["ID_2"], ["ID2"], ["IID"]) else ["IID"]
    return _read(file, ids + _keeping(header, "SEX")[len(ids) :], header_lines=2)


def _keeping(header: list[str], *wanted: str) -> list[str]:
    names = _unused(len(header))
    for name in set(wanted) & set(header):
        names[header.index(name)] = name
    return names


def _unused(count: int) -> list[str]:
    return [f"column {index}" for index in range(count)]


def _read(file: Columns, names: list[str], header_lines: int) -> pl.DataFrame:
    batches = list(file.batches(names, header_lines))
    return _samples(pl.concat(batches), file.path) if batches else named_samples([], file.path)


def _samples(frame: pl.DataFrame, source: Path) -> pl.DataFrame:
    if frame.is_empty():
        raise InputError(f"{source}: the file lists no samples. Give individual genotypes.")
    absent = {name: pl.lit(None, pl.String) for name in ("FID", "SEX") if name not in frame}
    sex = pl.col("SEX").str.to_uppercase()
    samples = frame.with_columns(**absent).select(
        "FID", "IID", sex=sex.replace_strict(_SEXES, default=UNKNOWN_SEX, return_dtype=pl.Int8)
    )
    if samples["IID"].n_unique() < samples.height:
        repeated = samples.filter(pl.struct("FID", "IID").is_duplicated())["IID"]
        if len(repeated):
            raise InputError(
                f"{source}: sample {repeated[0]} is listed more than once. "
                "Give every sample its own ID."
            )
    return samples
