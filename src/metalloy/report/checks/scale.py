"""Is a cohort's effect in another unit?

A standard error is about SD / sqrt(2 f (1 - f) N), so it implies the trait's SD. But a cohort with
a noisier trait, a wrong N or an unknown share of cases also implies another SD. What tells a unit
from these is that its effects at strong signals are off by the same factor.
"""

import shlex

import numpy as np
from numpy.typing import NDArray

from metalloy.report.checks.outcome import FEWEST_VARIANTS, Outcome, advice, not_checked
from metalloy.report.evidence import CohortRecord, Evidence, Matrix, median

WARNING_FACTOR = 1.5
# An error needs the first factor if the effects bear it out, and the second if they are silent.
CONFIRMED_FACTOR, UNCONFIRMED_FACTOR = 2.0, 4.0
# Twice the log of the likelihood ratio by which the effects decide between two factors.
_DECISIVE = 9.0
# A log odds ratio taken for a quantity implies an SD of 1 / sqrt(c (1 - c)) at a share c of cases.
_BALANCED_SD, _BINARY_SDS = 2.0, (1.8, 35.0)
# Both with a margin: u (1 - u) is at most 0.25, and its root 0.5.
_LARGEST_LINEAR_FACTOR, _LARGEST_BINARY_SD = 0.3, 0.6
_LOWEST_INFO = 0.8
_FACTORS_TRIED = np.geomspace(1e-3, 1e3, 139)


def implied_scales(evidence: Evidence) -> Matrix:
    """Each cohort's implied SD. With a count of cases it is 1 for a log odds or hazard ratio."""
    sample = evidence.sample
    n, cases, frequency = sample["n"], sample["n_cases"], sample.minor_frequency
    survival = any(cohort.model == "cox" for cohort in evidence.cohorts)
    size = np.where(cases > 0, cases if survival else cases * (1 - cases / n), sample.effective_n)
    scales = sample["standard_error"] * np.sqrt(2 * frequency * (1 - frequency) * size)
    # Haploid calls and poor imputation change a genotype's variance.
    haploid = sample.variants["chromosome"].is_in(["X", "Y", "MT"]).fill_null(False).to_numpy()
    usable = sample.common & (scales > 0) & ~(sample["info"] < _LOWEST_INFO) & ~haploid[:, None]
    enough = usable.sum(axis=0) >= FEWEST_VARIANTS
    return median(np.where(usable & enough, scales, np.nan))


def check_scale(evidence: Evidence) -> list[Outcome]:
    scales = implied_scales(evidence)
    has_cases = np.asarray((evidence.sample["n_cases"] > 0).any(axis=0))
    factors, share_unknown = _factors(scales, has_cases)
    in_line = _size(factors) < WARNING_FACTOR
    standards = in_line if in_line.any() else _of_typical_precision(evidence)
    outcomes = []
    for k, cohort in enumerate(evidence.cohorts):
        effects = _Effects(evidence, k, standards)
        if cohort.unconverted:
            outcomes.append(_judge_unconverted(evidence, k, scales[k]))
            continue
        if np.isnan(scales[k]):
            outcomes.append(_judge_by_effects(effects))
            continue
        seen = (
            f"Its standard errors are {scales[k]:.2f} times those of a log odds or hazard ratio"
            if has_cases[k]
            else f"Its standard errors imply a trait SD of {_figure(scales[k])}"
        )
        if in_line[k] and has_cases.any() and not has_cases[k]:
            outcomes.append(("ok", f"{seen}, as log odds ratios do without a count of cases."))
        elif in_line[k]:
            outcomes.append(("ok", f"{seen}."))
        else:
            seen += f", where the other cohorts suggest {_figure(scales[k] / factors[k])}."
            outcomes.append(_judge(cohort, seen, factors[k], effects, share_unknown[k]))
    return outcomes


def _of_typical_precision(evidence: Evidence) -> NDArray[np.bool_]:
    """The cohorts to compare with where no scale is known. None of them has another unit."""
    errors = evidence.sample["standard_error"]
    return _size(median(errors / median(errors, axis=1)[:, None])) < CONFIRMED_FACTOR


def _factors(scales: Matrix, has_cases: NDArray[np.bool_]) -> tuple[Matrix, NDArray[np.bool_]]:
    """Each cohort's scale over the usual one, and where a share of cases could explain that."""
    known = np.isfinite(scales)
    if not known.any():
        return scales, known
    binary_like = ~has_cases & (scales >= _BINARY_SDS[0]) & (scales <= _BINARY_SDS[1])
    if not has_cases.any():
        return scales / _usual(scales[known]), binary_like & binary_like[known].all()
    scales = np.where(has_cases, scales, scales / _BALANCED_SD)
    right = known & (_size(scales) < WARNING_FACTOR)
    voters = next(group for group in (right, known & has_cases, known) if group.any())
    return scales / _usual(scales[voters]), binary_like


def _usual(scales: Matrix) -> float:
    """The middle of the largest group of like scales; among equals, of the group nearest to 1."""
    alike = _size(scales[:, None] / scales) < WARNING_FACTOR
    centre = np.lexsort((_size(scales), -alike.sum(axis=1)))[0]
    return float(np.median(scales[alike[centre]]))


class _Effects:
    """One cohort's effects beside those of the cohorts `in_line`, at one variant of each region."""

    def __init__(self, evidence: Evidence, cohort: int, in_line: NDArray[np.bool_]) -> None:
        beta, error = evidence.signals["beta"], evidence.signals["standard_error"]
        others = in_line & (np.arange(len(in_line)) != cohort)
        weights = np.nan_to_num(error[:, others] ** -2)
        variance = 1 / weights.sum(axis=1)
        pooled = np.nansum(weights * beta[:, others], axis=1) * variance
        pairs = np.stack([beta[:, cohort], error[:, cohort] ** 2, pooled, variance])
        strength = pairs[0] ** 2 / pairs[1] + pairs[2] ** 2 / pairs[3]
        order = np.argsort(-strength)[: np.isfinite(strength).sum()]
        self._pairs = pairs[:, order[np.unique(evidence.regions[order], return_index=True)[1]]]

    def support(self, factor: float) -> float:
        """Twice the log likelihood ratio of effects `factor` times the others' to equal ones."""
        return self._misfit(1.0) - self._misfit(factor)

    def _misfit(self, factor: float) -> float:
        """Under the better of the two signs, since the cohort may be reversed as well."""
        own, own_variance, others, others_variance = self._pairs
        variance = own_variance + factor**2 * others_variance
        return min(((own - sign * factor * others) ** 2 / variance).sum() for sign in (1, -1))


def _judge(
    cohort: CohortRecord, seen: str, factor: float, effects: _Effects, share_unknown: bool
) -> Outcome:
    support, size = effects.support(factor), _size(factor)
    if support >= _DECISIVE:
        conclusive = size >= CONFIRMED_FACTOR
        seen += " Its effects at strong signals are off in the same way."
    elif share_unknown:
        return "ok", f"{seen} If the trait is binary, another share of cases explains that."
    elif support <= -_DECISIVE:
        return "warning", (
            f"{seen} Yet its effects at strong signals are not off in that way, as they would be "
            "in another unit. Check that it is the same trait, and the file's N and SE."
        )
    else:
        conclusive = size >= UNCONFIRMED_FACTOR
    if not conclusive:
        return "warning", f"{seen} Check its unit, its transform and its N."
    name, multiplier = cohort.name, f"{cohort.settings.get('rescale', 1) / factor:.3g}"
    mend = (f"rescale: {multiplier}", f"--rescale {shlex.quote(f'{name}={multiplier}')}")
    return "error", (
        f"{seen} It is in another unit or on another scale, by an estimated factor of "
        f"{size:.3g}; use the exact one if you know it. {advice(name, 'scale', mend)}"
    )


def _judge_unconverted(evidence: Evidence, k: int, scale: float) -> Outcome:
    """Its header shows a linear model, but someone may have converted its effects already."""
    name = evidence.names[k]
    seen = "It is a linear model's file, and other cohorts give log odds ratios."
    mend = ("case_fraction: SHARE", f"--case-fraction {shlex.quote(f'{name}=SHARE')}")
    effects = _Effects(evidence, k, np.array([not c.unconverted for c in evidence.cohorts]))
    # Effects on a 0/1 trait are u (1 - u) times the log odds ratios at a share u of cases.
    support = max(map(effects.support, _FACTORS_TRIED[_FACTORS_TRIED < _LARGEST_LINEAR_FACTOR]))
    if support <= -_DECISIVE or scale > _BINARY_SDS[0]:
        return "ok", f"{seen} Its effects are on their scale, so they were converted already."
    if support >= _DECISIVE or scale < _LARGEST_BINARY_SD:
        seen += " Its effects and errors are too small, so it outweighs them."
        return "error", f"{seen} {advice(name, 'scale', mend)}"
    return "warning", (
        f"{seen} Unless its effects were converted, it outweighs them many times: give it "
        f"`{mend[0]}` (pool {mend[1]})."
    )


def _judge_by_effects(effects: _Effects) -> Outcome:
    """Without N only the effects speak, and true effects can differ: so this is never an error."""
    factor = max(_FACTORS_TRIED, key=effects.support)
    if _size(factor) >= UNCONFIRMED_FACTOR and effects.support(factor) >= 3 * _DECISIVE:
        return "warning", (
            f"Its effects at strong signals are about {factor:.2g} times the other cohorts'. "
            "Check its unit, or give its N so that its standard errors can be checked."
        )
    return not_checked("that needs standard errors, N and frequencies at common variants")


def _size(factor: Matrix | float) -> Matrix:
    """A factor or its inverse, whichever is the larger."""
    return np.maximum(factor, 1 / factor)


def _figure(value: float) -> str:
    return f"{value:.2f}" if value >= 0.1 else f"{value:.2g}"
