from pathlib import Path
from typing import Any

import click

from metalloy.cli.options import options_from, threads_option
from metalloy.settings.reproduce import ReproduceSettings


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@options_from(ReproduceSettings)
@threads_option
def command(folder: Path, **options: Any) -> None:
    """Recompute the tables of Lin & Zeng and of Chen et al.

    Writes one table each to DIR, with the published value, ours and the tolerance.
    """
    from metalloy.steps.reproduce import reproduce

    summary = reproduce(folder, **options)
    if missed := summary.filter(summary["misses"] > 0)["table"].to_list():
        raise click.ClickException(
            f"Some values in {', '.join(missed)} are beyond their tolerance. "
            f"See the rows marked 'miss' in {folder}."
        )
