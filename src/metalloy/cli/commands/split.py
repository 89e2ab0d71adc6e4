from typing import Any

import click

from metalloy.cli.options import options_from, threads_option
from metalloy.cli.study import PATH, genotypes_option, phenotypes_option
from metalloy.settings.analysis import Cohort


@click.command("split")
@genotypes_option
@phenotypes_option
@options_from(Cohort)
@click.option(
    "--write-genotypes", is_flag=True, help="Also write each cohort's own .pgen file set."
)
@threads_option
@click.option("--out", type=PATH, required=True, help="The folder that gets one for each cohort.")
def command(**values: Any) -> None:
    """Divide one data set into its cohorts."""
    if not all(values[name] for name in ("genotypes", "phenotypes", "cohort_column")):
        raise click.UsageError("Give --genotypes, --phenotypes and --cohort-column.")
    from metalloy.steps.split import split

    split(**values)
