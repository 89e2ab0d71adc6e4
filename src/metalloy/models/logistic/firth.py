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
from metalloy.models.simd import LANES, load, spread, store
from metalloy.models.tiles import QUAD, TILE, Singles, contract, drain, expand, scratch

_MAX_ITERATIONS = 200
# The squared step, in standard errors, at which the fit has converged.
_LAST_DECREMENT = 1e-8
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
        for _ in range(_MAX_ITERATIONS):
            for tile in range(len(terms)):
                tile_terms(design, genotypes, state, variant, tile, terms[tile])
                _gather_columns(design.basis[tile], terms[tile], columns)
                add_gram(columns, terms[tile, WEIGHT], work[0], sums)
            factor = factor_gram(sums, size)
            score = _penalised_score(design, terms, _inverse(factor), columns, work)
            move = score.copy()
            solve(factor, move)
            decrement = dot(score, move)
            if decrement < _LAST_DECREMENT:
                standard_error[variant] = 1 / factor[nuisances, nuisances]
                break
            # The Hessian omits the penalty, so steps can overshoot; a reversal shows how far.
            reversal = dot(last_score, move) / last_decrement
            pace = min(1.0, pace / max(1 - reversal, 0.5))
            last_score, last_decrement = score, decrement
            length = min(pace, _LONGEST_STEP / max(abs(move[nuisances]), math.sqrt(decrement) / 4))
            change = length * move[nuisances]
            state.beta[variant] += change
            for j in range(nuisances):
                shift = length * move[j] - change * state.projection[variant, j]
                state.nuisance[variant, j] += shift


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
def _penalised_score(
    design: Design, terms: Singles, inverse: Singles, columns: Singles, work: Singles
) -> Floats:
    """X'(y - mu + leverage (1/2 - mu)), with leverage = w |L^-1 x|^2."""
    whitened, adjusted = work[0], work[1]
    sums = scratch(1, QUAD, len(columns) * LANES)[0]
    for tile in range(len(terms)):
        _gather_columns(design.basis[tile], terms[tile], columns)
        for i in range(0, TILE, LANES):
            store(adjusted, (0, i), load(terms, (tile, RESIDUAL, i)))
        for quad in range(len(inverse)):
            expand(columns[: (quad + 1) * QUAD], inverse[quad], whitened)
            for i in range(0, TILE, LANES):
                square = spread(0.0)
                for row in range(QUAD):
                    square += load(whitened, (row, i)) * load(whitened, (row, i))
                penalty = 0.5 * load(terms, (tile, TILT, i)) * load(terms, (tile, WEIGHT, i))
                store(adjusted, (0, i), load(adjusted, (0, i)) + penalty * square)
        contract(columns, adjusted, sums)
    score = np.zeros(len(columns))
    drain(sums, 0, score)
    return score
