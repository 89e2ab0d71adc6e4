"""Users' settings, each declared once for the config, the commands and the Python API.

Settings are frozen dataclasses that import only the standard library, so `--help` stays quick.
"""

import dataclasses
import os
import re
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from metalloy.errors import InputError

_LIST_ITEM = re.compile(r"(?:[:-]\d{1,3}(?:,\d{3})+\b(?!:)|[^,])+")


def setting(default: Any, description: str) -> Any:
    """A dataclass field with the text that `--help` and the config schema show."""
    return dataclasses.field(default=default, metadata={"description": description})


def available_threads() -> int:
    """The cores that this process may use, which a scheduler may have restricted."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def split_list(text: str) -> list[str]:
    """The items between commas, but for the commas of a region like 6:25,000,000-34,000,000."""
    return [item.strip() for item in _LIST_ITEM.findall(text) if item.strip()]


def normalise(settings: Any) -> None:
    """Check the choices, and let Python callers give a list or one item for a tuple."""
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        if value is None or isinstance(value, Mapping):
            continue
        kind: Any = field.type
        if field.default is None:
            kind = typing.get_args(kind)[0]
        origin, arguments = typing.get_origin(kind), typing.get_args(kind)
        if origin is Literal and value not in arguments:
            raise InputError(f"`{field.name}` is {value!r}. Choose from {', '.join(arguments)}.")
        if kind is bool and value not in (True, False):
            raise InputError(f"`{field.name}` is {value!r}. Give True or False.")
        if origin is tuple:
            items = [value] if isinstance(value, str | int | os.PathLike) else value
            value = tuple(dict.fromkeys(map(arguments[0], items)))
        elif kind is Path and isinstance(value, str | os.PathLike):
            value = Path(value)
        object.__setattr__(settings, field.name, value)
