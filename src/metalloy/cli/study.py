"""The options of every command that takes individual-level data."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from metalloy.cli.options import Command, options_from
from metalloy.settings.analysis import Cohort, Filters, Trait

if TYPE_CHECKING:
    from metalloy.steps.analysis import Analysis

PATH = click.Path(path_type=Path)

genotypes_option = click.option(
    "--genotypes",
    type=PATH,
    multiple=True,
    help="A .bed, .pgen, .vcf(.gz), .bcf or .bgen file. Repeat it, or use {chrom}, for several.",
)
phenotypes_option = click.option(
    "--phenotypes", type=PATH, help="A table of traits and covariates: text or .xlsx."
)
catalogues_option = click.option("--catalogue", "catalogues", type=PATH, multiple=True, hidden=True)

_DATA_OPTIONS: tuple[Callable, ...] = (
    genotypes_option,
    phenotypes_option,
    click.option(
        "--cohort",
        "listed",
        type=(str, PATH, PATH),
        multiple=True,
        metavar="NAME GENOTYPES PHENOTYPES",
        help="A cohort with its own files, in place of the two options above. Repeat it.",
    ),
    click.option(
        "--trait",
        multiple=True,
        metavar="A,B",
        help="The trait's column (for Cox, the event's). Several share one pass.",
    ),
    options_from(Trait),
    options_from(Cohort),
    options_from(Filters),
)


def data_options(command: Command) -> Command:
    """Add the options that `arguments_from` reads."""
    for option in reversed(_DATA_OPTIONS):
        command = option(command)
    return command


def study_options(command: Command) -> Command:
    """Add `catalogues` and the options that `analyses_from` reads, some hidden for the workflow."""
    stored = click.option("--analysis", "stored", type=PATH, multiple=True, hidden=True)
    return data_options(stored(catalogues_option(command)))


def arguments_from(values: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `metalloy.assoc` that a command's `values` stand for."""
    fields = (field for kind in (Trait, Cohort, Filters) for field in dataclasses.fields(kind))
    arguments = {field.name: values[field.name] for field in fields if field.name in values}
    arguments["trait"] = [
        name.strip() for text in values["trait"] for name in text.split(",") if name.strip()
    ]
    given = [bool(values["genotypes"]), bool(values["phenotypes"])]
    if given != [not values["listed"]] * 2:
        raise click.UsageError(
            "Give either --genotypes and --phenotypes, or --cohort for each cohort."
        )
    if values["listed"]:
        arguments["genotypes"] = {name: genotypes for name, genotypes, _ in values["listed"]}
        arguments["phenotypes"] = {name: phenotypes for name, _, phenotypes in values["listed"]}
        if len(arguments["genotypes"]) < len(values["listed"]):
            raise click.UsageError("Two --cohort options have one name. Give each its own.")
    return arguments


def analyses_from(values: dict[str, Any]) -> "list[Analysis]":
    from metalloy.steps.analysis import Analysis
    from metalloy.steps.api import set_up

    return list(map(Analysis.load, values["stored"])) or set_up(**arguments_from(values))
