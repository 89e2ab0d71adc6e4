import numpy as np

from metalloy.jit import kernel
from metalloy.models import tiles
from metalloy.models.linalg import cholesky, solve
from metalloy.models.simd import LANES, exp_and_expm1, load, log1p, store


@kernel
def elementary_functions(x, out):
    for i in range(0, len(x), LANES):
        exp, expm1 = exp_and_expm1(load(x, i))
        store(out, (0, i), exp)
        store(out, (1, i), expm1)
        store(out, (2, i), log1p(load(x, i)))


def test_exp_and_log_keep_float32_precision():
    size = np.geomspace(1e-12, 30, 800)
    x = np.concatenate([size, -size]).astype(np.float32)
    out = np.empty((3, len(x)), np.float32)
    elementary_functions(x, out)
    x = x.astype(float)
    np.testing.assert_allclose(out[0], np.exp(x), rtol=1e-6)
    np.testing.assert_allclose(out[1], np.expm1(x), rtol=1e-6)
    np.testing.assert_allclose(out[2, x > -1], np.log1p(x[x > -1]), rtol=1e-6)


def test_tile_products_equal_matrix_products():
    rng = np.random.default_rng(1)
    covariates = rng.normal(size=(300, 5))
    coefficients = rng.normal(size=(tiles.QUAD, 6)).astype(np.float32)
    values = tiles.scratch(1, tiles.QUAD, tiles.TILE)[0]
    sums = tiles.scratch(1, tiles.QUAD, 6 * LANES)[0]
    for tile in tiles.tiled(covariates):
        tiles.expand(tile, coefficients, values)
        tiles.contract(tile, values, sums)
    out = np.zeros((tiles.QUAD, 5))
    for row in range(tiles.QUAD):
        tiles.drain(sums, row, out[row])
    np.testing.assert_allclose(out, coefficients[:, :5] @ covariates.T @ covariates, atol=1e-3)


def test_solve_leaves_out_a_dependent_column():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(20, 4))
    x[:, 2] = x[:, 0] - x[:, 1]
    y = rng.normal(size=20)
    factor, solution = x.T @ x, x.T @ y
    cholesky(factor, 1e-9)
    solve(factor, solution)
    assert solution[2] == 0
    np.testing.assert_allclose(solution[[0, 1, 3]], np.linalg.lstsq(x[:, [0, 1, 3]], y)[0])
