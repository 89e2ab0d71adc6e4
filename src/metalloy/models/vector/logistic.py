"""A binary trait's likelihood, for any design."""

import math

import numpy as np
from numpy.typing import NDArray

from metalloy.jit import kernel
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.batches.design import (
    CHUNK,
    Design,
    batched,
    call_scratch,
    combine,
    gather,
    lane_zeros,
    padded,
    project,
    unbatched,
)
from metalloy.models.batches.profiler import Evaluation
from metalloy.models.simd import (
    Vector,
    exp_double,
    load,
    minimum,
    split_exponent,
    spread_double,
    store,
    where,
    widened,
)


class LogisticFamily:
    has_intercept = True

    def __init__(self, cases: NDArray) -> None:
        self.order = np.arange(len(cases))
        self._signs = padded(np.where(cases, 1.0, -1.0))

    def evaluate(
        self, design: Design, genotypes: Genotypes, rows: Indices, point: Floats, directions: Floats
    ) -> Evaluation:
        lanes, columns = batched(rows), point.shape[1]
        shapes = (), (columns,), directions.shape[1:]
        sums = Evaluation(*(lane_zeros(len(lanes), *shape) for shape in shapes))
        mantissas = lane_zeros(len(lanes))
        work = (
            call_scratch(genotypes),
            lane_zeros(2, CHUNK),
            lane_zeros(CHUNK, len(design.heterozygous)),
        )
        points, moves = batched(point), batched(directions)
        _evaluate(design, self._signs, genotypes, lanes, points, moves, *work, sums, mantissas)
        sums.log_likelihood[:] -= np.log(mantissas)
        return Evaluation(*(unbatched(values, len(rows)) for values in sums))

    def influences(self, design: Design) -> tuple[Floats, Floats]:
        signs, covariates = self._signs[self.order], design.covariates[self.order]
        miss = np.exp(-np.logaddexp(0, signs * design.offset[self.order]))
        return (miss * (1 - miss))[:, None] * covariates, (signs * miss)[:, None] * covariates


@kernel(allocates=False)
def _evaluate(
    design: Design,
    signs: Floats,
    genotypes: Genotypes,
    rows: Indices,
    points: Floats,
    directions: Floats,
    calls: Genotypes,
    work: Floats,
    columns: Floats,
    sums: Evaluation,
    mantissas: Floats,
) -> None:
    """Add to `sums`, by batch and lane. The log-likelihood still lacks -log(mantissas)."""
    weights, values = work[0], work[1]
    for batch in range(len(rows)):
        mantissa, log_likelihood = spread_double(1.0), spread_double(0.0)
        for start in range(0, len(signs), CHUNK):
            effects, chunk = columns[: len(signs) - start], slice(start, start + CHUNK)
            gather(design, start, genotypes, rows[batch], calls, effects)
            combine(design, start, effects, points[batch], values)
            misfit, product = _residuals(design.offset[chunk], signs[chunk], calls, values, weights)
            mantissa, doublings = split_exponent(mantissa * product)
            log_likelihood += misfit - doublings * math.log(2.0)
            project(design, start, effects, values, sums.gradient[batch])
            for d in range(directions.shape[1]):
                combine(design, start, effects, directions[batch, d], values)
                for i in range(len(effects)):
                    store(values, (i, 0), load(values, (i, 0)) * load(weights, (i, 0)))
                project(design, start, effects, values, sums.products[batch, d])
        store(sums.log_likelihood, (batch, 0), log_likelihood)
        store(mantissas, (batch, 0), mantissa)


@kernel(inline=True)
def _residuals(
    offset: Floats, signs: Floats, calls: Genotypes, values: Floats, weights: Floats
) -> tuple[Vector, Vector]:
    """Turn the linear predictors in `values` into residuals, and fill `weights`.

    Returns a and b of the log-likelihood a - log(b); each sample's factor in b is from 1 to 2.
    """
    misfit, product = spread_double(0.0), spread_double(1.0)
    for i in range(len(signs)):
        missing = widened(load(calls, (i, 0))) < 0.0
        log_odds = where(missing, 0.0, (load(values, (i, 0)) + offset[i]) * signs[i])
        lesser_odds = where(missing, 0.0, exp_double(minimum(log_odds, 0.0 - log_odds)))
        greater_chance = 1.0 / (1.0 + lesser_odds)
        miss = where(log_odds < 0.0, 1.0, lesser_odds) * greater_chance
        store(values, (i, 0), miss * signs[i])
        store(weights, (i, 0), lesser_odds * greater_chance * greater_chance)
        misfit += minimum(log_odds, 0.0)
        product *= 1.0 + lesser_odds
    return misfit, product
