from pathlib import Path
from typing import Any

import click

from metalloy.cli.options import options_from, settings_from, threads_option
from metalloy.cli.summaries import summaries_from, summary_options
from metalloy.settings.pool import PoolSettings


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The table to write.")
@options_from(PoolSettings)
@summary_options
@threads_option
def command(files: tuple[str, ...], out: Path, threads: int, **values: Any) -> None:
    """Meta-analyse summary files, ours or other tools'.

    Each FILE is one cohort; a name with {chrom} in it stands for a cohort's files by chromosome.
    A cohort is called by its file's name without extensions. Options that take COHORT may be
    repeated, and apply to every cohort if it is left out.
    """
    from metalloy.steps.pool import pool

    # A pattern such as inbox/* brings each table's sidecar and index too.
    companions = {file + ending for file in files for ending in (".json", ".tbi")}
    files = tuple(file for file in files if file not in companions)
    pool(summaries_from(files, values), out, settings_from(PoolSettings, values), threads=threads)
