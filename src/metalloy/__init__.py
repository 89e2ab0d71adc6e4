"""Genome-wide association meta-analysis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from metalloy.errors import InputError as InputError

if TYPE_CHECKING:
    from metalloy.formats.tables import scan_table as scan_table
    from metalloy.settings.analysis import Trait as Trait
    from metalloy.settings.pool import PoolSettings as PoolSettings
    from metalloy.settings.pool import Summary as Summary
    from metalloy.settings.pool import SummarySettings as SummarySettings
    from metalloy.steps.api import assoc as assoc
    from metalloy.steps.api import joint as joint
    from metalloy.steps.compare import compare as compare
    from metalloy.steps.export import export as export
    from metalloy.steps.metal import metal as metal
    from metalloy.steps.mixed import mixed as mixed
    from metalloy.steps.pool import pool as pool
    from metalloy.steps.report import write_report as write_report
    from metalloy.steps.reproduce import reproduce as reproduce
    from metalloy.steps.split import split as split
    from metalloy.steps.studies import studies_from_counts as studies_from_counts
    from metalloy.steps.studies import studies_from_estimates as studies_from_estimates
    from metalloy.steps.studies import studies_from_rows as studies_from_rows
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
    "scan_table": "metalloy.formats.tables",
    "write_report": "metalloy.steps.report",
    "Trait": "metalloy.settings.analysis",
    "assoc": "metalloy.steps.api",
    "joint": "metalloy.steps.api",
    "pool": "metalloy.steps.pool",
    "PoolSettings": "metalloy.settings.pool",
    "Summary": "metalloy.settings.pool",
    "SummarySettings": "metalloy.settings.pool",
    "split": "metalloy.steps.split",
    "export": "metalloy.steps.export",
    "metal": "metalloy.steps.metal",
    "compare": "metalloy.steps.compare",
    "mixed": "metalloy.steps.mixed",
    "reproduce": "metalloy.steps.reproduce",
    "studies_from_counts": "metalloy.steps.studies",
    "studies_from_estimates": "metalloy.steps.studies",
    "studies_from_rows": "metalloy.steps.studies",
}

# Hidden from type checkers, which would otherwise take a misspelt name for a valid one.
if not TYPE_CHECKING:
    __all__ = ["InputError", *_API]

    def __getattr__(name: str) -> Any:
        if name not in _API:
            raise AttributeError(f"module 'metalloy' has no attribute {name!r}")
        return getattr(import_module(_API[name]), name)

    def __dir__() -> list[str]:
        return [*globals(), *_API]
