"""Options that give each cohort its own `SummarySettings`."""

import dataclasses
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from metalloy.cli.options import Command
from metalloy.errors import InputError
from metalloy.formats.summaries.paths import cohort_names
from metalloy.settings.pool import Summary, SummarySettings

_FIELDS = [field for field in dataclasses.fields(SummarySettings) if field.metadata]
_EVERY_COHORT = "all"


def summary_options(command: Command) -> Command:
    for field in reversed(_FIELDS):
        if field.type is bool:
            metavar = f"COHORT|{_EVERY_COHORT}"
        else:
            metavar = f"[COHORT{_joiner(field)}]{'NUMBER' if _is_number(field) else 'TEXT'}"
        flag, text = "--" + field.name.replace("_", "-"), field.metadata["description"]
        command = click.option(flag, multiple=True, metavar=metavar, help=text)(command)
    text = "Another name for a cohort. Files given one name are one cohort."
    return click.option("--name", multiple=True, metavar="COHORT=NAME", help=text)(command)


def summaries_from(files: Sequence[str], values: Mapping[str, Any]) -> list[Summary]:
    names = cohort_names(files)
    for text in values["name"]:
        old, _, new = text.rpartition("=")
        renamed = _named(old, files, names, "--name")
        names = [new if name == renamed else name for name in names]
    chosen: dict[str, dict[str, Any]] = {name: {} for name in names}
    for field in _FIELDS:
        given = [_parse(field, text, files, names) for text in values[field.name]]
        # What is said of one cohort wins over what is said of all.
        for cohort, value in sorted(given, key=lambda pair: pair[0] is not None):
            for own in chosen.values() if cohort is None else [chosen[cohort]]:
                repeats = isinstance(field.default, tuple)
                own[field.name] = (*own.get(field.name, ()), value) if repeats else value
    return [
        Summary(
            name,
            tuple(file for file, its in zip(files, names, strict=True) if its == name),
            SummarySettings(**own),
        )
        for name, own in chosen.items()
    ]


def _parse(
    field: dataclasses.Field, text: str, files: Sequence[str], names: Sequence[str]
) -> tuple[str | None, Any]:
    """The cohort that an option is about, or None for all, and its value."""
    flag = "--" + field.name.replace("_", "-")
    if field.type is bool:
        everyone = text == _EVERY_COHORT and text not in names
        return (None if everyone else _named(text, files, names, flag)), True
    if isinstance(field.default, tuple):
        # A colon after the sign of a mapping or comparison belongs to the value.
        cohort, joined, value = text.partition(":")
        if not joined or any(sign in cohort for sign in "=<>"):
            cohort, joined, value = "", "", text
    else:
        cohort, joined, value = text.rpartition("=")
    try:
        parsed = float(value) if _is_number(field) else value
    except ValueError:
        raise InputError(
            f"{flag} {text}: {value!r} is not a number. Write COHORT=NUMBER."
        ) from None
    return (_named(cohort, files, names, flag) if joined else None), parsed


def _named(text: str, files: Sequence[str], names: Sequence[str], flag: str) -> str:
    """A cohort by its name, or by that of its file."""
    if text in names:
        return text
    pairs = zip(files, names, strict=True)
    found = {name for file, name in pairs if text in (file, Path(file).name)}
    if len(found) != 1:
        known = ", ".join(dict.fromkeys(names))
        raise InputError(f"{flag}: no one cohort is called {text!r}. The cohorts are {known}.")
    return found.pop()


def _joiner(field: dataclasses.Field) -> str:
    return ":" if isinstance(field.default, tuple) else "="


def _is_number(field: dataclasses.Field) -> bool:
    return float in (field.type, *typing.get_args(field.type))
