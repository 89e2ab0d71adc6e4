"""End a run with its findings."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from metalloy.errors import InputError
from metalloy.report.findings import describe, read_findings, worst

log = logging.getLogger(__name__)


def verdict(diagnostics: str | Path | Iterable[str | Path]) -> None:
    """Log the findings in each diagnostics.tsv, and raise `InputError` if any is an error."""
    paths = [diagnostics] if isinstance(diagnostics, str | os.PathLike) else diagnostics
    failures = []
    for path in map(Path, paths):
        findings = read_findings(path)
        text = f"{path.with_name('report.html')}: " + "\n".join(describe(findings))
        if worst(findings) == "error":
            failures.append(text)
        else:
            log.log(logging.INFO if worst(findings) == "ok" else logging.WARNING, text)
    if failures:
        raise InputError("\n".join(failures))
