"""The design matrix of a batch of variants, and its products with coefficients and residuals.

Its columns are the genetic effects, which are coded from the calls, and then the covariates. In
kernels, the last axis of an array holds the batch's variants.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.jit import kernel
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.simd import DOUBLE_LANES, Vector, load, minimum, spread_double, store
from metalloy.models.tiles import QUAD, aligned_zeros

CHUNK = 64  # samples whose values stay in the first-level cache between steps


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
    return np.minimum(genotypes, 2 - genotypes.clip(0))


def is_monomorphic(genotypes: Genotypes) -> NDArray[np.bool_]:
    return genotypes.max(axis=1) <= genotypes.min(axis=1, where=genotypes >= 0, initial=2)


def padded(values: NDArray, fill: int = 0) -> NDArray:
    """A C-contiguous copy of `values` with rows added up to a whole number of quads."""
    out = np.full((len(values) + -len(values) % QUAD, *values.shape[1:]), fill, values.dtype)
    out[: len(values)] = values
    return out


def lane_zeros(*shape: int) -> Floats:
    """Aligned zeros of shape (*shape, lanes)."""
    size = int(np.prod(shape)) * DOUBLE_LANES
    return aligned_zeros(2 * size).view(np.float64).reshape(*shape, DOUBLE_LANES)


def batched(values: NDArray) -> NDArray:
    """(variants, ...) as (batches, ..., lanes); the last variant fills the spare lanes."""
    batches = -(-len(values) // DOUBLE_LANES)
    places = np.arange(batches * DOUBLE_LANES).reshape(batches, DOUBLE_LANES)
    return np.ascontiguousarray(np.moveaxis(values.take(places, axis=0, mode="clip"), 1, -1))


def unbatched(values: Floats, variants: int) -> Floats:
    """The inverse of `batched`."""
    shape = (len(values) * DOUBLE_LANES, *values.shape[1:-1])
    return np.ascontiguousarray(np.moveaxis(values, -1, 1)).reshape(shape)[:variants]


@kernel(allocates=False)
def gather(design: Design, start: int, genotypes: Genotypes, rows: Indices, calls: Floats) -> None:
    """Fill `calls` (samples, lanes) with the variants `rows`, from the design's row `start` on."""
    order = design.order[start : start + len(calls)]
    for i in range(len(order)):
        for lane in range(DOUBLE_LANES):
            calls[i, lane] = genotypes[np.uint64(rows[lane]), order[i]]
    for i in range(len(order), len(calls)):
        store(calls, (i, 0), -1.0)


@kernel(inline=True)
def coded(design: Design, start: int, calls: Floats, i: int, effect: int) -> Vector:
    """One genetic effect's column at the design's row `start + i`."""
    count = load(calls, (i, 0))
    if design.heterozygous[np.uint64(effect)]:
        count = minimum(count, 2.0 - count)
    return count * design.multipliers[np.uint64(start + i), np.uint64(effect)]


@kernel(allocates=False)
def combine(design: Design, start: int, calls: Floats, coefficients: Floats, out: Floats) -> None:
    """out (samples, lanes) = the design's rows from `start` on @ coefficients (columns, lanes)."""
    effects = len(design.heterozygous)
    for i in range(0, len(calls), QUAD):
        a = b = c = d = spread_double(0.0)
        for j in range(effects):
            factor = load(coefficients, (j, 0))
            a += factor * coded(design, start, calls, i, j)
            b += factor * coded(design, start, calls, i + 1, j)
            c += factor * coded(design, start, calls, i + 2, j)
            d += factor * coded(design, start, calls, i + 3, j)
        quad = design.covariates[start + i :]
        for j in range(quad.shape[1]):
            factor = load(coefficients, (effects + j, 0))
            a += factor * quad[0, j]
            b += factor * quad[1, j]
            c += factor * quad[2, j]
            d += factor * quad[3, j]
        store(out, (i, 0), a)
        store(out, (i + 1, 0), b)
        store(out, (i + 2, 0), c)
        store(out, (i + 3, 0), d)


@kernel(allocates=False)
def project(design: Design, start: int, calls: Floats, values: Floats, sums: Floats) -> None:
    """sums (columns, lanes) += the design's rows from `start` on, transposed, @ values."""
    effects = len(design.heterozygous)
    for i in range(0, len(calls), QUAD):
        a, b = load(values, (i, 0)), load(values, (i + 1, 0))
        c, d = load(values, (i + 2, 0)), load(values, (i + 3, 0))
        for j in range(effects):
            product = a * coded(design, start, calls, i, j)
            product += b * coded(design, start, calls, i + 1, j)
            product += c * coded(design, start, calls, i + 2, j)
            product += d * coded(design, start, calls, i + 3, j)
            store(sums, (j, 0), load(sums, (j, 0)) + product)
        quad = design.covariates[start + i :]
        for j in range(quad.shape[1]):
            so_far = load(sums, (effects + j, 0))
            so_far = so_far + a * quad[0, j] + b * quad[1, j] + c * quad[2, j] + d * quad[3, j]
            store(sums, (effects + j, 0), so_far)
