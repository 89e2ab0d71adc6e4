"""Is part of a cohort's genome missing, or was much of its file dropped?"""

from collections import Counter

import numpy as np

from metalloy.formats.chromosomes import CHROMOSOMES
from metalloy.formats.summaries.codes import INTENDED
from metalloy.report.checks.outcome import Outcome, listed, not_checked
from metalloy.report.evidence import CohortRecord, Evidence, median
from metalloy.report.findings import counted

SHORT_SHARE = 0.5
DROPPED_SHARE = 0.1
# Few cohorts analyse Y or the mitochondrion, so nobody misses them.
_EXPECTED = CHROMOSOMES[: CHROMOSOMES.index("X") + 1]
# With fewer variants expected, a chromosome can be empty, or short, by chance.
_FEWEST_IF_EMPTY, _FEWEST_IF_SHORT = 10, 100
_X_CODING = (
    "PLINK 1.9 codes males on X as 0/1 and most tools as 0/2, so its effects there are on another "
    "scale, unless it was run with --xchr-model 2."
)


def check_chromosomes(evidence: Evidence) -> list[Outcome]:
    counts = np.array(
        [[cohort.chromosomes.get(name, 0) for name in _EXPECTED] for cohort in evidence.cohorts],
        dtype=float,
    )
    counts[counts == 0] = np.nan
    # The count of a typical cohort that has the chromosome, scaled to each cohort's density.
    usual = median(counts)
    expected = usual * median(counts / usual, axis=1)[:, None]
    held = np.isfinite(counts).sum(axis=0)
    expected[:, 2 * held < len(counts)] = np.nan
    empty = np.isnan(counts) & (expected >= _FEWEST_IF_EMPTY)
    short = (counts < SHORT_SHARE * expected) & (expected >= _FEWEST_IF_SHORT)
    outcomes = list(map(_judge_chromosomes, np.isfinite(counts).sum(axis=1), empty, short))
    on_x = {k: c.dialect for k, c in enumerate(evidence.cohorts) if c.chromosomes.get("X")}
    for k, dialect in on_x.items():
        if dialect == "plink1" and len(set(on_x.values())) > 1:
            severity, message = outcomes[k]
            outcomes[k] = "warning", _X_CODING if severity == "ok" else f"{message} {_X_CODING}"
    return outcomes


def _judge_chromosomes(held: int, empty: np.ndarray, short: np.ndarray) -> Outcome:
    if not held:
        return not_checked("it has no variant on a numbered chromosome or X")
    faults = [
        f"{what} chromosome {listed([_EXPECTED[i] for i in np.flatnonzero(where)], most=23)}"
        for what, where in (("no variant on", empty), ("under half the usual variants on", short))
        if where.any()
    ]
    if faults:
        return "warning", (
            f"It has {', and '.join(faults)}, unlike the other cohorts. "
            "Check for a lost job or a file that was cut short."
        )
    return "ok", f"It covers {counted(held, 'chromosome')}, and lacks none that most cohorts have."


def check_dropped_rows(evidence: Evidence) -> list[Outcome]:
    return [_judge_dropped_rows(cohort) for cohort in evidence.cohorts]


def _judge_dropped_rows(cohort: CohortRecord) -> Outcome:
    unusable = Counter({why: n for why, n in cohort.dropped.items() if why not in INTENDED})
    lost = unusable.total()
    seen = f"{cohort.pooled:,} of its {counted(cohort.rows, 'row')} were pooled."
    if not cohort.pooled:
        return "warning", f"{seen} Check the filters; the audit file gives each row's reason."
    if lost <= DROPPED_SHARE * (lost + cohort.pooled):
        return "ok", seen
    reasons = listed([f"{count:,} for {why}" for why, count in unusable.most_common()])
    return "warning", (
        f"{seen} {lost / (lost + cohort.pooled):.0%} were dropped as unusable: {reasons}. "
        "The audit file lists them."
    )
