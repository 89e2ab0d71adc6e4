from pathlib import Path
from typing import Any

import click

from metalloy.cli.running import run_options, run_or_estimate


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@run_options
def command(config: Path, **options: Any) -> None:
    """Run the whole analysis that CONFIG describes.

    Does only what is not up to date, so the same command resumes a run that was interrupted.
    """
    run_or_estimate(config, **options)
