"""Users' settings, each declared once for the config, the commands and the Python API.

Settings are frozen dataclasses that import only the standard library, so `--help` stays quick.
"""

import dataclasses
import os
from typing import Any


def setting(default: Any, description: str) -> Any:
    """A dataclass field with the text that `--help` and the config schema show."""
    return dataclasses.field(default=default, metadata={"description": description})


def available_threads() -> int:
    """The cores that this process may use, which a scheduler may have restricted."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
