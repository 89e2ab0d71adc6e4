"""Does a cohort's effect point the other way at strong signals?"""

import shlex
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.report.checks.outcome import Outcome, advice, listed, not_checked
from metalloy.report.evidence import STRONG_Z, CohortRecord, Evidence, Matrix
from metalloy.report.findings import counted

# The agreement is a z score, which is standard normal even for a cohort with no effect at all.
WARNING_Z, ERROR_Z = -3.3, -4.5
# One region can truly differ between cohorts, so an error needs support from the other regions.
_SUPPORT_Z = -2.0
# Chance alone reaches a |z| of about this much among a million variants.
_CHANCE_Z = 4.0
_LARGEST_WEIGHT = 8.0


class _Agreement(NamedTuple):
    z: float
    z_without_worst_region: float
    regions: int
    opposed: int


def check_sign(evidence: Evidence) -> list[Outcome]:
    names = evidence.names
    signs, agreements = _settle_signs(evidence)
    reversed_ = [name for name, sign in zip(names, signs, strict=True) if sign < 0]
    rest = [names[k] for k, found in enumerate(agreements) if signs[k] > 0 and found.z > 0]
    outcomes = []
    for cohort, found in zip(evidence.cohorts, agreements, strict=True):
        name = cohort.name
        if len(reversed_) == len(rest) and name in reversed_ + rest:
            outcomes.append(_standoff(cohort, found, rest if name in reversed_ else reversed_))
        elif name in reversed_:
            outcomes.append(_reversed(cohort, found, "the other cohorts", ""))
        else:
            outcomes.append(_agreeing(found))
    return outcomes


def _settle_signs(evidence: Evidence) -> tuple[NDArray[np.float64], list[_Agreement]]:
    """The sign that brings each cohort in line with the majority, and its agreement once in line.

    A large reversed cohort makes every other look reversed, so the worst is turned first.
    """
    z, weights = np.nan_to_num(evidence.signals["z"]), _weights(evidence)
    signs = np.ones(len(evidence.cohorts))
    agreements = _agreements(z, weights, evidence.regions)
    for _ in signs:
        worst = int(np.argmin([found.z for found in agreements]))
        if agreements[worst].z > WARNING_Z:
            break
        signs[worst] *= -1
        agreements = _agreements(z * signs, weights, evidence.regions)
    votes = np.array([found.z > 0 for found in agreements])
    if signs[votes].sum() < 0:
        clear = np.array([found.z >= -WARNING_Z for found in agreements])
        signs = np.where(clear, -signs, 1.0)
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
        return _Agreement(0.0, 0.0, 0, 0)
    own, others, ratio, stronger = own[leads], others[leads], ratio[leads], stronger[leads]
    votes = own * others / stronger
    expected = (stronger - _CHANCE_Z) * np.where(abs(own) < abs(others), ratio, 1 / ratio)
    weights = np.minimum(expected, _LARGEST_WEIGHT)
    rest = np.arange(len(leads)) != np.argmax(abs(weights * votes))
    return _Agreement(
        _combined(votes, weights),
        _combined(votes[rest], weights[rest]),
        len(leads),
        int((votes < 0).sum()),
    )


def _combined(votes: Matrix, weights: Matrix) -> float:
    return float(votes @ weights / np.linalg.norm(weights)) if len(votes) else 0.0


def _agreeing(found: _Agreement) -> Outcome:
    if not found.regions:
        return not_checked("it shares no strong signal with another cohort")
    return "ok", (
        f"Its effects point the same way as the other cohorts' in {found.regions - found.opposed} "
        f"of {counted(found.regions, 'region')} with a strong signal (z = {found.z:.1f})."
    )


def _standoff(cohort: CohortRecord, found: _Agreement, opponents: list[str]) -> Outcome:
    if -found.z > WARNING_Z:
        return _agreeing(found)
    doubt = " The two sides are equally many, so the data cannot tell which is wrong: mend one."
    return _reversed(cohort, found, listed(opponents), doubt)


def _reversed(cohort: CohortRecord, turned: _Agreement, opponents: str, doubt: str) -> Outcome:
    """`turned` is the cohort's agreement after its sign was turned."""
    seen = (
        f"Its effects point against those of {opponents} in {turned.regions - turned.opposed} of "
        f"{counted(turned.regions, 'region')} with a strong signal (z = {-turned.z:.1f})."
    )
    cause = "Its effect allele, or its coding of the trait, is"
    if -turned.z > ERROR_Z or -turned.z_without_worst_region > _SUPPORT_Z:
        return "warning", f"{seen} That is too little to be sure. {cause} perhaps reversed."
    mend = ("flip: true", f"--flip {shlex.quote(cohort.name)}")
    if cohort.settings.get("flip"):
        mend = ("flip: false", f"without {mend[1]}")
    return "error", f"{seen} {cause} reversed.{doubt} {advice(cohort.name, 'sign', mend)}"
