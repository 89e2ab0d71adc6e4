"""The stored catalogue, from which any chunk of variants is found without reading the genotypes."""

from collections.abc import Iterable, Iterator
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.atomic import atomic_path
from metalloy.formats.chromosomes import sort_by_position
from metalloy.formats.genotypes.dataset import GenotypeSet

_ROWS_IN_MEMORY = 200_000
_ROWS_PER_GROUP = 50_000


def write_catalogue(data: GenotypeSet, path: str | Path, threads: int = 1) -> int:
    """Store `data.catalogue()` as Parquet and return its number of rows.

    Memory is bounded, except that a chromosome whose positions are out of order is sorted whole.
    """
    groups = _grouped(data.batches(threads))
    with atomic_path(path) as temporary, TemporaryDirectory(dir=temporary.parent) as folder:
        first = next(groups)
        try:
            if first.height < _ROWS_IN_MEMORY:
                sort_by_position(first).write_parquet(
                    temporary, compression="lz4", row_group_size=_ROWS_PER_GROUP
                )
                return first.height
            parts = _sorted_parts(chain([first], groups), Path(folder))
            pl.scan_ipc(parts, glob=False).sink_parquet(
                temporary, compression="lz4", row_group_size=_ROWS_PER_GROUP
            )
        except (OSError, pl.exceptions.ComputeError) as error:
            raise InputError(f"{path}: cannot be written ({error}). Free some space.") from error
    return scan_catalogue(path).select(pl.len()).collect().item()


def scan_catalogue(path: str | Path) -> pl.LazyFrame:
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
        for part in group.partition_by("chromosome"):
            chromosome, positions = part["chromosome"][0], part["base_pair_location"]
            if positions[0] < reached.get(chromosome, 0) or not positions.is_sorted():
                unsorted.add(chromosome)
            reached[chromosome] = positions[-1]
            parts.setdefault(chromosome, []).append(next(names))
            part.write_ipc(parts[chromosome][-1], compression="lz4")
    for chromosome in unsorted:
        rows = pl.scan_ipc(parts[chromosome], glob=False)
        parts[chromosome] = [next(names)]
        rows.sort("base_pair_location", maintain_order=True).sink_ipc(parts[chromosome][0])
    order = sort_by_position(pl.DataFrame({"chromosome": list(parts), "base_pair_location": 0}))
    return [part for chromosome in order["chromosome"] for part in parts[chromosome]]
