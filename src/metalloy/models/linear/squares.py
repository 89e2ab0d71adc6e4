"""A quantitative trait's sums of squares and products with genetic effects, given covariates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metalloy.errors import InputError
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.batches.design import (
    CHUNK,
    Coding,
    batched,
    call_scratch,
    design_of,
    lane_zeros,
    unbatched,
)
from metalloy.models.batches.null import orthonormal, rounding_floor
from metalloy.models.linear import kernels

# Residuals this small beside the trait's own values are rounding errors.
_NO_RESIDUAL = 1e-12
# So is this share of a sum of squares.
NO_VARIATION = 1e-13


class Squares(NamedTuple):
    """Products on each variant's called samples, with the nuisance terms regressed out."""

    # (variants, terms + 1, terms + 1): genetic effects, shared terms, and last the scaled trait.
    adjusted: Floats
    freedom: Floats  # called samples less nuisance terms
    pivot: Floats  # small where missing calls make the nuisance terms nearly dependent


class LeastSquares:
    """`shared` lists the columns of [intercept, covariates] that are not nuisance terms."""

    def __init__(
        self, covariates: Floats, trait: Floats, coding: Coding, shared: Sequence[int] = ()
    ) -> None:
        basis, self.shared_scale = orthonormal(covariates, shared)
        coefficients = basis.T @ trait
        residual = trait - basis @ coefficients
        residual -= basis @ (basis.T @ residual)
        self.trait_scale = float(np.linalg.norm(residual))
        if not self.trait_scale > _NO_RESIDUAL * np.linalg.norm(trait):
            raise InputError(
                "The trait does not vary once the covariates are fitted. Check that it is not"
                " constant or among the covariates, and that samples outnumber covariates."
            )
        self.shared_information = np.eye(len(shared)) * len(trait) / self.trait_scale**2
        self.floor = rounding_floor(len(trait))
        own = basis.shape[1] - len(shared)
        self.shared_estimates = np.linalg.solve(self.shared_scale, coefficients[own:])
        columns = np.zeros((len(trait) + kernels.MARGIN, basis.shape[1] + 1))
        parts = basis[:, own:], residual[:, None] / self.trait_scale, basis[:, :own]
        np.concatenate(parts, axis=1, out=columns[: len(trait)])
        self._design = design_of(np.arange(len(trait)), coding, columns, np.zeros(len(trait)))
        self.basis = self._design.covariates[: len(trait)]

    def squares(self, genotypes: Genotypes, rows: Indices) -> Squares:
        lanes, effects = batched(rows), len(self._design.heterozygous)
        products = lane_zeros(len(lanes), effects, effects + self.basis.shape[1])
        work = call_scratch(genotypes), lane_zeros(CHUNK), lane_zeros(CHUNK, effects)
        kernels.double_products(self._design, genotypes, lanes, *work, products)
        return self.adjusted(genotypes, rows, unbatched(products, len(rows)))

    def adjusted(self, genotypes: Genotypes, rows: Indices, products: Floats) -> Squares:
        """From each effect's `products` with the effects and the basis."""
        size = products.shape[1] + len(self.shared_estimates) + 1
        squares = Squares(np.empty((len(rows), size, size)), *np.empty((2, len(rows))))
        kernels.adjust(self.basis, genotypes, rows, products, *squares)
        return squares
