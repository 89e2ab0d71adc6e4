"""False-positive rates with covariates, dosages and Cox models, by importance sampling.

Under the null, each allele falls on a sample at random. Here alleles favour cases, or controls, by
known odds, so far-tail scores are common and each replicate's weight undoes the favour exactly.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

from scripts.calibration.cohorts import simulate_cohort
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
_STRONGEST_TILT = 8.0
_BLOCK = 500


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
    residuals = np.concatenate([cohort.residuals for cohort in cohorts])
    sizes = [len(cohort.residuals) for cohort in cohorts]
    borders = np.cumsum(sizes)[:-1]
    pieces = {d: round(scenario.mac * share / d) for d, share in PIECES[scenario.data].items()}
    tilts = [_tilt(residuals, pieces, level, side) for level in LEVELS for side in (1, -1)]
    # The plain score test errs at much smaller scores than the others, so cover those too.
    tilts += [0.5 * tilts[0], 0.5 * tilts[1]]
    log_means = np.array([_log_mean(residuals, pieces, tilt) for tilt in tilts])

    hits: dict[str, list[np.ndarray]] = {}
    for _ in range(0, replicates, _BLOCK):
        genotypes, scores = _scatter(residuals, pieces, rng.choice(tilts, _BLOCK), rng)
        weights = 1 / np.exp(np.outer(scores, tilts) - log_means).mean(axis=1)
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


def _log_mean(residuals: np.ndarray, pieces: dict[float, int], tilt: float) -> float:
    """ln of the null mean of exp(tilt * score)."""
    return sum(n * np.log(np.exp(tilt * dosage * residuals).mean()) for dosage, n in pieces.items())


def _tilt(residuals: np.ndarray, pieces: dict[float, int], level: float, side: int) -> float:
    """The tilt under which a typical score has a null tail of about `level`."""

    def shortfall(size: float) -> float:
        tilt = side * size
        mean = sum(
            n * dosage * special.softmax(tilt * dosage * residuals) @ residuals
            for dosage, n in pieces.items()
        )
        return tilt * mean - _log_mean(residuals, pieces, tilt) - stats.norm.isf(level / 2) ** 2 / 2

    if shortfall(_STRONGEST_TILT) < 0:
        return side * _STRONGEST_TILT
    return side * optimize.brentq(shortfall, 0, _STRONGEST_TILT)


def _scatter(
    residuals: np.ndarray, pieces: dict[float, int], tilts: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One variant for each of `tilts`, and its score."""
    dtype = np.int8 if set(pieces) == {1.0} else np.float32
    genotypes, scores = np.zeros((len(tilts), len(residuals)), dtype), np.zeros(len(tilts))
    for tilt in np.unique(tilts):
        rows = np.flatnonzero(tilts == tilt)
        for dosage, count in pieces.items():
            chances = special.softmax(tilt * dosage * residuals)
            samples = rng.choice(len(residuals), (len(rows), count), p=chances)
            np.add.at(genotypes, (rows[:, None], samples), dtype(dosage))
            scores[rows] += dosage * residuals[samples].sum(axis=1)
    return np.minimum(genotypes, 2), scores
