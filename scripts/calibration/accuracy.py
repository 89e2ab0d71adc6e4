"""How far each way of pooling lands from the joint fit of the individual data."""

from typing import NamedTuple

import numpy as np

from scripts.calibration.cohorts import simulate_cohort
from scripts.calibration.summaries import (
    Estimates,
    Summaries,
    fit_jointly,
    pool_each_way,
    summarise,
)

# Each cohort's size and share of cases or events.
CONSORTIA = {
    "2 at 1:1": [(10_000, 0.5), (6_000, 0.5)],
    "2 at 1:99": [(20_000, 0.01), (10_000, 0.01)],
    "6 mixed": [
        (2_000, 0.5),
        (3_000, 0.3),
        (4_000, 0.1),
        (5_000, 0.05),
        (6_000, 0.02),
        (10_000, 0.01),
    ],
    "50 mixed": [(400, 0.5), (500, 0.25), (800, 0.1), (1_000, 0.04), (3_000, 0.01)] * 10,
}
MISSING_RATE = 0.02
UNCERTAIN_CALLS = 0.3


class Scenario(NamedTuple):
    consortium: str
    maf: float
    odds_ratio: float
    data: str = "calls"  # or "missing" or "dosages"
    family: str = "logistic"
    effect_sd: float = 0.0


class Distances(NamedTuple):
    """95th percentiles over the replicates."""

    beta: float  # in the joint fit's standard errors
    standard_error: float  # relative
    neg_log10_p: float  # relative to the joint fit's, or to 1 where that is smaller


SCENARIOS = [
    *(
        Scenario(consortium, maf, odds_ratio)
        for consortium in CONSORTIA
        for maf in (0.0005, 0.005, 0.05, 0.5)
        for odds_ratio in (1, 1.5, 4, 20)
    ),
    *(
        Scenario("6 mixed", maf, odds_ratio, data, family)
        for data, family in (("missing", "logistic"), ("dosages", "logistic"), ("calls", "cox"))
        for maf in (0.0005, 0.005, 0.05, 0.5)
        for odds_ratio in (1, 4, 20)
    ),
    *(
        Scenario(consortium, maf, 1.65, effect_sd=0.6)
        for consortium in ("6 mixed", "50 mixed")
        for maf in (0.002, 0.02, 0.3)
    ),
]


def simulate(scenario: Scenario, replicates: int, seed: int) -> tuple[Summaries, Estimates]:
    """The cohorts' summaries and the joint fit of each replicate."""
    rng = np.random.default_rng(seed)
    likelihoods = []
    for size, fraction in CONSORTIA[scenario.consortium]:
        effect = rng.normal(np.log(scenario.odds_ratio), scenario.effect_sd)
        cohort = simulate_cohort(scenario.family, size, fraction, scenario.maf, effect, rng)
        genotypes = cohort.draw_genotypes(replicates, rng)
        if scenario.data == "missing":
            genotypes[rng.random(genotypes.shape, np.float32) < MISSING_RATE] = -9
        elif scenario.data == "dosages":
            genotypes = _impute(genotypes, scenario.maf, rng)
        likelihoods.append(cohort.model.likelihood(genotypes))
    return summarise(likelihoods), fit_jointly(likelihoods)


def gaps(summaries: Summaries, joint: Estimates) -> dict[str, np.ndarray]:
    """For each method, the (3, replicates) gaps that `Distances` describes."""
    scales = (joint.standard_error, joint.standard_error, np.maximum(joint.neg_log10_p, 1))
    pooled = pool_each_way(summaries)
    return {method: np.abs(np.subtract(pooled[method], joint)) / scales for method in pooled}


def at_edge(summaries: Summaries) -> np.ndarray:
    """The replicates whose joint maximum-likelihood estimate is infinite."""
    edges = np.nansum(summaries.separated * np.sign(summaries.score), axis=1)
    return (edges != 0) & (np.abs(edges) == np.isfinite(summaries.score).sum(axis=1))


def distances(summaries: Summaries, joint: Estimates) -> dict[str, Distances]:
    """From the joint maximum-likelihood estimate; NaN if a method ever fails where that exists."""
    fitted = np.isfinite(joint.beta) & ~at_edge(summaries)
    return {
        method: Distances(*np.quantile(gap[:, fitted], 0.95, axis=1))
        for method, gap in gaps(summaries, joint).items()
    }


def _impute(calls: np.ndarray, maf: float, rng: np.random.Generator) -> np.ndarray:
    """Mix each call with a stranger's, mostly by a little, as imputation does."""
    doubt = rng.random(calls.shape, np.float32) ** (1 / UNCERTAIN_CALLS - 1)
    strangers = (rng.random((2, *calls.shape), np.float32) < maf).sum(axis=0, dtype=np.int8)
    return (1 - doubt) * calls + doubt * strangers
