"""Joins the workflow's chunks into result tables."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from metalloy.errors import InputError
from metalloy.formats.chunks import Chunk, DamagedChunk, TableKey
from metalloy.steps.output import result_tables

# Each open table costs a file handle, a thread and a batch of rows.
_TABLES_AT_ONCE = 32


def gather(chunks: Sequence[Path], outs: Mapping[TableKey, Path], threads: int = 1) -> None:
    """Write the tables `outs` from `chunks`, which come in order of position.

    A damaged chunk is deleted, so that the same command again redoes just that one.
    """
    waiting = iter(outs.items())
    try:
        while group := dict(islice(waiting, _TABLES_AT_ONCE)):
            _gather(chunks, group, threads)
    except DamagedChunk as damage:
        damage.path.unlink()
        raise InputError(f"{damage} It has been removed: run again to redo it.") from damage


def _gather(chunks: Sequence[Path], outs: Mapping[TableKey, Path], threads: int) -> None:
    with result_tables(outs, threads) as tables:
        for path in chunks:
            with closing(Chunk(path)) as chunk:
                for key in filter(chunk.sidecars.__contains__, tables):
                    for batch in chunk.batches(key):
                        tables[key].write(batch)
                    earlier, sidecar = tables[key].sidecar.get("variants", {}), chunk.sidecars[key]
                    tables[key].sidecar = sidecar | {"variants": _add(earlier, sidecar["variants"])}
        for (trait, cohort), table in tables.items():
            if not table.sidecar:
                raise InputError(
                    f"No chunk holds {trait} in {cohort or 'the joint fit'}. Check the names."
                )


def _add(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """The sums of two nested sets of counts."""
    sums = dict(first)
    for name, value in second.items():
        nested = isinstance(value, dict)
        sums[name] = _add(sums.get(name, {}), value) if nested else sums.get(name, 0) + value
    # Reasons come in alphabetical order, whichever chunk met them first.
    return sums if "read" in sums else dict(sorted(sums.items()))
