"""Carries out each ANALYZE of a METAL script."""

import dataclasses
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl

from metalloy import __version__
from metalloy.errors import InputError
from metalloy.formats.atomic import atomic_path
from metalloy.formats.metal.plan import Analysis
from metalloy.formats.metal.script import read_script
from metalloy.formats.metal.table import columns, format_lines, write_lines
from metalloy.formats.threads import one_blas_thread
from metalloy.pooling.block import Block
from metalloy.pooling.inflation import genomic_lambda
from metalloy.settings import available_threads
from metalloy.settings.pool import PoolSettings, Summary
from metalloy.steps.alignment import AlignedStudy, PooledCohort, aligned
from metalloy.steps.metal.inputs import summaries_of
from metalloy.steps.metal.results import pool_block

log = logging.getLogger(__name__)

_AUDIT_COLUMNS = ("cohort", "marker", "effect_allele", "other_allele", "action", "reason")
# The median of chi-square, over the seven digits of it that METAL divides by.
_MEDIAN_ROUNDING = 0.4549364231195724 / 0.4549364


@one_blas_thread
def metal(script: str | Path, *, threads: int | None = None) -> list[Path]:
    """Run a METAL script, and return the tables that it wrote.

    As in METAL, the files that the script names are relative to the working directory.
    """
    analyses = read_script(script)
    _check_paths(analyses, Path(script))
    for analysis in analyses:
        _analyse(analysis, threads or available_threads())
    return [analysis.out for analysis in analyses]


def _check_paths(analyses: Sequence[Analysis], script: Path) -> None:
    """Before any work. A later analysis may read what an earlier one writes."""
    written, read = set(), {script.resolve()}
    for analysis in analyses:
        for given in analysis.inputs:
            for path in (given.path, given.genomic_control):
                if isinstance(path, Path) and path.resolve() not in written:
                    read.add(path.resolve())
                    if not path.is_file():
                        beside = (script.parent / path).is_file()
                        fix = (
                            f"Run the script from {script.parent.resolve()}."
                            if beside
                            else "Check the path."
                        )
                        raise InputError(f"{given.place}: there is no file {path}. {fix}")
        out = analysis.out.resolve()
        if out in read or out in written:
            cause = "an input" if out in read else "the result of an earlier ANALYZE"
            raise InputError(
                f"{analysis.place}: {analysis.out} is {cause}, which would be lost. "
                "Choose another name with OUTFILE."
            )
        written.add(out)


def _analyse(analysis: Analysis, threads: int) -> None:
    settings = PoolSettings(
        scheme="sample_size" if analysis.by_sample_size else "standard_error",
        genomic_control="cohorts",
        overlap=analysis.overlap,
    )
    summaries = summaries_of(analysis)
    for k, given in enumerate(analysis.inputs):
        if isinstance(given.genomic_control, Path):
            summaries[k] = _controlled_by_list(
                summaries[k], given.genomic_control, settings, threads
            )
    with ExitStack() as stack:
        # The stack unwinds in reverse, so the table appears last.
        table, info, audit = (
            stack.enter_context(atomic_path(f"{analysis.out}{end}"))
            for end in ("", ".info", ".audit")
        )
        audit_file = stack.enter_context(audit.open("wb"))
        study = stack.enter_context(
            aligned(summaries, settings, threads, by_marker=True, scratch=analysis.out.parent)
        )
        _round_like_metal(study)

        def work(block: Block) -> tuple[pl.DataFrame, pl.Series, pl.DataFrame]:
            results = pool_block(block, analysis, study.correlation)
            moved = results["marker"].filter(results["moved"])
            return format_lines(results, analysis), moved, block.audit.select(_AUDIT_COLUMNS)

        parts: list[pl.DataFrame] = []
        moved: list[pl.Series] = []
        for lines, markers, noted in study.map(work):
            noted.write_csv(audit_file, include_header=not parts, separator="\t", null_value="NA")
            parts.append(lines)
            moved.append(markers)
        if not (written := sum(map(len, parts))):
            raise InputError(
                f"{analysis.place}: no marker is left to write. Check ADDFILTER and MINWEIGHT."
            )
        write_lines(parts, analysis, table)
        notes = [_describe(k, cohort) for k, cohort in enumerate(study.cohorts, start=1)]
        info.write_text(_info(analysis, notes), "utf-8", "replace")
    for note in notes:
        log.info(note)
    if len(markers := pl.concat(moved)):
        log.warning(
            f"{len(markers):,} markers, such as {markers[0]}, are at different positions in "
            "different files. They are pooled, and have the first file's position."
        )
    log.info(f"Wrote {written:,} markers to {analysis.out}.")


def _round_like_metal(study: AlignedStudy) -> None:
    """The difference is 5e-8 of lambda, but shows in the last digit of one row in a thousand."""
    if study.context.inflation is not None:
        estimated = [
            c.summary.settings.inflation is None and c.inflation > 1 for c in study.cohorts
        ]
        study.context.inflation[estimated] *= _MEDIAN_ROUNDING


def _controlled_by_list(
    summary: Summary, listing: Path, settings: PoolSettings, threads: int
) -> Summary:
    """`summary` with the lambda of the markers in `listing`."""
    names = pl.Series(listing.read_text("utf-8-sig", "replace").split(), dtype=pl.String).implode()

    def listed_z(block: Block) -> np.ndarray:
        return block.z()[block.variants()["marker"].is_in(names).to_numpy(), 0]

    alone = dataclasses.replace(settings, overlap=False)
    with aligned([summary], alone, threads, by_marker=True) as study:
        inflation = genomic_lambda(np.concatenate(list(study.map(listed_z, "Lambda"))))
    if np.isnan(inflation):
        raise InputError(
            f"{summary.sources[0]} has none of the markers in {listing}. "
            "List their names there, one to a line."
        )
    controlled = dataclasses.replace(summary.settings, inflation=max(inflation, 1.0))
    return dataclasses.replace(summary, settings=controlled)


def _describe(number: int, cohort: PooledCohort) -> str:
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in cohort.dropped.most_common())
    control = f", statistics divided by {cohort.inflation:.3f}" if cohort.inflation != 1 else ""
    return (
        f"File {number}, {cohort.summary.sources[0]}: {cohort.pooled:,} of {cohort.rows:,} rows "
        f"pooled{dropped and f' (dropped: {dropped})'}; lambda {cohort.genomic_lambda:.3f}"
        f"{control}."
    )


def _info(analysis: Analysis, notes: Sequence[str]) -> str:
    weights = "sample size" if analysis.by_sample_size else "inverse variance"
    lines = [
        f"{analysis.out.name} was written by metalloy {__version__}, with weights by {weights}.",
        f"Columns: {' '.join(header for header, _ in columns(analysis))}",
        "Effects, frequencies and directions are those of Allele1.",
        "Direction has one sign for each of these files:",
        *(f"--> Input File {k} : {given.path}" for k, given in enumerate(analysis.inputs, start=1)),
        *notes,
        f"{analysis.out.name}.audit lists the rows that were dropped or moved to the other strand.",
    ]
    return "".join(f"# {line}\n" for line in lines)
