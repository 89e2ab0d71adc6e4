"""The model without genetic effects, and the coordinates in which variants are then fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from metalloy.errors import InputError
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.batches.design import Coding, Design, design_of
from metalloy.models.batches.profiler import (
    NO_INFORMATION,
    Evaluation,
    Profiler,
    nuisance_information,
)

_TOLERANCE = 1e-8


class Family(Protocol):
    """A trait's likelihood, given any design."""

    order: Indices  # the samples that count, as the design lists them

    def evaluate(
        self, design: Design, genotypes: Genotypes, rows: Indices, point: Floats, directions: Floats
    ) -> Evaluation: ...


@dataclass(frozen=True)
class NullModel:
    """A design whose offset is the null fit, with shared terms ahead of whitened nuisance terms."""

    design: Design
    reach: float
    # Shared terms' columns have the coefficients shared_scale @ (their effects - shared_estimates).
    shared_estimates: Floats
    shared_scale: Floats

    @property
    def floor(self) -> float:
        return rounding_floor(len(self.design.order))

    def profiler(self, variants: int) -> Profiler:
        shared = len(self.shared_estimates)
        nuisance = self.design.covariates.shape[1] - shared
        effects = len(self.design.heterozygous) + shared
        return Profiler(variants, effects, nuisance, self.reach, self.floor)


def rounding_floor(samples: int) -> float:
    """Information, or a sum of squares, that rounding alone could produce."""
    return 1e-9 + 1e-12 * samples


def orthonormal(columns: Floats, shared: Sequence[int]) -> tuple[Floats, Floats]:
    """An orthonormal basis of `columns`, and the scale of its last vectors.

    Those stand for the `shared` columns: their coefficients are scale @ those columns' effects.
    """
    own = [j for j in range(columns.shape[1]) if j not in shared]
    basis, triangle = np.linalg.qr(columns[:, [*own, *shared]])
    return basis, triangle[len(own) :, len(own) :]


def fit_null(family: Family, coding: Coding, basis: Floats, shared_scale: Floats) -> NullModel:
    """Fit the columns of `basis` (the family's samples, terms), as `orthonormal` makes it."""
    samples, terms = len(coding.multipliers), basis.shape[1]
    own = terms - len(shared_scale)
    blank = design_of(family.order, Coding.additive(samples), basis, np.zeros(len(basis)))
    evaluate = partial(family.evaluate, blank, np.zeros((1, samples), np.int8))
    row, no_effect = np.zeros(1, np.intp), np.zeros((1, 1))
    profiler = Profiler(1, 1, terms, _reach(basis), floor=1.0)
    profiler.exact[:] = True
    if np.isnan(profiler.profile(evaluate, row, no_effect, _TOLERANCE).gain[0]):
        raise InputError(
            "The model without any variant does not converge: the covariates predict the trait"
            " almost perfectly. Use fewer covariates, or merge their rare categories."
        )
    point = np.hstack([no_effect, profiler.nuisance])
    information = nuisance_information(evaluate, row, point, held=1)[0, :own, :own]
    # A term that has run off to infinity stays there, in the offset.
    values, vectors = np.linalg.eigh(information)
    finite = values > 10 * NO_INFORMATION
    whitened = basis[:, :own] @ (vectors[:, finite] / np.sqrt(values[finite]))
    coefficients = profiler.nuisance[0]
    covariates = np.hstack([basis[:, own:], whitened])
    return NullModel(
        design_of(family.order, coding, covariates, basis @ coefficients),
        _reach(whitened),
        np.linalg.solve(shared_scale, coefficients[own:]),
        shared_scale,
    )


def _reach(columns: Floats) -> float:
    return float(np.linalg.norm(columns, axis=1).max())
