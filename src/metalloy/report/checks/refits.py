"""Do our estimates agree with the refits by statsmodels?"""

import polars as pl

from metalloy.report.checks.outcome import Outcome, advice, not_checked
from metalloy.report.findings import Finding, counted

CHECK = "self_check"
COLUMNS = ("cohort", "marker", "beta", "standard_error", "refit_beta", "refit_standard_error")
# Of beta in standard errors, and of the standard error relative to itself.
TOLERANCE = 1e-3


def check_refits(refits: pl.DataFrame) -> list[Finding]:
    """A finding for each cohort in the table that the self-check wrote."""
    error = pl.col("refit_standard_error")
    gaps = refits.with_columns(
        gap=pl.max_horizontal(
            (pl.col("beta") - pl.col("refit_beta")).abs() / error,
            (pl.col("standard_error") / error - 1).abs(),
        )
    )
    return [
        Finding(cohort, CHECK, *_judge(cohort, rows.drop_nulls("gap")))
        for (cohort,), rows in gaps.group_by("cohort", maintain_order=True)
    ]


def _judge(cohort: str, refits: pl.DataFrame) -> Outcome:
    if refits.is_empty():
        return "warning", not_checked("statsmodels could fit none of the chosen variants")[1]
    worst = refits.sort("gap").row(-1, named=True)
    variants = counted(refits.height, "variant")
    if worst["gap"] <= TOLERANCE:
        return "ok", f"statsmodels refitted {variants}, and agrees within {worst['gap']:.0e} SE."
    return "error", (
        f"statsmodels disagrees at {(refits['gap'] > TOLERANCE).sum()} of {variants}. For "
        f"{worst['marker']} it finds a beta of {worst['refit_beta']:.6g} (SE "
        f"{worst['refit_standard_error']:.6g}), and the cohort's file has {worst['beta']:.6g} (SE "
        f"{worst['standard_error']:.6g}). Either the file was made from other data, or metalloy "
        f"has a bug: please report it. {advice(cohort, CHECK)}"
    )
