"""Check the cohorts, and show the results."""

import dataclasses
import logging
import re
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.atomic import atomic_path
from metalloy.formats.results import companion, header_of, reading, scan_result
from metalloy.formats.sheets import write_sheet
from metalloy.formats.tables import read_sidecar, sidecar_path
from metalloy.formats.vector_terms import TESTS
from metalloy.report import findings as finding
from metalloy.report.checks import CHECKS, diagnose, refits
from metalloy.report.comparison import describe
from metalloy.report.evidence import gather_evidence
from metalloy.report.genome import ADDITIVE_TEST, COLUMNS, read_genome
from metalloy.report.genome_plots import plot_manhattan, plot_qq
from metalloy.report.loci import Loci
from metalloy.report.locus_plots import plot_locus
from metalloy.report.methods import methods_paragraph
from metalloy.report.page import render_page
from metalloy.report.pooled import Pooled, open_pooled
from metalloy.report.vector_loci import VectorLoci, all_loci, find_vector_loci, vector_columns
from metalloy.settings.keywords import with_keywords
from metalloy.settings.report import ReportSettings
from metalloy.steps.verdict import verdict

log = logging.getLogger(__name__)

_LOCUS_PLOT = re.compile(r"locus_(\d+)\.(png|pdf)")


def write_report(
    meta: str | Path,
    outdir: str | Path | None = None,
    *,
    settings: ReportSettings | None = None,
    comparison: str | Path | None = None,
    self_check: str | Path | None = None,
    fail: bool = True,
    **options: Any,
) -> list[finding.Finding]:
    """Write report.html, diagnostics.tsv, loci.tsv and plots/ for `meta`, the result of `pool`.

    They go into `outdir`, or else beside `meta`. `comparison` and `self_check` are the tables of
    those steps. With `fail`, a conclusive fault raises `InputError` once all is written.
    `options` are fields of `ReportSettings`.
    """
    meta, settings = Path(meta), with_keywords(ReportSettings, options, settings)
    folder = meta.parent if outdir is None else Path(outdir)
    table = scan_result(meta, [*COLUMNS, *vector_columns(header_of(meta))], "pool")
    pooled = open_pooled(meta)
    _require_known(settings.accept, pooled)
    compared = None if comparison is None else _comparison(Path(comparison))
    with reading(pooled.rows_path):
        evidence = gather_evidence(pooled.rows, pooled.cohorts, pooled.correlation is not None)
    findings = finding.accept([*diagnose(evidence), *_refits(self_check, pooled)], settings.accept)
    findings.sort(key=lambda found: pooled.names.index(found.cohort))

    with reading(meta):
        genome = read_genome(table, settings.threshold)
    gap = 1000 * settings.locus_kb
    loci = Loci(genome, gap, pooled)
    log.info("%s in %s.", finding.counted(genome.hits.height, "hit"), loci)
    plots = _save_plots(loci, settings.locus_plots, folder / "plots")
    with reading(meta):
        vector_loci = find_vector_loci(table, settings.threshold, gap, loci.table.height)
    for found in vector_loci:
        log.info("%s", found)
    plots |= _save_vector_plots(vector_loci, folder / "plots")
    has_curves = bool((abs(evidence.sample["score_k4"]) > 0).any())
    page = render_page(
        evidence,
        findings,
        loci,
        title=settings.title or _trait(pooled) or meta.name,
        genome=genome,
        pooled=pooled,
        plots=plots,
        vector_loci=vector_loci,
        comparison=compared,
        settings=dataclasses.asdict(settings),
        methods=methods_paragraph(pooled, settings, genome.tested, has_curves, bool(compared)),
    )
    write_sheet(all_loci(loci.table, vector_loci), folder / "loci.tsv")
    write_sheet(pl.DataFrame(findings), folder / "diagnostics.tsv")
    with atomic_path(folder / "report.html") as temporary:
        temporary.write_text(page, encoding="utf-8")
    if fail:
        verdict(folder / "diagnostics.tsv")
    return findings


def _require_known(accepted: tuple[str, ...], pooled: Pooled) -> None:
    names, checks = [*pooled.names, *pooled.excluded], [*CHECKS, refits.CHECK]
    for entry in accepted:
        cohort, _, check = entry.rpartition(":")
        if entry not in names and not (cohort in names and check in checks):
            raise InputError(
                f"`accept` has {entry!r}, which is neither COHORT nor COHORT:CHECK. "
                f"The cohorts are {', '.join(pooled.names)}. The checks are {', '.join(checks)}."
            )


def _comparison(path: Path) -> dict[str, Any]:
    summary, plot = read_sidecar(path).get("summary"), companion(path, ".png")
    if not summary or not plot.is_file():
        raise InputError(
            f"{path}: {sidecar_path(path).name} and {plot.name} are not both beside it. "
            "Give the table that `metalloy compare` wrote, in the folder where it wrote it."
        )
    return summary | {"text": describe(summary), "plot": plot}


def _refits(path: str | Path | None, pooled: Pooled) -> list[finding.Finding]:
    """The self-check's findings, except those of cohorts that have been excluded."""
    if path is None:
        return []
    with reading(path):
        table = scan_result(path, refits.COLUMNS, "self-check").collect()
    findings = refits.check_refits(table)
    for found in findings:
        if found.cohort not in (*pooled.names, *pooled.excluded):
            raise InputError(
                f"{path}: no cohort named {found.cohort} was pooled. Pool the cohorts under the "
                "names that the self-check has."
            )
    return [found for found in findings if found.cohort in pooled.names]


def _save_plots(loci: Loci, most_loci: int, folder: Path) -> dict[str, Path]:
    plots = {name: folder / f"{name}.png" for name in ("manhattan", "qq")}
    plot_manhattan(loci.genome, loci.table, plots["manhattan"])
    plot_qq(loci.genome, plots["qq"])
    saved = min(most_loci, loci.table.height)
    for number, locus in zip(range(1, saved + 1), loci.details(400, 100), strict=False):
        plot_locus(loci, locus, folder / f"locus_{number}.png")
    # An earlier run's further loci would pass for this run's.
    for path in folder.iterdir():
        if (match := _LOCUS_PLOT.fullmatch(path.name)) and int(match[1]) > saved:
            path.unlink()
    return plots


def _save_vector_plots(vector_loci: list[VectorLoci], folder: Path) -> dict[str, Path]:
    # An earlier run's tests would pass for this run's.
    for kind, test, suffix in product(("manhattan", "qq"), TESTS, ("png", "pdf")):
        (folder / f"{kind}_{test}.{suffix}").unlink(missing_ok=True)
    paths = []
    for loci in vector_loci:
        manhattan, qq = (folder / f"{kind}_{loci.test}.png" for kind in ("manhattan", "qq"))
        labels = loci.table.with_columns(pl.col(loci.column).alias(ADDITIVE_TEST))
        plot_manhattan(loci.genome, labels, manhattan)
        plot_qq(loci.genome, qq)
        paths += [manhattan, qq]
    return {path.stem: path for path in paths}


def _trait(pooled: Pooled) -> str | None:
    names = (cohort.source.get("settings", {}).get("trait") for cohort in pooled.cohorts)
    return next(filter(None, names), None)
