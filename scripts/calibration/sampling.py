"""False-positive rates with covariates, dosages and Cox models, by importance sampling.

Under the null, each allele falls on a sample at random. Here alleles fall as they would if they
had an effect, so far-tail results are common, and each replicate's weight undoes the favour
exactly.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

from scripts.calibration.cohorts import Cohort, simulate_cohort
from scripts.calibration.enumeration import LEVELS
from scripts.calibration.summaries import fit_jointly, pool_each_way, summarise

CONSORTIA = {
    "3 at 1:99": [(5_000, 0.01)] * 3,
    "3 mixed": [(1_000, 0.5), (3_000, 0.1), (6_000, 0.01)],
    "2 at 3:7": [(2_000, 0.3)] * 2,
    "2 at 9:1": [(2_000, 0.9)] * 2,
}
# The dosage of one piece of an allele, and the share of the allele count that comes in such pieces.
PIECES = {"calls": {1.0: 1.0}, "dosages": {0.97: 0.55, 0.7: 0.2, 0.35: 0.15, 0.05: 0.1}}
_LARGEST_EFFECT = 8.0
_BLOCK = 400


class Scenario(NamedTuple):
    consortium: str
    mac: int
    data: str = "calls"
    family: str = "logistic"


class Rates(NamedTuple):
    """At each of LEVELS, as multiples of it."""

    rate: np.ndarray
    sampling_error: np.ndarray


SCENARIOS = [
    Scenario(consortium, mac, data, family)
    for data, family in (("calls", "logistic"), ("dosages", "logistic"), ("calls", "cox"))
    for consortium in CONSORTIA
    for mac in (20, 100, 400)
    if family == "cox" or consortium.startswith("3")
]


def sample_rates(scenario: Scenario, replicates: int, seed: int) -> dict[str, Rates]:
    rng = np.random.default_rng(seed)
    cohorts = [
        simulate_cohort(scenario.family, size, fraction, 0.5, 0.0, rng)
        for size, fraction in CONSORTIA[scenario.consortium]
    ]
    sizes = [len(cohort.chances) for cohort in cohorts]
    borders = np.cumsum(sizes)[:-1]
    pieces = {d: round(scenario.mac * share / d) for d, share in PIECES[scenario.data].items()}
    effects = [_effect(cohorts, pieces, level, side) for level in LEVELS for side in (1, -1)]
    # The plain score test errs at much smaller effects than the others, so cover those too.
    effects += [0.5 * effects[0], 0.5 * effects[1]]
    favour = {d: np.stack([_log_favour(cohorts, d * b) for b in effects]) for d in pieces}

    hits: dict[str, list[np.ndarray]] = {}
    for _ in range(0, replicates, _BLOCK):
        genotypes, weights = _scatter(favour, pieces, rng)
        parts = list(map(np.ascontiguousarray, np.hsplit(genotypes, borders)))
        likelihoods = [c.model.likelihood(part) for c, part in zip(cohorts, parts, strict=True)]
        frequency = np.column_stack([part.mean(axis=1) / 2 for part in parts])
        samples = np.broadcast_arrays(frequency, sizes, [cohort.cases for cohort in cohorts])
        tests = pool_each_way(summarise(likelihoods), samples)
        tests["joint file"] = fit_jointly(likelihoods, samples)
        for method, estimates in tests.items():
            rejected = estimates.neg_log10_p[:, None] >= -np.log10(LEVELS)
            hits.setdefault(method, []).extend(weights[:, None] * rejected / LEVELS)
    return {method: Rates(np.mean(hit, axis=0), stats.sem(hit)) for method, hit in hits.items()}


def _log_favour(cohorts: list[Cohort], shift: float) -> np.ndarray:
    """ln of each sample's chance to get an allele with this effect, over its null chance."""
    ratios = np.concatenate([c.log_likelihood(shift) - c.log_likelihood(0) for c in cohorts])
    return special.log_softmax(ratios) + np.log(len(ratios))


def _effect(cohorts: list[Cohort], pieces: dict[float, int], level: float, side: int) -> float:
    """The effect under which a typical variant has a p-value of about `level`."""

    def shortfall(size: float) -> float:
        favours = {d: _log_favour(cohorts, side * size * d) for d in pieces}
        gain = sum(pieces[d] * np.mean(np.exp(favour) * favour) for d, favour in favours.items())
        return gain - stats.norm.isf(level / 2) ** 2 / 2

    if shortfall(_LARGEST_EFFECT) < 0:
        return side * _LARGEST_EFFECT
    return side * optimize.brentq(shortfall, 0, _LARGEST_EFFECT)


def _scatter(
    favour: dict[float, np.ndarray], pieces: dict[float, int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A block of variants, each drawn under one of the (effects, samples) favours, and weights."""
    effects, samples = next(iter(favour.values())).shape
    dtype = np.int8 if set(pieces) == {1.0} else np.float32
    genotypes, log_ratios = np.zeros((_BLOCK, samples), dtype), np.zeros((effects, _BLOCK))
    for effect, rows in enumerate(np.split(np.arange(_BLOCK), effects)):
        for dosage, count in pieces.items():
            chances = special.softmax(favour[dosage][effect])
            carriers = rng.choice(samples, (len(rows), count), p=chances)
            np.add.at(genotypes, (rows[:, None], carriers), dtype(dosage))
            log_ratios[:, rows] += favour[dosage][:, carriers].sum(axis=2)
    return np.minimum(genotypes, 2), effects * np.exp(-special.logsumexp(log_ratios, axis=0))
