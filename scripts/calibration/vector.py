"""False positives of the genotypic tests without any effect, as multiples of the nominal rate.

python -m scripts.calibration.vector [--variants 20000]
"""

import argparse

import numpy as np

from metalloy.formats.vector_terms import Terms
from metalloy.models.vector import Coding, VectorFits, fit_vectors, logistic_vectors
from metalloy.pooling.vector import pool_vectors
from metalloy.settings.analysis import Filters, Trait
from metalloy.steps.vector.fits import columns_of_fits

PEOPLE, LEVEL = 6000, 1e-3
# cohorts, share of cases, minor allele frequency
CASES = ((3, 0.5, 0.3), (3, 0.5, 0.07), (3, 0.05, 0.3), (3, 0.05, 0.07), (12, 0.05, 0.13))
TERMS = Terms(("add", "dom"))


def columns(fits: VectorFits) -> dict[str, np.ndarray]:
    return columns_of_fits(TERMS, fits, Trait(genotypic=True))


def p_values(cohorts: int, share: float, frequency: float, variants: int) -> dict[str, np.ndarray]:
    rng, samples = np.random.default_rng(1), PEOPLE // cohorts
    coding = Coding(np.ones((samples, 2)), np.array([False, True]))
    cases = np.arange(samples) < share * samples
    models = [
        logistic_vectors(rng.normal(size=(samples, 2)), cases, coding) for _ in range(cohorts)
    ]
    shape = (cohorts, variants, samples)
    blocks = sum((rng.random(shape, np.float32) < frequency).view(np.int8) for _ in range(2))
    used = (blocks == 2).sum(axis=2) >= Filters.min_mac
    own = [columns(fit_vectors([models[k]], [blocks[k]], used[[k]])) for k in range(cohorts)]
    files = {name: np.array([each[name] for each in own]) for name in own[0]}
    meta = pool_vectors(TERMS, files, np.zeros_like(used), np.ones(cohorts))
    return {
        "cohort": files["vector_p_value"],
        "joint": columns(fit_vectors(models, blocks, used))["vector_p_value"],
        "meta": meta["vector_p_value"],
        "meta, dominance": meta["dominance_p_value"],
        "meta, Wald": meta["vector_wald_p_value"],
        "meta, score": meta["vector_score_p_value"],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variants", type=int, default=20_000)
    count = parser.parse_args().variants
    for case in CASES:
        tests = p_values(*case, count).items()
        rates = (
            f"{name} {(p < LEVEL).sum() / np.isfinite(p).sum() / LEVEL:.2f}" for name, p in tests
        )
        print(
            f"{case[0]} cohorts, {case[1]:.0%} cases, MAF {case[2]}: {'; '.join(rates)}", flush=True
        )
