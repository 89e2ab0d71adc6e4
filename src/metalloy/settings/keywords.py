"""Settings from the keyword arguments of the Python API."""

import dataclasses
import difflib
from collections.abc import Mapping
from typing import Any, TypeVar

from metalloy.errors import InputError

Settings = TypeVar("Settings")


def divide(keywords: Mapping[str, Any], *kinds: type) -> list[dict[str, Any]]:
    """Each keyword goes to the first of the dataclasses `kinds` that has such a field."""
    owners = {field.name: kind for kind in reversed(kinds) for field in dataclasses.fields(kind)}
    for name in keywords.keys() - owners.keys():
        near = difflib.get_close_matches(name, owners, n=1)
        raise InputError(
            f"There is no setting `{name}`." + "".join(f" Did you mean `{n}`?" for n in near)
        )
    return [
        {name: value for name, value in keywords.items() if owners[name] is kind} for kind in kinds
    ]


def with_keywords(
    kind: type[Settings], keywords: Mapping[str, Any], base: Settings | None = None
) -> Settings:
    """The settings `base`, or else the defaults of `kind`, changed by `keywords`."""
    [changes] = divide(keywords, kind)
    return kind(**(vars(base) if base else {}) | changes)
