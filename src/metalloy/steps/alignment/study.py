"""The passes over all cohorts' rows: reading, judging strands and builds, and aligning."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np

from metalloy.errors import InputError
from metalloy.formats.summaries.codes import POSITION_BITS, UNPLACED
from metalloy.formats.summaries.correlations import read_correlations
from metalloy.formats.summaries.fasta import Genome
from metalloy.formats.summaries.loci import Chromosomes
from metalloy.formats.summaries.reader import SummaryReader
from metalloy.formats.summaries.rows import Rows
from metalloy.formats.summaries.store import Partition, RowStore
from metalloy.formats.summaries.table import SummaryTable
from metalloy.formats.summaries.variant_reader import VariantReader
from metalloy.formats.threads import map_in_order
from metalloy.models.base import Floats
from metalloy.pooling import overlap, strands
from metalloy.pooling.block import Block, Context
from metalloy.pooling.matching import match
from metalloy.pooling.relations import Strand
from metalloy.settings.pool import PoolSettings, Summary, SummarySettings
from metalloy.steps.alignment import builds, reading
from metalloy.steps.alignment.markers import place_by_marker
from metalloy.steps.alignment.reading import PooledCohort
from metalloy.steps.progress import Progress

log = logging.getLogger(__name__)

Result = TypeVar("Result")

MAX_COHORTS = 1000
PARTITION_ROWS = 1 << 18
_PARTITION_ROWS_PER_COHORT = 2000
_LEAST_NULL_VARIANTS = 500
_LEAST_EIGENVALUE = 0.01


@contextmanager
def aligned(
    summaries: Sequence[Summary],
    settings: PoolSettings,
    threads: int,
    *,
    by_marker: bool = False,
    scratch: Path | None = None,
) -> Iterator["AlignedStudy"]:
    """Read the cohorts that are not excluded. What does not fit in memory goes to `scratch`.

    `by_marker` matches variants by ID and alleles even where there are positions, as METAL does.
    Blocks then come in no useful order.
    """
    included = [summary for summary in summaries if not summary.settings.exclude]
    _check_cohorts(included, settings)
    chromosomes = Chromosomes()
    with ExitStack() as stack:
        store = stack.enter_context(closing(RowStore(scratch)))
        genome = None
        if settings.reference:
            genome = stack.enter_context(closing(Genome(settings.reference, chromosomes)))
        yield AlignedStudy(included, settings, threads, by_marker, chromosomes, store, genome)


class AlignedStudy:
    """All cohorts' rows, ready to be aligned as often as needed."""

    def __init__(
        self,
        summaries: Sequence[Summary],
        settings: PoolSettings,
        threads: int,
        by_marker: bool,
        chromosomes: Chromosomes,
        store: RowStore,
        genome: Genome | None,
    ) -> None:
        self.settings, self._threads, self._store, self._genome = settings, threads, store, genome
        self._bases = genome.bases if genome else None
        self.context = Context([summary.name for summary in summaries], chromosomes)
        self.correlation: Floats | None = None
        if settings.correlations:
            self._set_correlation(read_correlations(settings.correlations, self.context.names))
        shared = (chromosomes, genome, by_marker)
        self.cohorts = [
            PooledCohort(
                summary, [SummaryReader(t, settings, *shared) for t in reading.open_tables(summary)]
            )
            for summary in summaries
        ]
        self._table = None
        if settings.frequencies:
            table = SummaryTable(settings.frequencies, "frequencies", SummarySettings())
            self._table = VariantReader(table, *shared)
        self._read()
        if not by_marker:
            self._order_chromosomes()
            place_by_marker(store, threads)
        rows_each = max(PARTITION_ROWS, _PARTITION_ROWS_PER_COHORT * len(self.cohorts))
        self._partitions = store.partitions(rows_each)
        self._survey(check_builds=settings.check_builds and not by_marker)
        self._control_inflation()
        if settings.overlap:
            self._estimate_correlation()

    def map(self, function: Callable[[Block], Result], label: str = "Pooling") -> Iterator[Result]:
        """`function` of each block, in the order of the genome. It runs on several threads."""

        def work(partition: Partition) -> list[tuple[Result, list[tuple[int, str, str, int]]]]:
            return [(function(block), block.counts()) for block in self._blocks(partition)]

        for cohort in self.cohorts:
            cohort.dropped, cohort.chromosomes, cohort.strand_flipped = Counter(), Counter(), 0
        results = map_in_order(work, self._partitions, self._threads)
        with closing(results), Progress(label, len(self._partitions), "regions") as progress:
            for blocks in results:
                for result, counts in blocks:
                    for k, action, detail, count in counts:
                        self.cohorts[k].note(action, detail, count)
                    yield result
                progress.advance(1)

    def _blocks(self, partition: Partition) -> Iterator[Block]:
        rows = partition.load()
        names = ("z", "n") if self.settings.scheme == "sample_size" else ("beta", "standard_error")
        signed, unsigned = (np.asarray(rows[name], np.float64) for name in names)
        for matched in match(rows, self._strands, (signed, unsigned), self._bases):
            oriented = matched.orient(len(self.cohorts), self.settings.min_cohorts, self._additive)
            yield Block(rows, matched.order, oriented, self.context)

    def _read(self) -> None:
        for cohort in self.cohorts:
            cohort.announce()
        reading.refuse_repeats(self.cohorts)
        indices = range(len(self.cohorts))
        runs = map_in_order(lambda k: self.cohorts[k].read(k, self._store), indices, self._threads)
        with Progress("Reading", len(self.cohorts), "cohorts") as progress:
            for own in runs:
                self._store.runs += own
                progress.advance(1)
        reading.refuse_repeats(self.cohorts)
        if self.settings.scheme != "sample_size":
            reading.note_linear_scales(self.cohorts)
        self.coding = reading.common_coding(self.cohorts)
        self._additive = self.coding == "additive"
        for cohort in self.cohorts:
            cohort.remark()
        if self._table:
            self._store.runs += self._store.sorted_runs(len(self.cohorts), self._table)
        self.context.columns = {name for run in self._store.runs for name in run.rows.columns}
        self.context.spellings = self._genome.spellings if self._genome else {}

    def _order_chromosomes(self) -> None:
        """Threads met the unusual chromosomes in any order, but tables list them by name."""
        if (codes := self.context.chromosomes.sort()) is None:
            return
        shifts = (codes - np.arange(len(codes))) << POSITION_BITS
        first_moved = int(np.flatnonzero(shifts)[0]) << POSITION_BITS

        def renumber(rows: Rows) -> None:
            placed = rows["locus"][: np.searchsorted(rows["locus"], UNPLACED)]
            placed += shifts[placed >> POSITION_BITS]

        self._store.rewrite(lambda run: run.last >= first_moved, renumber, self._threads)

    def _survey(self, check_builds: bool) -> None:
        names = self.context.names + ([self._table.table.label] if self._table else [])
        unknown, counts = strands.unknown_strands(len(names)), strands.Survey.empty(len(names))

        def work(partition: Partition) -> strands.Survey:
            own = strands.Survey.empty(len(names))
            for matched in match(partition.load(text=False), unknown, None, self._bases):
                own += strands.survey(matched, with_genome=self._genome is not None)
            return own

        for own in map_in_order(work, self._partitions, self._threads):
            counts += own
        if check_builds and self._genome:
            builds.check_against_genome(counts, names, self._genome.path)
        if check_builds:
            builds.check_builds(counts, self._store.runs, names, self._threads)
        builds.check_matches(counts, self._store.runs, self.context.names, refuse=check_builds)
        self.variants = counts.variants
        self._strands = strands.judge(counts, len(self.cohorts) if self._table else None)
        for cohort, strand in zip(self.cohorts, self._strands, strict=False):
            cohort.strand = Strand(strand)
            if strand == Strand.FLIPPED:
                log.info("%s: the file is on the other strand, and is flipped.", cohort.name)
            elif strand == Strand.MIXED:
                log.warning(
                    "%s: the file mixes strands, so its A/T and C/G SNPs are placed by frequency, "
                    "or dropped where that is near a half.",
                    cohort.name,
                )

    def _control_inflation(self) -> None:
        estimate = self.settings.genomic_control in ("cohorts", "both")
        for cohort in self.cohorts:
            estimated = cohort.genomic_lambda if estimate and cohort.genomic_lambda > 1 else 1.0
            cohort.inflation = max(cohort.summary.settings.inflation or estimated, 1.0)
        if any(cohort.inflation != 1 for cohort in self.cohorts):
            self.context.inflation = np.array([cohort.inflation for cohort in self.cohorts])

    def _estimate_correlation(self) -> None:
        moments = sum(self.map(lambda block: overlap.null_moments(block.z()), "Overlap"))
        assert isinstance(moments, np.ndarray)
        for j, k in np.argwhere((moments[0] > 0) & (moments[0] < _LEAST_NULL_VARIANTS)):
            raise InputError(
                f"{self.context.names[j]} has only {moments[0, j, k]:.0f} null variants"
                f"{f' in common with {self.context.names[k]}' if j != k else ''}, and estimating "
                f"overlap needs {_LEAST_NULL_VARIANTS}. Give the cohorts' correlations with "
                "--correlations FILE (`correlations`)."
            )
        self._set_correlation(overlap.null_correlation(moments))

    def _set_correlation(self, correlation: Floats) -> None:
        if np.linalg.eigvalsh(correlation)[0] < _LEAST_EIGENVALUE:
            j, k = divmod(int(np.abs(np.triu(correlation, 1)).argmax()), len(correlation))
            raise InputError(
                "The cohorts' correlations leave one of them with nothing of its own; the highest "
                f"is {correlation[j, k]:.2f}, of {self.context.names[j]} and "
                f"{self.context.names[k]}. Check them, or leave one out with --exclude (`exclude`)."
            )
        self.correlation = correlation


def _check_cohorts(summaries: Sequence[Summary], settings: PoolSettings) -> None:
    if not summaries:
        raise InputError("There is no cohort to pool. Give a summary file that is not excluded.")
    if len(summaries) > MAX_COHORTS:
        raise InputError(
            f"{len(summaries):,} cohorts are more than the {MAX_COHORTS:,} that can be pooled at "
            "once. Give each cohort's files by chromosome as one name with {chrom} in it."
        )
    if len(summaries) < settings.min_cohorts:
        raise InputError(
            f"`min_cohorts` is {settings.min_cohorts}, but there are {len(summaries)}. Lower it."
        )
    name, count = Counter(summary.name for summary in summaries).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{name} is given {count} times. Give the same file once, and each cohort its own name."
        )
