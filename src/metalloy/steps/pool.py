"""Meta-analysis of summary files."""

import dataclasses
import logging
import os
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from metalloy.formats.atomic import atomic_path, refuse_overwriting
from metalloy.formats.patterns import expand_pattern
from metalloy.formats.summaries.loci import Chromosomes
from metalloy.formats.summaries.paths import audit_path, cohort_names, estimates_path
from metalloy.formats.summaries.reader import SummaryReader
from metalloy.formats.tables import TableWriter
from metalloy.formats.threads import one_blas_thread
from metalloy.pooling.block import Block
from metalloy.pooling.columns import Method
from metalloy.pooling.inflation import lambda_of_p_values
from metalloy.settings import available_threads
from metalloy.settings.keywords import with_keywords
from metalloy.settings.pool import PoolSettings, Summary, subgroups
from metalloy.steps.alignment import AlignedStudy, aligned
from metalloy.steps.alignment.reading import open_tables
from metalloy.steps.left_out import list_counts
from metalloy.steps.pool_estimates import EstimatesWriter, select_estimates
from metalloy.steps.vector.pooled import VectorPooling

log = logging.getLogger(__name__)

_NOTABLE_SHARE = 0.01


@one_blas_thread
def pool(
    summaries: Sequence[Any] | Mapping[str, Any],
    out: str | Path,
    settings: PoolSettings | None = None,
    *,
    threads: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Pool cohorts' results into the table `out`, with its audit beside it. Returns the sidecar.

    Each of `summaries` is a path, a pandas or polars DataFrame, or a `Summary` that names a cohort
    and gives it settings. A mapping names the cohorts too. `options` are fields of `PoolSettings`.
    """
    out, threads = Path(out), threads or available_threads()
    settings = with_keywords(PoolSettings, options, settings)
    cohorts = _as_summaries(summaries)
    groups = subgroups(cohorts)
    _protect_inputs(cohorts, settings, out)
    # Outputs are opened first, so that an unwritable folder is reported before the work.
    with ExitStack() as stack:
        meta = stack.enter_context(TableWriter(out, threads))
        audit = stack.enter_context(TableWriter(audit_path(out), threads))
        estimates = stack.enter_context(atomic_path(estimates_path(out)))
        study = stack.enter_context(aligned(cohorts, settings, threads, scratch=out.parent))
        method = _controlled(Method(settings, groups, study.correlation), study)
        genomic_lambda = _write(study, method, meta, audit, estimates)
        meta.sidecar |= _facts(study, cohorts, method, genomic_lambda, meta.rows)
        audit.sidecar["dropped"] = {c.name: dict(c.dropped) for c in study.cohorts}
    _log_counts(study, out, meta.rows, genomic_lambda)
    return meta.sidecar


def check(summary: Summary, settings: PoolSettings) -> None:
    """Raise an InputError if a cohort's headers or first rows show that it cannot be pooled."""
    if not summary.settings.exclude:
        for table in open_tables(summary):
            next(iter(SummaryReader(table, settings, Chromosomes())))


def _write(
    study: AlignedStudy, method: Method, meta: TableWriter, audit: TableWriter, estimates: Path
) -> float:
    """Write every block's three tables. Returns the lambda of the p-values written."""

    vectors = VectorPooling(study, method.inflation)

    def tables(block: Block) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        table = method.table(block).with_columns(vectors.columns(block))
        if study.coding != "additive":
            table = table.with_columns(coding=pl.lit(study.coding))
        return table, block.audit, select_estimates(block, table, study.variants)

    neg_log10_p = []
    with tempfile.TemporaryDirectory() as scratch:
        selection = EstimatesWriter(Path(scratch))
        for table, noted, selected in study.map(tables):
            meta.write(table)
            audit.write(noted)
            selection.write(selected)
            neg_log10_p.append(table["neg_log_10_p_value"].to_numpy().astype(np.float32))
        selection.finish(estimates)
    return lambda_of_p_values(np.concatenate(neg_log10_p))


def _controlled(method: Method, study: AlignedStudy) -> Method:
    """The method with genomic control after pooling, which takes a pass of its own."""
    if method.settings.genomic_control not in ("pooled", "both"):
        return method
    blocks = study.map(lambda block: method.estimates(block).pooled().neg_log10_p, "Lambda")
    estimated = lambda_of_p_values(np.concatenate(list(blocks)))
    return dataclasses.replace(method, inflation=estimated) if estimated > 1 else method


def _as_summaries(given: Any) -> list[Summary]:
    if isinstance(given, Mapping):
        return [Summary(name, sources) for name, sources in given.items()]
    alone = isinstance(given, str | os.PathLike | Summary) or hasattr(given, "columns")
    items = [given] if alone else list(given)
    paths = [item for item in items if isinstance(item, str | os.PathLike)]
    names = iter(cohort_names(paths))
    return [
        item
        if isinstance(item, Summary)
        else Summary(next(names) if isinstance(item, str | os.PathLike) else f"cohort{k}", (item,))
        for k, item in enumerate(items, start=1)
    ]


def _protect_inputs(cohorts: Sequence[Summary], settings: PoolSettings, out: Path) -> None:
    given = [source for cohort in cohorts for source in cohort.sources]
    given += [settings.reference, settings.frequencies, settings.correlations]
    patterns = [source for source in given if isinstance(source, str | os.PathLike)]
    refuse_overwriting([out, audit_path(out)], chain(*map(expand_pattern, patterns)))


def _facts(
    study: AlignedStudy,
    cohorts: Sequence[Summary],
    method: Method,
    genomic_lambda: float,
    written: int,
) -> dict[str, Any]:
    dropped: Counter[str] = sum((cohort.dropped for cohort in study.cohorts), Counter())
    return {
        "settings": dataclasses.asdict(method.settings),
        "variants": written,
        "dropped": dict(dropped),
        "lambda": None if np.isnan(genomic_lambda) else genomic_lambda,
        "inflation": method.inflation,
        "correlation": None if study.correlation is None else study.correlation.tolist(),
        "cohorts": [cohort.facts() for cohort in study.cohorts],
        "excluded": [cohort.name for cohort in cohorts if cohort.settings.exclude],
    }


def _log_counts(study: AlignedStudy, out: Path, written: int, genomic_lambda: float) -> None:
    for cohort in study.cohorts:
        dropped = list_counts(cohort.dropped.most_common())
        log.info(
            "%s: %d of %d rows pooled%s; lambda %.3f.",
            *(cohort.name, cohort.pooled, cohort.rows),
            *(dropped and f" (dropped: {dropped})", cohort.genomic_lambda),
        )
        if cohort.dropped["other_allele_unknown"] > _NOTABLE_SHARE * cohort.rows:
            log.warning(
                "%s: many rows are lost for want of the other allele. Supply it with --frequencies "
                "(`frequencies`), for example from `plink2 --freq cols=+pos`.",
                cohort.name,
            )
        if cohort.readers[0].table.dialect.name == "plink1" and cohort.chromosomes["X"]:
            log.warning(
                "%s: PLINK 1.9 codes males on X as 0/1 unless run with --xchr-model 2, and most "
                "tools as 0/2. Effects on X are pooled as they are.",
                cohort.name,
            )
    if written:
        log.info("%s: %d variants; lambda %.3f.", out, written, genomic_lambda)
    else:
        log.warning("%s: no variant is left. %s says why.", out, audit_path(out))
