"""The stored catalogue, from which any chunk of variants is found without reading the genotypes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.atomic import atomic_path
from metalloy.formats.chromosomes import sort_by_position
from metalloy.formats.genotypes.dataset import GenotypeSet

_ROWS_IN_MEMORY = 200_000
_PARQUET: dict[str, Any] = {"compression": "lz4", "row_group_size": 50_000, "statistics": False}


def write_catalogue(data: GenotypeSet, path: str | Path, threads: int = 1) -> int:
    """Store `data.catalogue()` as one Parquet file and return its number of rows."""
    with atomic_path(path) as temporary, TemporaryDirectory(dir=temporary.parent) as folder:
        parts = spill_catalogue(data, Path(folder), threads)
        with _writing(path):
            scan_catalogue(parts).sink_parquet(temporary, **_PARQUET)
    return scan_catalogue(path).select(pl.len()).collect().item()


def spill_catalogue(data: GenotypeSet, folder: Path, threads: int = 1) -> list[Path]:
    """Store `data.catalogue()` in `folder`, in as many files as is quickest, and list them.

    Memory is bounded, except that a chromosome whose positions are out of order is sorted whole.
    """
    groups = _grouped(data.batches(threads))
    first = next(groups)
    with _writing(folder):
        if first.height >= _ROWS_IN_MEMORY:
            return _sorted_parts(chain([first], groups), folder)
        sort_by_position(first).write_parquet(folder / "all", **_PARQUET)
        return [folder / "all"]


@contextmanager
def _writing(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        raise InputError(f"{path}: cannot be written ({error}). Free some space.") from error


def scan_catalogue(path: str | Path | list[Path]) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False)


def _grouped(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Frames of at least `_ROWS_IN_MEMORY` rows, but for the last."""
    waiting: list[pl.DataFrame] = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= _ROWS_IN_MEMORY:
            yield pl.concat(waiting)
            waiting = []
    if waiting:
        yield pl.concat(waiting)


def _sorted_parts(groups: Iterable[pl.DataFrame], folder: Path) -> list[Path]:
    """Spill the rows by chromosome, and list the files in the order of the catalogue."""
    names = (folder / str(number) for number in count())
    parts: dict[str, list[Path]] = {}
    reached: dict[str, int] = {}
    unsorted = set()
    for group in groups:
        for part in _by_chromosome(group):
            chromosome, positions = part["chromosome"][0], part["base_pair_location"]
            if positions[0] < reached.get(chromosome, 0) or not positions.is_sorted():
                unsorted.add(chromosome)
            reached[chromosome] = positions[-1]
            parts.setdefault(chromosome, []).append(next(names))
            part.write_parquet(parts[chromosome][-1], **_PARQUET)
    for chromosome in unsorted:
        rows = scan_catalogue(parts[chromosome]).sort("base_pair_location", maintain_order=True)
        parts[chromosome] = [next(names)]
        rows.sink_parquet(parts[chromosome][0], **_PARQUET)
    order = sort_by_position(pl.DataFrame({"chromosome": list(parts), "base_pair_location": 0}))
    return [part for chromosome in order["chromosome"] for part in parts[chromosome]]


def _by_chromosome(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Without a copy if each chromosome's rows are together, as they usually are."""
    lengths, names = rows["chromosome"].rle().struct.unnest()
    if names.is_duplicated().any():
        return rows.partition_by("chromosome")
    return [rows.slice(a, n) for a, n in zip(lengths.cum_sum() - lengths, lengths, strict=True)]
