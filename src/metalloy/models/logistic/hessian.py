"""The full Hessian of one variant's fit, at O(samples x covariates^2), for the hard cases."""

import numpy as np

from metalloy.jit import kernel
from metalloy.models.base import Floats, Genotypes
from metalloy.models.linalg import cholesky
from metalloy.models.logistic.null import Design
from metalloy.models.logistic.samples import shifted_odds, terms_at
from metalloy.models.logistic.state import State
from metalloy.models.simd import LANES, load, store
from metalloy.models.tiles import QUAD, TILE, Singles, contract, drain, read_tile, scratch

# Rows of the per-sample terms that `tile_terms` leaves.
RESIDUAL, WEIGHT, TILT, RESIDUALISED = range(4)
# float32 sums cannot tell a smaller share of the Hessian from zero.
_RIDGE = 1e-6


@kernel(allocates=False)
def tile_terms(
    design: Design, genotypes: Genotypes, state: State, variant: int, tile: int, out: Singles
) -> None:
    """Fill out (4, TILE) with y - mu, w, 1 - 2 mu and h where `variant` stands."""
    basis, outcomes = design.basis[tile], design.outcomes[tile]
    read_tile(genotypes, variant, tile, out, 0)
    for i in range(0, TILE, LANES):
        genotype = load(out, (0, i))
        h = genotype - state.centre[variant]
        shift = state.beta[variant] * h
        for j in range(len(basis)):
            column = load(basis, (j, i))
            shift += state.nuisance[variant, j] * column
            h -= state.projection[variant, j] * column
        odds, _ = shifted_odds(outcomes, i, genotype, shift)
        residual, weight, tilt = terms_at(outcomes, i, odds)
        store(out, (RESIDUAL, i), residual)
        store(out, (WEIGHT, i), weight)
        store(out, (TILT, i), tilt)
        store(out, (RESIDUALISED, i), h)


@kernel(allocates=False)
def add_gram(columns: Singles, weight: Singles, weighted: Singles, sums: Singles) -> None:
    """Add the lower triangle of columns diag(weight) columns' to the lane-split `sums`.

    `columns` is (even, TILE), `weighted` (QUAD, TILE) scratch, `sums` (quads, QUAD, even * LANES).
    """
    for quad in range(len(sums)):
        end = min((quad + 1) * QUAD, len(columns))
        for row in range(end - quad * QUAD):
            for i in range(0, TILE, LANES):
                store(weighted, (row, i), load(columns, (quad * QUAD + row, i)) * load(weight, i))
        contract(columns[:end], weighted, sums[quad])


@kernel
def factor_gram(sums: Singles, size: int) -> Floats:
    """The Cholesky factor of what `add_gram` summed, which is cleared."""
    gram = np.zeros((size, size))
    largest = 0.0
    for j in range(size):
        drain(sums[j // QUAD], j % QUAD, gram[j])
        largest = max(largest, gram[j, j])
    for j in range(size):
        gram[j, j] += _RIDGE * max(gram[j, j], 1e-3 * largest)
    cholesky(gram, 0.0)
    return gram


@kernel
def nuisance_hessian(design: Design, genotypes: Genotypes, state: State, variant: int) -> Floats:
    """The Cholesky factor of Q'WQ."""
    size = design.basis.shape[1]
    work = scratch(2, QUAD, TILE)
    sums = scratch((size + QUAD - 1) // QUAD, QUAD, size * LANES)
    for tile in range(len(design.basis)):
        tile_terms(design, genotypes, state, variant, tile, work[0])
        add_gram(design.basis[tile], work[0, WEIGHT], work[1], sums)
    return factor_gram(sums, size)
