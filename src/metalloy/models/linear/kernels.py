"""Sums of products of genotypes with an orthonormal basis, and their adjustment for covariates."""

import numpy as np
from numpy.typing import NDArray

from metalloy.jit import kernel
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.batches.design import CHUNK, Design, gather, project
from metalloy.models.linalg import cholesky, dot, solve_lower
from metalloy.models.simd import load, store

# A covariate with less than this share of its variance left on the called samples is dropped.
_DEPENDENT = 1e-10
_MISSING_AT_ONCE = 200  # not a power of two, so that rows do not compete for cache sets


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
    gram = np.empty((columns, columns))
    factor = np.empty((columns - others, columns - others))
    fitted = np.empty((others, columns - others))
    missing = np.empty(len(basis) + 1, np.uint32)
    left_out = np.empty((basis.shape[1], _MISSING_AT_ONCE))
    for row in range(len(rows)):
        count = _find_missing(genotypes[rows[row]], missing)
        _fill_gram(products[row], gram)
        for first in range(0, count, _MISSING_AT_ONCE):
            _downdate(basis, missing[first : min(count, first + _MISSING_AT_ONCE)], left_out, gram)
        for i in range(len(factor)):
            for j in range(i + 1):
                factor[i, j] = gram[others + i, others + j]
            for j in range(others):
                fitted[j, i] = gram[others + i, j]
        freedom[row], pivot[row] = len(basis) - count - len(factor), 1.0
        if count:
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


@kernel(allocates=False)
def _find_missing(calls: Genotypes, missing: NDArray[np.uint32]) -> int:
    any_missing = False
    for i in range(len(calls)):
        any_missing |= calls[i] < 0
    count = 0
    if any_missing:
        for i in range(len(calls)):
            missing[np.uint64(count)] = i
            count += calls[i] < 0
    return count


@kernel(allocates=False)
def _fill_gram(products: Floats, gram: Floats) -> None:
    """The lower triangle of all columns' products, with the basis's over all samples."""
    for i in range(len(gram)):
        for j in range(i + 1):
            gram[i, j] = products[j, i] if j < len(products) else i == j


@kernel(reorder=True, allocates=False)
def _downdate(basis: Floats, samples: NDArray[np.uint32], left_out: Floats, gram: Floats) -> None:
    """Take `samples` out of the basis's products, which end `gram`."""
    terms = basis.shape[1]
    for k in range(len(samples)):
        for j in range(terms):
            left_out[j, k] = basis[samples[k], j]
    first = len(gram) - terms
    for i in range(terms):
        for j in range(i + 1):
            gram[first + i, first + j] -= dot(left_out[i, : len(samples)], left_out[j])
