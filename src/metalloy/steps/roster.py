"""Which rows of a phenotype table are which genotyped samples, and in which cohort."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.formats.phenotypes.ids import match_ids, read_sample_list, show_ids
from metalloy.formats.phenotypes.table import Column, Phenotypes
from metalloy.formats.phenotypes.values import sexes
from metalloy.models.base import Indices
from metalloy.settings.analysis import Cohort
from metalloy.steps.left_out import sift
from metalloy.steps.source import Source

log = logging.getLogger(__name__)

MAX_COHORTS = 2_000
# The share of the shorter list of IDs that the other must hold.
_LEAST_OVERLAP = 0.5


@dataclass(frozen=True)
class Roster:
    """One cohort's samples, in the order of the genotypes."""

    name: str
    samples: Indices
    rows: Indices
    sex: NDArray[np.int8]
    left_out: dict[str, int]
    without_cohort: int


def rosters(name: str, cohort: Cohort, source: Source, table: Phenotypes) -> list[Roster]:
    """The cohort called `name`, or those that its `cohort_column` holds, sorted by name."""
    sample_of_row = _join(table, source, cohort)
    reasons = {"no_genotypes": sample_of_row < 0}
    if cohort.keep:
        reasons["not_in_keep_list"] = ~_listed(cohort.keep, table, source, sample_of_row)
        if (reasons["not_in_keep_list"] | reasons["no_genotypes"]).all():
            raise InputError(
                f"{cohort.keep} names no sample that has genotypes and phenotypes, such as "
                f"{show_ids(table.ids.filter(sample_of_row >= 0))}. Write IID or FID IID a line."
            )
    if cohort.remove:
        reasons["in_remove_list"] = _listed(cohort.remove, table, source, sample_of_row)
    sex = np.zeros(len(table.ids), dtype=np.int8)
    if cohort.sex_column:
        sex = sexes(table.columns[cohort.sex_column])

    members = {name: np.arange(len(table.ids))}
    if cohort.cohort_column:
        members = _members(table.columns[cohort.cohort_column])
    without_cohort = len(table.ids) - sum(map(len, members.values()))
    found = []
    for label, rows in members.items():
        rows, left_out = sift(rows, reasons)
        rows = rows[np.argsort(sample_of_row[rows])]
        found.append(Roster(label, sample_of_row[rows], rows, sex[rows], left_out, without_cohort))
    return found


def _join(table: Phenotypes, source: Source, cohort: Cohort) -> Indices:
    """For each row of the table, its sample in the genotypes or -1."""
    samples = source.data.samples
    sample_of_row = match_ids(table.ids, samples)
    matched = int((sample_of_row >= 0).sum())
    shorter = min(len(samples), len(table.ids))
    if matched < shorter:
        unmatched = samples.filter(~np.isin(np.arange(len(samples)), sample_of_row))
        problem = (
            f"Only {matched} sample IDs are in both {table.source} ({len(table.ids)} samples) and "
            f"{source} ({len(samples)}). The phenotypes alone have "
            f"{show_ids(table.ids.filter(sample_of_row < 0))}; the genotypes alone have "
            f"{show_ids(unmatched)}. IDs are compared as text, and must name one sample each."
        )
        if not matched or (matched < _LEAST_OVERLAP * shorter and not cohort.keep):
            raise InputError(
                f"{problem} Mend the IDs, or name their column with `sample_column`. If the "
                "overlap is right, list the shared samples in a `keep` file (--keep)."
            )
        log.warning("%s", problem)
    return sample_of_row


def _listed(
    path: Path, table: Phenotypes, source: Source, sample_of_row: Indices
) -> NDArray[np.bool_]:
    """Which rows a sample list names, by their IDs in the table or in the genotypes."""
    ids = read_sample_list(path)
    as_rows, as_samples = match_ids(ids, table.ids), match_ids(ids, source.data.samples)
    if (unknown := (as_rows < 0) & (as_samples < 0)).any():
        examples = show_ids(ids.filter(unknown))
        log.warning("%s: %d IDs match no single sample, such as %s.", path, unknown.sum(), examples)
    by_sample = np.isin(sample_of_row, as_samples[as_samples >= 0])
    return by_sample | np.isin(np.arange(len(sample_of_row)), as_rows)


def _members(column: Column) -> dict[str, Indices]:
    labels = column.text.replace("-9", None)
    if labels.null_count() == len(labels):
        raise column.error("no row names a cohort. Fill in the column, or choose another.")
    if labels.null_count():
        log.warning(
            "%s: %d samples have no %s and are left out, the first in row %d.",
            *(column.source, labels.null_count(), column.name),
            column.lines.filter(labels.is_null())[0],
        )
    frame = pl.DataFrame({"label": labels}).with_row_index("row").drop_nulls()
    groups = frame.group_by("label").agg("row").sort("label")
    if len(groups) > MAX_COHORTS:
        raise column.error(
            f"{len(groups)} cohorts, and the limit is {MAX_COHORTS}. Check `cohort_column`."
        )
    return {label: np.array(rows, dtype=np.intp) for label, rows in groups.iter_rows()}
