"""Does a cohort's effect point the other way at strong signals?"""

import shlex
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.report.checks.outcome import Outcome, advice, listed, not_checked
from metalloy.report.checks.p_values import lambdas
from metalloy.report.evidence import STRONG_Z, CohortRecord, Evidence, Matrix
from metalloy.report.findings import counted

# The agreement is a z score, which is standard normal even for a cohort with no effect at all.
WARNING_Z, ERROR_Z = 3.3, 4.5
# One region can truly differ between cohorts, so an error needs support from the other regions.
_SUPPORT_Z = 2.0
# A smaller z is clear too if z times the expected z, half the log likelihood ratio, is this.
_DECISIVE = 6.0
_SIGNIFICANT_Z = 5.45
# Chance alone reaches a |z| of about this much among a million variants.
_CHANCE_Z = 4.0
_LARGEST_WEIGHT = 8.0
_GROSS_LAMBDA = 2.0


class _Agreement(NamedTuple):
    z: float = 0.0
    z_without_main_region: float = 0.0
    # What z would be if the cohort shared the others' effects: cautiously, and at significant
    # signals taken at face value.
    cautious_z: float = 0.0
    expected_z: float = 0.0
    regions: int = 0
    opposed: int = 0

    @property
    def clear(self) -> bool:
        size = abs(self.z)
        return size >= WARNING_Z or (size >= _SUPPORT_Z and size * self.expected_z >= _DECISIVE)


def check_sign(evidence: Evidence) -> list[Outcome]:
    signs, agreements = _settle_signs(evidence)
    # Each cohort votes for its side as far as it can tell: tanh gives the expected sign.
    balance = signs @ np.tanh([found.z * found.cautious_z for found in agreements])
    sides = {
        side: [k for k, found in enumerate(agreements) if signs[k] == side and _agrees(found)]
        for side in (1, -1)
    }
    outcomes = [_agreeing(found) for found in agreements]
    standoff = sides[1] and abs(balance) < 0.5
    minority = 1 if sides[1] and balance < 0 else -1
    for side in (1, -1) if standoff else (minority,):
        opponents = [evidence.names[k] for k in sides[-side]] if standoff else []
        for k in sides[side] if sides[-1] else ():
            outcomes[k] = _reversed(evidence.cohorts[k], agreements[k], opponents)
    return outcomes


def _agrees(found: _Agreement) -> bool:
    return found.clear and found.z > 0


def _settle_signs(evidence: Evidence) -> tuple[NDArray[np.float64], list[_Agreement]]:
    """Signs that bring the cohorts in line with one another, and their agreement once in line.

    A large reversed cohort makes every other look reversed, so the worst is turned first.
    """
    # A grossly inflated cohort would show false signals for the others to disagree with.
    excess = np.fmax(lambdas(evidence)[0] / _GROSS_LAMBDA, 1)
    z, weights = np.nan_to_num(evidence.signals["z"]) / np.sqrt(excess), _weights(evidence)
    signs = np.ones(len(evidence.cohorts))
    agreements = _agreements(z, weights, evidence.regions)
    for _ in signs:
        clear = [found.z if found.clear else 0.0 for found in agreements]
        if min(clear) >= 0:
            break
        signs[np.argmin(clear)] *= -1
        agreements = _agreements(z * signs, weights, evidence.regions)
    return signs, agreements


def _weights(evidence: Evidence) -> Matrix:
    """Proportional to each cohort's expected z. Sample sizes do not depend on the trait's unit."""
    signals = evidence.signals
    present = np.isfinite(signals["z"])
    for weights in (np.sqrt(signals.effective_n), 1 / signals["standard_error"]):
        if np.isfinite(weights[present]).all():
            return np.where(present, weights, 0.0)
    return present.astype(float)


def _agreements(z: Matrix, weights: Matrix, regions: NDArray[np.intp]) -> list[_Agreement]:
    others_weight = np.sqrt((weights**2).sum(axis=1, keepdims=True) - weights**2)
    others_z = ((weights * z).sum(axis=1, keepdims=True) - weights * z) / others_weight
    return [
        _agreement(z[:, k], others_z[:, k], weights[:, k] / others_weight[:, k], regions)
        for k in range(z.shape[1])
    ]


def _agreement(own: Matrix, others: Matrix, ratio: Matrix, regions: NDArray[np.intp]) -> _Agreement:
    """In each region the stronger side, cohort or others, picks a variant; the weaker votes."""
    stronger = np.maximum(abs(own), abs(others))
    usable = np.flatnonzero((stronger >= STRONG_Z) & (ratio > 0) & np.isfinite(ratio))
    usable = usable[np.argsort(-stronger[usable], kind="stable")]
    leads = usable[np.unique(regions[usable], return_index=True)[1]]
    if not len(leads):
        return _Agreement()
    own, others, ratio, stronger = own[leads], others[leads], ratio[leads], stronger[leads]
    votes = own * others / stronger
    weaker_share = np.where(abs(own) < abs(others), ratio, 1 / ratio)
    weights = np.minimum((stronger - _CHANCE_Z) * weaker_share, _LARGEST_WEIGHT)
    expected = np.where(stronger >= _SIGNIFICANT_Z, stronger * weaker_share, 0.0)
    rest = np.arange(len(leads)) != np.argmax(abs(weights * votes))
    return _Agreement(
        z=_combined(votes, weights),
        z_without_main_region=_combined(votes[rest], weights[rest]),
        cautious_z=_combined(weights, weights),
        expected_z=_combined(expected, weights),
        regions=len(leads),
        opposed=int((votes < 0).sum()),
    )


def _combined(votes: Matrix, weights: Matrix) -> float:
    return float(votes @ weights / np.linalg.norm(weights)) if len(votes) else 0.0


def _agreeing(found: _Agreement) -> Outcome:
    if not found.regions:
        return not_checked("it shares no strong signal with another cohort")
    return "ok", (
        f"Its effects point the same way as the other cohorts' in {found.regions - found.opposed} "
        f"of {counted(found.regions, 'region')} with a strong signal (z = {found.z:.1f})."
    ) + ("" if found.clear else " That is too little to rule out a reversal.")


def _reversed(cohort: CohortRecord, turned: _Agreement, opponents: list[str]) -> Outcome:
    """`turned` is its agreement once in line. `opponents` are named if they are no majority."""
    seen = (
        f"Its effects point against those of {listed(opponents or ['the other cohorts'])} in "
        f"{turned.regions - turned.opposed} of {counted(turned.regions, 'region')} with a strong "
        f"signal (z = {-turned.z:.1f})."
    )
    if opponents:
        seen += " The two sides are equally many, so the data cannot tell which one to mend."
    cause = "effect allele, or the coding of the trait, is"
    if turned.z < ERROR_Z or turned.z_without_main_region < _SUPPORT_Z:
        return "warning", f"{seen} That is too little to be sure that the {cause} reversed."
    mend = ("flip: true", f"--flip {shlex.quote(cohort.name)}")
    if cohort.settings.get("flip"):
        mend = ("flip: false", f"without {mend[1]}")
    return "error", f"{seen} The {cause} reversed. {advice(cohort.name, 'sign', mend)}"
