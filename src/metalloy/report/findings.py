"""What a check found about a cohort, and the file that holds the findings."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from metalloy.errors import InputError
from metalloy.formats.sheets import unescaped

Severity = Literal["ok", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = ("ok", "warning", "error")
COLUMNS = ("cohort", "check", "severity", "message")


@dataclass(frozen=True)
class Finding:
    """An error is conclusive evidence that the pooled result is wrong."""

    cohort: str
    check: str
    severity: Severity
    message: str


def worst(findings: Iterable[Finding]) -> Severity:
    return max((finding.severity for finding in findings), key=SEVERITIES.index, default="ok")


def accept(findings: Sequence[Finding], accepted: Iterable[str]) -> list[Finding]:
    """Turn into warnings the errors that are named as COHORT or COHORT:CHECK."""
    names = set(accepted)
    return [
        replace(finding, severity="warning", message=f"Accepted. {finding.message}")
        if finding.severity == "error"
        and names & {finding.cohort, f"{finding.cohort}:{finding.check}"}
        else finding
        for finding in findings
    ]


def read_findings(path: Path) -> list[Finding]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = [row for row in csv.reader(file, delimiter="\t") if row]
    if rows[:1] != [list(COLUMNS)] or any(
        len(row) != len(COLUMNS) or row[2] not in SEVERITIES for row in rows[1:]
    ):
        raise InputError(f"{path}: not a table of findings. Give the diagnostics.tsv of a report.")
    return [Finding(*map(unescaped, row)) for row in rows[1:]]  # type: ignore[arg-type]


def describe(findings: Sequence[Finding]) -> list[str]:
    """A headline, then a line for each error and each warning."""
    faults = [finding for finding in findings if finding.severity != "ok"]
    faults.sort(key=lambda finding: finding.severity != "error")
    return [
        headline(findings),
        *(f"  {f.severity.upper()} {f.cohort} ({f.check}): {f.message}" for f in faults),
    ]


def headline(findings: Sequence[Finding]) -> str:
    cohorts = counted(len({finding.cohort for finding in findings}), "cohort")
    errors, warnings = (sum(f.severity == kind for f in findings) for kind in ("error", "warning"))
    tally = f"{counted(errors, 'error')} and {counted(warnings, 'warning')}"
    if errors:
        return f"Do not use these results: the checks of {cohorts} gave {tally}."
    if warnings:
        return f"The checks of {cohorts} gave no error, and {counted(warnings, 'warning')} to read."
    return f"The checks of {cohorts} found nothing wrong."


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
