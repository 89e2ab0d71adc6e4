"""What a long step shows: a bar on a terminal or plain lines elsewhere, then its counts."""

import logging
import math
import sys
import time
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

_SECONDS_BEFORE_BAR = 1.0
_EXCLUSIONS = {"exclude_regions": "in_excluded_regions", "exclude": "in_exclude_list"}
_SECONDS_BETWEEN_LINES = 30.0


class Progress:
    """Short steps show nothing."""

    def __init__(self, label: str, total: int, unit: str = "variants") -> None:
        self._label, self._total, self._unit, self._done = label, total, unit, 0
        self._started = self._shown = time.monotonic()
        self._terminal = sys.stderr.isatty()
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *failure: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, count: int) -> None:
        self._done += count
        now = time.monotonic()
        if self._bar is not None:
            self._bar.update(count)
        elif self._terminal and now - self._started > _SECONDS_BEFORE_BAR:
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self._label, total=self._total, initial=self._done, unit=f" {self._unit}"
            )
        elif now - self._shown > _SECONDS_BETWEEN_LINES and self._done:
            self._shown = now
            minutes_left = (now - self._started) * (self._total / self._done - 1) / 60
            log.info(
                "%s: %d of %d %s, about %d min left.",
                *(self._label, self._done, self._total, self._unit, math.ceil(minutes_left)),
            )


def report_counts(path: Path, sidecar: dict[str, Any]) -> None:
    counts = sidecar["variants"]
    left_out = ", ".join(f"{count} {reason}" for reason, count in counts["left_out"].items())
    log.log(
        logging.INFO if counts["written"] else logging.WARNING,
        "%s: %d of %d variants%s.",
        *(path, counts["written"], counts["read"], left_out and f"; left out: {left_out}"),
    )
    for setting, reason in _EXCLUSIONS.items():
        if sidecar["settings"][setting] and reason not in counts["left_out"]:
            log.warning("%s: `%s` matches no variant. Check its names and build.", path, setting)
    for cohort, own in counts.get("left_out_by_cohort", {}).items():
        if swapped := own.get("other_effect_allele"):
            log.warning(
                "%s: %s is left out of %d variants, where it has the other effect allele and so "
                "another model. Give all cohorts the same REF and ALT.",
                *(path, cohort, swapped),
            )
