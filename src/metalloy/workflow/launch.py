"""Runs Snakemake on a plan, and turns its output into progress and one message."""

import logging
import os
import re
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from metalloy.errors import InputError
from metalloy.jit import user_cache
from metalloy.steps.progress import Progress
from metalloy.workflow import folder
from metalloy.workflow.bundle import SNAKEFILE
from metalloy.workflow.jobs import LOGS, WORK, Plan

log = logging.getLogger(__name__)

_STEP_DONE = re.compile(r"\d+ of \d+ steps \(")
_NEWS = re.compile(r"SLURM run ID|Job \d+ has been submitted|SLURM-job '|Trying to restart")
_FAILED_LOG = re.compile(rf"log: ({LOGS}/[\w./-]+\.log)")
_LINES_KEPT = 15
_RESUME = "Finished work is kept, and the same command resumes."


def launch(
    outdir: Path, plan: Plan, arguments: Sequence[str], environment: dict[str, str], verbose: bool
) -> None:
    """Raises `InputError` with the failed job's message. `verbose` shows Snakemake's output."""
    command = [sys.executable, "-P", "-m", "metalloy.workflow.supervised", "results"]
    command += ["--snakefile", str(SNAKEFILE), "--scheduler", "greedy"]
    command += ["--rerun-triggers", "mtime", "--drop-metadata", "--nocolor", *arguments]
    command += ["--config", "planned=true"]
    total = sum(plan.pending(outdir).values())
    with subprocess.Popen(
        command,
        cwd=outdir,
        env=os.environ | _caches(outdir) | environment,
        stdin=subprocess.PIPE,
        stdout=None if verbose else subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as snakemake:
        assert snakemake.stderr is not None
        try:
            failed_logs, last_lines = _follow(snakemake.stderr, total, verbose)
            snakemake.wait()
        except KeyboardInterrupt:
            # Snakemake then cancels what it has submitted.
            os.killpg(snakemake.pid, signal.SIGINT)
            snakemake.stderr.read()
            log.warning("Interrupted. %s", _RESUME)
            raise
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(snakemake.pid, signal.SIGKILL)
    if snakemake.returncode:
        raise _failure(outdir, plan, failed_logs, last_lines)


def _caches(outdir: Path) -> dict[str, str]:
    """Where a node cannot write to the home folder, its jobs share a cache in the outdir."""
    return {
        "METALLOY_CACHE": os.environ.get("METALLOY_CACHE") or str(user_cache() / "metalloy"),
        "MPLCONFIGDIR": os.environ.get("MPLCONFIGDIR") or str(user_cache() / "matplotlib"),
        "XDG_CACHE_HOME": str(outdir / WORK / "cache"),
    }


def _follow(lines: Iterable[str], total: int, verbose: bool) -> tuple[list[str], list[str]]:
    """Returns the logs of the jobs that failed, and the last lines that were not shown."""
    failed_logs: list[str] = []
    last: deque[str] = deque(maxlen=_LINES_KEPT)
    with Progress("The run", total, unit="jobs") as progress:
        for line in map(str.rstrip, lines):
            if verbose:
                print(line, file=sys.stderr)
            elif _STEP_DONE.match(line):
                progress.advance(1)
            elif _NEWS.search(line):
                log.info("%s", line.strip().removeprefix("message: "))
            else:
                last.append(line)
            if "check log file" in line and (found := _FAILED_LOG.search(line)):
                failed_logs.append(found[1])
    return failed_logs, list(last)


def _failure(outdir: Path, plan: Plan, failed_logs: list[str], last_lines: list[str]) -> InputError:
    pending = plan.pending(outdir)
    for name in failed_logs:
        path = outdir / name
        if (key := path.name.split(".")[0]) not in pending:
            continue
        text = path.read_text(errors="replace") if path.is_file() else ""
        if message := re.search(r"^Error: (.*)", text, re.MULTILINE | re.DOTALL):
            cause = message[1].strip().replace(" ./", " ").removeprefix("./")
        else:
            folder.require_writable(outdir / WORK)
            killed = "it was ended from outside, as for lack of memory or time"
            cause = f"{text.splitlines()[-1] if 'Traceback' in text else killed}. See {path}."
        return InputError(f"{plan.jobs[key].label} failed in {outdir}: {cause}\n{_RESUME}")
    folder.require_writable(outdir / WORK)
    return InputError(
        "\n".join([*last_lines, f"Snakemake stopped for the reason above. {_RESUME}"])
    )
