from pathlib import Path
from typing import Any

import click

from metalloy.cli.options import Command, threads_option
from metalloy.cli.study import PATH

out_option = click.option("--out", type=PATH, required=True)


def chunk_options(command: Command) -> Command:
    for option in (
        out_option,
        threads_option,
        click.option("--chunks", type=click.IntRange(min=1), default=1),
        click.option("--chunk", type=click.IntRange(min=0), default=0),
        click.argument("stored", type=PATH, nargs=-1, required=True),
    ):
        command = option(command)
    return command


@click.group("job", hidden=True)
def command() -> None:
    """The workflow's jobs, on analyses that it has stored."""


@command.command()
@click.argument("stored", type=PATH)
@threads_option
@out_option
def catalogue(stored: Path, threads: int, out: Path) -> None:
    """List the variants of an analysis's genotypes."""
    from metalloy.steps.analysis import Analysis
    from metalloy.steps.jobs import write_catalogue

    write_catalogue(Analysis.load(stored).source, out, threads)


@command.command()
@click.option("--catalogue", type=PATH, required=True)
@chunk_options
def assoc(stored: tuple[Path, ...], **values: Any) -> None:
    """Fit cohorts that share their genotypes, on one chunk of the variants."""
    from metalloy.steps.analysis import Analysis
    from metalloy.steps.jobs import assoc_chunk

    assoc_chunk(list(map(Analysis.load, stored)), **values)


@command.command()
@click.option("--catalogue", "catalogues", type=PATH, multiple=True)
@chunk_options
def joint(stored: tuple[Path, ...], **values: Any) -> None:
    """Fit the cohorts jointly, on one chunk of the variants."""
    from metalloy.steps.analysis import Analysis
    from metalloy.steps.jobs import joint_chunk

    joint_chunk(list(map(Analysis.load, stored)), **values)


@command.command()
@click.argument("chunks", type=PATH, nargs=-1, required=True)
@click.option("--cohort-table", type=(str, str, PATH), multiple=True, metavar="TRAIT COHORT OUT")
@click.option("--joint-table", type=(str, PATH), multiple=True, metavar="TRAIT OUT")
@threads_option
def gather(chunks: tuple[Path, ...], cohort_table: tuple, joint_table: tuple, threads: int) -> None:
    """Join chunks into result tables."""
    from metalloy.steps.gather import gather

    outs = {(trait, cohort): out for trait, cohort, out in cohort_table}
    gather(chunks, outs | {(trait, None): out for trait, out in joint_table}, threads)


@command.command()
@click.argument("stored", type=PATH)
@threads_option
@out_option
def pool(stored: Path, threads: int, out: Path) -> None:
    """Pool stored cohorts, each with settings of its own."""
    from metalloy.steps.pool import pool
    from metalloy.workflow.pooling import Pooling

    pooling = Pooling.load(stored)
    pool(pooling.summaries, out, pooling.settings, threads=threads)
