"""Each cohort's own fits: one pass over a data set for all its cohorts and traits."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from metalloy.formats.threads import map_in_order
from metalloy.steps.analysis import Analysis, by_source
from metalloy.steps.blocks import SharedReader, block_variants, count_rows, null_models
from metalloy.steps.output import Output, Result, Table, require_selected, result_tables
from metalloy.steps.progress import Progress
from metalloy.steps.results import cohort_columns
from metalloy.steps.selection import Selection

_CATALOGUE_BATCH = 131_072


def associate(analyses: Sequence[Analysis], outs: Sequence[Path], threads: int = 1) -> None:
    """Write each analysis's summary file."""
    with result_tables(dict(zip(analyses, outs, strict=True)), threads) as tables:
        for source, sharing in by_source(analyses).items():
            catalogue = source.catalogue(threads=threads)
            unselected = scan({each: tables[each] for each in sharing}, catalogue, threads)
            require_selected(tables[sharing[0]].sidecar, unselected)


def scan(
    tables: Mapping[Analysis, Table],
    catalogue: pl.LazyFrame,
    threads: int,
    chunk: int = 0,
    chunks: int = 1,
) -> Counter[str]:
    """Fit one of `chunks` equal slices of the catalogue, for analyses of one source and study.

    Returns the counts of the variants that regions and lists left out.
    """
    analyses = list(tables)
    total = count_rows(catalogue)
    rows = range(chunk * total // chunks, (chunk + 1) * total // chunks)
    selection = Selection(analyses[0].filters)
    unselected: Counter[str] = Counter()
    outputs = [Output(table, analysis.trait) for analysis, table in tables.items()]
    models = null_models(analyses, threads)

    with SharedReader(analyses) as reader, Progress("Fitting", len(rows)) as progress:
        size = block_variants(analyses, reader.n)

        def blocks() -> Iterator[pl.DataFrame]:
            for start in rows[::_CATALOGUE_BATCH] or [0]:
                batch = catalogue.slice(start, min(_CATALOGUE_BATCH, len(rows), rows.stop - start))
                listed = batch.collect()
                chosen = selection.apply(listed, unselected)
                progress.advance(len(listed) - len(chosen))
                # Even an empty block gives the tables their header.
                yield from chosen.iter_slices(size) if len(chosen) else [chosen]

        def fit(variants: pl.DataFrame) -> list[Result]:
            read = reader.read(variants)
            results = []
            for analysis, model in models.items():
                screened = reader.screened(read, analysis)
                columns = cohort_columns(analysis, model, screened)
                results.append(Result(variants, screened.kept, columns, screened.left_out))
            return results

        for results in map_in_order(fit, blocks(), threads):
            for output, result in zip(outputs, results, strict=True):
                output.add(result)
            progress.advance(len(results[0].variants))

    for analysis, output in zip(analyses, outputs, strict=True):
        output.finish(analysis.describe(), unselected)
    return unselected
