"""The joint fit: one effect for all cohorts, each with its own nuisance terms."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from metalloy.formats.threads import map_in_order
from metalloy.steps.analysis import Analysis
from metalloy.steps.blocks import block_variants, null_models
from metalloy.steps.consortium import open_consortium
from metalloy.steps.matching import Matched
from metalloy.steps.output import Output, Result, Table, require_selected, result_tables
from metalloy.steps.progress import Progress
from metalloy.steps.results import joint_columns
from metalloy.steps.selection import Selection


def fit_jointly(
    analyses: Sequence[Analysis],
    outs: Mapping[str, Path],
    threads: int = 1,
    catalogues: Sequence[Path] = (),
) -> None:
    """Write the joint table of each trait in `outs`."""
    with result_tables(outs, threads) as tables:
        unselected = scan_jointly(analyses, tables, catalogues, threads)
        require_selected(next(iter(tables.values())).sidecar, unselected)


def scan_jointly(
    analyses: Sequence[Analysis],
    tables: Mapping[str, Table],
    catalogues: Sequence[Path],
    threads: int,
    chunk: int = 0,
    chunks: int = 1,
) -> Counter[str]:
    """Fit one of `chunks` parts of the genome, for each trait in `tables`.

    Returns the counts of the catalogues' rows that were left out before any were read.
    """
    traits = {name: [each for each in analyses if each.name == name] for name in tables}
    outputs = {name: Output(table, traits[name][0].trait) for name, table in tables.items()}
    selection = Selection(analyses[0].filters)
    unselected: Counter[str] = Counter()
    left_out: dict[Analysis, Counter[str]] = {analysis: Counter() for analysis in analyses}
    models = null_models(analyses, threads)

    with open_consortium(analyses, catalogues, threads) as consortium:
        # A thread holds the genotypes as read, and again by cohort.
        size = block_variants(analyses, 2 * consortium.n)
        windows = consortium.matcher.windows(chunk, chunks)
        progress = Progress("Joint fit", sum(window.variants for window in windows))

        def blocks() -> Iterator[Matched]:
            for window in windows:
                # Of the chunks that share a window, the first counts what is left out of it.
                counts = Counter[str]() if window.first_share else unselected
                matched = consortium.matcher.match(window.covers, selection, counts)
                first = round(window.first_share * len(matched.rows))
                last = round(window.last_share * len(matched.rows))
                starts = range(first, last, size) or [first]
                for start in starts:
                    yield matched.part(start, min(start + size, last))
                    progress.advance(window.variants // len(starts))

        def fit(matched: Matched) -> dict[str, tuple[Result, list[Counter[str]]]]:
            read = consortium.read(matched)
            results = {}
            for name, cohorts in traits.items():
                block = consortium.align(matched, read, cohorts)
                own = [models[analysis] for analysis in cohorts]
                columns = joint_columns(
                    cohorts[0].trait, own, block.genotypes, block.counts, block.used
                )
                tested = len(block.variants)
                untested = Counter(in_no_cohort=len(matched.rows) - tested)
                results[name] = (
                    Result(block.variants, np.arange(tested), columns, untested),
                    block.left_out,
                )
            return results

        with progress:
            for results in map_in_order(fit, blocks(), threads):
                for name, (result, by_cohort) in results.items():
                    outputs[name].add(result)
                    for analysis, counts in zip(traits[name], by_cohort, strict=True):
                        left_out[analysis] += counts

    for name, output in outputs.items():
        output.finish(_describe(traits[name], left_out), unselected)
    return unselected


def _describe(
    cohorts: Sequence[Analysis], left_out: Mapping[Analysis, Counter[str]]
) -> dict[str, Any]:
    facts = {analysis.cohort: analysis.describe() for analysis in cohorts}
    samples = [each["samples"] for each in facts.values()]
    counted = [name for name in ("analysed", "cases", "controls") if samples[0][name] is not None]
    return {
        "settings": facts[cohorts[0].cohort]["settings"],
        "samples": {name: sum(each[name] for each in samples) for name in counted},
        "cohorts": {
            name: {"samples": each["samples"], "covariates": each["covariates"]}
            for name, each in facts.items()
        },
        "variants": {
            "left_out_by_cohort": {
                analysis.cohort: dict(sorted(left_out[analysis].items()))
                for analysis in sorted(cohorts, key=lambda analysis: analysis.cohort)
            }
        },
    }
