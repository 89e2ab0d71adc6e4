"""The options that `run` and `demo` share."""

from pathlib import Path
from typing import Any

import click

from metalloy.cli.options import Command


def run_options(command: Command) -> Command:
    for option in (
        click.argument("snakemake_args", nargs=-1, metavar="[-- SNAKEMAKE ARGS]"),
        click.option(
            "--dry-run",
            "-n",
            is_flag=True,
            help="Check the inputs, and print the jobs with their estimated CPU time and disk.",
        ),
        click.option("--partition", help="Slurm: the partition to submit to."),
        click.option("--account", help="Slurm: the account to charge."),
        click.option("--profile", help="`slurm`, or another Snakemake profile."),
        click.option(
            "--cores",
            "-c",
            type=click.IntRange(min=1),
            help="The most cores to use at once.  [default: this machine's; a cluster's: no limit]",
        ),
    ):
        command = option(command)
    return command


def run_or_estimate(config: Path, dry_run: bool, **options: Any) -> None:
    from metalloy.workflow import run

    if dry_run:
        click.echo(run.dry_run(config, cores=options["cores"], profile=options["profile"]))
    else:
        run.run(config, **options)
