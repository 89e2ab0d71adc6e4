"""What the report keeps of a genome-wide table: three numbers a variant, and the hits in full."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metalloy.formats.chromosomes import sort_by_position
from metalloy.formats.variant_columns import VARIANT_COLUMNS

ADDITIVE_TEST = "neg_log_10_p_value"
COLUMNS = (
    *VARIANT_COLUMNS,
    "beta",
    "standard_error",
    "effect_allele_frequency",
    ADDITIVE_TEST,
    "n",
    "n_cohorts",
    "direction",
    "i2",
    "q_p_value",
    "flags",
)


class Track(NamedTuple):
    """One chromosome's tested variants, by position."""

    position: NDArray[np.int64]
    log_p: NDArray[np.float32]
    minor_frequency: NDArray[np.float32]


@dataclass(frozen=True)
class Genome:
    """`tracks` is in the order of every table; variants without a position are under None."""

    tracks: dict[str | None, Track]
    hits: pl.DataFrame
    threshold: float

    @property
    def tested(self) -> int:
        return sum(len(track.log_p) for track in self.tracks.values())

    def significant(self, log_p: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Rounded as the tracks are, so that no hit falls below the line."""
        return log_p >= np.float32(self.threshold)


def read_genome(meta: pl.LazyFrame, threshold: float, test: str = ADDITIVE_TEST) -> Genome:
    """One pass over `meta`, which has `COLUMNS`. A hit has `threshold` or more in `test`."""
    log_p, frequency = pl.col(test), pl.col("effect_allele_frequency")
    placed = pl.col("chromosome").is_not_null() & pl.col("base_pair_location").is_not_null()
    hits, pieces = [meta.clear().collect()], defaultdict(list)
    for batch in meta.filter(log_p.is_finite()).collect_batches():
        hits.append(batch.filter(log_p >= threshold))
        slim = batch.select(
            pl.when(placed).then("chromosome").alias("chromosome"),
            pl.col("base_pair_location").fill_null(0),
            log_p.cast(pl.Float32),
            pl.min_horizontal(frequency, 1 - frequency).cast(pl.Float32),
        )
        for (chromosome,), part in slim.group_by("chromosome"):
            pieces[chromosome].append(part.drop("chromosome"))
    names = pl.DataFrame({"chromosome": pl.Series(list(pieces), dtype=pl.String)})
    order = sort_by_position(names.with_columns(base_pair_location=0))["chromosome"]
    tracks = {name: _track(pieces.pop(name)) for name in order}
    return Genome(tracks, sort_by_position(pl.concat(hits)), threshold)


def _track(pieces: list[pl.DataFrame]) -> Track:
    return Track(*(column.to_numpy() for column in pl.concat(pieces).sort("base_pair_location")))
