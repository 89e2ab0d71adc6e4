from pathlib import Path
from typing import Any

import click

from metalloy.cli.running import run_options, run_or_estimate


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@run_options
def command(folder: Path, **options: Any) -> None:
    """Simulate a study in DIR and analyse it.

    The results go to DIR/results. With --dry-run, only the data and the config are written.
    """
    from metalloy.workflow.examples import write_demo

    run_or_estimate(write_demo(folder), **options)
