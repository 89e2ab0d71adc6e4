from typing import Any

import click

from metalloy.cli.options import threads_option
from metalloy.cli.study import PATH, arguments_from, data_options


@click.command("joint")
@data_options
@threads_option
@click.option(
    "--out",
    type=PATH,
    required=True,
    help="The table, such as joint.tsv.gz. For several traits, put {trait} in it.",
)
def command(**values: Any) -> None:
    """Fit one effect to the individual data of all cohorts."""
    arguments = arguments_from(values)
    from metalloy.steps.api import joint

    joint(out=values["out"], threads=values["threads"], **arguments)
