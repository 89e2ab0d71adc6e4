"""Set the meta-analysis beside the joint fit."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.atomic import refuse_overwriting
from metalloy.formats.chromosomes import normal_chromosome, sort_by_position
from metalloy.formats.results import companion, header_of, reading, scan_result
from metalloy.formats.sheets import write_sheet
from metalloy.formats.summaries.rows import NO_MARKER
from metalloy.formats.tables import TableWriter
from metalloy.report.comparison import (
    JOINT_COLUMNS,
    META_COLUMNS,
    describe,
    side_by_side,
    summarise,
)
from metalloy.report.comparison_plots import plot_comparison
from metalloy.report.vector_comparison import common_columns
from metalloy.settings import available_threads
from metalloy.settings.report import HitSettings

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


def compare(
    meta: "str | Path | pd.DataFrame | pl.DataFrame",
    joint: "str | Path | pd.DataFrame | pl.DataFrame",
    out: str | Path,
    *,
    significance: float = HitSettings.significance,
    threads: int | None = None,
) -> dict[str, Any]:
    """Write the comparison table `out`, and its summary and plots beside it. Returns the summary.

    `meta` and `joint` are the results of `pool` and `joint`, as files or data frames.
    """
    out, settings = Path(out), HitSettings(significance)
    refuse_overwriting([out], [meta, joint])
    with (
        TableWriter(out, threads or available_threads()) as writer,
        tempfile.TemporaryDirectory(prefix=".partial-", dir=out.parent) as scratch,
    ):
        # Parquet copies let one chromosome, and later one column, be read at a time.
        folder = Path(scratch)
        vectors = common_columns(header_of(meta), header_of(joint))
        metas = _stored(meta, (*META_COLUMNS, *vectors), "pool", folder / "meta")
        joints = _stored(joint, (*JOINT_COLUMNS, *vectors), "joint", folder / "joint")
        joints = _placed_as_pooled(joints, metas)
        for number, chromosome in enumerate(_chromosomes(metas, joints)):
            here = (
                pl.col("chromosome") == chromosome if chromosome else pl.col("chromosome").is_null()
            )
            part = side_by_side(metas.filter(here).collect(), joints.filter(here).collect())
            writer.write(part.sort("base_pair_location", maintain_order=True))
            part.write_parquet(folder / f"{number:06}.part", compression="lz4")
        table = pl.scan_parquet(sorted(folder.glob("*.part")), glob=False)
        summary = summarise(table, settings.threshold)
        if summary["variants"] and not summary["tested_by_both"]:
            raise InputError(
                "The meta-analysis and the joint fit have tested no variant in common. "
                "Give the two results of one trait in one study."
            )
        plot_comparison(table, summary["agreement"], companion(out, ".png"))
        agreement = pl.DataFrame(summary["agreement"], infer_schema_length=None)
        write_sheet(
            agreement.with_columns(pl.col(pl.Float64).round_sig_figs(9)),
            companion(out, ".summary.tsv"),
        )
        writer.sidecar.update(settings={"significance": significance}, summary=summary)
    log.info(describe(summary))
    return summary


def _stored(given: Any, columns: Sequence[str], step: str, path: Path) -> pl.LazyFrame:
    # Genotype files mark an unplaced variant by a 0, and pooling by NA.
    chromosome, position = normal_chromosome(pl.col("chromosome")), pl.col("base_pair_location")
    placed = ~chromosome.is_in(["0", "chr0"]) & (position > 0)
    table = scan_result(given, columns, step).with_columns(
        chromosome=pl.when(placed).then(chromosome),
        base_pair_location=pl.when(placed).then(position),
    )
    with reading(given):
        table.sink_parquet(path, compression="lz4")
    return pl.scan_parquet(path, glob=False)


def _placed_as_pooled(joint: pl.LazyFrame, meta: pl.LazyFrame) -> pl.LazyFrame:
    """Pooling takes a missing position from the variant's ID, or from another cohort's file."""
    marker, is_unplaced = pl.col("marker"), pl.col("chromosome").is_null()
    unplaced = joint.filter(is_unplaced).collect()
    if unplaced.is_empty():
        return joint
    places = (
        meta.select("marker", "chromosome", "base_pair_location")
        .filter(marker.is_in(unplaced["marker"].implode()) & ~marker.is_in(NO_MARKER))
        .unique()
        .filter(marker.is_unique())
    )
    return pl.concat(
        [joint.filter(~is_unplaced), unplaced.update(places.collect(), "marker").lazy()]
    )


def _chromosomes(*tables: pl.LazyFrame) -> list[str | None]:
    """In the order of every table. Empty tables still give one part, which holds the header."""
    names = pl.concat(table.select("chromosome") for table in tables).unique()
    ordered = sort_by_position(names.collect(engine="streaming").with_columns(base_pair_location=0))
    return ordered["chromosome"].to_list() or [None]
