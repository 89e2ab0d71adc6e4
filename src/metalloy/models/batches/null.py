"""The model without genetic effects, and the coordinates in which variants are then fitted."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

import numpy as np

from metalloy.errors import InputError
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.batches.design import (
    Coding,
    Design,
    design_of,
    heterozygosity,
    release_scratch,
)
from metalloy.models.batches.profiler import (
    NO_INFORMATION,
    Evaluation,
    Profiler,
    nuisance_information,
)
from metalloy.models.products import CentredProducts

_TOLERANCE = 1e-8
_SLAB_ROWS = 2048


class Family(Protocol):
    """A trait's likelihood, given any design."""

    order: Indices  # the samples that count, as the design lists them
    has_intercept: bool

    def evaluate(
        self, design: Design, genotypes: Genotypes, rows: Indices, point: Floats, directions: Floats
    ) -> Evaluation: ...

    def influences(self, design: Design) -> tuple[Floats, Floats]:
        """Two (samples, covariates) arrays at the design's offset, in the genotypes' order.

        The first turns a column into its information with each covariate. The second is what each
        sample adds to the covariates' scores.
        """


class NullModel:
    """Fits the covariates alone, and makes the design in which variants are fitted.

    Its offset is that fit, and shared terms come ahead of the whitened nuisance terms. `shared`
    lists those columns of [intercept, covariates]. Their coefficients in the design are
    shared_scale @ (their effects - shared_estimates).
    """

    def __init__(
        self, family: Family, covariates: Floats, coding: Coding, shared: Sequence[int] = ()
    ) -> None:
        self.design = self._whitened_design(family, covariates, coding, shared)
        self.floor = rounding_floor(len(covariates))
        nuisance = self.design.covariates[:, len(shared) :]
        self.reach, self._terms = _reach(nuisance), nuisance.shape[1]

        coupling, score = (x[:, len(shared) :] for x in family.influences(self.design))
        release_scratch()
        self._score = CentredProducts(score)
        self._couplings = [CentredProducts(x[:, None] * coupling) for x in coding.multipliers.T]
        self._coupling_totals = coding.multipliers.T @ coupling

    def _whitened_design(
        self, family: Family, covariates: Floats, coding: Coding, shared: Sequence[int]
    ) -> Design:
        basis, self.shared_scale = orthonormal(covariates, shared)
        basis = basis[family.order, int(not family.has_intercept) :]
        own = basis.shape[1] - len(shared)
        coefficients, information = _fit(family, basis, len(covariates))
        release_scratch()
        self.shared_estimates = np.linalg.solve(self.shared_scale, coefficients[own:])

        # A term that has run off to infinity stays there, in the offset.
        values, vectors = np.linalg.eigh(information[:own, :own])
        finite = values > 10 * NO_INFORMATION
        whitener = vectors[:, finite] / np.sqrt(values[finite])
        nuisance, overlap = basis[:, :own] @ whitener, whitener.T @ information[:own, own:]
        self.shared_information = information[own:, own:] - overlap.T @ overlap
        columns = np.hstack([basis[:, own:] - nuisance @ overlap, nuisance])
        return design_of(family.order, coding, columns, basis @ coefficients)

    def profiler(self, genotypes: Genotypes, needs_path: bool = False) -> Profiler:
        """One that has made the first Newton step, which is linear in the calls and so cheap.

        Complete calls have their scores after one evaluation anyway, and skip that step, unless the
        caller `needs_path` to be right in that evaluation.
        """
        held = len(self._couplings) + len(self.shared_estimates)
        profiler = Profiler(len(genotypes), held, self._terms, self.reach, self.floor)
        lacking = genotypes.min(axis=1) < 0
        if lacking.any():
            profiler.nuisance -= self._score((genotypes < 0).view(np.int8))[0][:, 1:]
        rows: Indices | slice = slice(None)
        if not (needs_path or len(self.shared_estimates)):
            profiler.complete, rows = ~lacking, np.flatnonzero(lacking)
        calls = genotypes[rows]
        for j, heterozygous in enumerate(self.design.heterozygous):
            products, centres = self._couplings[j](heterozygosity(calls) if heterozygous else calls)
            profiler.path[rows, j] = products[:, 1:] + centres[:, None] * self._coupling_totals[j]
        return profiler


def rounding_floor(samples: int) -> float:
    """Information, or a sum of squares, that rounding alone could produce."""
    return 1e-9 + 1e-12 * samples


def orthonormal(covariates: Floats, shared: Sequence[int]) -> tuple[Floats, Floats]:
    """An orthonormal basis of [intercept, covariates], and the scale of its last vectors.

    Those stand for the `shared` columns: their coefficients are scale @ those columns' effects.
    """
    own = [j for j in range(1 + covariates.shape[1]) if j not in shared]
    # Factoring slabs that fit the cache, and then their triangles, is as accurate and much quicker.
    slabs = [
        np.linalg.qr(np.column_stack([np.ones(len(rows)), rows])[:, [*own, *shared]])
        for rows in np.array_split(covariates, max(len(covariates) // _SLAB_ROWS, 1))
    ]
    turns, triangle = np.linalg.qr(np.vstack([slab.R for slab in slabs]))
    pairs = zip(slabs, np.split(turns, len(slabs)), strict=True)
    basis = np.vstack([slab.Q @ turn for slab, turn in pairs])
    return basis, triangle[len(own) :, len(own) :]


def _fit(family: Family, basis: Floats, samples: int) -> tuple[Floats, Floats]:
    """The coefficients of `basis` at the maximum, and their information."""
    blank = design_of(family.order, Coding.additive(samples), basis, np.zeros(len(basis)))
    evaluate = partial(family.evaluate, blank, np.zeros((1, samples), np.int8))
    row, no_effect = np.zeros(1, np.intp), np.zeros((1, 1))
    profiler = Profiler(1, 1, basis.shape[1], _reach(basis), floor=1.0)
    profiler.exact[:] = True
    if np.isnan(profiler.profile(evaluate, row, no_effect, _TOLERANCE).gain[0]):
        raise InputError(
            "The model without any variant does not converge: the covariates predict the trait"
            " almost perfectly. Use fewer covariates, or merge their rare categories."
        )
    point = np.hstack([no_effect, profiler.nuisance])
    return profiler.nuisance[0], nuisance_information(evaluate, row, point, held=1)[0]


def _reach(columns: Floats) -> float:
    return float(np.sqrt(np.vecdot(columns, columns).max()))
