"""Positions for the rows that came without one, from the other files' rows with the same ID."""

import numpy as np
import polars as pl

from metalloy.formats.summaries.codes import UNPLACED, Reason
from metalloy.formats.summaries.loci import Loci, marker_loci
from metalloy.formats.summaries.rows import NO_MARKER, Rows, Slice, join
from metalloy.formats.summaries.store import RowStore, Run
from metalloy.formats.threads import map_in_order

_SEVERAL_LOCI = -1


def placed_markers(run: Run) -> pl.DataFrame:
    """The `marker`, its `key` and the `locus` of the rows that have a position."""
    rows = join([Slice.whole(run.rows)])
    markers = rows.labels()["marker"].fill_null("")
    frame = pl.DataFrame({"marker": markers, "key": marker_loci(markers), "locus": rows["locus"]})
    return frame.filter(pl.col("locus") < UNPLACED)


def place_by_marker(store: RowStore, threads: int) -> None:
    placed = [run for run in store.runs if run.fences[0] < UNPLACED]
    if not placed or not len(keys := _unplaced_keys(store.runs)):
        return

    def look_up(run: Run) -> tuple[Loci, Loci]:
        rows = placed_markers(run).filter(~pl.col("marker").is_in(NO_MARKER)).sort("key")
        own = rows["key"].to_numpy()
        index = np.minimum(np.searchsorted(keys, own), len(keys) - 1)
        wanted = keys[index] == own
        return index[wanted], rows["locus"].to_numpy()[wanted]

    loci = np.zeros(len(keys), np.int64)
    for index, found in map_in_order(look_up, placed, threads):
        new = loci[index] == 0
        loci[index[new]] = found[new]
        loci[index[loci[index] != found]] = _SEVERAL_LOCI

    def place(rows: Rows) -> None:
        lost = np.flatnonzero(rows["locus"] >= UNPLACED)
        index = np.minimum(np.searchsorted(keys, rows["locus"][lost]), len(keys) - 1)
        found = np.where(keys[index] == rows["locus"][lost], loci[index], 0)
        rows["locus"][lost[found > 0]] = found[found > 0]
        unsure = lost[(found == _SEVERAL_LOCI) & (rows["reason"][lost] == Reason.NONE)]
        rows["reason"][unsure] = Reason.AMBIGUOUS_MARKER

    store.rewrite(lambda run: run.last >= UNPLACED, place, threads)


def _unplaced_keys(runs: list[Run]) -> Loci:
    """Sorted and distinct. Merging whenever the backlog has caught up keeps time and memory low."""
    parts = [np.empty(0, np.int64)]
    for run in runs:
        if run.last >= UNPLACED:
            loci = run.rows["locus"][:]
            parts.append(loci[(loci >= UNPLACED) & (run.rows["reason"][:] == Reason.NONE)])
        if sum(map(len, parts[1:])) > len(parts[0]) or run is runs[-1]:
            merged = np.sort(np.concatenate(parts))
            parts = [merged[np.diff(merged, prepend=0) != 0]]
    return parts[0]
