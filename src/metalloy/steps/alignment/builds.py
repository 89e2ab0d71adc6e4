"""Refuses files that would just match poorly: of different builds, or different kinds of ID."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from metalloy.errors import InputError
from metalloy.formats.summaries.codes import POSITION_BITS, UNPLACED
from metalloy.formats.summaries.rows import NO_MARKER
from metalloy.formats.summaries.store import Run
from metalloy.formats.threads import map_in_order
from metalloy.pooling.strands import Survey
from metalloy.steps.alignment.markers import placed_markers

log = logging.getLogger(__name__)

# Two files that share this much of the smaller one are on one build, with no further look.
_PLAINLY_ONE_BUILD = 0.75
_MOVED_SHARE, _MOVED_COUNT = 0.2, 10
_CHANCE_SHARE, _ENOUGH_TO_SHARE = 0.05, 50
_DENIED_SHARE, _DENIED_COUNT = 0.2, 5
_SAMPLED_ROWS = 20_000
_FIX = (
    "Lift one over to the other's build, or match it by ID with --columns "
    "COHORT:base_pair_location= (`columns`). If they are right as they are, pass --no-check-builds "
    "(`check_builds`)."
)


def check_against_genome(counts: Survey, names: Sequence[str], genome: Path) -> None:
    for k, name in enumerate(names):
        denied, deniable = counts.denied[k], counts.deniable[k]
        if denied >= _DENIED_COUNT and denied > _DENIED_SHARE * deniable:
            raise InputError(
                f"{name} and {genome} seem to be on different genome builds: the reference has "
                f"neither allele of {denied / deniable:.0%} of the variants that can show it. "
                "Give the FASTA of the files' build."
            )
    if counts.variants and not counts.shared[-1, -1]:
        raise InputError(
            f"{genome} has none of the files' chromosomes and positions. Give the FASTA of their "
            "build, with chromosomes named like 1 or chr1."
        )


def check_builds(counts: Survey, runs: Sequence[Run], names: Sequence[str], threads: int) -> None:
    shared = counts.shared[:-1, :-1]
    sizes = shared.diagonal()
    doubtful = shared < _PLAINLY_ONE_BUILD * np.minimum.outer(sizes, sizes)
    if not doubtful.any():
        return
    runs = [run for run in runs if doubtful[run.cohort].any()]
    each = _SAMPLED_ROWS / doubtful.any(axis=1).sum()

    def rows_of(run: Run) -> pl.DataFrame:
        chromosome = pl.col("locus") // (1 << POSITION_BITS)
        return placed_markers(run).with_columns(cohort=run.cohort, chromosome=chromosome)

    def sample_of(run: Run) -> pl.DataFrame:
        return rows_of(run).gather_every(max(1, int(sizes[run.cohort] / each)))

    sample = pl.concat(map_in_order(sample_of, runs, threads))
    # IDs that are plain numbers may just count the rows.
    named = sample.filter(~pl.col("marker").is_in(NO_MARKER), pl.col("marker").str.contains(r"\D"))
    keys = named["key"].implode()
    found = map_in_order(lambda run: rows_of(run).filter(pl.col("key").is_in(keys)), runs, threads)
    for j, k, common, moved in _moved_ids(named, pl.concat(found)).iter_rows():
        many = moved >= _MOVED_COUNT and moved > _MOVED_SHARE * common
        if doubtful[j, k] and (many or (moved == common > 1 and not shared[j, k])):
            raise InputError(
                f"{names[j]} and {names[k]} seem to be on different genome builds: {moved} of "
                f"{common} IDs that were looked up in both are at different positions. {_FIX}"
            )
    within = _shares_within_range(sample, len(names)) * sizes[:, None]
    could = np.minimum(within, within.T)
    for j, k in np.argwhere((could >= _ENOUGH_TO_SHARE) & (shared < _CHANCE_SHARE * could)):
        raise InputError(
            f"{names[j]} and {names[k]} seem to be on different genome builds, or to code alleles "
            f"differently: they cover the same regions, yet share only {shared[j, k]:.0f} of about "
            f"{could[j, k]:.0f} variants. {_FIX}"
        )


def check_matches(counts: Survey, runs: Sequence[Run], names: Sequence[str], refuse: bool) -> None:
    """Name the cohorts that match no other. That is an error where they have only IDs to match."""
    shared = counts.shared[: len(names), : len(names)]
    could = np.minimum.outer(shared.diagonal(), shared.diagonal())
    np.fill_diagonal(could, 0)
    matching = (could > 0) & (shared >= _CHANCE_SHARE * could)
    alone = np.flatnonzero(could.any(axis=1) & ~matching.any(axis=1)).tolist()
    for k in alone if refuse else ():
        unplaced = sum((run.rows["locus"][:] >= UNPLACED).sum() for run in runs if run.cohort == k)
        if could[k].max() >= _ENOUGH_TO_SHARE and 2 * unplaced > shared[k, k]:
            raise InputError(
                f"{names[k]} has no positions, and hardly any of its IDs and alleles are those of "
                "another file. Add its chromosomes and positions, or give a table with its IDs and "
                "their positions as --frequencies. If the files are meant to hold different "
                "variants, pass --no-check-builds (`check_builds`)."
            )
    if alone:
        log.warning(
            "Hardly any variant of %s is in another file. Check their IDs, positions and alleles, "
            "unless they are meant to hold different variants.",
            ", ".join(names[k] for k in alone),
        )


def _moved_ids(sample: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """By pair of cohorts: the sampled IDs that both have, and those at another position."""
    found = found.unique(["key", "cohort", "locus"]).unique(["key", "cohort"], keep="none")
    pairs = sample.join(found, on=["key", "cohort"], how="semi").join(
        found, on=["key", "chromosome"]
    )
    moved = (pl.col("locus") != pl.col("locus_right")).sum()
    both = ["cohort", "cohort_right"]
    return pairs.group_by(both).agg(common=pl.len(), moved=moved).sort(both)


def _shares_within_range(sample: pl.DataFrame, cohorts: int) -> np.ndarray:
    """[j, k]: the share of cohort j's rows that lie between k's first and last on a chromosome."""
    locus = pl.col("locus")
    ranges = sample.group_by("cohort", "chromosome").agg(first=locus.min(), last=locus.max())
    pairs = sample.select("cohort", "chromosome", "locus").join(ranges, on="chromosome")
    j, k, inside = (
        pairs.filter(locus.is_between("first", "last")).group_by("cohort", "cohort_right").len()
    )
    shares = np.zeros((cohorts, cohorts))
    shares[j.to_numpy(), k.to_numpy()] = inside.to_numpy()
    return shares / np.maximum(shares.diagonal(), 1)[:, None]
