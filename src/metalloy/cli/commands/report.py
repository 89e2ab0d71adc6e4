from pathlib import Path
from typing import Any

import click

from metalloy.cli.options import options_from, settings_from
from metalloy.settings.report import ReportSettings

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("meta", type=_PATH)
@click.option("--outdir", type=_PATH, help="The folder to write to.  [default: that of META]")
@click.option("--comparison", type=_PATH, help="The result of `compare`, to show as well.")
@click.option("--self-check", type=_PATH, help="The result of `self-check`, to judge as well.")
@options_from(ReportSettings)
@click.option(
    "--fail/--no-fail",
    default=True,
    show_default=True,
    help="Print the findings, and exit with an error if a fault is conclusive.",
)
def command(meta: Path, outdir: Path | None, fail: bool, **values: Any) -> None:
    """Check the cohorts and show the results.

    META is the result of `pool`. Writes report.html, diagnostics.tsv, loci.tsv and plots/.
    """
    from metalloy.steps.report import write_report

    write_report(
        meta,
        outdir,
        settings=settings_from(ReportSettings, values),
        comparison=values["comparison"],
        self_check=values["self_check"],
        fail=fail,
    )
