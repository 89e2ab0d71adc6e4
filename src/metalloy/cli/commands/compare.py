from pathlib import Path

import click

from metalloy.cli.options import options_from, threads_option
from metalloy.settings.report import HitSettings


@click.command()
@click.argument("meta", type=click.Path(path_type=Path))
@click.argument("joint", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The table to write.")
@options_from(HitSettings)
@threads_option
def command(meta: Path, joint: Path, out: Path, significance: float, threads: int) -> None:
    """Set the meta-analysis beside the joint fit.

    META and JOINT are the results of `pool` and `joint`. A summary and plots go beside the table.
    """
    from metalloy.steps.compare import compare

    compare(meta, joint, out, significance=significance, threads=threads)
