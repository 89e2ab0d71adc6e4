"""What a run through Slurm needs beyond Snakemake's executor plugin."""

import getpass
import logging
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from metalloy.errors import InputError
from metalloy.workflow.bundle import PROFILES

log = logging.getLogger(__name__)

_PROFILE = PROFILES / "slurm"
_JOB_NAME = "metalloy"
_NAME = re.compile(r"[\w.@+-]+(,[\w.@+-]+)*", re.ASCII)
# The plugin polls up to 180 s apart, and waits for ever for a job that squeue has forgotten.
_LEAST_JOB_AGE = 240
_CANCEL_SECONDS = 120


def require_plain_paths(*paths: str | Path) -> None:
    """Cluster executors paste these paths into shell commands, with little or no quoting."""
    for path in map(str, (*paths, PROFILES)):
        if found := re.search(r"""[$`"'\\%!\x00-\x1f]""", path):
            raise InputError(
                f"{path}: a cluster's shell would misread the {found[0]!r} in this path. Choose "
                "another folder."
            )
    if found := re.search(r"[^\w./+@=:,-]", sys.executable):
        raise InputError(
            f"{sys.executable}: a cluster's shell would misread the {found[0]!r} in this path. "
            "Install metalloy in another folder."
        )


def slurm_arguments(account: str | None, partition: str | None) -> list[str]:
    arguments = ["--profile", str(_PROFILE), "--slurm-jobname-prefix", _JOB_NAME]
    given = {"account": account, "partition": partition}
    for option, name in given.items():
        if name and not _NAME.fullmatch(name):
            raise InputError(f"{name!r} is not the name of a Slurm {option}. Check --{option}.")
    age = re.search(r"MinJobAge\s*=\s*(\d+)", _ask("scontrol", "show", "config"))
    if age and 0 < int(age[1]) < _LEAST_JOB_AGE:
        arguments += ["--slurm-status-command", "sacct"]
    # Quoted, since Snakemake evaluates resources as Python.
    resources = [f"slurm_{option}={name!r}" for option, name in given.items() if name]
    return [*arguments, "--default-resources", *resources] if resources else arguments


def slurm_environment() -> dict[str, str]:
    """Puts the profile's wrappers in front of Slurm's commands."""
    path = os.environ.get("PATH", os.defpath)
    return {
        "PATH": f"{_PROFILE / 'bin'}{os.pathsep}{path}",
        "METALLOY_PATH": path,
        "METALLOY_SLURM_CONF": os.environ.get("SLURM_CONF", ""),
    }


def cancel_leftovers(outdir: Path) -> None:
    """End the jobs of a killed run in this folder, which would race with the new run's."""
    if not (jobs := _jobs_in(outdir)):
        return
    log.warning("Cancelling what a killed run left in the queue: %s.", ", ".join(jobs))
    subprocess.run(["scancel", *jobs], check=False)
    deadline = time.monotonic() + _CANCEL_SECONDS
    while jobs := _jobs_in(outdir):
        if time.monotonic() > deadline:
            raise InputError(f"Slurm has not ended the jobs {', '.join(jobs)}. Run again later.")
        time.sleep(1)


def _jobs_in(outdir: Path) -> list[str]:
    listing = _ask("squeue", "--noheader", "--user", getpass.getuser(), "--format", "%i|%j|%Z")
    rows = (line.split("|", 2) for line in listing.splitlines() if line.count("|") >= 2)
    return [
        job
        for job, name, place in rows
        if name.startswith(f"{_JOB_NAME}_") and place == str(outdir)
    ]


def _ask(*command: str) -> str:
    if not shutil.which(command[0]):
        raise InputError(
            f"Slurm's {command[0]} is not on the PATH. Run on the cluster's login node, or drop "
            "--profile to run here."
        )
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise InputError(f"Slurm does not answer: {done.stderr.strip()}. Check it with `sinfo`.")
    return done.stdout
