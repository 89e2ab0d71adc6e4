"""Firth's penalised fit of all the terms, for variants whose maximum likelihood is infinite."""

import math

import numpy as np

from metalloy.jit import kernel
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.linalg import dot, solve, solve_lower
from metalloy.models.logistic.hessian import (
    RESIDUAL,
    RESIDUALISED,
    TILT,
    WEIGHT,
    add_gram,
    factor_gram,
    tile_terms,
)
from metalloy.models.logistic.null import Design
from metalloy.models.logistic.state import State
from metalloy.models.simd import LANES, load, maximum, spread, store
from metalloy.models.tiles import QUAD, TILE, Singles, contract, drain, expand, scratch

_MAX_ITERATIONS = 200
# Rows of `_slopes`: X'(y - mu + leverage (1/2 - mu)), X'(w (1 - 2 mu) z^2) and X'(w (1 - 6 w) z^3).
SCORE, LOG_INFORMATION, KURTOSIS = range(3)
# In squared standard errors: the longest step that may be the last, and the error that it leaves.
_LAST_DECREMENT, _ERROR_LEFT = 1e-4, 4e-9
_LONGEST_STEP = 2.0


@kernel
def firth(
    design: Design, genotypes: Genotypes, rows: Indices, state: State, standard_error: Floats
) -> None:
    """Move the variants `rows` to their estimates, and fill in the standard errors found."""
    nuisances = design.basis.shape[1]
    # The columns are Q, then h, then one of zeros that keeps their number even.
    size = nuisances + 2
    quads = (size + QUAD - 1) // QUAD
    terms = scratch(len(design.basis), QUAD, TILE)
    columns = scratch(1, size, TILE)[0]
    work = scratch(2, QUAD, TILE)
    sums = scratch(quads, QUAD, size * LANES)
    for variant in rows:
        pace, last_score, last_decrement = 1.0, np.zeros(size), math.inf
        for attempt in range(_MAX_ITERATIONS):
            for tile in range(len(terms)):
                tile_terms(design, genotypes, state, variant, tile, terms[tile])
                _gather_columns(design.basis[tile], terms[tile], columns)
                add_gram(columns, terms[tile, WEIGHT], work[0], sums)
            factor = factor_gram(sums, size)
            slopes, leverage = _slopes(design, terms, _inverse(factor), columns, work)
            score, error = slopes[SCORE], 1 / factor[nuisances, nuisances]
            # The penalty bends the effect's direction much, and the others by about their leverage.
            third, fourth = slopes[LOG_INFORMATION], slopes[KURTOSIS]
            bend = (fourth[nuisances] * error - (third[nuisances] * error) ** 2) / 2
            factor[nuisances, nuisances] *= math.sqrt(1 - min(max(bend, -1.0), 0.5))
            move = score.copy()
            solve(factor, move)
            decrement = dot(score, move)
            contraction = max(decrement / last_decrement, leverage**2) if attempt else 1.0
            # Steps can overshoot, and a reversal shows how far.
            reversal = dot(last_score, move) / last_decrement
            pace = min(1.0, pace / max(1 - reversal, 0.5))
            last_score, last_decrement = score, decrement
            length = min(pace, _LONGEST_STEP / max(abs(move[nuisances]), math.sqrt(decrement) / 4))
            change = length * move[nuisances]
            state.beta[variant] += change
            for j in range(nuisances):
                shift = length * move[j] - change * state.projection[variant, j]
                state.nuisance[variant, j] += shift
            if decrement < _LAST_DECREMENT and decrement * min(contraction, 1.0) < _ERROR_LEFT:
                standard_error[variant] = error * math.exp(-length * dot(third, move) / 2)
                break


@kernel(allocates=False)
def _gather_columns(basis: Singles, terms: Singles, columns: Singles) -> None:
    for i in range(0, TILE, LANES):
        for j in range(len(basis)):
            store(columns, (j, i), load(basis, (j, i)))
        store(columns, (len(basis), i), load(terms, (RESIDUALISED, i)))


@kernel
def _inverse(factor: Floats) -> Singles:
    """The rows of L^-1, as (quads, QUAD, size)."""
    size = len(factor)
    inverse = scratch((size + QUAD - 1) // QUAD, QUAD, size)
    for j in range(size):
        column = np.zeros(size)
        column[j] = 1.0
        solve_lower(factor, column)
        for i in range(j, size):
            inverse[i // QUAD, i % QUAD, j] = column[i]
    return inverse


@kernel
def _slopes(
    design: Design, terms: Singles, inverse: Singles, columns: Singles, work: Singles
) -> tuple[Floats, float]:
    """The sums (SCORE and the next two, columns), and the nuisance terms' largest leverage.

    A sample's leverage is w |L^-1 x|^2. The last entry of L^-1 x, z, is the effect's own.
    """
    whitened, summands = work[0], work[1]
    effect_row = design.basis.shape[1] % QUAD
    sums = scratch(1, QUAD, len(columns) * LANES)[0]
    largest = spread(0.0)
    for tile in range(len(terms)):
        _gather_columns(design.basis[tile], terms[tile], columns)
        for i in range(0, TILE, LANES):
            store(summands, (SCORE, i), 0.0)
        for quad in range(len(inverse)):
            expand(columns[: (quad + 1) * QUAD], inverse[quad], whitened)
            for i in range(0, TILE, LANES):
                square = load(summands, (SCORE, i))
                for row in range(QUAD):
                    square += load(whitened, (row, i)) * load(whitened, (row, i))
                store(summands, (SCORE, i), square)
        for i in range(0, TILE, LANES):
            weight, tilt = load(terms, (tile, WEIGHT, i)), load(terms, (tile, TILT, i))
            z = load(whitened, (effect_row, i))
            leverage, own = weight * load(summands, (SCORE, i)), weight * z * z
            largest = maximum(largest, leverage - own)
            store(summands, (SCORE, i), load(terms, (tile, RESIDUAL, i)) + 0.5 * tilt * leverage)
            store(summands, (LOG_INFORMATION, i), tilt * own)
            store(summands, (KURTOSIS, i), (1.0 - 6.0 * weight) * own * z)
        contract(columns, summands, sums)
    slopes = np.zeros((KURTOSIS + 1, len(columns)))
    for row in range(len(slopes)):
        drain(sums, row, slopes[row])
    store(whitened, (0, 0), largest)
    return slopes, whitened[0, :LANES].max()
