"""Products of a block's calls with fixed columns, in float32 at the speed of the vector units."""

import math

import numpy as np

from metalloy.jit import kernel
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.simd import LANES, Vector, load, spread, store, total, where
from metalloy.models.tiles import (
    GROUP,
    QUAD,
    TILE,
    Singles,
    accumulate,
    aligned_zeros,
    contract,
    drain,
    fetch_ahead,
    read_tile,
    tiled,
)

# Moving float32 sums to float64 this often keeps their error from growing with the samples.
_TILES_PER_DRAIN = 64


class CentredProducts:
    """A variant's calls less a constant near their mean, and 0 where missing, times `columns`."""

    def __init__(self, columns: Floats) -> None:
        self._tiles, self._width = tiled(columns), columns.shape[1]

    def __call__(self, genotypes: Genotypes, rows: Indices | None = None) -> tuple[Floats, Singles]:
        """(variants, 1 + columns), led by the centred calls' sum of squares; and the constants.

        Variants that are not among `rows` get zeros.
        """
        rows = np.arange(len(genotypes)) if rows is None else rows
        products = np.zeros((len(genotypes), 1 + self._width))
        centres = np.zeros(len(genotypes), np.float32)
        shapes = (QUAD, TILE), (GROUP, self._tiles.shape[1] * LANES), (GROUP, LANES)
        scratch = (aligned_zeros(math.prod(shape)).reshape(shape) for shape in shapes)
        _add_products(self._tiles, genotypes, rows, products, centres, *scratch)
        return products, centres


@kernel(allocates=False)
def _add_products(
    basis: Singles,
    genotypes: Genotypes,
    rows: Indices,
    products: Floats,
    centres: Singles,
    values: Singles,
    sums: Singles,
    squares: Singles,
) -> None:
    for group in range(0, len(rows), GROUP):
        size = min(GROUP, len(rows) - group)
        for tile in range(len(basis)):
            for quad in range(0, size, QUAD):
                for row in range(min(QUAD, size - quad)):
                    member, variant = quad + row, rows[group + quad + row]
                    read_tile(genotypes, variant, tile, values, row)
                    fetch_ahead(basis, tile, member)
                    if tile == 0:
                        centres[variant] = _centre(values, row)
                    accumulate(squares, member, 0, _subtract(values, row, centres[variant]))
                contract(basis[tile], values, sums[quad : quad + QUAD])
            if (tile + 1) % _TILES_PER_DRAIN == 0 or tile + 1 == len(basis):
                for member in range(size):
                    drain(squares, member, products[rows[group + member], :1])
                    drain(sums, member, products[rows[group + member], 1:])


@kernel(inline=True)
def _centre(values: Singles, row: int) -> float:
    """The tile's mean call to the nearest eighth, so that hard calls' squares stay exact."""
    called = calls = spread(0.0)
    for i in range(0, TILE, LANES):
        call = load(values, (row, i))
        called += where(call < 0.0, 0.0, 1.0)
        calls += where(call < 0.0, 0.0, call)
    return np.rint(8 * total(calls) / max(total(called), 1)) / 8


@kernel(inline=True)
def _subtract(values: Singles, row: int, centre: float) -> Vector:
    """Centre the calls, zero the missing ones, and return the sum of their squares."""
    squares = spread(0.0)
    for i in range(0, TILE, LANES):
        call = load(values, (row, i))
        centred = where(call < 0.0, 0.0, call - centre)
        squares += centred * centred
        store(values, (row, i), centred)
    return squares
