"""Counts of the samples and variants that are left out, by reason."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metalloy.models.base import Indices

log = logging.getLogger(__name__)

_EXCLUSIONS = {"exclude_regions": "in_excluded_regions", "exclude": "in_exclude_list"}


def sift(rows: Indices, reasons: dict[str, NDArray[np.bool_]]) -> tuple[Indices, dict[str, int]]:
    """The `rows` to which no reason applies, and the others counted by their first reason."""
    counts = {}
    for reason, applies in reasons.items():
        left_out = applies[rows]
        if left_out.any():
            counts[reason] = int(left_out.sum())
            rows = rows[~left_out]
    return rows, counts


def list_counts(counts: Iterable[tuple[str, int]]) -> str:
    """Such as "3 min_mac, 1 min_info"."""
    return ", ".join(f"{count} {reason}" for reason, count in counts)


def report_counts(path: Path, sidecar: dict[str, Any]) -> None:
    counts = sidecar["variants"]
    left_out = list_counts(counts["left_out"].items())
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
