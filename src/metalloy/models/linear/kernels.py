"""Sums of products of genotypes with an orthonormal basis, and their adjustment for covariates.

Vectors may reach past a row's end, so `basis` is the start of an array with MARGIN more rows.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from metalloy.jit import kernel
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.batches.design import CHUNK, Design, gather, project
from metalloy.models.linalg import cholesky, dot, solve_lower
from metalloy.models.simd import LANES, lane_bits, load, spread_double, store
from metalloy.models.tiles import QUAD, add_product

MARGIN = LANES
# A covariate with less than this share of its variance left on the called samples is dropped.
_DEPENDENT = 1e-10
_MISSING_AT_ONCE = 128  # their rows of the basis stay in the first-level cache
# With fewer carriers than this, visiting them is quicker than a pass over all samples.
_RARE_SHARE = 1 / 80
_FAIR_SAMPLE = 256
_WORD_BITS = 64


@kernel(allocates=False)
def double_products(
    design: Design,
    genotypes: Genotypes,
    rows: Indices,
    calls: Genotypes,
    values: Floats,
    columns: Floats,
    products: Floats,
) -> None:
    """Add each effect's products to `products` (batches, effects, columns, lanes), in float64."""
    for batch in range(len(rows)):
        for start in range(0, len(design.offset), CHUNK):
            effects = columns[: len(design.offset) - start]
            gather(design, start, genotypes, rows[batch], calls, effects)
            for j in range(effects.shape[1]):
                for i in range(len(effects)):
                    store(values, (i, 0), load(effects, (i, j, 0)))
                project(design, start, effects, values, products[batch, j])


@kernel
def carrier_products(basis: Floats, genotypes: Genotypes) -> tuple[Floats, NDArray[np.bool_]]:
    """Rare variants' products with themselves and `basis`, 0 for others; and which are rare."""
    products = np.empty((len(genotypes), basis.shape[1] + LANES))
    carriers = np.empty(len(basis), np.uint32)
    is_rare = np.empty(len(genotypes), np.bool_)
    for variant in range(len(genotypes)):
        count = _find(genotypes[variant], 1, carriers, _RARE_SHARE)
        is_rare[variant] = count >= 0
        for j in range(0, basis.shape[1], LANES):
            squares, sums = 0.0, spread_double(0.0)
            for sample in carriers[: max(count, 0)]:
                call = np.float64(genotypes[variant, sample])
                squares += call * call
                sums += load(basis, (sample, j)) * call
            products[variant, 0] = squares
            store(products, (variant, 1 + j), sums)
    return products[:, : 1 + basis.shape[1]], is_rare


@kernel
def adjust(
    basis: Floats,
    genotypes: Genotypes,
    rows: Indices,
    products: Floats,
    adjusted: Floats,
    freedom: Floats,
    pivot: Floats,
) -> None:
    """Regress the nuisance terms out of the other columns, on each variant's called samples.

    The columns are the effects, then those of `basis` (samples, terms), with nuisance terms last.
    From `products` (rows, effects, columns) this fills `adjusted` (rows, others, others), `freedom`
    (called samples less nuisance terms) and the least `pivot` of those terms' Cholesky factor.
    """
    columns, others = products.shape[2], adjusted.shape[1]
    gram = np.zeros((columns + QUAD, columns + LANES))
    factor = np.empty((columns - others, columns - others))
    fitted = np.empty((others, columns - others))
    missing = np.empty(len(basis), np.uint32)
    for row in range(len(rows)):
        count = _find(genotypes[rows[row]], -1, missing, 1.0)
        freedom[row], pivot[row] = len(basis) - count - len(factor), 1.0
        if not count:
            _adjust_complete(products[row], adjusted[row])
            continue
        _fill_gram(products[row], gram[:columns])
        for first in range(0, count, _MISSING_AT_ONCE):
            samples = missing[first : min(count, first + _MISSING_AT_ONCE)]
            _downdate(basis, samples, gram, columns - basis.shape[1])
        for i in range(len(factor)):
            for j in range(i + 1):
                factor[i, j] = gram[others + i, others + j]
            for j in range(others):
                fitted[j, i] = gram[others + i, j]
        cholesky(factor, _DEPENDENT)
        for i in range(len(factor)):
            dropped = factor[i, i] == np.inf
            freedom[row] += dropped
            pivot[row] = min(pivot[row], 0.0 if dropped else factor[i, i])
        for j in range(others):
            solve_lower(factor, fitted[j])
        for i in range(others):
            for j in range(i + 1):
                adjusted[row, i, j] = adjusted[row, j, i] = gram[i, j] - dot(fitted[i], fitted[j])


@kernel(inline=True, reorder=True, allocates=False)
def _adjust_complete(products: Floats, adjusted: Floats) -> None:
    """Without missing calls the basis is orthonormal, and there is no system to solve."""
    others = len(adjusted)
    for i in range(others):
        for j in range(i + 1):
            value = products[j, i] if j < len(products) else i == j
            if i < len(products):
                value -= dot(products[i, others:], products[j, others:])
            adjusted[i, j] = adjusted[j, i] = value


@kernel(allocates=False)
def _find(calls: Genotypes, sign: int, places: NDArray[np.uint32], share: float) -> int:
    """List the calls that are missing (`sign` -1) or carry the allele (+1), and count them.

    Gives up, with -1, as soon as they are clearly more than `share` of the calls.
    """
    count = 0
    for start in range(0, len(calls), _WORD_BITS):
        found = _flags(calls, start, sign)
        while found:
            places[count] = start + trailing_zeros(found)  # type: ignore[call-arg]
            found &= found - 1
            count += 1
        if count > share * (start + _FAIR_SAMPLE):
            return -1
    return count


@kernel(inline=True, allocates=False)
def _flags(calls: Genotypes, start: int, sign: int) -> int:
    """A bit for each of the calls from `start` on that has this sign."""
    flags = 0
    if start + _WORD_BITS > len(calls):
        for i in range(len(calls) - start):
            flags |= int(calls[np.uint64(start + i)] * sign > 0) << i
        return flags
    for i in range(0, _WORD_BITS, LANES):
        flags |= lane_bits(load(calls, start + i) * sign > 0.0) << i
    return flags


@kernel(allocates=False)
def _fill_gram(products: Floats, gram: Floats) -> None:
    """The lower triangle of all columns' products, with the basis's over all samples."""
    for i in range(len(gram)):
        for j in range(i + 1):
            gram[i, j] = products[j, i] if j < len(products) else i == j


@kernel(allocates=False)
def _downdate(basis: Floats, samples: NDArray[np.uint32], gram: Floats, first: int) -> None:
    """Take `samples` out of the basis's products, which start at gram[first, first].

    Whole vectors of four rows spill into the upper triangle and the margin of `gram`.
    """
    terms = basis.shape[1]
    zero = spread_double(0.0)
    for i in range(0, terms, QUAD):
        for j in range(0, i + QUAD, LANES):
            sums = zero, zero, zero, zero
            for k in samples:
                rows = basis[k, i], basis[k, i + 1], basis[k, i + 2], basis[k, i + 3]
                sums = add_product(sums, rows, load(basis, (k, j)))
            for row in range(QUAD):
                place = first + i + row, first + j
                store(gram, place, load(gram, place) - sums[row])
