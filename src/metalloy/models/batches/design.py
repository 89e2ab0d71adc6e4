"""The design matrix of a batch of variants, and its products with coefficients and residuals.

Its columns are the genetic effects, which are coded from the calls, and then the covariates. In
kernels, the last axis of an array holds the batch's variants.
"""

import math
import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.jit import kernel
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.simd import (
    LANES,
    Vector,
    load,
    maximum,
    minimum,
    spread_double,
    store,
    total,
    widened,
)
from metalloy.models.tiles import QUAD, aligned_zeros

CHUNK = 32  # samples whose values stay in the first-level cache between steps

_SCRATCH = threading.local()


class Coding(NamedTuple):
    """Genetic effect j is multipliers[:, j] times the allele count, or times heterozygosity."""

    multipliers: Floats  # (samples, effects)
    heterozygous: NDArray[np.bool_]  # (effects,)

    @staticmethod
    def additive(samples: int) -> "Coding":
        return Coding(np.ones((samples, 1)), np.array([False]))


class Design(NamedTuple):
    """Rows beyond those of `order` pad it to whole quads, and count as missing calls."""

    order: NDArray[np.uint32]  # each row's place in the genotypes
    multipliers: Floats
    heterozygous: NDArray[np.bool_]
    covariates: Floats
    offset: Floats


def design_of(order: Indices, coding: Coding, covariates: Floats, offset: Floats) -> Design:
    """`coding` is in the genotypes' order; `covariates` and `offset` are already in `order`."""
    return Design(
        order.astype(np.uint32),
        padded(coding.multipliers[order]),
        coding.heterozygous,
        padded(covariates),
        padded(offset),
    )


def heterozygosity(genotypes: Genotypes) -> Genotypes:
    """1 for a heterozygote and 0 for a homozygote, with dosages in between. Missing stays so."""
    others = 2 - genotypes
    return np.minimum(genotypes, others, out=others)


def is_monomorphic(genotypes: Genotypes) -> NDArray[np.bool_]:
    return genotypes.max(axis=1) <= genotypes.min(axis=1, where=genotypes >= 0, initial=2)


def padded(values: NDArray) -> NDArray:
    """A C-contiguous copy of `values` with zero rows added up to a whole number of quads."""
    out = np.zeros((len(values) + -len(values) % QUAD, *values.shape[1:]), values.dtype)
    out[: len(values)] = values
    return out


def lane_zeros(*shape: int) -> Floats:
    """Aligned zeros of shape (*shape, lanes)."""
    size = math.prod(shape) * LANES
    return aligned_zeros(2 * size).view(np.float64).reshape(*shape, LANES)


def call_scratch(genotypes: Genotypes) -> Genotypes:
    """Room for `gather` to put a chunk of calls in."""
    return np.empty((CHUNK, LANES), genotypes.dtype)  # type: ignore[return-value]


def lane_scratch(*shapes: tuple[int, ...]) -> list[Floats]:
    """Arrays of shape (*shape, lanes), holding anything, that last until this thread's next call.

    For a large cohort, fresh memory would cost more than the arithmetic done in it.
    """
    sizes = [math.prod(shape) for shape in shapes]
    if len(getattr(_SCRATCH, "lanes", ())) < sum(sizes):
        _SCRATCH.lanes = lane_zeros(sum(sizes))
    parts = np.split(_SCRATCH.lanes, np.cumsum(sizes))
    return [part.reshape(*shape, LANES) for part, shape in zip(parts, shapes, strict=False)]


def release_scratch() -> None:
    """For a thread that may fit no more."""
    vars(_SCRATCH).clear()


def batched(values: NDArray) -> NDArray:
    """(variants, ...) as (batches, ..., lanes); the last variant fills the spare lanes."""
    batches = -(-len(values) // LANES)
    places = np.arange(batches * LANES).reshape(batches, LANES)
    return np.ascontiguousarray(np.moveaxis(values.take(places, axis=0, mode="clip"), 1, -1))


def unbatched(values: Floats, variants: int) -> Floats:
    """The inverse of `batched`."""
    shape = (len(values) * LANES, *values.shape[1:-1])
    return np.ascontiguousarray(np.moveaxis(values, -1, 1)).reshape(shape)[:variants]


@kernel(allocates=False)
def gather(
    design: Design,
    start: int,
    genotypes: Genotypes,
    rows: Indices,
    calls: Genotypes,
    effects: Floats,
) -> None:
    """Read the variants `rows`, from the design's row `start` on, into the first rows of `calls`.

    Their columns go to `effects` (samples, effects, lanes), with 0 where a call is missing.
    """
    order = design.order[start : start + len(effects)]
    for lane in range(0, LANES, QUAD):
        a, b = genotypes[rows[lane]], genotypes[rows[lane + 1]]
        c, d = genotypes[rows[lane + 2]], genotypes[rows[lane + 3]]
        for i in range(len(order)):
            sample, out = order[i], calls[i, lane:]
            out[0], out[1], out[2], out[3] = a[sample], b[sample], c[sample], d[sample]
    for i in range(len(order), len(effects)):
        calls[i] = -1
    multipliers = design.multipliers[start:]
    for j in range(effects.shape[1]):
        for i in range(len(effects)):
            count = widened(maximum(load(calls, (i, 0)), 0.0))
            if design.heterozygous[j]:
                count = minimum(count, 2.0 - count)
            store(effects, (i, j, 0), count * multipliers[i, j])


@kernel(inline=True)
def _is_zero(vector: Vector) -> bool:
    return total(vector * vector) == 0


@kernel(allocates=False)
def combine(design: Design, start: int, effects: Floats, coefficients: Floats, out: Floats) -> None:
    """out (samples, lanes) = the design's rows from `start` on @ coefficients (columns, lanes)."""
    genetic, covariates = effects.shape[1], design.covariates.shape[1]
    while covariates and _is_zero(load(coefficients, (genetic + covariates - 1, 0))):
        covariates -= 1
    for i in range(0, len(effects), QUAD):
        a = b = c = d = spread_double(0.0)
        for j in range(genetic):
            factor = load(coefficients, (j, 0))
            a += factor * load(effects, (i, j, 0))
            b += factor * load(effects, (i + 1, j, 0))
            c += factor * load(effects, (i + 2, j, 0))
            d += factor * load(effects, (i + 3, j, 0))
        quad = design.covariates[start + i :]
        for j in range(covariates):
            factor = load(coefficients, (genetic + j, 0))
            a += factor * quad[0, j]
            b += factor * quad[1, j]
            c += factor * quad[2, j]
            d += factor * quad[3, j]
        store(out, (i, 0), a)
        store(out, (i + 1, 0), b)
        store(out, (i + 2, 0), c)
        store(out, (i + 3, 0), d)


@kernel(allocates=False)
def project(design: Design, start: int, effects: Floats, values: Floats, sums: Floats) -> None:
    """sums (columns, lanes) += the design's rows from `start` on, transposed, @ values."""
    genetic = effects.shape[1]
    for i in range(0, len(effects), QUAD):
        a, b = load(values, (i, 0)), load(values, (i + 1, 0))
        c, d = load(values, (i + 2, 0)), load(values, (i + 3, 0))
        for j in range(genetic):
            so_far = load(sums, (j, 0))
            so_far = so_far + a * load(effects, (i, j, 0)) + b * load(effects, (i + 1, j, 0))
            so_far = so_far + c * load(effects, (i + 2, j, 0)) + d * load(effects, (i + 3, j, 0))
            store(sums, (j, 0), so_far)
        quad = design.covariates[start + i :]
        for j in range(quad.shape[1]):
            so_far = load(sums, (genetic + j, 0))
            so_far = so_far + a * quad[0, j] + b * quad[1, j] + c * quad[2, j] + d * quad[3, j]
            store(sums, (genetic + j, 0), so_far)
