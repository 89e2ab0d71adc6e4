import sys
from pathlib import Path

import click

from metalloy.cli.options import threads_option


@click.command()
@click.argument("script", type=click.Path(path_type=Path, allow_dash=True), default="-")
@threads_option
def command(script: Path, threads: int) -> None:
    """Run a METAL script, and write METAL's tables.

    The files that SCRIPT names are relative to the working directory. Without SCRIPT, it is read
    from standard input.
    """
    if script == Path("-") and sys.stdin.isatty():
        raise click.UsageError("Give a script, as a file or on standard input.")
    from metalloy.steps.metal import metal

    metal(script, threads=threads)
