"""Run the chosen parts, and write each table as it is finished."""

import dataclasses
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import polars as pl

from metalloy.formats.tables import write_table
from metalloy.formats.threads import one_blas_thread
from metalloy.settings import available_threads
from metalloy.settings.keywords import with_keywords
from metalloy.settings.reproduce import ReproduceSettings
from metalloy.steps.reproduce import beta_blocker, chen_binary, chen_continuous, lin_zeng
from metalloy.steps.reproduce.tables import Run, Table, citation

log = logging.getLogger(__name__)

_PARTS = {
    "beta-blocker": beta_blocker.tables,
    "lin-zeng": lin_zeng.tables,
    "chen-continuous": chen_continuous.tables,
    "chen-binary": chen_binary.tables,
}


@one_blas_thread
def reproduce(folder: str | Path, *, threads: int | None = None, **options: Any) -> pl.DataFrame:
    """Write a table for each published one to `folder`; `options` are `ReproduceSettings`.

    Returns the rows of summary.tsv, which is written last: each table's values and misses.
    """
    settings = with_keywords(ReproduceSettings, options)
    summary_path = Path(folder) / "summary.tsv"
    summary_path.unlink(missing_ok=True)
    sidecar = {"settings": dataclasses.asdict(settings)}
    outcomes: list[dict[str, Any]] = []
    with ThreadPoolExecutor(threads or available_threads()) as pool:
        run = Run(settings.full, settings.seed, pool.map)
        for part in dict.fromkeys(settings.parts or _PARTS):
            log.info("Recomputing %s", part)
            outcomes += (_write(table, Path(folder), sidecar) for table in _PARTS[part](run))
    summary = pl.DataFrame(outcomes, schema_overrides={"largest_share_of_tolerance": pl.Float64})
    write_table(summary, summary_path, sidecar)
    return summary


def _write(table: Table, folder: Path, sidecar: dict[str, Any]) -> dict[str, Any]:
    rows = table.judged()
    write_table(rows, folder / f"{table.name}.tsv", sidecar | {"source": citation(table.source)})
    misses = int((rows["verdict"] == "miss").sum())
    share = ((rows["ours"] - rows["published"]).abs() / rows["tolerance"]).max()
    outcome = "qualitative" if share is None else f"{misses} beyond tolerance"
    log.info("%s: %d values, %s (%s design)", table.name, len(rows), outcome, table.design)
    return {
        "table": table.name,
        "design": table.design,
        "values": len(rows),
        "misses": misses,
        "largest_share_of_tolerance": share,
    }
