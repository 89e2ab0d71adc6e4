from pathlib import Path
from typing import Any

import click

from metalloy.cli.options import options_from, threads_option
from metalloy.settings.export import ExportSettings


@click.command()
@click.argument("table", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The file to write.")
@options_from(ExportSettings)
@threads_option
def command(table: Path, out: Path, **options: Any) -> None:
    """Write results for the GWAS Catalog, LDSC or GCTA-COJO.

    TABLE is the result of `pool`, `assoc` or `joint`.
    """
    from metalloy.steps.export import export

    export(table, out, **options)
