"""The partial likelihood and its derivatives along a direction, in two sweeps over the samples.

A sample's weight is its relative hazard, or 0 where its call is missing. Its move is the change in
its linear predictor along the direction. The first sweep takes the moves' mean and variance in each
risk set. The second gives each sample its share of them, which the design then projects.
"""

import math
from typing import NamedTuple

import numpy as np

from metalloy.jit import kernel
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.batches.design import CHUNK, Design, combine, gather, project
from metalloy.models.cox.risk_sets import RiskSets
from metalloy.models.simd import (
    LANES,
    Vector,
    exp_double,
    load,
    maximum,
    split_exponent,
    spread_double,
    store,
    where,
    widened,
)

# Weighted sums of the moves' powers 0 to 4.
Moments = tuple[Vector, Vector, Vector, Vector, Vector]
# A hazard increment times 1, the moves' mean, and their squared mean less their variance.
Hazards = tuple[Vector, Vector, Vector]

_FACTORS_WITHIN_RANGE = 512


class Workspace(NamedTuple):
    effects: Floats  # (samples, effects, lanes)
    weights: Floats  # (samples, lanes), as are the moves
    moves: Floats
    hazards: Floats  # (slots, 3, lanes)
    shares: Floats  # (3, CHUNK, lanes)


class Sums(NamedTuple):
    """Results by batch and lane, starting at zero. The last two are for the last direction."""

    log_likelihood: Floats
    gradient: Floats  # (batches, columns, lanes)
    products: Floats  # (batches, directions, columns, lanes)
    skew: Floats  # third derivatives, twice by the direction; with no columns if not wanted
    k4: Floats


@kernel(allocates=False)
def evaluate(
    design: Design,
    sets: RiskSets,
    genotypes: Genotypes,
    rows: Indices,
    points: Floats,
    directions: Floats,
    calls: Genotypes,
    work: Workspace,
    sums: Sums,
) -> None:
    """rows (batches, lanes) at points (batches, columns, lanes), along each of their directions."""
    for batch in range(len(rows)):
        for d in range(directions.shape[1]):
            for start in range(0, len(work.effects), CHUNK):
                effects = work.effects[start : start + CHUNK]
                if d == 0:
                    gather(design, start, genotypes, rows[batch], calls, effects)
                    combine(design, start, effects, points[batch], work.weights[start:])
                    _weigh(design.offset[start : start + CHUNK], calls, work.weights[start:])
                combine(design, start, effects, directions[batch, d], work.moves[start:])
            sweep(sets, work, sums.log_likelihood[batch], sums.k4[batch])
            accumulate(sets, work.hazards)
            for start in range(0, len(work.effects), CHUNK):
                effects = work.effects[start : start + CHUNK]
                share_out(sets, work, start, len(effects))
                if d == 0:
                    project(design, start, effects, work.shares[0], sums.gradient[batch])
                project(design, start, effects, work.shares[1], sums.products[batch, d])
                if sums.skew.size:
                    project(design, start, effects, work.shares[2], sums.skew[batch])


@kernel(allocates=False)
def _weigh(offset: Floats, calls: Genotypes, weights: Floats) -> None:
    """Turn the linear predictors in `weights`, which lack the offset, into weights."""
    for i in range(len(offset)):
        weight = exp_double(load(weights, (i, 0)) + offset[i])
        store(weights, (i, 0), where(widened(load(calls, (i, 0))) < 0.0, 0.0, weight))


@kernel(inline=True)
def _with_sample(sums: Moments, weight: Vector, move: Vector) -> Moments:
    first = weight * move
    second = first * move
    return (
        sums[0] + weight,
        sums[1] + first,
        sums[2] + second,
        sums[3] + second * move,
        sums[4] + second * (move * move),
    )


@kernel(inline=True)
def _with_share(sums: Moments, others: Moments, share: Vector) -> Moments:
    return (
        sums[0] + share * others[0],
        sums[1] + share * others[1],
        sums[2] + share * others[2],
        sums[3] + share * others[3],
        sums[4] + share * others[4],
    )


@kernel(inline=True)
def _add_hazards(sums: Hazards, others: Hazards, share: Vector) -> Hazards:
    return sums[0] + share * others[0], sums[1] + share * others[1], sums[2] + share * others[2]


@kernel(inline=True)
def _load_hazards(hazards: Floats, slot: int) -> Hazards:
    return load(hazards, (slot, 0, 0)), load(hazards, (slot, 1, 0)), load(hazards, (slot, 2, 0))


@kernel(inline=True)
def _store_hazards(hazards: Floats, slot: int, values: Hazards) -> None:
    store(hazards, (slot, 0, 0), values[0])
    store(hazards, (slot, 1, 0), values[1])
    store(hazards, (slot, 2, 0), values[2])


@kernel(inline=True)
def _describe(risk_set: Moments, weight: Vector) -> tuple[Hazards, Vector]:
    """An event's hazards, and the moves' fourth cumulant; all 0 if its call is missing."""
    hazard = where(weight > 0.0, 1.0 / risk_set[0], 0.0)
    mean, second = risk_set[1] * hazard, risk_set[2] * hazard
    third, fourth = risk_set[3] * hazard, risk_set[4] * hazard
    square = mean * mean
    k4 = (
        fourth
        - 4.0 * mean * third
        - 3.0 * second * second
        + square * (12.0 * second - 6.0 * square)
    )
    return (hazard, hazard * mean, hazard * (2.0 * square - second)), k4


@kernel(allocates=False)
def sweep(sets: RiskSets, work: Workspace, log_likelihood: Floats, k4: Floats) -> None:
    """Store each step's hazards, and the lanes' log-likelihoods and fourth cumulants."""
    weights, moves = work.weights, work.moves
    zero = spread_double(0.0)
    nobody = at_risk = (zero, zero, zero, zero, zero)
    # The likelihood is a product, kept as mantissa and exponent to save a logarithm per event.
    mantissa, exponent, factors, cumulant = zero + 1.0, zero, 0, zero
    for step in range(len(sets.failing)):
        if sets.opens_stratum[step]:
            at_risk = nobody
        for i in sets.leavers[sets.leaving[step] : sets.leaving[step + 1]]:
            at_risk = _with_sample(at_risk, 0.0 - load(weights, (i, 0)), load(moves, (i, 0)))
        for i in range(sets.joining[step], sets.failing[step]):
            at_risk = _with_sample(at_risk, load(weights, (i, 0)), load(moves, (i, 0)))
        tied, events = nobody, zero
        for i in range(sets.failing[step], sets.joining[step + 1]):
            tied = _with_sample(tied, load(weights, (i, 0)), load(moves, (i, 0)))
            events += where(load(weights, (i, 0)) > 0.0, 1.0, 0.0)

        # Efron takes an equal part of the tied events out of the risk set after each of them.
        share, part = zero + 1.0, zero
        if sets.efron and sets.joining[step + 1] > sets.failing[step] + 1:
            part = 1.0 / maximum(events, 1.0)
        for_all = for_tied = (zero, zero, zero)
        for i in range(sets.failing[step], sets.joining[step + 1]):
            weight = load(weights, (i, 0))
            hazards, fourth = _describe(_with_share(at_risk, tied, share), weight)
            for_all = _add_hazards(for_all, hazards, 1.0)
            for_tied = _add_hazards(for_tied, hazards, share)
            cumulant += fourth
            share -= where(weight > 0.0, part, 0.0)
            factor, doublings = split_exponent(where(weight > 0.0, weight * hazards[0], 1.0))
            mantissa, exponent, factors = mantissa * factor, exponent + doublings, factors + 1
            if factors % _FACTORS_WITHIN_RANGE == 0:
                mantissa, doublings = split_exponent(mantissa)
                exponent += doublings
        at_risk = _with_share(at_risk, tied, 1.0)
        _store_hazards(work.hazards, sets.slots[step], for_all)
        _store_hazards(work.hazards, sets.slots[step + 1] - 1, for_tied)

    store(log_likelihood, 0, mantissa)
    for lane in range(LANES):
        log_likelihood[lane] = np.log(log_likelihood[lane])
    store(log_likelihood, 0, load(log_likelihood, 0) + exponent * math.log(2.0))
    store(k4, 0, cumulant)


@kernel(allocates=False)
def accumulate(sets: RiskSets, hazards: Floats) -> None:
    """Turn each step's hazards into cumulative ones, over its stratum up to its time."""
    zero = spread_double(0.0)
    earlier = (zero, zero, zero)
    _store_hazards(hazards, len(hazards) - 1, earlier)
    for step in range(len(sets.failing) - 1, -1, -1):
        slot, tied_slot = sets.slots[step], sets.slots[step + 1] - 1
        for_tied = _add_hazards(earlier, _load_hazards(hazards, tied_slot), 1.0)
        earlier = _add_hazards(earlier, _load_hazards(hazards, slot), 1.0)
        _store_hazards(hazards, slot, earlier)
        _store_hazards(hazards, tied_slot, for_tied)
        if sets.opens_stratum[step]:
            earlier = (zero, zero, zero)


@kernel(allocates=False)
def share_out(sets: RiskSets, work: Workspace, start: int, count: int) -> None:
    """Each sample's term in the first, second and third derivatives."""
    event, exit_slot = sets.event[start:], sets.exit_slot[start:]
    entry_slot = sets.entry_slot[start:]
    for i in range(count):
        weight, move = load(work.weights, (start + i, 0)), load(work.moves, (start + i, 0))
        at_exit = _load_hazards(work.hazards, exit_slot[i])
        hazard, mean, rest = _add_hazards(at_exit, _load_hazards(work.hazards, entry_slot[i]), -1.0)
        centred = move * hazard - mean
        store(work.shares, (0, i, 0), where(weight > 0.0, event[i] - weight * hazard, 0.0))
        store(work.shares, (1, i, 0), weight * centred)
        store(work.shares, (2, i, 0), weight * (move * (centred - mean) + rest))
