"""The output folder: one run at a time, and no trust in what a killed run may have left."""

import fcntl
import logging
import os
import shutil
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from metalloy.errors import InputError
from metalloy.formats.atomic import atomic_path
from metalloy.workflow.jobs import CATALOGUES, CHUNKS, INPUTS, LOGS, RECEIPTS, WORK, Plan

log = logging.getLogger(__name__)

PLAN = f"{WORK}/plan.json"
# The plan of the last run that started a job. Dry runs leave it alone.
STARTED = f"{WORK}/started.json"
_PROBE_BYTES = 4096


@contextmanager
def locked(outdir: Path) -> Iterator[None]:
    """The system releases the lock when its holder dies, so there is never one to remove."""
    require_writable(outdir / WORK)
    with (outdir / WORK / "lock").open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise InputError(
                f"{outdir}: another run is using this folder ({lock.read()}). Wait for it or end "
                "it, or choose another `outdir`."
            ) from None
        except OSError:
            log.warning("%s cannot be locked. Start no second run in it meanwhile.", outdir)
        lock.truncate(0)
        lock.write(f"process {os.getpid()} on {socket.gethostname()}")
        lock.flush()
        yield


def require_writable(folder: Path) -> None:
    """Raise the `InputError` of a full disk or a closed folder."""
    probe = folder / ".metalloy-probe"
    try:
        with atomic_path(probe) as temporary:
            temporary.write_bytes(bytes(_PROBE_BYTES))
    except InputError as error:
        raise InputError(str(error).replace(str(probe), str(folder))) from error
    probe.unlink(missing_ok=True)


@contextmanager
def staged(
    outdir: Path, plan: Plan, inputs: Mapping[str, Callable[[Path], None]]
) -> Iterator[None]:
    """Lay out what the jobs read. That holds individual data, and goes when the run ends."""
    pending = [plan.jobs[key] for key in plan.pending(outdir)]
    folders = {(outdir / path).parent for job in pending for path in job.products}
    for folder in sorted({outdir / LOGS, *folders}):
        require_writable(folder)
    # Outputs appear whole or not at all, so Snakemake's doubts about a killed run are needless.
    for records in ("locks", "incomplete", "metadata"):
        _remove(outdir / ".snakemake" / records)
    for job in plan.jobs.values():
        if not all((outdir / path).exists() for path in job.products):
            _remove(outdir / job.outputs[0])
    plan.save(outdir / PLAN)
    try:
        for path, write in inputs.items():
            write(outdir / path)
        yield
    finally:
        _remove(outdir / INPUTS)


def begin(outdir: Path) -> None:
    """Just before the first job, drop what earlier plans and killed jobs left behind."""
    plan = Plan.load(outdir / PLAN)
    pending = plan.pending(outdir)
    wanted = {outdir / path for job in plan.jobs.values() for path in (*job.outputs, *job.products)}
    unfinished = {key for job in pending for key in plan.jobs[job].needs}
    for path in (*outdir.glob(f"{RECEIPTS}/*/*"), *outdir.glob(f"{CATALOGUES}/*")):
        if path not in wanted:
            _remove(path)
    for path in outdir.glob(f"{CHUNKS}/*/*"):
        if path.name not in unfinished:
            _remove(path)
    written = {path.parent for path in wanted} | {outdir / WORK}
    for path in {path for folder in written for path in folder.rglob(".partial-*")}:
        _remove(path)
    plan.save(outdir / STARTED)


def outdated_results(outdir: Path, plan: Plan) -> list[Path]:
    """What the last run wrote and this one no longer asks for. It is the user's to delete."""
    earlier, now = (
        {path for job in each.goals for path in job.products if path.endswith((".gz", ".html"))}
        for each in (Plan.load(outdir / STARTED), plan)
    )
    return [outdir / path for path in sorted(earlier - now) if (outdir / path).exists()]


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
