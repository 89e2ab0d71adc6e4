"""Chromosomes and positions as single integers that sort in the order of our tables."""

import threading
from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.formats.chromosomes import CHROMOSOMES, normal_name
from metalloy.formats.summaries.codes import POSITION_BITS, UNPLACED

Loci = NDArray[np.int64]

MAX_POSITION = 2**31 - 1
MAX_CHROMOSOMES = 100_000
_UNKNOWN = {"", ".", "0", "-9", "na", "#na", "nan", "chr0"}
_PLACE_IN_MARKER = r"(?i)^((?:chr)?(?:\d{1,2}|XY?|Y|MT?))[:_](\d{1,9})(?:[:_/].*)?$"


class Chromosomes:
    """Numbers chromosomes from 1: the usual ones in their order, then others as they appear."""

    def __init__(self) -> None:
        self.names: list[str | None] = [None, *CHROMOSOMES]
        self._codes = {name: code for code, name in enumerate(self.names)}
        self._lock = threading.Lock()

    def code(self, given: str, aliases: Mapping[str, str] | None = None) -> int:
        """0 for a missing chromosome."""
        # Tables that went through a data frame may hold 1 as 1.0.
        given = given.removesuffix(".0")
        if given.lower() in _UNKNOWN:
            return 0
        name = normal_name((aliases or {}).get(given, given))
        with self._lock:
            if name not in self._codes:
                if len(self.names) > MAX_CHROMOSOMES:
                    raise InputError(
                        f"The files name over {MAX_CHROMOSOMES:,} chromosomes, such as {name}. "
                        "Check which column is read as the chromosome."
                    )
                self._codes[name] = len(self.names)
                self.names.append(name)
            return self._codes[name]

    def sort(self) -> NDArray[np.int64] | None:
        """Renumber the other chromosomes by name. Gives each old code's new one, if any changed."""
        usual = len(CHROMOSOMES) + 1
        before = self.names
        self.names = before[:usual] + sorted(before[usual:], key=str)
        self._codes = {name: code for code, name in enumerate(self.names)}
        return None if self.names == before else np.array([self._codes[name] for name in before])

    def in_markers(self, markers: pl.Series) -> Loci:
        """The locus that IDs such as 7:1500:A:G spell out; 0 for other IDs."""
        name, position = markers.str.extract_groups(_PLACE_IN_MARKER).struct.unnest()
        codes = {text: self.code(text) for text in name.drop_nulls().unique()}
        code = name.replace_strict(codes, default=0, return_dtype=pl.Int64).to_numpy()
        return to_loci(code, position.cast(pl.Int64).fill_null(0).to_numpy())

    def places(self, loci: Loci) -> dict[str, pl.Series]:
        """The columns `chromosome` and `base_pair_location`, null for what has no place."""
        placed = (loci > 0) & (loci < UNPLACED)
        position = pl.Series(loci & MAX_POSITION)
        if not placed.all():
            loci, position = loci * placed, position.set(pl.Series(~placed), None)
        names = pl.Series(self.names, dtype=pl.String)
        return {"chromosome": names.gather(loci >> POSITION_BITS), "base_pair_location": position}


def to_loci(chromosome: NDArray[np.int64], position: NDArray[np.int64]) -> Loci:
    """0 where either is missing."""
    return ((chromosome << POSITION_BITS) | position) * ((chromosome > 0) & (position > 0))


def marker_loci(markers: pl.Series) -> Loci:
    """Stand-ins for loci, which are equal for equal markers and sort after all real ones."""
    return (markers.hash().to_numpy() >> np.uint64(2)).astype(np.int64) | UNPLACED
