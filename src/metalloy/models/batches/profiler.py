"""Profile likelihoods at O(np) per step, from gradients and Hessian-vector products.

Nuisance terms are whitened under the null model, so the identity stands in for their Hessian. A
variant for which that converges slowly gets the true Hessian, at O(np^2) per step.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.models.base import Floats, Indices, Profile
from metalloy.models.roots import inverses_of

# Bounds the change in any sample's linear predictor that one more step would make, and with it the
# relative error of the information.
TOLERANCE = 1e-4
# A combination of terms with less information than this has run off to infinity.
NO_INFORMATION = 1e-11
# The share of the information that may rest on the stand-in for the Hessian.
_PATH_TOLERANCE = 1e-5
_SLOW_CONTRACTION = 0.25
_LONGEST_STEP = 20.0
_MOST_STEPS = 80
_HESSIANS_AT_ONCE = 256


class Evaluation(NamedTuple):
    log_likelihood: Floats  # (variants,)
    gradient: Floats  # (variants, columns)
    products: Floats  # (variants, directions, columns): the information times each direction


# Takes rows of the block, their coefficients (variants, columns), and their directions.
Evaluate = Callable[[Indices, Floats, Floats], Evaluation]


@dataclass
class _Search:
    """The variants that have not converged yet."""

    places: Indices
    effects: Floats
    nuisance: Floats
    path: Floats
    tolerance: Floats
    step: Floats
    best: Floats
    error: Floats

    def keep(self, chosen: NDArray[np.bool_]) -> "_Search":
        return _Search(*(values[chosen] for values in vars(self).values()))


class Profiler:
    """Maximises over the nuisance terms, starting each variant from its latest solution.

    The first `effects` columns are held, and the rest are nuisance terms. `reach` is the largest
    change in a linear predictor that a nuisance step of length 1 can make. Information below
    `floor` counts as none.
    """

    def __init__(self, variants: int, effects: int, nuisance: int, reach: float, floor: float):
        self._reach, self._floor = reach, floor
        self._effects = np.zeros((variants, effects))
        self.nuisance = np.zeros((variants, nuisance))
        # Minus the first and, where known, second derivatives of the nuisance terms by each effect.
        self.path = np.zeros((variants, effects, nuisance))
        self.bend = np.zeros((variants, effects, nuisance))
        self.exact = np.zeros(variants, bool)
        # Without missing calls, the identity is the true Hessian where all coefficients are zero.
        self.complete = np.zeros(variants, bool)

    def profile(
        self, evaluate: Evaluate, rows: Indices, effects: Floats, tolerance: Floats | float
    ) -> Profile:
        """The log-likelihood, its slope (rows, effects) and information; NaN on failure."""
        count, width = effects.shape
        shapes = (count,), (count, width), (count, width, width)
        result = Profile(*(np.full(shape, np.nan) for shape in shapes))
        search = self._start(rows, effects, tolerance).keep(np.isfinite(effects.sum(axis=1)))
        for _ in range(_MOST_STEPS):
            if not len(search.places):
                break
            with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
                estimate, done = self._step(evaluate, rows[search.places], search)
            finished = search.keep(done)
            for whole, part in zip(result, estimate, strict=True):
                whole[finished.places] = part[done]
            solved = rows[finished.places]
            self._effects[solved], self.nuisance[solved] = finished.effects, finished.nuisance
            self.path[solved] = finished.path
            search = search.keep(~done)
        return result

    def _start(self, rows: Indices, effects: Floats, tolerance: Floats | float) -> _Search:
        move = (effects - self._effects[rows])[:, :, None]
        turn = self.bend[rows] * move.clip(-1, 1)
        nuisance = self.nuisance[rows] - (move * (self.path[rows] + turn / 2)).sum(axis=1)
        return _Search(
            places=np.arange(len(rows)),
            effects=effects,
            nuisance=nuisance,
            path=self.path[rows] + turn,
            tolerance=np.broadcast_to(tolerance, len(rows)),
            step=np.zeros_like(nuisance),
            best=np.full(len(rows), -np.inf),
            error=np.full(len(rows), np.inf),
        )

    def _step(
        self, evaluate: Evaluate, rows: Indices, search: _Search
    ) -> tuple[Profile, NDArray[np.bool_]]:
        """Advance `search`. Returns the profile after this step, and where that is accurate."""
        count, width = search.effects.shape
        point = np.hstack([search.effects, search.nuisance])
        held = np.broadcast_to(np.eye(width), (count, width, width))
        directions = np.concatenate([held, -search.path], axis=2)
        value, gradient, products = evaluate(rows, point, directions)
        rose = value >= search.best - 1e-12 * np.abs(search.best)

        # Both the gradient and the products have no nuisance part at the solution.
        residuals = np.concatenate([gradient[:, None, width:], products[:, :, width:]], axis=1)
        moves = residuals.copy()
        exact = np.flatnonzero(self.exact[rows] & rose)
        for first in range(0, len(exact), _HESSIANS_AT_ONCE):
            some = exact[first : first + _HESSIANS_AT_ONCE]
            hessian = nuisance_information(evaluate, rows[some], point[some], width)
            moves[some] = residuals[some] @ pseudo_inverse(hessian, NO_INFORMATION)
        explained = np.einsum("mip,mjp->mij", residuals, moves)
        along_path = np.einsum("mic,mjc->mij", directions, products)
        information = along_path - explained[:, 1:, 1:]
        slope = np.einsum("mic,mc->mi", directions, gradient) - explained[:, 1:, 0]

        length = self._reach * np.linalg.norm(moves[:, 0], axis=1)
        precision = inverses_of(along_path + self._floor * np.eye(width))
        off_path = (explained[:, 1:, 1:] * precision).sum(axis=(1, 2))
        path_tolerance = np.maximum(_PATH_TOLERANCE, search.tolerance**2)
        error = np.maximum(length / search.tolerance, np.sqrt(np.abs(off_path) / path_tolerance))
        error[self.complete[rows] & ~point.any(axis=1)] = 0
        self.exact[rows] |= ~rose | (error > np.maximum(1, _SLOW_CONTRACTION * search.error))

        forward = moves[:, 0] / np.maximum(1, length / _LONGEST_STEP)[:, None]
        search.step = np.where(rose[:, None], forward, search.step / 2)
        search.nuisance += np.where(rose[:, None], search.step, -search.step)
        search.path += np.where(rose[:, None, None], moves[:, 1:], 0)
        search.best = np.where(rose, value, search.best)
        search.error = error
        return Profile(value + explained[:, 0, 0] / 2, slope, information), rose & (error <= 1)


def nuisance_information(evaluate: Evaluate, rows: Indices, point: Floats, held: int) -> Floats:
    """The information (rows, terms, terms) about the columns after the first `held`."""
    count, columns = point.shape
    terms = columns - held
    # One lane per column keeps the lanes full even for a single variant.
    directions = np.tile(np.eye(columns)[held:], (count, 1))[:, None]
    products = evaluate(rows.repeat(terms), point.repeat(terms, axis=0), directions).products
    return products[:, 0, held:].reshape(count, terms, terms)


def pseudo_inverse(matrices: Floats, floor: float) -> Floats:
    """Invert symmetric matrices, leaving out the directions with eigenvalues up to `floor`."""
    values, vectors = np.linalg.eigh(np.nan_to_num(matrices))
    scaled = vectors / np.where(values > floor, values, np.inf)[:, None]
    return scaled @ vectors.transpose(0, 2, 1)
