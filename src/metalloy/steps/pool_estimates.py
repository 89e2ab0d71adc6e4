"""The cohorts' aligned estimates for the strong signals and a sample of the rest.

With these beside a meta-analysis, the report need not read the cohorts' files again.
"""

from pathlib import Path

import numpy as np
import polars as pl

from metalloy.formats.summaries.rows import SCORES
from metalloy.formats.variant_columns import VARIANT_COLUMNS
from metalloy.pooling.block import Block

SAMPLED_VARIANTS = 20_000
STRONG_NEG_LOG10_P = 5.0
STRONG_COHORT_Z = 4.4
_NUMBERS = ("beta", "standard_error", "z", "effect_allele_frequency", "n", "n_cases")
_FURTHER = ("neg_log_10_p_value", "info", *SCORES)
_ROWS_IN_MEMORY = 1 << 19
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def select_estimates(block: Block, table: pl.DataFrame, variants: int) -> pl.DataFrame:
    """A row for each cohort of the chosen variants, before genomic control.

    `table` is the block's result, and `variants` the size of the whole analysis.
    """
    # A hash of the locus picks the same sample however the genome is cut into blocks.
    draw = (block.loci.view(np.uint64) * _GOLDEN_RATIO >> np.uint64(11)) / 2.0**53
    sampled = draw * variants < SAMPLED_VARIANTS
    wanted = sampled | (table["neg_log_10_p_value"].to_numpy() >= STRONG_NEG_LOG10_P)
    wanted[np.flatnonzero(np.abs(block.z()) >= STRONG_COHORT_Z) // block.slots.shape[1]] = True
    chosen = np.flatnonzero(wanted)
    present = block.slots[chosen] >= 0
    which, cohort = np.nonzero(present)
    variant = chosen[which]
    numbers = {name: block.as_given(name, chosen)[present] for name in _NUMBERS + _FURTHER}
    numbers["n_effective"] = block.effective_n[chosen][present]
    if not block.has("z"):
        numbers["z"] = numbers["beta"] / numbers["standard_error"]
    if (reference := block.reference_frequency()) is not None:
        numbers["reference_frequency"] = reference[variant]
    return pl.DataFrame(
        [
            *(table[name].gather(variant) for name in VARIANT_COLUMNS),
            pl.Series("sampled", sampled[variant]),
            pl.Series("cohort", block.context.names).gather(cohort),
            *(pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()),
            pl.Series("separated", block.separated(chosen)[present]),
        ]
    )


class EstimatesWriter:
    """Collects frames, on disk once they are many."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._frames: list[pl.DataFrame] = []
        self._parts: list[Path] = []
        self._rows = 0

    def write(self, frame: pl.DataFrame) -> None:
        if self._rows >= _ROWS_IN_MEMORY:
            self._parts.append(self._folder / f"{len(self._parts)}.parquet")
            pl.concat(self._frames).write_parquet(self._parts[-1], compression="lz4")
            self._frames, self._rows = [], 0
        self._frames.append(frame)
        self._rows += len(frame)

    def finish(self, path: Path) -> None:
        stored = [pl.scan_parquet(part, glob=False) for part in self._parts]
        frames = pl.concat([*stored, pl.concat(self._frames, rechunk=True).lazy()])
        frames.sink_parquet(path, compression="lz4", statistics=False)
