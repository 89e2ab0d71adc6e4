from pathlib import Path

import click

from metalloy.cli.options import threads_option


@click.command()
@click.argument("script", type=click.Path(path_type=Path, allow_dash=True))
@threads_option
def command(script: Path, threads: int) -> None:
    """Run a METAL script, and write METAL's tables.

    The files that SCRIPT names are relative to the working directory. Give - to read it from
    standard input.
    """
    from metalloy.steps.metal import metal

    metal(script, threads=threads)
