"""What a check says about one cohort, and the advice that goes with an error."""

import shlex
from collections.abc import Sequence

from metalloy.report.findings import Severity

Outcome = tuple[Severity, str]

# Below this many variants a median or a share says little.
FEWEST_VARIANTS = 30
# Neighbouring variants are correlated, so noise is judged by the scatter between so many stretches.
STRETCHES = 40
NOT_CHECKED = "Not checked"


def not_checked(why: str) -> Outcome:
    return "ok", f"{NOT_CHECKED}: {why}."


def advice(cohort: str, check: str, mend: tuple[str, str] | None = None) -> str:
    """The settings that end an error. `mend` is one as a config entry and as a `pool` option."""
    ways = [mend] if mend else []
    ways.append(("exclude: true", f"--exclude {shlex.quote(cohort)}"))
    choices = " or ".join(f"`{entry}` (pool {option})" for entry, option in ways)
    return (
        f"To mend it, give this cohort {choices}. If the file is right as it is, give it "
        f"`accept: [{check}]` (report --accept {shlex.quote(f'{cohort}:{check}')})."
    )


def listed(names: Sequence[str], most: int = 6) -> str:
    """A, B and C."""
    words = [*names[: most - 1], f"{len(names) - most + 1} others"] if len(names) > most else names
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
