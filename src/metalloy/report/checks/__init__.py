"""The checks of cohorts. Each gives one finding for each cohort, in the cohorts' order."""

import numpy as np

from metalloy.report.checks.analysis import check_analysis
from metalloy.report.checks.coverage import check_chromosomes, check_dropped_rows
from metalloy.report.checks.frequency import check_frequencies
from metalloy.report.checks.overlap import check_overlap
from metalloy.report.checks.p_values import check_inflation, check_p_values
from metalloy.report.checks.scale import check_scale
from metalloy.report.checks.sign import check_sign
from metalloy.report.evidence import Evidence
from metalloy.report.findings import Finding

CHECKS = {
    "analysis": check_analysis,
    "sign": check_sign,
    "scale": check_scale,
    "frequency": check_frequencies,
    "p_value": check_p_values,
    "inflation": check_inflation,
    "chromosomes": check_chromosomes,
    "dropped_rows": check_dropped_rows,
    "overlap": check_overlap,
}


def diagnose(evidence: Evidence) -> list[Finding]:
    """Every check of every cohort."""
    with np.errstate(divide="ignore", invalid="ignore"):  # NaN stands for what a file lacks
        outcomes = {name: check(evidence) for name, check in CHECKS.items()}
    return [
        Finding(cohort, name, *outcomes[name][index])
        for index, cohort in enumerate(evidence.names)
        for name in CHECKS
    ]
