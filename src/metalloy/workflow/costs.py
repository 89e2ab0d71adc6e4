"""What jobs are expected to use. `python -m scripts.benchmarks.workflow` checks the figures."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from metalloy.formats.genotypes.paths import ending
from metalloy.steps.analysis import Analysis
from metalloy.steps.source import Source
from metalloy.workflow.batches import Batch, Table, design_values
from metalloy.workflow.jobs import Cost

START_SECONDS = 1.0
BASE_MEMORY_MB = 350
MAX_THREADS = 4
# A further thread has to have this much to do.
_SECONDS_PER_THREAD = 2
# The CPU time of a chunk: short enough that a lost job costs little.
_CHUNK_SECONDS = 1_200
# While a job starts, all of its threads are idle. That is to stay below 10% of it.
_LEAST_CHUNK_STARTS = 15 * MAX_THREADS
MAX_CHUNKS = 5_000

# CPU nanoseconds per genotype: to decode it, and to fit it, without covariates and for each one.
_DECODE_NS = {".bed": 0.4, ".pgen": 1.5, ".bgen": 10, ".bcf": 15}
_DECODE_TEXT_NS = 40
_FIT_NS = {"logistic": (2.0, 0.08), "linear": (0.8, 0.03), "cox": (10, 0.7)}
_JOINT_OVER_COHORT_FITS = 1.3
_NULL_FIT_NS_PER_VALUE = 150
_VECTOR_OVER_PLAIN_FITS = 5
_VECTOR_OVER_PLAIN_MIXED_FITS = 2.5
_COX_REFIT_SECONDS_PER_EVENT = 2e-3

# Per row of a table.
_FIT_ROW_US = 3.0
_WRITE_ROW_US = 1.0
_CHUNK_ROW_BYTES = 100
_TABLE_ROW_BYTES = 60
_META_ROW_BYTES = 110
_PLAIN_ROW_BYTES = 100
_PACKED_ROW_BYTES = 35


@cache
def _variants(source: Source, digest: str) -> int:
    return source.data.estimated_variants()


def variants(source: Source) -> int:
    return _variants(source, source.digest())


def rows(table: Table) -> int:
    return max(map(variants, table.sources))


def outside_rows(files: Sequence[Path]) -> int:
    packed = (".gz", ".bgz", ".zst")
    return sum(
        path.stat().st_size // (_PACKED_ROW_BYTES if path.suffix in packed else _PLAIN_ROW_BYTES)
        for path in files
    )


def chunk_count(batch: Batch, chunk_variants: int | None, cores: int) -> int:
    if batch.earlier:
        return batch.earlier.chunks
    if chunk_variants:
        return min(math.ceil(max(map(rows, batch.tables)) / chunk_variants), MAX_CHUNKS) or 1
    work = _fit_seconds(batch)
    wanted = max(math.ceil(work / _CHUNK_SECONDS), cores // MAX_THREADS)
    worthwhile = int(work / (_LEAST_CHUNK_STARTS * _start_seconds(batch)))
    return max(1, min(wanted, worthwhile, MAX_CHUNKS))


def catalogue(source: Source) -> Cost:
    count = variants(source)
    # The other formats list their variants apart from the genotypes, or can skip these.
    inflated = ending(source.paths[0]) not in (".bed", ".pgen", ".bgen")
    work = count * 2e-6 + inflated * _decode_seconds(source) / 2
    return _cost(work, min(count * 2e-4, 600), count * 25)


def chunk(batch: Batch, chunks: int) -> Cost:
    work = _fit_seconds(batch) / chunks
    models = sum(map(design_values, batch.analyses)) * 32e-6
    samples = sum(len(source.data.samples) for source in batch.tables[0].sources) * 4e-4
    buffers = _threads(work) * 100 + len(batch.tables) * 2
    disk = sum(map(rows, batch.tables)) / chunks * _CHUNK_ROW_BYTES
    return _cost(work, models + samples + buffers, disk, _start_seconds(batch))


def gather(batch: Batch) -> Cost:
    count = sum(map(rows, batch.tables))
    return _cost(count * _WRITE_ROW_US * 1e-6, min(count * 3e-4, 400), count * _TABLE_ROW_BYTES)


def pool(cohort_rows: Sequence[int]) -> Cost:
    work = (sum(cohort_rows) * 1.5 + max(cohort_rows) * 3) * 1e-6
    memory = min(sum(cohort_rows) * 4e-4, 1_500 + 10 * len(cohort_rows))
    return _cost(work, memory, max(cohort_rows) * _META_ROW_BYTES)


def compare(count: int) -> Cost:
    return _cost(count * 5e-6, min(count * 4e-4, 2_000), count * _META_ROW_BYTES, start=2)


def self_check(analyses: Sequence[Analysis]) -> Cost:
    sizes = list(map(design_values, analyses))
    events = sum(each.cases.sum() for each in analyses if each.trait.model == "cox")
    work = sum(sizes) * 5e-7 + int(events) * _COX_REFIT_SECONDS_PER_EVENT + len(sizes) * 0.1
    return Cost(2 + work, BASE_MEMORY_MB + 100 + sum(sizes) * 2e-5 + max(sizes) * 1.5e-4)


def mixed(analyses: Sequence[Analysis], count: int) -> Cost:
    values = sum(map(design_values, analyses))
    genotypes = sum(analysis.n for analysis in analyses) * count
    work = count * (values * 1e-7 + len(analyses) * 3e-3)
    if analyses[0].trait.genotypic or analyses[0].trait.interaction:
        work *= _VECTOR_OVER_PLAIN_MIXED_FITS
    return _cost(work, values * 6e-5 + min(genotypes * 2e-5, 800), 0, start=3)


def report(count: int, cohorts: int) -> Cost:
    memory = 150 + count * 1.5e-4 + cohorts * 8
    return Cost(2.5 + count * 4e-6 + cohorts * 0.1, BASE_MEMORY_MB + memory, disk_mb=5)


def _cost(work: float, memory_mb: float, disk_bytes: float, start: float = START_SECONDS) -> Cost:
    return Cost(start + work, BASE_MEMORY_MB + memory_mb, disk_bytes / 1e6, _threads(work))


def _threads(work: float) -> int:
    return max(1, min(MAX_THREADS, int(work / _SECONDS_PER_THREAD)))


def _start_seconds(batch: Batch) -> float:
    return START_SECONDS + sum(map(design_values, batch.analyses)) * _NULL_FIT_NS_PER_VALUE * 1e-9


def _decode_seconds(source: Source) -> float:
    nanoseconds = _DECODE_NS.get(ending(source.paths[0]), _DECODE_TEXT_NS)
    return variants(source) * len(source.data.samples) * nanoseconds * 1e-9


def _fit_seconds(batch: Batch) -> float:
    seconds = 0.0
    for analysis in batch.analyses:
        alone, per_covariate = _FIT_NS[analysis.trait.model]
        nanoseconds = analysis.n * (alone + per_covariate * len(analysis.covariate_names))
        nanoseconds *= _VECTOR_OVER_PLAIN_FITS if analysis.trait.has_terms else 1
        seconds += variants(analysis.source) * (nanoseconds * 1e-9 + _FIT_ROW_US * 1e-6)
    if batch.tables[0].cohort is None:
        seconds *= _JOINT_OVER_COHORT_FITS
    return seconds + sum(map(_decode_seconds, batch.tables[0].sources))
