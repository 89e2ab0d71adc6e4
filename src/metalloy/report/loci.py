"""Loci: runs of nearby hits, each with its lead variant's evidence from every cohort."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metalloy.formats.p_values import p_value_text
from metalloy.formats.variant_columns import VARIANT_COLUMNS
from metalloy.pooling.columns import Method
from metalloy.pooling.estimates import Estimates
from metalloy.pooling.fixed import standardised
from metalloy.report.evidence import CohortResults, Matrix, region_number
from metalloy.report.figures import visible
from metalloy.report.findings import counted
from metalloy.report.genome import ADDITIVE_TEST, Genome
from metalloy.report.pooled import Pooled
from metalloy.settings.pool import PoolSettings

_FLANK = 250_000


class Effects(NamedTuple):
    """Arrays of one shape, NaN where there is no estimate."""

    beta: Matrix
    standard_error: Matrix
    log_p: Matrix

    def row(self, index: int) -> "Effects":
        return Effects(*(values[index] for values in self))


@dataclass(frozen=True)
class Locus:
    """What the three plots of a locus show."""

    lead: dict[str, Any]
    pooled: tuple[float, float]
    # For each cohort: its own result, and the pooled result without it.
    own: Effects
    without: Effects
    positions: NDArray[np.int64]
    log_p: NDArray[np.float32]


class Loci:
    """`table` has a row for each locus, the strongest first."""

    def __init__(self, genome: Genome, gap: int, pooled: Pooled) -> None:
        self.genome, self.cohorts = genome, pooled.names
        leads = leads_of(genome.hits, gap)
        results = CohortResults(pooled.rows, self.cohorts, leads)
        # Pooling by sample size has no betas, but equals inverse variance on this scale.
        by_size = pooled.settings["scheme"] == "sample_size"
        self.effect_name = "z / √N" if by_size else "beta"
        estimates = _estimates(results, pooled, by_size)
        own_log_p = results["neg_log_10_p_value"]
        self._own = Effects(estimates.beta, estimates.standard_error, own_log_p)
        method = Method(PoolSettings(), {}, inflation=pooled.sidecar["inflation"])
        present = np.isfinite(estimates.beta) | np.isfinite(results["score"])
        self._without = _leave_one_out(method, estimates, present)
        self._pooled = (
            method.headline(estimates)[:2]
            if by_size
            else (leads["beta"].to_numpy(), leads["standard_error"].to_numpy())
        )
        self.table = leads.with_columns(_weakest(self._without.log_p, self.cohorts))

    def __str__(self) -> str:
        return counted(self.table.height, "locus", "loci")

    def details(self, columns: int, rows: int) -> Iterator[Locus]:
        """Each locus in turn. Around it, variants that are not hits are thinned to such a grid."""
        for index, lead in enumerate(self.table.iter_rows(named=True)):
            yield Locus(
                lead,
                (self._pooled[0][index], self._pooled[1][index]),
                self._own.row(index),
                self._without.row(index),
                *self._region(lead, columns, rows),
            )

    def _region(self, lead: dict[str, Any], columns: int, rows: int) -> tuple[NDArray, NDArray]:
        if lead["chromosome"] is None or lead["start"] is None:
            return np.empty(0, dtype=np.int64), np.empty(0, dtype=np.float32)
        track = self.genome.tracks[lead["chromosome"]]
        ends = np.searchsorted(track.position, [lead["start"] - _FLANK, lead["end"] + _FLANK + 1])
        positions, log_p = track.position[slice(*ends)], track.log_p[slice(*ends)]
        shown = self.genome.significant(log_p)
        shown[visible(positions, np.where(shown, np.nan, log_p), columns, rows)] = True
        return positions[shown], log_p[shown]


def leads_of(hits: pl.DataFrame, gap: int, test: str = ADDITIVE_TEST) -> pl.DataFrame:
    """A row for each locus: that of its hit with the highest value in the column `test`."""
    position = pl.col("base_pair_location")
    leads = (
        hits.with_columns(locus=region_number(gap))
        .with_columns(
            start=position.min().over("locus"),
            end=position.max().over("locus"),
            n_hits=pl.len().over("locus"),
        )
        .sort(test, descending=True, maintain_order=True)
        .unique("locus", keep="first", maintain_order=True)
    )
    first = [
        *VARIANT_COLUMNS,
        "start",
        "end",
        "n_hits",
        "beta",
        "standard_error",
        "effect_allele_frequency",
    ]
    return leads.select(
        pl.int_range(1, pl.len() + 1).alias("locus"),
        *first,
        p_value_text(pl.col(ADDITIVE_TEST), 7).alias("p_value"),
        pl.exclude("locus", *first),
    )


def _estimates(results: CohortResults, pooled: Pooled, by_size: bool) -> Estimates:
    """As they were pooled."""
    inflation = np.array([cohort.inflation for cohort in pooled.cohorts])
    correlation = pooled.correlation
    if by_size:
        effects = standardised(results["z"] / np.sqrt(inflation), results.effective_n)
        return Estimates(*effects, correlation=correlation)
    cumulants = ("score", "score_variance", "score_k3", "score_k4")
    return Estimates(
        results["beta"],
        results["standard_error"] * np.sqrt(inflation),
        **{name: results[name] / inflation for name in cumulants},
        separated=results["separated"] == 1,
        correlation=correlation,
        effect_allele_frequency=results["effect_allele_frequency"],
        n=results["n"],
        n_cases=results["n_cases"],
    )


def _leave_one_out(method: Method, estimates: Estimates, present: NDArray[np.bool_]) -> Effects:
    """(loci, cohorts) arrays, NaN where a cohort lacks the variant or is alone in having it."""
    without = np.full((3, *present.shape), np.nan)
    everyone = np.arange(present.shape[1])
    removable = present & (present.sum(axis=1, keepdims=True) > 1)
    for cohort in np.flatnonzero(removable.any(axis=0)):
        without[:, :, cohort] = method.headline(estimates.subset(np.delete(everyone, cohort)))
    return Effects(*np.where(removable, without, np.nan))


def _weakest(log_p: Matrix, cohorts: Sequence[str]) -> list[pl.Series]:
    """The cohort that each locus leans on most, and what is left of the signal without it."""
    cohort = np.nan_to_num(log_p, nan=np.inf).argmin(axis=1)
    left = pl.Series(log_p[np.arange(len(log_p)), cohort], nan_to_null=True)
    return [
        pl.Series("leave_one_out_cohort", cohorts).gather(cohort).set(left.is_null(), None),
        left.alias("leave_one_out_neg_log_10_p_value"),
    ]


def lead_name(lead: dict[str, Any]) -> str:
    """The variant's ID or, without one, its place."""
    if lead["marker"] not in (None, "", "."):
        return lead["marker"]
    return f"{lead['chromosome']}:{lead['base_pair_location']}"
