"""What every genotype format provides."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metalloy.errors import InputError

Calls = NDArray[np.int8] | NDArray[np.float32]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

MISSING = -9
UNKNOWN_SEX, MALE, FEMALE = 0, 1, 2

# One row per record of a file. The last four locate its genotypes, as its format sees fit.
SITE_SCHEMA = {
    "chromosome": pl.String,
    "base_pair_location": pl.Int64,
    "marker": pl.String,
    "other_allele": pl.String,
    "alternates": pl.String,  # joined by commas
    "offset": pl.Int64,
    "size": pl.Int64,
    "block": pl.Int64,
    "fields": pl.Int64,
}
SITES_PER_BATCH = 100_000

# Bounds the buffers of a decoder that must unpack every sample to return a few.
_GENOTYPES_PER_STEP = 1 << 20


class Inheritance(IntEnum):
    AUTOSOMAL = 0
    PSEUDOAUTOSOMAL = 1  # named so by the file
    X = 2
    Y = 3
    MITOCHONDRIAL = 4


@dataclass(frozen=True)
class Options:
    field: str
    ref_last: bool
    sample_file: Path | None


class Decoded(NamedTuple):
    """Arrays of (variants, samples), but `unscaled` (variants)."""

    genotypes: Calls
    # Calls that the file marks as haploid, here coded 0 to 2.
    haploid: Flags | None = None
    # Dosages of unstated ploidy, left as the file has them.
    unscaled: Flags | None = None


# Catalogue rows of one file to genotypes. Used by one thread at a time.
Decoder = Callable[[pl.DataFrame], Decoded]


class GenotypeFile(Protocol):
    path: Path
    samples: pl.DataFrame
    decodes_floats: bool

    def estimated_variants(self) -> int:
        """The number of records, without a pass over them."""

    def sites(self, threads: int) -> Iterator[pl.DataFrame]:
        """Batches of `SITE_SCHEMA` in file order. Reaching the end proves the file complete."""

    def decoder(self, samples: Indices) -> Decoder:
        """A decoder of the given samples, which ascend."""


def site_frame(sites: list[tuple]) -> pl.DataFrame:
    return pl.DataFrame(sites, SITE_SCHEMA, orient="row")


def choosing(decode_all: Decoder, samples: Indices, total: int) -> Decoder:
    """A decoder of `samples` from one that returns all `total` of them."""
    if len(samples) == total:
        return decode_all

    def decode(rows: pl.DataFrame) -> Decoded:
        parts = []
        for step in rows.iter_slices(max(1, _GENOTYPES_PER_STEP // total)):
            genotypes, haploid, unscaled = decode_all(step)
            haploid = None if haploid is None else haploid.take(samples, axis=1)
            parts.append(Decoded(genotypes.take(samples, axis=1), haploid, unscaled))
        return stacked(parts)

    return decode


def stacked(parts: list[Decoded]) -> Decoded:
    if len(parts) == 1:
        return parts[0]
    calls: list[np.ndarray] = [part.genotypes for part in parts]
    return Decoded(
        np.concatenate(calls),
        _stacked_flags([part.haploid for part in parts], [each.shape for each in calls]),
        _stacked_flags([part.unscaled for part in parts], [each.shape[:1] for each in calls]),
    )


def _stacked_flags(parts: list[Flags | None], shapes: list[tuple[int, ...]]) -> Flags | None:
    if all(part is None for part in parts):
        return None
    pairs = zip(parts, shapes, strict=True)
    return np.concatenate([np.zeros(shape, bool) if p is None else p for p, shape in pairs])


def describe(rows: pl.DataFrame, row: int) -> str:
    """A catalogue row as messages name it."""
    marker, chromosome, position = rows["marker", "chromosome", "base_pair_location"].row(row)
    return f"variant {marker} at {chromosome}:{position}"


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: {cause}. The file is truncated or damaged: copy or write it again.")
