"""The jobs of a run. Every cluster job reads them again, so this imports next to nothing.

A job's key holds a digest of all that decides its results, and Snakemake tracks only an empty
receipt of that name. The results themselves are replaced by the steps' own atomic writes, so a
job that fails leaves the earlier ones as they were. Paths are relative to the output folder.
"""

import dataclasses
import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from metalloy import __version__
from metalloy.formats.atomic import atomic_path

WORK = ".work"
CATALOGUES = f"{WORK}/catalogues"
CHUNKS = f"{WORK}/chunks"
INPUTS = f"{WORK}/inputs"
RECEIPTS = f"{WORK}/done"
LOGS = "logs"


@dataclass(frozen=True)
class Cost:
    """What a job, or each of its chunks, is expected to use."""

    cpu_seconds: float
    memory_mb: float
    disk_mb: float = 0.0
    threads: int = 1


@dataclass(frozen=True)
class Job:
    stage: str
    key: str
    label: str
    arguments: list[str]
    cost: Cost
    # The keys of the jobs that come first.
    needs: list[str] = field(default_factory=list)
    products: list[str] = field(default_factory=list)
    # Above 0, the job runs once for each, and leaves chunks instead of a receipt.
    chunks: int = 0
    # For a job with chunks, the digests of the tables that they hold.
    members: list[str] = field(default_factory=list)
    takes_threads: bool = True

    @property
    def outputs(self) -> list[str]:
        if self.chunks:
            return [f"{CHUNKS}/{self.stage}/{self.key}/{chunk}" for chunk in range(self.chunks)]
        return [f"{RECEIPTS}/{self.stage}/{self.key}"]

    def command(self, threads: int, chunk: int = 0) -> list[str]:
        """The arguments of `metalloy`."""
        words = [*self.arguments, *(["--threads", threads] if self.takes_threads else [])]
        if self.chunks:
            words += ["--chunk", chunk, "--chunks", self.chunks, "--out", self.outputs[chunk]]
        return [str(word) for word in words]


class Plan:
    """Jobs by key, each after those that it needs."""

    def __init__(self, jobs: Iterable[Job] = ()) -> None:
        self.jobs = {job.key: job for job in jobs}

    def add(self, job: Job) -> Job:
        return self.jobs.setdefault(job.key, job)

    def of_stage(self, stage: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.stage == stage]

    @property
    def goals(self) -> list[Job]:
        """The jobs that write results. The others run only if one of these needs them."""
        return [job for job in self.jobs.values() if job.stage != "catalogue" and not job.chunks]

    @property
    def diagnostics(self) -> list[str]:
        return [job.products[0] for job in self.of_stage("report")]

    def pending(self, outdir: Path) -> dict[str, int]:
        """By key, how many times each unfinished job is still to run."""
        runs: dict[str, int] = {}

        def visit(job: Job) -> None:
            missing = sum(not (outdir / path).exists() for path in job.outputs)
            lost = not all((outdir / path).exists() for path in job.products)
            outdated = any(key in runs and self.jobs[key].stage != "catalogue" for key in job.needs)
            if job.key not in runs and (missing or lost or outdated):
                runs[job.key] = missing or 1
                for key in job.needs:
                    visit(self.jobs[key])

        for goal in self.goals:
            visit(goal)
        return {key: runs[key] for key in self.jobs if key in runs}

    def save(self, path: Path) -> None:
        with atomic_path(path) as temporary:
            temporary.write_text(json.dumps(list(map(dataclasses.asdict, self.jobs.values()))))

    @classmethod
    def load(cls, path: Path) -> "Plan":
        """Empty if the file is absent, damaged or of another layout, so that work is redone."""
        try:
            stored = json.loads(path.read_text())
            return cls(Job(**job | {"cost": Cost(**job["cost"])}) for job in stored)
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, KeyError):
            return cls()


def job_key(name: str, *facts: Any) -> str:
    """Readable in the names of logs, and safe in any shell or scheduler."""
    digest = hashlib.sha256(repr((__version__, name, facts)).encode()).hexdigest()[:16]
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', name)[:40]}-{digest}"
