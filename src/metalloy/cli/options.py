"""Command-line options made from the settings dataclasses."""

import dataclasses
import types
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar

import click

from metalloy.settings import available_threads, split_list

Command = TypeVar("Command", bound=Callable[..., Any])
Settings = TypeVar("Settings")

threads_option = click.option(
    "--threads",
    type=click.IntRange(min=1),
    default=available_threads,
    help="Threads to use.  [default: all available cores]",
)


def options_from(settings: type) -> Callable[[Command], Command]:
    """Add an option for each field of `settings` that was declared with `setting`."""
    hints = typing.get_type_hints(settings)

    def decorate(command: Command) -> Command:
        for field in reversed(dataclasses.fields(settings)):
            if "description" in field.metadata:
                command = _option(field, hints[field.name])(command)
        return command

    return decorate


def settings_from(settings: type[Settings], values: dict[str, Any]) -> Settings:
    """Build `settings` from those of a command's `values` that are its fields."""
    names = typing.get_type_hints(settings)
    return settings(**{name: value for name, value in values.items() if name in names})


def _option(field: dataclasses.Field, hint: Any) -> Callable[[Command], Command]:
    flag = "--" + field.name.replace("_", "-")
    common = {"help": field.metadata["description"], "default": field.default, "show_default": True}
    if typing.get_origin(hint) in (types.UnionType, typing.Union):
        hint = typing.get_args(hint)[0]
    if hint is bool:
        switch = f"{flag}/--no-{flag[2:]}" if field.default else flag
        return click.option(switch, is_flag=True, **common)
    if typing.get_origin(hint) is tuple:
        item = click.types.convert_type(_click_type(typing.get_args(hint)[0]))

        def split(context: click.Context, option: click.Parameter, given: Any) -> tuple:
            words = (word for text in given or () for word in split_list(str(text)))
            return tuple(item.convert(word, option, context) for word in words)

        return click.option(flag, multiple=True, callback=split, metavar="A,B", **common)
    return click.option(flag, type=_click_type(hint), **common)


def _click_type(hint: Any) -> Any:
    if typing.get_origin(hint) is Literal:
        return click.Choice(typing.get_args(hint), case_sensitive=False)
    return click.Path(path_type=Path) if hint is Path else hint
