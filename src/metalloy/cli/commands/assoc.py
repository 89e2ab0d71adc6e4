from typing import Any

import click

from metalloy.cli.options import threads_option
from metalloy.cli.study import PATH, arguments_from, data_options


@click.command("assoc")
@data_options
@threads_option
@click.option(
    "--out",
    type=PATH,
    required=True,
    help="The summary file, such as site.tsv.gz. For several, put {trait} or {cohort} in it.",
)
def command(**values: Any) -> None:
    """Test every variant in a cohort, and write its summary file."""
    arguments = arguments_from(values)
    from metalloy.steps.api import assoc

    assoc(out=values["out"], threads=values["threads"], **arguments)
