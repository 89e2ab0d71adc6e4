"""Users' settings, each declared once for the config, the commands and the Python API.

Settings are frozen dataclasses that import only the standard library, so `--help` stays quick.
"""

import dataclasses
import os
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from metalloy.errors import InputError


def setting(default: Any, description: str) -> Any:
    """A dataclass field with the text that `--help` and the config schema show."""
    return dataclasses.field(default=default, metadata={"description": description})


def available_threads() -> int:
    """The cores that this process may use, which a scheduler may have restricted."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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
        if origin is tuple:
            items = [value] if isinstance(value, str | int | os.PathLike) else value
            value = tuple(dict.fromkeys(map(arguments[0], items)))
        elif kind is Path and isinstance(value, str | os.PathLike):
            value = Path(value)
        object.__setattr__(settings, field.name, value)
