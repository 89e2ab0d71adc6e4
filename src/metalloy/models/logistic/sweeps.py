"""Passes over the samples that cost O(samples x covariates) per variant. See `state` for names."""

import numpy as np

from metalloy.jit import kernel
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.logistic.null import MISS, SIGN, TILT, WEIGHT, Design
from metalloy.models.logistic.samples import shifted_odds, terms_at
from metalloy.models.logistic.state import (
    FIFTH,
    FOURTH,
    GAIN,
    INFORMATION,
    MOMENTS,
    SIXTH,
    SLOPE,
    THIRD,
    State,
)
from metalloy.models.simd import LANES, Vector, load, log1p, maximum, spread, store, total, where
from metalloy.models.tiles import (
    GROUP,
    QUAD,
    TILE,
    Singles,
    accumulate,
    contract,
    drain,
    expand,
    fetch_ahead,
    read_tile,
    scratch,
)

Moments = tuple[Vector, Vector, Vector, Vector, Vector, Vector]

QUADS = GROUP // QUAD
# What a sweep sums beside the moments. Each choice includes the ones before it.
AT_NULL, WITHOUT_SKEW, EVERYTHING = range(3)
# Tiles between moves of the moments into float64, which keeps their rounding near 1e-7.
_TILES_PER_DRAIN = 64


@kernel
def start(design: Design, genotypes: Genotypes, state: State) -> None:
    """Centre and project every variant, and take the first step of the refit for missing calls."""
    basis, outcomes = design.basis, design.outcomes
    variants, columns = len(genotypes), basis.shape[1]
    work = scratch(3, QUAD, TILE)
    genotype, weighted, lost_residual = work[0], work[1], work[2]
    projections = scratch(QUADS, QUAD, columns * LANES)
    gradients = scratch(QUADS, QUAD, columns * LANES)
    lost_weights = np.zeros(GROUP)
    for first in range(0, variants, GROUP):
        size = min(GROUP, variants - first)
        for tile in range(len(basis)):
            for quad in range((size + QUAD - 1) // QUAD):
                any_missing = False
                for row in range(min(QUAD, size - quad * QUAD)):
                    variant = first + quad * QUAD + row
                    read_tile(genotypes, variant, tile, genotype, row)
                    fetch_ahead(basis, tile, quad * QUAD + row)
                    if tile == 0:
                        state.centre[variant] = _called_mean(genotype, row)
                    centre = state.centre[variant]
                    lost = _weigh(outcomes[tile], genotype, row, centre, weighted, lost_residual)
                    lost_weights[quad * QUAD + row] += lost
                    any_missing |= lost > 0
                contract(basis[tile], weighted, projections[quad])
                if any_missing:
                    contract(basis[tile], lost_residual, gradients[quad])
        for member in range(size):
            variant = first + member
            share = 1 - lost_weights[member] / design.total_weight
            lost_weights[member] = 0
            state.called_share[variant] = share
            drain(projections[member // QUAD], member % QUAD, state.projection[variant])
            drain(gradients[member // QUAD], member % QUAD, state.nuisance[variant])
            for j in range(columns):
                state.projection[variant, j] /= max(share, 0.5)
                state.nuisance[variant, j] /= -max(share, 0.5)


@kernel(inline=True)
def _called_mean(genotype: Singles, row: int) -> float:
    count = alleles = spread(0.0)
    for i in range(0, TILE, LANES):
        g = load(genotype, (row, i))
        count += where(g < 0.0, 0.0, 1.0)
        alleles += maximum(g, 0.0)
    return total(alleles) / max(total(count), np.float32(1))


@kernel(inline=True)
def _weigh(
    outcomes: Singles, genotype: Singles, row: int, centre: float, weighted: Singles, lost: Singles
) -> float:
    """Fill in w g of called samples and y - mu of the others; return the others' total weight."""
    lost_weight = spread(0.0)
    for i in range(0, TILE, LANES):
        g, weight = load(genotype, (row, i)), load(outcomes, (WEIGHT, i))
        residual = load(outcomes, (SIGN, i)) * load(outcomes, (MISS, i))
        store(weighted, (row, i), where(g < 0.0, 0.0, weight * (g - centre)))
        store(lost, (row, i), where(g < 0.0, residual, 0.0))
        lost_weight += where(g < 0.0, weight, 0.0)
    return total(lost_weight)


@kernel
def sweep(design: Design, genotypes: Genotypes, rows: Indices, state: State, mode: int) -> None:
    """Evaluate the likelihood's sums where the variants `rows` stand.

    AT_NULL is for complete variants at zero effect, whose gradient and cross are known to be zero.
    WITHOUT_SKEW leaves the skew as it was.
    """
    basis, outcomes = design.basis, design.outcomes
    columns = basis.shape[1]
    work = scratch(4, QUAD, TILE)
    genotype, fitted, shift = work[0], work[1], work[2]
    projections, nuisances = scratch(QUADS, QUAD, columns), scratch(QUADS, QUAD, columns)
    gradients = scratch(QUADS, QUAD, columns * LANES)
    crosses = scratch(QUADS, QUAD, columns * LANES)
    skews = scratch(QUADS, QUAD, columns * LANES)
    moments = scratch(QUADS, QUAD, MOMENTS * LANES)
    for first in range(0, len(rows), GROUP):
        group = rows[first : first + GROUP]
        for member, variant in enumerate(group):
            for j in range(columns):
                projections[member // QUAD, member % QUAD, j] = state.projection[variant, j]
                nuisances[member // QUAD, member % QUAD, j] = state.nuisance[variant, j]
            _clear(state.moments[variant])
        for tile in range(len(basis)):
            for quad in range((len(group) + QUAD - 1) // QUAD):
                expand(basis[tile], projections[quad], fitted)
                if mode != AT_NULL:
                    expand(basis[tile], nuisances[quad], shift)
                for row in range(min(QUAD, len(group) - quad * QUAD)):
                    variant = group[quad * QUAD + row]
                    centre, beta = state.centre[variant], state.beta[variant]
                    read_tile(genotypes, variant, tile, genotype, row)
                    fetch_ahead(basis, tile, quad * QUAD + row)
                    if mode == AT_NULL:
                        _null_terms(outcomes[tile], work, row, centre, moments[quad])
                    else:
                        _terms(outcomes[tile], work, row, centre, beta, moments[quad])
                    if tile % _TILES_PER_DRAIN == _TILES_PER_DRAIN - 1:
                        drain(moments[quad], row, state.moments[variant])
                if mode != WITHOUT_SKEW:
                    contract(basis[tile], work[0], skews[quad])
                if mode != AT_NULL:
                    contract(basis[tile], work[1], crosses[quad])
                    contract(basis[tile], work[2], gradients[quad])
        for member, variant in enumerate(group):
            quad, row = member // QUAD, member % QUAD
            drain(moments[quad], row, state.moments[variant])
            if mode != WITHOUT_SKEW:
                _replace(skews[quad], row, state.skew[variant])
            if mode != AT_NULL:
                _replace(crosses[quad], row, state.cross[variant])
                _replace(gradients[quad], row, state.gradient[variant])


@kernel(inline=True)
def _clear(values: Floats) -> None:
    for j in range(len(values)):
        values[j] = 0.0


@kernel(allocates=False)
def _replace(sums: Singles, row: int, out: Floats) -> None:
    _clear(out)
    drain(sums, row, out)


@kernel(allocates=False)
def _null_terms(outcomes: Singles, work: Singles, row: int, centre: float, sums: Singles) -> None:
    """`_terms` at the null fit, where the weights are known and only the skew needs its terms."""
    moments = _no_moments()
    for i in range(0, TILE, LANES):
        sign, miss = load(outcomes, (SIGN, i)), load(outcomes, (MISS, i))
        weight, tilt = load(outcomes, (WEIGHT, i)), load(outcomes, (TILT, i))
        h = load(work, (0, row, i)) - centre - load(work, (1, row, i))
        store(work, (0, row, i), weight * (h * h) * tilt)
        moments = _with_samples(moments, h, sign * miss, weight, tilt)
    _accumulate_moments(sums, row, moments)


@kernel(allocates=False)
def _terms(
    outcomes: Singles, work: Singles, row: int, centre: float, beta: float, sums: Singles
) -> None:
    """Add one variant's moments over a tile to `sums`.

    `work` (4, QUAD, TILE) comes with the genotype, Q projection and Q nuisance, and leaves with
    the terms of the skew, the cross and the gradient. Three short loops run faster than one long
    one, because the CPU can overlap their turns.
    """
    for i in range(0, TILE, LANES):
        genotype = load(work, (0, row, i))
        shift = beta * (genotype - centre) + load(work, (2, row, i))
        odds, growth = shifted_odds(outcomes, i, genotype, shift)
        store(work, (2, row, i), odds)
        store(work, (3, row, i), growth)
    gain = spread(0.0)
    for i in range(0, TILE, LANES):
        gain -= log1p(load(outcomes, (MISS, i)) * load(work, (3, row, i)))
    accumulate(sums, row, GAIN, gain)
    moments = _no_moments()
    for i in range(0, TILE, LANES):
        h = load(work, (0, row, i)) - centre - load(work, (1, row, i))
        residual, weight, tilt = terms_at(outcomes, i, load(work, (2, row, i)))
        store(work, (0, row, i), weight * (h * h) * tilt)
        store(work, (1, row, i), weight * h)
        store(work, (2, row, i), residual)
        moments = _with_samples(moments, h, residual, weight, tilt)
    _accumulate_moments(sums, row, moments)


@kernel(inline=True)
def _no_moments() -> Moments:
    zero = spread(0.0)
    return zero, zero, zero, zero, zero, zero


@kernel(inline=True)
def _with_samples(
    moments: Moments, h: Vector, residual: Vector, weight: Vector, tilt: Vector
) -> Moments:
    square = h * h
    second = weight * square
    third, fourth = second * tilt * h, second * square
    return (
        moments[SLOPE] + residual * h,
        moments[INFORMATION] + second,
        moments[THIRD] + third,
        moments[FOURTH] + fourth * (1.0 - 6.0 * weight),
        moments[FIFTH] + third * (square - 12.0 * second),
        moments[SIXTH] + fourth * square,
    )


@kernel(inline=True)
def _accumulate_moments(sums: Singles, row: int, moments: Moments) -> None:
    for column in range(len(moments)):
        accumulate(sums, row, column, moments[column])
