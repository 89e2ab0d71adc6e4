"""One cohort's likelihood of its terms: the genetic effects, and then any shared terms.

`covariates` is (samples, p), without the intercept. `shared` lists the columns of [intercept,
covariates] that are terms, not nuisance. Likelihoods work in well-conditioned coordinates of the
cohort's own, which are scale @ (terms - origin).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.models.base import Floats, Genotypes, Indices, Profile
from metalloy.models.batches.design import Coding
from metalloy.models.batches.null import Family, NullModel
from metalloy.models.cox.family import CoxFamily, Ties
from metalloy.models.linear.squares import NO_VARIATION, LeastSquares
from metalloy.models.vector.logistic import LogisticFamily


class VectorLikelihood(Protocol):
    # Called samples less nuisance terms, or infinity if there is no residual variance to estimate.
    freedom: Floats

    def profile(self, rows: Indices, point: Floats, tolerance: Floats) -> Profile:
        """At `point` (rows, terms); for a linear trait, with a residual variance of 1."""

    def length(self, rows: Indices, step: Floats) -> Floats:
        """The size of a step, such that 1 is large and its square is the error that it leaves."""


@dataclass(frozen=True)
class VectorModel:
    effects: int
    scale: Floats
    origin: Floats
    shared_information: Floats  # without any variant, in the cohort's own coordinates
    likelihood: Callable[[Genotypes], VectorLikelihood]


def logistic_vectors(
    covariates: Floats, cases: NDArray, coding: Coding, shared: Sequence[int] = ()
) -> VectorModel:
    return _iterative(LogisticFamily(cases), covariates, coding, shared)


def cox_vectors(
    covariates: Floats,
    time: Floats,
    event: NDArray,
    coding: Coding,
    shared: Sequence[int] = (),
    entry: Floats | None = None,
    strata: NDArray | None = None,
    ties: Ties = "efron",
) -> VectorModel:
    if 0 in shared:
        raise InputError("A Cox model has no intercept to share.")
    return _iterative(CoxFamily(time, event, entry, strata, ties), covariates, coding, shared)


def linear_vectors(
    covariates: Floats, trait: Floats, coding: Coding, shared: Sequence[int] = ()
) -> VectorModel:
    coding, effect_scale = _standardised(coding)
    null = LeastSquares(covariates, trait, coding, shared)
    return _model(effect_scale, null, partial(_LinearLikelihood, null))


def _iterative(
    family: Family, covariates: Floats, coding: Coding, shared: Sequence[int]
) -> VectorModel:
    coding, effect_scale = _standardised(coding)
    null = NullModel(family, covariates, coding, shared)
    columns = np.hstack([2 * null.design.multipliers, null.design.covariates[:, : len(shared)]])
    largest = np.abs(columns).max(axis=0)
    return _model(effect_scale, null, partial(_IterativeLikelihood, family, null, largest))


def _standardised(coding: Coding) -> tuple[Coding, Floats]:
    """The same effects on uncorrelated multipliers, whose coefficients are scale @ effects."""
    samples, effects = coding.multipliers.shape
    multipliers, scale = np.empty((samples, effects)), np.zeros((effects, effects))
    for kind in np.unique(coding.heterozygous):
        alike = np.flatnonzero(coding.heterozygous == kind)
        basis, triangle = np.linalg.qr(coding.multipliers[:, alike])
        multipliers[:, alike] = basis * samples**0.5
        scale[np.ix_(alike, alike)] = triangle / samples**0.5
    return Coding(multipliers, coding.heterozygous), scale


def _model(
    effect_scale: Floats,
    null: NullModel | LeastSquares,
    likelihood: Callable[[Genotypes], VectorLikelihood],
) -> VectorModel:
    effects = len(effect_scale)
    origin: Floats = np.concatenate([np.zeros(effects), null.shared_estimates])
    scale = np.zeros((len(origin), len(origin)))
    scale[:effects, :effects], scale[effects:, effects:] = effect_scale, null.shared_scale
    return VectorModel(effects, scale, origin, null.shared_information, likelihood)


class _IterativeLikelihood:
    def __init__(
        self, family: Family, null: NullModel, largest: Floats, genotypes: Genotypes
    ) -> None:
        self.freedom = np.full(len(genotypes), np.inf)
        self._evaluate = partial(family.evaluate, null.design, genotypes)
        self._profiler, self._null, self._largest = null.profiler(genotypes), null, largest

    def profile(self, rows: Indices, point: Floats, tolerance: Floats) -> Profile:
        value, slope, information = self._profiler.profile(self._evaluate, rows, point, tolerance)
        slope, information = _without_noise(slope, information, self._null.floor)
        ridge = _ridge(self._null, point.shape[1])
        return Profile(value, slope - ridge * point, information + np.diag(ridge))

    def length(self, rows: Indices, step: Floats) -> Floats:
        """Bounds the change in any sample's linear predictor."""
        return np.vecdot(np.abs(step), self._largest)


class _LinearLikelihood:
    def __init__(self, null: LeastSquares, genotypes: Genotypes) -> None:
        adjusted, freedom, _ = null.squares(genotypes, np.arange(len(genotypes)))
        self.freedom = np.where(adjusted[:, -1, -1] > NO_VARIATION, freedom, 0)
        self._residual = null.trait_scale**2 * adjusted[:, -1, -1]
        self._cross, self._squares = _without_noise(
            null.trait_scale * adjusted[:, -1, :-1], adjusted[:, :-1, :-1], null.floor
        )
        self._squares += np.diag(_ridge(null, self._cross.shape[1]))

    def profile(self, rows: Indices, point: Floats, tolerance: Floats) -> Profile:
        cross, squares, at_origin = self._cross[rows], self._squares[rows], self._residual[rows]
        slope = cross - np.einsum("mij,mj->mi", squares, point)
        residual = np.maximum(at_origin - np.vecdot(point, cross + slope), NO_VARIATION * at_origin)
        return Profile(-residual / 2, slope, squares)

    def length(self, rows: Indices, step: Floats) -> Floats:
        """In standard errors."""
        explained = np.einsum("mi,mij,mj->m", step, self._squares[rows], step)
        return np.sqrt(np.abs(explained) * self.freedom[rows] / self._residual[rows])


def _without_noise(slope: Floats, information: Floats, floor: float) -> tuple[Floats, Floats]:
    """Zero both in the directions where rounding is all the information there is."""
    values, vectors = np.linalg.eigh(np.nan_to_num(information))
    vectors *= (values > floor)[:, None]
    kept = vectors @ vectors.mT
    return np.einsum("mij,mj->mi", kept, slope), kept @ information @ kept


def _ridge(null: NullModel | LeastSquares, terms: int) -> Floats:
    """A trace of a penalty on the shared terms.

    One that a cohort cannot estimate then keeps its value, with a huge variance.
    """
    return np.where(np.arange(terms) < terms - len(null.shared_estimates), 0, 1e-10)
