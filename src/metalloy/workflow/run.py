"""The whole analysis from a config."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from metalloy.errors import InputError
from metalloy.settings import available_threads
from metalloy.steps.verdict import verdict
from metalloy.workflow import cluster
from metalloy.workflow.config import load_config
from metalloy.workflow.estimate import Estimate
from metalloy.workflow.inputs import check_inputs
from metalloy.workflow.launch import launch
from metalloy.workflow.logs import repeat_warnings
from metalloy.workflow.planning import Planner
from metalloy.workflow.session import session

log = logging.getLogger(__name__)

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]

_EXECUTOR_OPTIONS = {"-e", "--executor", "--profile", "--workflow-profile"}
# The plan is made before Snakemake starts, so these would have no effect on it.
_CONFIG_OPTIONS = {"-C", "--config", "--configfile", "--configfiles", "-d", "--directory"}


def run(
    config: ConfigSource,
    *,
    cores: int | None = None,
    profile: str | os.PathLike[str] | None = None,
    account: str | None = None,
    partition: str | None = None,
    snakemake_args: Sequence[str] = (),
) -> Path:
    """Do whatever part of the analysis is not up to date, and return the output folder.

    `config` is a file, or a mapping whose paths are relative to the current folder. `cores` limits
    the cores in use at once. `profile` is "slurm" or a Snakemake profile. `InputError` tells of bad
    input, a failed job, or a diagnosis that the pooled result is wrong.
    """
    checked = load_config(config)
    arguments, environment = _executor(checked.outdir, profile, account, partition, snakemake_args)
    if cores or not _is_remote(profile, snakemake_args):
        arguments += ["--cores", str(cores or available_threads())]
    with session(checked, _cores_to_fill(cores, profile, snakemake_args)) as plan:
        if profile == "slurm":
            cluster.cancel_leftovers(checked.outdir)
        jobs = sum(plan.pending(checked.outdir).values())
        log.info(f"Running {jobs} jobs." if jobs else "Everything is up to date.")
        if jobs or snakemake_args:
            arguments += snakemake_args
            launch(checked.outdir, plan, arguments, environment, verbose=bool(snakemake_args))
        # Snakemake's own arguments may have asked for a part only.
        if not (snakemake_args and plan.pending(checked.outdir)):
            repeat_warnings(checked.outdir, plan)
            verdict(checked.outdir / path for path in plan.diagnostics)
    return checked.outdir


def dry_run(
    config: ConfigSource, *, cores: int | None = None, profile: str | os.PathLike[str] | None = None
) -> Estimate:
    """Check the config and every input, and estimate what `run` would do. Writes nothing."""
    checked = load_config(config)
    planner = Planner(checked, check_inputs(checked), _cores_to_fill(cores, profile, ()))
    return Estimate.of(planner.plan, checked.outdir)


def _cores_to_fill(cores: int | None, profile: object, snakemake_args: Sequence[str]) -> int:
    """Here, shorter chunks keep every core busy. On a cluster they would mostly wait to start."""
    return 1 if _is_remote(profile, snakemake_args) else cores or available_threads()


def _is_remote(profile: object, snakemake_args: Sequence[str]) -> bool:
    return bool(profile or _options(snakemake_args) & _EXECUTOR_OPTIONS)


def _options(snakemake_args: Sequence[str]) -> set[str]:
    return {argument.partition("=")[0] for argument in snakemake_args}


def _executor(
    outdir: Path,
    profile: str | os.PathLike[str] | None,
    account: str | None,
    partition: str | None,
    snakemake_args: Sequence[str],
) -> tuple[list[str], dict[str, str]]:
    """Snakemake's arguments, and the changes to its environment."""
    if refused := _options(snakemake_args) & _CONFIG_OPTIONS:
        raise InputError(f"{min(refused)} cannot be passed to Snakemake. Edit the config instead.")
    if (account or partition) and profile != "slurm":
        raise InputError("An account or partition is for Slurm. Add --profile slurm.")
    if not _is_remote(profile, snakemake_args):
        # Even unused, the Slurm plugin asks the controller for its settings, and waits for them.
        return ["--profile", "none"], {"SLURM_CONF": os.devnull}
    cluster.require_plain_paths(outdir)
    if profile == "slurm":
        return cluster.slurm_arguments(account, partition), cluster.slurm_environment()
    if profile is None:
        return [], {}
    # Snakemake starts in the outdir, and looks for a bare name in its own folders.
    place = Path(profile).absolute() if Path(profile).exists() else profile
    return ["--profile", str(place)], {}
