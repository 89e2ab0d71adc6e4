"""Small symmetric systems inside kernels, where LAPACK would cost more to load than to run.

These solve with a factor. `roots` gives whole roots and inverses, of stacks of matrices.
"""

import math

from metalloy.jit import kernel
from metalloy.models.base import Floats


@kernel(reorder=True, allocates=False)
def cholesky(matrix: Floats, floor: float) -> None:
    """Overwrite the lower triangle of `matrix` with its Cholesky factor.

    A column whose pivot is at most `floor` depends on earlier ones. It gets an infinite diagonal,
    so that solutions leave it out.
    """
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            if j < i:
                matrix[i, j] = rest / matrix[j, j]
            else:
                matrix[i, i] = math.sqrt(rest) if rest > floor else math.inf


@kernel(reorder=True, allocates=False)
def solve_lower(factor: Floats, vector: Floats) -> None:
    """Overwrite `vector` with L^-1 vector, for the factor L from `cholesky`."""
    for i in range(len(vector)):
        rest = vector[i]
        for k in range(i):
            rest -= factor[i, k] * vector[k]
        vector[i] = rest / factor[i, i]


@kernel(reorder=True, allocates=False)
def solve(factor: Floats, vector: Floats) -> None:
    """Overwrite `vector` with (L L')^-1 vector."""
    solve_lower(factor, vector)
    for i in range(len(vector) - 1, -1, -1):
        vector[i] /= factor[i, i]
        for k in range(i):
            vector[k] -= factor[i, k] * vector[i]


@kernel(reorder=True, allocates=False)
def dot(a: Floats, b: Floats) -> float:
    product = 0.0
    for i in range(len(a)):
        product += a[i] * b[i]
    return product
