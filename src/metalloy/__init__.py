"""Genome-wide association meta-analysis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from metalloy.errors import InputError

if TYPE_CHECKING:
    from metalloy.settings.analysis import Trait as Trait
    from metalloy.steps.api import assoc as assoc
    from metalloy.steps.api import joint as joint
    from metalloy.steps.compare import compare as compare
    from metalloy.steps.export import export as export
    from metalloy.steps.report import write_report as write_report
    from metalloy.steps.split import split as split
    from metalloy.workflow.examples import demo as demo
    from metalloy.workflow.examples import init as init
    from metalloy.workflow.run import dry_run as dry_run
    from metalloy.workflow.run import run as run

__version__ = "0.1.0"

# Loaded on first use, so that a command pays only for the libraries that it needs.
_API: dict[str, str] = {
    "demo": "metalloy.workflow.examples",
    "init": "metalloy.workflow.examples",
    "run": "metalloy.workflow.run",
    "dry_run": "metalloy.workflow.run",
    "write_report": "metalloy.steps.report",
    "Trait": "metalloy.settings.analysis",
    "assoc": "metalloy.steps.api",
    "joint": "metalloy.steps.api",
    "split": "metalloy.steps.split",
    "export": "metalloy.steps.export",
    "compare": "metalloy.steps.compare",
}

__all__ = ["InputError", *_API]


def __getattr__(name: str) -> Any:
    if name not in _API:
        raise AttributeError(f"module 'metalloy' has no attribute {name!r}")
    return getattr(import_module(_API[name]), name)
