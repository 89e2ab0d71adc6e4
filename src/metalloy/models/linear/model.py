"""One genetic effect on a quantitative trait."""

import numpy as np
from numpy.typing import NDArray

from metalloy.models.base import Fits, Floats, Genotypes, Indices, Profile, Scores, Status
from metalloy.models.batches.design import Coding, is_monomorphic
from metalloy.models.linear.kernels import carrier_products
from metalloy.models.linear.squares import NO_VARIATION, LeastSquares, Squares
from metalloy.models.products import CentredProducts

# Float32 products are good to about 1e-6 of their size. A fit that would magnify that error more
# than this, by cancellation or a strong signal, is redone in float64.
_MOST_MAGNIFICATION = 20


class LinearModel:
    """`covariates` is (samples, p), on any scale and without the intercept."""

    def __init__(self, covariates: Floats, trait: Floats) -> None:
        self._least_squares = LeastSquares(covariates, trait, Coding.additive(len(trait)))
        self._products = CentredProducts(self._least_squares.basis)

    def likelihood(self, genotypes: Genotypes) -> "LinearLikelihood":
        of_rare, is_rare = carrier_products(self._least_squares.basis, genotypes)
        products = (of_rare + self._products(genotypes, np.flatnonzero(~is_rare))[0])[:, None]
        squares = self._least_squares.adjusted(genotypes, np.arange(len(genotypes)), products)
        redo = np.flatnonzero(~_is_precise(squares, products[:, 0, 0]))
        if len(redo):
            for rough, exact in zip(
                squares, self._least_squares.squares(genotypes, redo), strict=True
            ):
                rough[redo] = exact
        return LinearLikelihood(squares, self._least_squares, genotypes)


def _is_precise(squares: Squares, unadjusted: Floats) -> NDArray[np.bool_]:
    genetic, cross, trait = squares.adjusted[:, [0, 0, 1], [0, 1, 1]].T
    with np.errstate(divide="ignore", invalid="ignore"):
        t_squared = squares.freedom * cross**2 / (genetic * trait - cross**2)
        loss = unadjusted / genetic / np.minimum(squares.pivot, np.sqrt(trait))
        magnification = loss * np.maximum(np.sqrt(t_squared), 1)
    return (genetic > 0) & (magnification < _MOST_MAGNIFICATION)


class LinearLikelihood:
    """The log-likelihood is -df/2 log(residual sum of squares), with the fit's degrees of freedom.

    With df in place of the sample count, one cohort's fit is the usual least-squares one, and small
    cohorts do not weigh too much in a joint fit.
    """

    def __init__(self, squares: Squares, model: LeastSquares, genotypes: Genotypes) -> None:
        genetic, cross, trait = squares.adjusted[:, [0, 0, 1], [0, 1, 1]].T
        self.degrees_of_freedom = squares.freedom - 1
        status = np.select(
            [self.degrees_of_freedom < 1, trait < NO_VARIATION, genetic < model.floor],
            [Status.TOO_FEW_SAMPLES, Status.CONSTANT_TRAIT, Status.COLLINEAR],
        ).astype(np.int8)
        failed = np.flatnonzero(status)
        status[failed[is_monomorphic(genotypes[failed])]] = Status.MONOMORPHIC
        genetic[failed] = np.nan
        self._genetic, self._beta = genetic, model.trait_scale * cross / genetic
        self._null_residual = model.trait_scale**2 * trait
        explained = genetic * self._beta**2
        self._residual = np.maximum(self._null_residual - explained, NO_VARIATION * explained)
        _, score, variance = self.profile(np.arange(len(status)), np.zeros(len(status)))
        score[failed] = variance[failed] = 0
        k3, k4 = np.zeros((2, len(status)))
        self.scores = Scores(score, variance, k3, k4, np.zeros_like(status), status)

    def profile(self, rows: Indices, beta: Floats) -> Profile:
        """The information is the expected one, at the residual variance that `beta` leaves."""
        distance, genetic = self._beta[rows] - beta, self._genetic[rows]
        residual = self._residual[rows] + genetic * distance**2
        freedom = self.degrees_of_freedom[rows]
        information = freedom * genetic / residual
        gain = freedom / 2 * np.log(self._null_residual[rows] / residual)
        return Profile(gain, information * distance, information)

    def fit(self) -> Fits:
        gain, _, information = self.profile(np.arange(len(self._beta)), self._beta)
        return Fits(self._beta.copy(), information**-0.5, gain, self.scores.status.copy())
