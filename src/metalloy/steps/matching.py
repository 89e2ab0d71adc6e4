"""The variants of several genotype data sets, matched as pooling matches summary files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.formats.chromosomes import sort_by_position
from metalloy.formats.variant_columns import IDENTITY, PLACE
from metalloy.models.base import Indices
from metalloy.models.tally import tally
from metalloy.pooling.align import Alignment, align
from metalloy.steps.blocks import SharedReader, count_rows
from metalloy.steps.selection import Selection

_WINDOW_VARIANTS = 32_768
_WITNESS_VARIANTS = 2_000
_FREQUENCY_BLOCK = 16
_FEWEST_MOVED = 10
_CHROMOSOME, _POSITION = pl.col("chromosome"), pl.col("base_pair_location")
_PALINDROMIC = pl.concat_str(IDENTITY[2:]).str.to_uppercase().is_in(["AT", "TA", "CG", "GC"])


class Matched(NamedTuple):
    """Variants in order of position. The arrays are (variants, data sets)."""

    catalogues: Sequence[pl.DataFrame]
    rows: Indices  # in each of the catalogues, or -1
    swapped: NDArray[np.bool_]
    other_strand: NDArray[np.bool_]

    def part(self, start: int, stop: int) -> "Matched":
        own = slice(start, stop)
        return Matched(self.catalogues, self.rows[own], self.swapped[own], self.other_strand[own])


class Window(NamedTuple):
    """A stretch of one chromosome, and the share of its variants that falls to a chunk."""

    covers: pl.Expr
    variants: int  # in that share of the densest catalogue
    first_share: float
    last_share: float


class Matcher:
    """Matches window by window, so that memory does not grow with the catalogues."""

    def __init__(self, catalogues: Sequence[pl.LazyFrame], readers: Sequence[SharedReader]) -> None:
        self._catalogues, self._readers = catalogues, readers

    def match(self, covers: pl.Expr, selection: Selection, left_out: Counter[str]) -> Matched:
        """The variants that `covers` holds. `left_out` counts the rows that are not used."""
        frames = [catalogue.filter(covers).collect() for catalogue in self._catalogues]
        if len(frames) == 1:
            chosen = selection.apply(frames[0], left_out)
            rows = np.arange(len(chosen))[:, np.newaxis]
            return Matched([chosen], rows, *np.zeros((2, *rows.shape), dtype=bool))
        frames = [selection.apply(frame, left_out) for frame in frames]
        witnesses = [frame.filter(~covers) for frame in self._witnesses]
        found = _align(frames, witnesses)
        if (found.rows >= 0).sum() < sum(map(len, frames)):
            # In a file of mixed strands, only frequencies can place A/T and C/G variants.
            with_frequency = map(_with_frequency, frames, self._readers)
            found = _align(list(with_frequency), witnesses)
        left_out["not_aligned"] += sum(map(len, frames)) - int((found.rows >= 0).sum())
        return Matched(frames, *found)

    @cached_property
    def _witnesses(self) -> list[pl.DataFrame]:
        """A stretch that joins each window, so that even a short one shows each file's strand."""
        sparsest = int(np.argmin(list(map(count_rows, self._catalogues))))
        start = self._catalogues[sparsest].head(_WITNESS_VARIANTS).collect()
        sites = start.lazy().filter(_POSITION > 0).select(PLACE)
        nearby = _CHROMOSOME.is_in(start["chromosome"].unique().implode())
        for catalogue, reader in zip(self._catalogues, self._readers, strict=True):
            _require_one_build(start, catalogue.filter(nearby), (self._readers[sparsest], reader))
        return [
            catalogue.filter(nearby)
            .join(sites, on=PLACE, how="semi", maintain_order="left")
            .select(*IDENTITY, "marker")
            .collect()
            for catalogue in self._catalogues
        ]

    def windows(self, chunk: int, chunks: int) -> list[Window]:
        """One of `chunks` equal parts of the genome. Windows do not depend on `chunks`."""
        counts = pl.concat(
            catalogue.group_by("chromosome").len().with_columns(densest=place, base_pair_location=0)
            for place, catalogue in enumerate(self._catalogues)
        ).collect(engine="streaming")
        densest = sort_by_position(counts, -pl.col("len").cast(pl.Int64), "densest").unique(
            "chromosome", keep="first", maintain_order=True
        )
        total = int(densest["len"].sum())
        first, last = chunk * total // chunks, (chunk + 1) * total // chunks
        windows: list[Window] = []
        offset = 0
        for chromosome, count, place, _ in densest.iter_rows():
            if offset < last and offset + count > first:
                windows += self._cut(chromosome, count, place, first - offset, last - offset)
            offset += count
        # Even an empty window gives the table its header.
        return windows or [Window(pl.lit(False), 0, 0, 1)]

    def _cut(
        self, chromosome: str, count: int, place: int, first: int, last: int
    ) -> Iterator[Window]:
        """The windows of a chromosome that hold rows `first` to `last` of its densest catalogue."""
        positions = self._catalogues[place].filter(chromosome == _CHROMOSOME).select(_POSITION)
        bounds = [-1, *positions.collect().to_series()[_WINDOW_VARIANTS::_WINDOW_VARIANTS], 2**62]
        for number, start in enumerate(range(0, count, _WINDOW_VARIANTS)):
            size = min(_WINDOW_VARIANTS, count - start)
            shares = np.clip(np.array([first - start, last - start]) / size, 0, 1)
            if shares[0] < shares[1]:
                between = _POSITION.is_between(bounds[number], bounds[number + 1], closed="left")
                yield Window(
                    (chromosome == _CHROMOSOME) & between, round(size * np.ptp(shares)), *shares
                )


def _require_one_build(
    start: pl.DataFrame, catalogue: pl.LazyFrame, readers: tuple[SharedReader, SharedReader]
) -> None:
    """Files on different builds give the same IDs other positions, and would just not match."""
    named = start.lazy().filter(pl.col("marker").is_unique()).select("marker", first=_POSITION)
    shared = catalogue.select("marker", _POSITION).join(named, on="marker").collect()
    moved = shared.filter(pl.col("first") != _POSITION).sort("first")
    if len(moved) >= _FEWEST_MOVED and 2 * len(moved) > len(shared):
        marker, there, here = moved.row(0)
        raise InputError(
            f"{readers[0].source} and {readers[1].source} seem to be on different genome builds: "
            f"{len(moved)} of {len(shared)} shared IDs have another position, such as {marker} at "
            f"{here} and {there}. Lift one over to the other's build."
        )


def _align(frames: Sequence[pl.DataFrame], witnesses: Sequence[pl.DataFrame]) -> Alignment:
    columns = pl.selectors.by_name(*IDENTITY, "effect_allele_frequency", require_all=False)
    # Position 0 means unplaced. Each such ID gets a place of its own, ahead of the real ones.
    unplaced = pl.concat(frame.filter(_POSITION == 0)["marker"] for frame in frames).unique().sort()
    own_place = pl.lit(unplaced).search_sorted(pl.col("marker"))
    place = pl.when(_POSITION > 0).then(_POSITION + len(unplaced)).otherwise(own_place)
    extended = [
        pl.concat([frame, witness], how="diagonal").with_columns(place).select(columns)
        for frame, witness in zip(frames, witnesses, strict=True)
    ]
    rows, swapped, other_strand = align(extended)
    rows = np.where(rows < np.array(list(map(len, frames))), rows, -1)
    in_window = (rows >= 0).any(axis=1)
    return Alignment(rows[in_window], swapped[in_window], other_strand[in_window])


def _with_frequency(frame: pl.DataFrame, reader: SharedReader) -> pl.DataFrame:
    frequency = np.full(len(frame), np.nan)
    rows = np.flatnonzero(frame.select(_PALINDROMIC).to_series())
    for start in range(0, len(rows), _FREQUENCY_BLOCK):
        part = rows[start : start + _FREQUENCY_BLOCK]
        sums = tally(reader.read(frame[part]).block.genotypes, np.zeros(reader.n, dtype=bool))
        frequency[part] = sums.total / np.maximum(2 * sums.called, 1)
    return frame.with_columns(effect_allele_frequency=pl.Series(frequency, nan_to_null=True))
