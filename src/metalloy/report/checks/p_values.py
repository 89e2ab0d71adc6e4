"""Do a cohort's p-values fit its estimates, and are they uniform?"""

import numpy as np

from metalloy.models.tails import z_from_neg_log10_p
from metalloy.pooling.inflation import genomic_lambda
from metalloy.report.checks.outcome import FEWEST_VARIANTS, STRETCHES, Outcome, advice, not_checked
from metalloy.report.evidence import CohortRecord, Evidence, Matrix, median

DISAGREEING_SHARE = 0.05
ERROR_RATIO = 1.5
HIGHEST_LAMBDA, LOWEST_LAMBDA = 1.1, 0.8
# Many small true effects raise lambda in step with N, by about this much at most.
POLYGENIC_LAMBDA_1000 = 1.005
# The relative standard error of lambda from one variant, and how many of them chance may explain.
_LAMBDA_NOISE, _CHANCE = 2.33, 4.0
# Rounding, and the gap between a Wald test and a score or likelihood-ratio test, stay below this.
_Z_SLACK, _RELATIVE_Z_SLACK = 0.2, 0.1


def check_p_values(evidence: Evidence) -> list[Outcome]:
    sample = evidence.sample
    from_estimate = np.where(sample.common, abs(sample["beta"]) / sample["standard_error"], np.nan)
    from_p = z_from_neg_log10_p(sample["neg_log_10_p_value"])
    return list(map(_judge_p_values, evidence.names, from_estimate.T, from_p.T))


def _judge_p_values(name: str, from_estimate: Matrix, from_p: Matrix) -> Outcome:
    both = np.isfinite(from_estimate + from_p)
    if both.sum() < FEWEST_VARIANTS:
        return not_checked("that needs beta, SE and P at common variants")
    from_estimate, from_p = from_estimate[both], from_p[both]
    share = np.mean(abs(from_estimate - from_p) > _Z_SLACK + _RELATIVE_Z_SLACK * from_p)
    if share <= DISAGREEING_SHARE:
        return "ok", f"P agrees with beta/SE at {1 - share:.1%} of its common variants."
    seen = f"P disagrees with beta/SE at {share:.0%} of its common variants."
    ratio = np.median(from_estimate) / np.median(from_p)
    # Either side could be the wrong one, and only beta and SE are pooled.
    off_null = np.sqrt(genomic_lambda(from_estimate))
    if min(ratio, off_null) >= ERROR_RATIO or max(ratio, off_null) <= 1 / ERROR_RATIO:
        return "error", (
            f"{seen} Beta/SE is typically {ratio:.3g} times what P implies, so beta or SE is "
            f"wrong: perhaps an odds ratio or a variance. {advice(name, 'p_value')}"
        )
    return "warning", (
        f"{seen} Check the columns that were read. If P is from a better test, such as Firth's, "
        "`se_from_p: true` derives the standard errors from it."
    )


def lambdas(evidence: Evidence) -> tuple[Matrix, Matrix]:
    """Each cohort's lambda at common variants, and that for 1,000 samples (or 1,000 pairs)."""
    sample = evidence.sample
    usable = sample.null & (sample.null.sum(axis=0) >= FEWEST_VARIANTS)
    inflation = np.array(
        [genomic_lambda(z[chosen]) for z, chosen in zip(sample["z"].T, usable.T, strict=True)]
    )
    n, cases = median(sample["n"]), median(sample["n_cases"])
    size = np.where((cases > 0) & (cases < n), 2 * cases * (1 - cases / n), n)
    return inflation, 1 + (inflation - 1) * 1000 / size


def check_inflation(evidence: Evidence) -> list[Outcome]:
    sample = evidence.sample
    z = [own[null] for own, null in zip(sample["z"].T, sample.null.T, strict=True)]
    return list(map(_judge_inflation, evidence.cohorts, *lambdas(evidence), z))


def _lambda_noise(z: Matrix) -> float:
    """The standard error of log lambda, from z scores in the order of the genome."""
    high = np.sign(abs(z) - np.median(abs(z)))
    scatter = sum(stretch.sum() ** 2 for stretch in np.array_split(high, STRETCHES))
    return _LAMBDA_NOISE * np.sqrt(max(scatter, len(z))) / len(z)


def _judge_inflation(
    cohort: CohortRecord, inflation: float, per_thousand: float, z: Matrix
) -> Outcome:
    if np.isnan(inflation):
        return not_checked("it has too few common variants")
    scaled = f" ({per_thousand:.3f} per 1,000)" if np.isfinite(per_thousand) else ""
    seen = f"Lambda is {inflation:.3f}{scaled} at {len(z):,} common variants."
    if cohort.inflation > 1:
        seen += f" Genomic control has divided that by {cohort.inflation:.3f}."
        inflation /= cohort.inflation
    if abs(np.log(inflation)) < _CHANCE * _lambda_noise(z):
        return "ok", seen
    if inflation < LOWEST_LAMBDA:
        return "warning", (
            f"{seen} Its tests are deflated. Check its standard errors, and whether they have "
            "been corrected twice."
        )
    if inflation > HIGHEST_LAMBDA and not per_thousand <= POLYGENIC_LAMBDA_1000:
        return "warning", (
            f"{seen} Its tests are inflated, unless the variants were chosen for their signals. "
            "Check for population structure and related samples, or apply genomic control."
        )
    return "ok", seen
