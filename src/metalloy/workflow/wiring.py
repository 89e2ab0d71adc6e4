"""What the Snakefile asks of a plan."""

import atexit
import math
import sys
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.io import ancient

from metalloy.errors import InputError
from metalloy.settings import available_threads
from metalloy.workflow import folder
from metalloy.workflow.cluster import require_plain_paths
from metalloy.workflow.jobs import Job, Plan
from metalloy.workflow.logs import repeat_warnings

# Snakemake would give BLAS a job's threads, and polars would take the machine's.
METALLOY = "OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS={threads} {params.python:q} -P -m metalloy"

# Requests leave room for a slower node, and for compiling kernels on a new kind of CPU.
MEMORY_MARGIN = 1.5
TIME_MARGIN = 4
COMPILE_MINUTES = 10
# A stage stays on the login node if none of its jobs is larger than this, nor their sum longer.
TINY_MEMORY_MB = 1_000
TINY_SECONDS = 20
TINY_STAGE_SECONDS = 300


class Wiring:
    """Its methods that take `wildcards` are the rules' input, parameter and resource functions."""

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._workflow = workflow
        self.outdir = Path.cwd()
        if config and workflow.deployment_settings.deployment_method:
            raise WorkflowError(
                "Jobs run in the environment that starts the run. Activate that, and drop "
                "--software-deployment-method, --use-conda and --use-apptainer."
            )
        # `metalloy run` has checked, locked and planned, and starts Snakemake in the outdir.
        self._planned = config.get("planned")
        if config and not self._planned:
            try:
                self._plan_from_configfile()
            except InputError as error:
                raise WorkflowError(str(error)) from None
        self.plan = Plan.load(self.outdir / folder.PLAN) if config else Plan()

    def _plan_from_configfile(self) -> None:
        from metalloy.workflow.config import Config
        from metalloy.workflow.document import read_document

        files = self._workflow.config_settings.configfiles
        if len(files) != 1:
            raise InputError("Give exactly one config, as `snakemake --configfile CONFIG`.")
        document = read_document(Path(files[0]))
        document.values |= self._workflow.config_settings.config
        config = Config(document)
        self.outdir = config.outdir
        if self._workflow.overwrite_workdir:
            raise InputError("The run works in the config's `outdir`. Drop --directory.")
        if self._workflow.is_main_process:
            from metalloy.workflow.session import session

            resources = self._workflow.resource_settings
            # Snakemake would refuse to start. A default profile would also override its `-j`.
            if resources.cores is None and resources.nodes is None:
                resources.cores = self._workflow.global_resources["_cores"] = available_threads()
            until_exit = ExitStack()
            until_exit.enter_context(session(config, resources.cores or 1))
            atexit.register(until_exit.close)

    def begin(self) -> None:
        if self._workflow.non_local_exec:
            try:
                require_plain_paths(self.outdir, *self._workflow.overwrite_configfiles)
            except InputError as error:
                raise WorkflowError(str(error)) from None
        folder.begin(self.outdir)

    def end(self) -> None:
        if not self._planned:
            repeat_warnings(self.outdir, self.plan)

    def receipts(self, wildcards: Any) -> list[str]:
        if not self.plan.jobs:
            raise WorkflowError("No config was given. Add --configfile CONFIG.")
        return [job.outputs[0] for job in self.plan.goals]

    def is_tiny(self, stage: str) -> bool:
        costs = [job.cost for job in self.plan.of_stage(stage)]
        return sum(cost.cpu_seconds for cost in costs) <= TINY_STAGE_SECONDS and all(
            cost.cpu_seconds <= TINY_SECONDS and cost.memory_mb <= TINY_MEMORY_MB for cost in costs
        )

    def needs(self, wildcards: Any) -> list[Any]:
        paths = []
        for job in (self.plan.jobs[key] for key in self._job(wildcards).needs):
            if job.stage != "catalogue":
                paths += job.outputs
            # A catalogue that is made again, as after a move, must not undo finished work.
            elif (self.outdir / job.outputs[0]).exists() or wildcards.job in self._pending:
                paths.append(ancient(job.outputs[0]))
        return paths

    def arguments(self, wildcards: Any, threads: int) -> list[str]:
        return self._job(wildcards).command(threads, int(wildcards.get("chunk", 0)))

    def python(self, wildcards: Any) -> str:
        return sys.executable

    def threads(self, wildcards: Any) -> int:
        return self._job(wildcards).cost.threads

    def memory_mb(self, wildcards: Any, attempt: int) -> int:
        return math.ceil(self._job(wildcards).cost.memory_mb * MEMORY_MARGIN / 100) * 100 * attempt

    def minutes(self, wildcards: Any, threads: int, attempt: int) -> int:
        expected = self._job(wildcards).cost.cpu_seconds / threads / 60
        return (math.ceil(expected * TIME_MARGIN) + COMPILE_MINUTES) * attempt

    @cached_property
    def _pending(self) -> dict[str, int]:
        return self.plan.pending(self.outdir)

    def _job(self, wildcards: Any) -> Job:
        return self.plan.jobs[wildcards.job]
