"""Products of covariates with per-sample values, in tiles that stay in the first-level cache.

Samples are cut into tiles of TILE. A kernel walks the tiles, and within each one handles a GROUP
of variants, QUAD rows at a time, so each tile of covariates is fetched once for the whole group.
"""

import numpy as np
from numpy.typing import NDArray

from metalloy.jit import kernel
from metalloy.models.base import Floats, Genotypes
from metalloy.models.simd import LANES, Vector, load, prefetch, spread, store, total

TILE = 256
QUAD = 4
GROUP = 16
_CACHE_LINE = 64
# Fewer stay in the second-level cache from one group to the next.
_CACHED_VALUES = 200_000

Singles = NDArray[np.float32]
Quad = tuple[Vector, Vector, Vector, Vector]


def tiled(columns: Floats) -> Singles:
    """(samples, columns) as (tiles, columns, TILE), zero-padded to an even number of columns."""
    samples, width = columns.shape
    whole, rest = divmod(samples, TILE)
    shape = (whole + (rest > 0), width + width % 2, TILE)
    tiles = aligned_zeros(shape[0] * shape[1] * TILE).reshape(shape)
    tiles[:whole, :width] = columns[: whole * TILE].reshape(whole, TILE, width).transpose(0, 2, 1)
    tiles[whole:, :width, :rest] = columns[whole * TILE :].T
    return tiles


@kernel
def aligned_zeros(size: int) -> Singles:
    """Starts on a cache line, so that no vector load straddles two."""
    padded = np.zeros(size + 16, np.float32)
    start = (-np.int64(padded.ctypes.data) % 64) // 4
    return padded[start : start + size]


@kernel
def scratch(rows: int, columns: int, length: int) -> Singles:
    """Aligned zeros of shape (rows, columns, length)."""
    return aligned_zeros(rows * columns * length).reshape((rows, columns, length))


@kernel(inline=True)
def read_tile(genotypes: Genotypes, variant: int, tile: int, out: Singles, row: int) -> None:
    """Copy a tile of one variant to out[row]. Places past the last sample count as missing."""
    start = tile * TILE
    if start + TILE <= genotypes.shape[1]:
        # The CPU does not foresee a walk that goes round a group of rows.
        for i in range(0, TILE, _CACHE_LINE // genotypes.itemsize):
            prefetch(genotypes, (variant, start + 2 * TILE + i))
        for i in range(0, TILE, LANES):
            store(out, (row, i), load(genotypes, (variant, start + i)))
    else:
        for i in range(0, TILE, LANES):
            store(out, (row, i), -1.0)
        for i in range(genotypes.shape[1] - start):
            out[row, i] = genotypes[variant, np.uint64(start + i)]


@kernel(inline=True)
def fetch_ahead(tiles: Singles, tile: int, row: int) -> None:
    """Ask for a share of the next tile's columns, one for each `row` of a group."""
    if tiles.size > _CACHED_VALUES:
        for column in range(row, tiles.shape[1], GROUP):
            for i in range(0, TILE, _CACHE_LINE // tiles.itemsize):
                prefetch(tiles, (tile + 1, column, i))


@kernel(inline=True)
def add_product(sums: Quad, rows: Quad, column: Vector) -> Quad:
    return (
        sums[0] + rows[0] * column,
        sums[1] + rows[1] * column,
        sums[2] + rows[2] * column,
        sums[3] + rows[3] * column,
    )


@kernel(inline=True)
def _load_quad(values: Singles, i: int) -> Quad:
    return load(values, (0, i)), load(values, (1, i)), load(values, (2, i)), load(values, (3, i))


@kernel(inline=True)
def _store_quad(out: Singles, i: int, quad: Quad) -> None:
    store(out, (0, i), quad[0])
    store(out, (1, i), quad[1])
    store(out, (2, i), quad[2])
    store(out, (3, i), quad[3])


@kernel(allocates=False)
def expand(covariates: Singles, coefficients: Singles, out: Singles) -> None:
    """out (QUAD, TILE) = coefficients (QUAD, columns) @ covariates (columns, TILE)."""
    zero = spread(0.0)
    for i in range(0, TILE, 2 * LANES):
        left = right = (zero, zero, zero, zero)
        for j in range(covariates.shape[0]):
            factors = coefficients[0, j], coefficients[1, j], coefficients[2, j], coefficients[3, j]
            left = add_product(left, factors, load(covariates, (j, i)))
            right = add_product(right, factors, load(covariates, (j, i + LANES)))
        _store_quad(out, i, left)
        _store_quad(out, i + LANES, right)


@kernel(allocates=False)
def contract(covariates: Singles, values: Singles, sums: Singles) -> None:
    """sums (QUAD, columns * LANES) += values (QUAD, TILE) @ covariates (columns, TILE).T.

    The columns are even in number. Each sum stays split over its lanes until `drain` adds them.
    """
    for j in range(0, covariates.shape[0], 2):
        left, right = _load_quad(sums, j * LANES), _load_quad(sums, (j + 1) * LANES)
        for i in range(0, TILE, LANES):
            rows = _load_quad(values, i)
            left = add_product(left, rows, load(covariates, (j, i)))
            right = add_product(right, rows, load(covariates, (j + 1, i)))
        _store_quad(sums, j * LANES, left)
        _store_quad(sums, (j + 1) * LANES, right)


@kernel(inline=True)
def accumulate(sums: Singles, row: int, column: int, vector: Vector) -> None:
    """Add to one of the lane-split sums (rows, columns * LANES)."""
    store(sums, (row, column * LANES), load(sums, (row, column * LANES)) + vector)


@kernel(allocates=False)
def drain(sums: Singles, row: int, out: Floats) -> None:
    """Add one row of lane-split sums (rows, columns * LANES) to out (columns), and clear it."""
    for j in range(len(out)):
        out[j] += total(load(sums, (row, j * LANES)))
        store(sums, (row, j * LANES), 0.0)
