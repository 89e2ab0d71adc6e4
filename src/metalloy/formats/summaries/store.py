"""All cohorts' rows in sorted runs, in memory or on disk, to be taken out by range of loci."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.formats.summaries.rows import Rows, Slice, join
from metalloy.formats.threads import map_in_order

MEMORY_BYTES = 768 << 20
RUN_ROWS = 1 << 19
_FENCE_EVERY = 128
_ALIGNMENT = 64
_REUSED_BYTES = 31 << 20


class _Spilled:
    """An array in the spill file, whose slices are read when they are asked for."""

    def __init__(self, file: IO[bytes], offset: int, like: NDArray) -> None:
        self._file, self._offset = file, offset
        self._dtype, self._length = like.dtype, len(like)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, part: slice) -> NDArray:
        start, stop, _ = part.indices(self._length)
        size = self._dtype.itemsize
        content = os.pread(self._file.fileno(), (stop - start) * size, self._offset + start * size)
        return np.frombuffer(content, self._dtype)

    def __setitem__(self, whole: slice, array: NDArray) -> None:
        content, done = np.ascontiguousarray(array).data.cast("B"), 0
        while done < len(content):
            done += os.pwrite(self._file.fileno(), content[done:], self._offset + done)


@dataclass
class Run:
    """Rows of one cohort, sorted by locus. `fences` is a regular sample of their loci."""

    cohort: int
    rows: Rows
    fences: NDArray[np.int64]
    last: int

    def load(self) -> Rows:
        """A copy in memory."""
        return join([Slice.whole(self.rows)], list(self.rows.columns))


class Partition(NamedTuple):
    """Every row within a range of loci, by cohort."""

    slices: list[Slice]
    cohorts: list[int]

    def load(self, text: bool = True) -> Rows:
        rows = join(self.slices, text=text)
        sizes = [part.stop - part.start for part in self.slices]
        rows.columns["cohort"] = np.repeat(np.array(self.cohorts, np.int32), sizes)
        return rows


class RowStore:
    """Rows beyond MEMORY_BYTES go to a nameless file in `folder`, which goes with the process."""

    def __init__(self, folder: Path | None = None) -> None:
        self.runs: list[Run] = []
        self._folder = folder
        self._file: IO[bytes] | None = None
        # One allocation gets huge pages, which fill much faster. It costs nothing until written.
        self._memory = np.empty(MEMORY_BYTES, np.uint8)
        # Once glibc has freed a block this large, it keeps smaller ones for reuse, where it would
        # otherwise hand each batch's arrays back to the system and fault them in again.
        np.empty(_REUSED_BYTES, np.uint8)
        self._held = self._written = 0
        self._lock = threading.Lock()

    def close(self) -> None:
        self.runs, self._memory = [], self._memory[:0].copy()
        if self._file:
            self._file.close()

    def sorted_runs(self, cohort: int, batches: Iterable[Rows]) -> Iterator[Run]:
        """Store batches. The caller puts the runs in `runs`, in the order of the cohorts."""
        unsorted: list[Slice] = []
        for rows in batches:
            # Unsorted rows are gathered into long runs, since every partition visits each.
            in_order = _is_sorted(rows)
            if unsorted and (in_order or sum(part.stop for part in unsorted) >= RUN_ROWS):
                yield self._run(cohort, _drain(unsorted))
            if in_order:
                yield self._run(cohort, rows)
            else:
                unsorted.append(Slice.whole(rows))
        if unsorted:
            yield self._run(cohort, _drain(unsorted))

    def rewrite(
        self, which: Callable[[Run], bool], change: Callable[[Rows], None], threads: int
    ) -> None:
        """Let `change` give the rows of some runs new loci."""

        def rewritten(index: int) -> None:
            run = self.runs[index]
            rows = run.load()
            change(rows)
            self.runs[index] = self._run(run.cohort, rows, place=run.rows)

        list(map_in_order(rewritten, [i for i, run in enumerate(self.runs) if which(run)], threads))

    def partitions(self, rows_each: int) -> list[Partition]:
        """Ascending ranges of loci with about that many rows. No locus is split."""
        fences = np.sort(np.concatenate([run.fences for run in self.runs]))
        step = max(1, rows_each // _FENCE_EVERY)
        bounds = np.unique(fences[step::step])
        partitions = [Partition([], []) for _ in range(len(bounds) + 1)]
        for run in self.runs:
            inner = np.searchsorted(run.rows["locus"][:], bounds)
            cuts = np.concatenate([[0], inner, [len(run.rows)]])
            text_cuts = np.where(cuts > 0, run.rows["text_end"][:][cuts - 1], 0)
            for i in np.flatnonzero(np.diff(cuts)):
                edges = (*cuts[i : i + 2].tolist(), *text_cuts[i : i + 2].tolist())
                partitions[i].slices.append(Slice(run.rows, *edges))
                partitions[i].cohorts.append(run.cohort)
        return [partition for partition in partitions if partition.slices]

    def _run(self, cohort: int, rows: Rows, place: Rows | None = None) -> Run:
        """Sort `rows` and copy them to a new `place`, or over the rows that they came from."""
        if not _is_sorted(rows):
            rows = rows.take(_stable_order(rows["locus"]))
        try:
            if place is None:
                columns = {name: self._room_for(column) for name, column in rows.columns.items()}
                place = Rows(columns, self._room_for(rows.text))
            place.text[:] = rows.text
            for name, column in place.columns.items():
                column[:] = rows[name]
        except OSError as error:
            raise InputError(
                f"{self._folder or tempfile.gettempdir()}: rows that do not fit in memory cannot "
                f"be written here ({error.strerror}). Free some space, or write to another folder."
            ) from error
        return Run(cohort, place, rows["locus"][::_FENCE_EVERY].copy(), int(rows["locus"][-1]))

    def _room_for(self, array: NDArray) -> NDArray | _Spilled:
        size = -(-array.nbytes // _ALIGNMENT) * _ALIGNMENT
        with self._lock:
            if self._held + size <= len(self._memory):
                start, self._held = self._held, self._held + size
                return self._memory[start : start + array.nbytes].view(array.dtype)
            if self._file is None:
                self._file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
            start, self._written = self._written, self._written + size
            return _Spilled(self._file, start, array)


def _is_sorted(rows: Rows) -> bool:
    return not np.any(rows["locus"][1:] < rows["locus"][:-1])


def _drain(waiting: list[Slice]) -> Rows:
    """Join the batches into plain columns, and let go of them."""
    names = list({name: None for part in waiting for name in part.rows.columns})
    joined = join(waiting, names)
    waiting.clear()
    return Rows(dict(joined.columns), joined.text)


def _stable_order(loci: NDArray[np.int64]) -> NDArray[np.int64]:
    """A stable argsort. With room for the row in each key, numpy's much faster sort does it."""
    bits, lowest = len(loci).bit_length(), int(loci.min())
    if (int(loci.max()) - lowest).bit_length() + bits > 63:
        return np.argsort(loci, kind="stable")
    keys = loci - lowest
    keys <<= bits
    keys |= np.arange(len(loci))
    keys.sort()
    keys &= (1 << bits) - 1
    return keys
