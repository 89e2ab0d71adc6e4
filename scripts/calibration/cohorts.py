"""Simulated cohorts, fitted with the product's own models."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, softmax

from metalloy.models.base import Model
from metalloy.models.cox import CoxModel
from metalloy.models.logistic import LogisticModel

# Log odds or log hazard ratios per standard deviation: together a risk score with an SD of 0.7.
COVARIATE_EFFECTS = np.array([0.6, 0.3, 0.2, 0.0])
COPIES = np.arange(3)


@dataclass
class Cohort:
    """One cohort's trait and covariates. Any number of variants can be drawn to go with them."""

    model: Model
    cases: int  # or events
    # (samples, 3): each sample's chance of 0, 1 and 2 copies, given its trait and covariates.
    chances: np.ndarray
    # Of each sample's trait, were its log odds or log hazard raised by the given amount.
    log_likelihood: Callable[[float], np.ndarray]

    def draw_genotypes(self, variants: int, rng: np.random.Generator) -> np.ndarray:
        uniform = rng.random((variants, len(self.chances)), np.float32)
        return (uniform > self.chances[:, 0]).astype(np.int8) + (uniform > 1 - self.chances[:, 2])


def simulate_cohort(
    family: str, size: int, fraction: float, maf: float, effect: float, rng: np.random.Generator
) -> Cohort:
    """A cohort in which `fraction` of the samples are cases, or have an event.

    Genotypes drawn given the trait have the same joint law as a trait drawn given the genotypes,
    and let all replicates share one null model.
    """
    covariates = rng.standard_normal((size, len(COVARIATE_EFFECTS)))
    prior = np.array([(1 - maf) ** 2, 2 * maf * (1 - maf), maf**2])
    predictor = (covariates @ COVARIATE_EFFECTS)[:, None] + effect * COPIES
    link = expit if family == "logistic" else _event_chance
    predictor += brentq(lambda shift: np.mean(link(predictor + shift) @ prior) - fraction, -30, 10)
    own = predictor[np.arange(size), rng.choice(COPIES, size, p=prior)]
    if family == "logistic":
        cases = rng.random(size) < expit(own)
        model: Model = LogisticModel(covariates, cases.astype(float))
    else:
        onset, follow_up = rng.exponential(np.exp(-own)), rng.uniform(0, 2, size)
        time, cases = np.minimum(onset, follow_up), onset < follow_up
        model = CoxModel(covariates, time, cases.astype(float))

    def log_likelihood(shift: float) -> np.ndarray:
        linear = predictor[:, 0] + shift
        due = np.logaddexp(0, linear) if family == "logistic" else time * np.exp(linear)
        return cases * linear - due

    log_chances = np.column_stack([log_likelihood(effect * g) for g in COPIES]) + np.log(prior)
    return Cohort(model, cases.sum(), softmax(log_chances, axis=1), log_likelihood)


def _event_chance(log_hazard: np.ndarray) -> np.ndarray:
    """Of an event within a follow-up that is uniform between 0 and 2."""
    exposure = 2 * np.exp(log_hazard)
    return 1 + np.expm1(-exposure) / exposure
