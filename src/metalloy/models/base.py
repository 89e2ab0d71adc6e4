"""What every model family provides, for one trait in one cohort.

Genotypes are C-contiguous (variants, samples) arrays in the model's sample order: int8 for hard
calls, float32 for dosages, from 0 to 2. A negative value is a missing call, and that sample is
left out of that variant's fit. A model is read-only once built, so threads can share it.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Genotypes = NDArray[np.int8] | NDArray[np.float32]

SERIES_REACH = 0.25


class Status(IntEnum):
    """How a fit ended. Tables hold the name in lower case; all but the first two come with NA."""

    OK = 0
    FIRTH = 1
    MONOMORPHIC = 2
    COLLINEAR = 3
    CONSTANT_TRAIT = 4
    NOT_CONVERGED = 5
    TOO_FEW_SAMPLES = 6


@dataclass
class Scores:
    """Each variant's efficient score at zero effect, under the null model on its called samples."""

    score: Floats
    variance: Floats
    k3: Floats
    k4: Floats
    # +1 or -1 where the likelihood rises for ever as the effect grows or falls, else 0.
    edge: NDArray[np.int8]
    # OK, or why the variant tells nothing about the effect; its other fields are then 0.
    status: NDArray[np.int8]
    # A bound on the fifth derivative for effects up to SERIES_REACH, if the family knows one.
    k5_bound: Floats | None = None


class Profile(NamedTuple):
    """The log-likelihood at given effects, maximised over the nuisance terms; NaN on failure."""

    gain: Floats  # over the null model
    slope: Floats
    information: Floats


@dataclass
class Fits:
    """Each variant's estimate, NaN unless its status is OK or FIRTH."""

    beta: Floats
    standard_error: Floats
    gain: Floats
    status: NDArray[np.int8]


class Likelihood(Protocol):
    """The profile likelihoods of a block of variants in one cohort."""

    scores: Scores

    def profile(self, rows: Indices, beta: Floats) -> Profile:
        """Evaluate the variants `rows` (ascending), each at its own effect."""

    def fit(self) -> Fits:
        """This cohort's own estimates."""


class Model(Protocol):
    """A fitted null model."""

    def likelihood(self, genotypes: Genotypes) -> Likelihood: ...
