"""Which tables share a pass over the genotypes.

Tables of one data set are fitted together, so that it is decoded once. A table stays in the batch
in which it was finished or begun, and only new or changed ones form a new batch: a late cohort or
a changed trait refits no other.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from metalloy.steps.analysis import Analysis
from metalloy.steps.source import Source
from metalloy.workflow.jobs import Job, Plan, job_key

# All of a batch's models are in memory at once. These many values take about 2 GB.
MAX_DESIGN_VALUES = 60_000_000
MAX_ANALYSES = 1_000


@dataclass(frozen=True)
class Table:
    """A cohort's table for one trait or, without `cohort`, the trait's joint table."""

    trait: str
    cohort: str | None
    analyses: tuple[Analysis, ...]
    digest: str

    @property
    def path(self) -> str:
        name = "joint" if self.cohort is None else f"cohorts/{self.cohort}"
        return result_path(self.trait, f"{name}.tsv.gz")

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(dict.fromkeys(analysis.source for analysis in self.analyses))


@dataclass
class Batch:
    tables: list[Table]
    # The job of an earlier run whose key and chunks it keeps.
    earlier: Job | None = None

    @property
    def analyses(self) -> list[Analysis]:
        return [analysis for table in self.tables for analysis in table.analyses]

    def key(self, name: str, chunks: int) -> str:
        if self.earlier:
            return self.earlier.key
        return job_key(name, sorted(table.digest for table in self.tables), chunks)


def result_path(trait: str, name: str) -> str:
    """With ./, since a trait that starts with a dash would be taken for an option."""
    return f"./{trait}/{name}"


def batches(tables: Sequence[Table], earlier: Plan, outdir: Path) -> list[Batch]:
    finished: dict[str, Job] = {}
    begun: dict[str, Job] = {}
    for gather in earlier.of_stage("gather"):
        fit = earlier.jobs[gather.needs[0]]
        if (outdir / gather.outputs[0]).exists():
            finished |= dict.fromkeys(fit.members, fit)
        elif any((outdir / chunk).exists() for chunk in fit.outputs):
            begun |= dict.fromkeys(fit.members, fit)
    kept: dict[tuple, Batch] = {}
    new = defaultdict(list)
    for table in tables:
        fit_of = finished if table.digest in finished and (outdir / table.path).exists() else begun
        if job := fit_of.get(table.digest):
            kept.setdefault((job.key,), Batch([], job)).tables.append(table)
        else:
            new[table.sources].append(table)
    return [*kept.values(), *(batch for group in new.values() for batch in _within_limits(group))]


def _within_limits(tables: list[Table]) -> Iterator[Batch]:
    batch, analyses, values = Batch([]), 0, 0
    for table in tables:
        size = sum(design_values(analysis) for analysis in table.analyses)
        analyses, values = analyses + len(table.analyses), values + size
        if batch.tables and (analyses > MAX_ANALYSES or values > MAX_DESIGN_VALUES):
            yield batch
            batch, analyses, values = Batch([]), len(table.analyses), size
        batch.tables.append(table)
    yield batch


def design_values(analysis: Analysis) -> int:
    """The covariates, with the intercept and a few working columns."""
    return analysis.n * (len(analysis.covariate_names) + 4)
