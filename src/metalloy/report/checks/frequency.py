"""Are a cohort's frequencies those of the other allele?

Ancestry moves frequencies too, but by degrees: more variants end up near one half than at the
mirror image. So only a heap at the mirror image, or no relation at all, counts as a fault.
"""

import numpy as np

from metalloy.report.checks.outcome import FEWEST_VARIANTS, Outcome, not_checked
from metalloy.report.evidence import Evidence, Matrix, median

MIRRORED_SHARE = 0.02
LOWEST_CORRELATION = 0.2
# A frequency tells the two alleles apart when it is at least this far from one half.
_TELLING = 0.2
_NEAR = 0.1
_FEWEST_MIRRORED = 10


def check_frequencies(evidence: Evidence) -> list[Outcome]:
    frequencies = evidence.sample["effect_allele_frequency"]
    reference = median(evidence.sample["reference_frequency"], axis=1)
    if np.isfinite(reference).sum() >= FEWEST_VARIANTS:
        return [_judge(own, reference, "the reference") for own in frequencies.T]
    given = np.isfinite(frequencies)
    if given.any(axis=0).sum() > 2:
        # With the cohort's own vote included, one faulty cohort of three cannot move the median.
        usual = np.where(given.sum(axis=1) > 2, median(frequencies, axis=1), np.nan)
        return [_judge(own, usual, "the other cohorts") for own in frequencies.T]
    total = np.where(given.sum(axis=1) == 2, np.nansum(frequencies, axis=1), np.nan)
    return [_judge(own, total - own, "the other cohort") for own in frequencies.T]


def _judge(own: Matrix, usual: Matrix, source: str) -> Outcome:
    both = np.isfinite(own + usual)
    if both.sum() < FEWEST_VARIANTS:
        return not_checked("too few of its variants have a frequency there and elsewhere")
    own, usual = own[both], usual[both]
    telling = abs(usual - 0.5) >= _TELLING
    mirrored = (telling & (abs(own - (1 - usual)) < _NEAR)).sum()
    halfway = (telling & (abs(own - 0.5) < _NEAR)).sum()
    if mirrored >= max(MIRRORED_SHARE * telling.sum(), 2 * halfway + _FEWEST_MIRRORED):
        return "warning", (
            f"Its frequency is that of the other allele in {source} at "
            f"{mirrored / telling.sum():.0%} of the variants where one can tell. Check that its "
            "frequency and its effect both belong to the allele that was read as the effect allele."
        )
    correlation = np.corrcoef(own, usual)[0, 1]
    gap = np.median(abs(own - usual))
    if correlation < LOWEST_CORRELATION and gap > 2 * _NEAR:
        return "warning", (
            f"Its frequencies bear little relation to those of {source} (correlation "
            f"{correlation:.2f}). Check its frequency column, and that its alleles are right."
        )
    return "ok", f"Its frequencies differ from those of {source} by a median of {gap:.3f}."
