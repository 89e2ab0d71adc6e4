"""Refit a few of each cohort's variants with statsmodels, for the report to judge."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl
import pysam

from metalloy.errors import InputError
from metalloy.formats.results import reading, scan_result
from metalloy.formats.tables import scan_table, write_table
from metalloy.formats.variant_columns import PLACE, VARIANT_COLUMNS
from metalloy.report.pooled import open_pooled
from metalloy.report.refit import Samples, refit
from metalloy.steps.analysis import Analysis
from metalloy.steps.lookup import read_variants

log = logging.getLogger(__name__)

TOP_HITS, RANDOM_VARIANTS = 4, 4
# A cohort may lack a variant, or have no ordinary fit for it, so there are more to choose from.
_CANDIDATES = 200
_SCHEMA = {
    "cohort": pl.String,
    **{name: pl.Int64 if name == "base_pair_location" else pl.String for name in VARIANT_COLUMNS},
    "chosen_as": pl.String,
    "beta": pl.Float64,
    "standard_error": pl.Float64,
}


def self_check(
    analyses: Sequence[Analysis],
    summaries: Sequence[str | Path],
    meta: str | Path,
    out: str | Path,
    catalogues: Sequence[Path] = (),
) -> None:
    """Write our estimates beside statsmodels', for the top hits of `meta` and random variants.

    `analyses` are one trait's, and `summaries` their results, in the same order. `catalogues`
    are stored ones, for each genotype data set in order of first appearance.
    """
    if len(analyses) != len(summaries):
        raise InputError("The self-check needs one summary file for each analysis, in their order.")
    candidates = _candidates(Path(meta))
    sources = dict.fromkeys(analysis.source for analysis in analyses)
    stored = {source: [path] for source, path in zip(sources, catalogues, strict=False)}
    parts = [
        _refitted(
            analysis,
            _choose(analysis.cohort, Path(summary), candidates),
            stored.get(analysis.source, []),
        )
        for analysis, summary in zip(analyses, summaries, strict=True)
    ]
    table = pl.concat(parts)
    write_table(table, out)
    log.info("statsmodels refitted %d estimates.", table["refit_beta"].is_finite().sum())


def _candidates(meta: Path) -> dict[str, tuple[list[tuple[str, int]], int]]:
    """For each kind of variant: the places to try in turn, and how many are wanted."""
    log_p = "neg_log_10_p_value"
    with reading(meta):
        top = scan_result(meta, (*PLACE, log_p), "pool").drop_nulls().top_k(_CANDIDATES, by=log_p)
        hits = top.collect(engine="streaming").sort(log_p, *PLACE, descending=True)
    places = open_pooled(meta).rows.filter("sampled").select(PLACE).drop_nulls().unique()
    sample = places.sort(PLACE).collect().sample(fraction=1, shuffle=True, seed=0)
    return {
        "top hit": (hits.select(PLACE).rows(), TOP_HITS),
        "random": (sample.rows(), RANDOM_VARIANTS),
    }


def _choose(
    cohort: str, summary: Path, candidates: dict[str, tuple[list[tuple[str, int]], int]]
) -> pl.DataFrame:
    """Rows of the cohort's own file, so that no setting of the pooling enters the check."""
    columns = scan_table(summary).collect_schema().names()
    with pysam.TabixFile(str(summary), encoding="utf-8") as file:
        rows = [
            row | {"cohort": cohort, "chosen_as": kind}
            for kind, (places, wanted) in candidates.items()
            for row in islice(_ordinary_fits(file, columns, places), wanted)
        ]
    text = pl.DataFrame(rows, schema=dict.fromkeys(_SCHEMA, pl.String))
    return text.cast(pl.Schema(_SCHEMA)).unique(VARIANT_COLUMNS, keep="first", maintain_order=True)


def _ordinary_fits(
    file: pysam.TabixFile, columns: list[str], places: Iterable[tuple[str, int]]
) -> Iterator[dict[str, Any]]:
    """statsmodels has no Firth fit to compare with."""
    chromosomes = set(file.contigs)
    for chromosome, position in places:
        if chromosome in chromosomes and position > 0:
            for line in file.fetch(chromosome, position - 1, position):
                row = dict(zip(columns, line.split("\t"), strict=True))
                if row["status"] == "ok":
                    yield row


def _refitted(
    analysis: Analysis, variants: pl.DataFrame, catalogues: Sequence[Path]
) -> pl.DataFrame:
    samples = Samples(
        analysis.trait.model,
        analysis.outcome,
        analysis.covariates,
        analysis.time,
        analysis.entry,
        analysis.strata,
        analysis.trait.ties,
    )
    (genotypes,) = read_variants([analysis], variants, catalogues)
    fits = [refit(samples, genotype) for genotype in genotypes]
    schema = {"refit_beta": pl.Float64, "refit_standard_error": pl.Float64}
    return variants.hstack(pl.DataFrame(fits, schema, orient="row"))
