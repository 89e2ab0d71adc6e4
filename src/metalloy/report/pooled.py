"""What `pool` recorded beside its table."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from metalloy.errors import InputError
from metalloy.formats.summaries.paths import estimates_path
from metalloy.formats.tables import read_sidecar, sidecar_path
from metalloy.report.evidence import CohortRecord, Matrix


@dataclass(frozen=True)
class Pooled:
    sidecar: dict[str, Any]
    cohorts: list[CohortRecord]
    rows_path: Path

    @property
    def rows(self) -> pl.LazyFrame:
        """One row for each cohort, at a sample of variants and at all strong ones."""
        return pl.scan_parquet(self.rows_path, glob=False)

    @property
    def names(self) -> list[str]:
        return [cohort.name for cohort in self.cohorts]

    @property
    def settings(self) -> dict[str, Any]:
        return self.sidecar["settings"]

    @property
    def correlation(self) -> Matrix | None:
        """Between the cohorts, if pooling was corrected for shared samples."""
        given = self.sidecar["correlation"]
        return None if given is None else np.array(given)

    @property
    def excluded(self) -> list[str]:
        return self.sidecar["excluded"]


def open_pooled(meta: Path) -> Pooled:
    sidecar, estimates = read_sidecar(meta), estimates_path(meta)
    for path, found in (
        (sidecar_path(meta), "cohorts" in sidecar),
        (estimates, estimates.is_file()),
    ):
        if not found:
            raise InputError(
                f"{path}: missing, or not from `metalloy pool`. The report needs this file beside "
                f"{meta.name}: copy it along with the table, or pool again."
            )
    scheme = {"by_sample_size": sidecar["settings"]["scheme"] == "sample_size"}
    cohorts = [_record(cohort | scheme) for cohort in sidecar["cohorts"]]
    return Pooled(sidecar, cohorts, estimates)


def _record(cohort: dict[str, Any]) -> CohortRecord:
    names = (field.name for field in dataclasses.fields(CohortRecord))
    return CohortRecord(**{name: cohort[name] for name in names if cohort.get(name) is not None})
