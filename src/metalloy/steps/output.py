"""Collects the results of small blocks into large batches of a table, and counts the variants."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import polars as pl

from metalloy.errors import InputError
from metalloy.formats.tables import TableWriter
from metalloy.models.base import Indices
from metalloy.settings.analysis import Trait
from metalloy.steps.left_out import list_counts, report_counts
from metalloy.steps.results import Columns, count_statuses, result_frame

_BATCH_VARIANTS = 8_192

Key = TypeVar("Key")


class Table(Protocol):
    """A table being written: a result file, or one part of a workflow's chunk."""

    sidecar: dict[str, Any]

    def write(self, frame: pl.DataFrame) -> None: ...


class Result(NamedTuple):
    """`columns` belong to the rows `kept` of `variants`."""

    variants: pl.DataFrame
    kept: Indices
    columns: Columns
    left_out: Counter[str]


class Output:
    def __init__(self, table: Table, trait: Trait) -> None:
        self._table, self._trait = table, trait
        self._results: list[Result] = []
        self._waiting = 0
        self._left_out: Counter[str] = Counter()
        self._statuses: Counter[str] = Counter()

    def add(self, result: Result) -> None:
        self._results.append(result)
        self._left_out += result.left_out
        self._waiting += len(result.variants)
        if self._waiting >= _BATCH_VARIANTS:
            self._flush()

    def finish(self, facts: dict[str, Any], unselected: Counter[str]) -> None:
        """Write what is waiting, and put `facts` and the counts into the sidecar."""
        if self._results:
            self._flush()
        left_out, written = unselected + self._left_out, self._statuses.total()
        counts = {
            "read": written + left_out.total(),
            "written": written,
            "left_out": dict(sorted(left_out.items())),
            "status": dict(sorted(self._statuses.items())),
        }
        self._table.sidecar.update(facts | {"variants": counts | facts.get("variants", {})})

    def _flush(self) -> None:
        frames, kept, columns, _ = zip(*self._results, strict=True)
        starts = np.cumsum([0, *map(len, frames[:-1])])
        rows = np.concatenate([places + start for places, start in zip(kept, starts, strict=True)])
        self._table.write(result_frame(pl.concat(frames), rows, columns, self._trait))
        self._statuses += count_statuses(columns)
        self._results, self._waiting = [], 0


@contextmanager
def result_tables(outs: Mapping[Key, Path], threads: int) -> Iterator[dict[Key, TableWriter]]:
    """A writer for each of `outs`. Once all are written, their counts of variants are logged."""
    with ExitStack() as stack:
        share = max(threads // len(outs), 1)
        tables = {key: stack.enter_context(TableWriter(out, share)) for key, out in outs.items()}
        yield tables
    for table in tables.values():
        report_counts(table.path, table.sidecar)


def require_selected(sidecar: dict[str, Any], unselected: Counter[str]) -> None:
    """Regions or lists that match nothing are a mistake, not a result."""
    if unselected.total() == sidecar["variants"]["read"]:
        reasons = list_counts((+unselected).items())
        raise InputError(
            f"No variant is left to test ({reasons or 'the genotypes hold none'}). Check that the "
            "regions and variant lists use the chromosomes, IDs and build of the genotypes."
        )
