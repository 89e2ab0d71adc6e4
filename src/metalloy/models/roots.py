"""Cholesky roots and inverses of small matrices that may be singular.

A study often cannot estimate some term. Here a column that depends on earlier ones gets a zero
row, so that it drops out of all later sums, where a plain factorisation would fail.
"""

import numpy as np

from metalloy.jit import kernel
from metalloy.models.base import Floats

# A column is dependent when the earlier ones explain all but this share of it.
_DEPENDENT = 1e-11


@kernel
def take_root(matrix: Floats) -> int:
    """Replace `matrix`, given by its upper triangle, by R with R'R = matrix; return the rank."""
    size, rank = len(matrix), 0
    for i in range(size):
        pivot = matrix[i, i]
        for k in range(i):
            pivot -= matrix[k, i] ** 2
            matrix[i, k] = 0.0
        independent = pivot > _DEPENDENT * matrix[i, i]
        rank += independent
        matrix[i, i] = np.sqrt(pivot) if independent else 0.0
        for j in range(i + 1, size):
            value = matrix[i, j]
            for k in range(i):
                value -= matrix[k, i] * matrix[k, j]
            matrix[i, j] = value / matrix[i, i] if independent else 0.0
    return rank


@kernel
def invert_root(root: Floats) -> None:
    """Invert an upper-triangular `root` in place; dependent terms get zero rows and columns."""
    for j in range(len(root)):
        root[j, j] = 1.0 / root[j, j] if root[j, j] > 0.0 else 0.0
        for i in range(j):
            value = 0.0
            for k in range(i, j):
                value += root[i, k] * root[k, j]
            root[i, j] = -value * root[j, j]


@kernel
def invert(matrix: Floats) -> int:
    """Replace a symmetric `matrix` by a generalised inverse; return the rank."""
    rank = take_root(matrix)
    invert_root(matrix)
    size = len(matrix)
    for i in range(size):
        for j in range(i, size):
            value = 0.0
            for k in range(j, size):
                value += matrix[i, k] * matrix[j, k]
            matrix[i, j] = matrix[j, i] = value
    return rank


@kernel
def _apply_to_each(matrices: Floats, inverse: bool) -> None:
    for index in range(len(matrices)):
        if inverse:
            invert(matrices[index])
        else:
            take_root(matrices[index])


def _each(matrices: Floats, inverse: bool) -> Floats:
    result = np.array(matrices, dtype=np.float64, order="C")
    if result.size:
        _apply_to_each(result.reshape(-1, *result.shape[-2:]), inverse)
    return result


def roots_of(matrices: Floats) -> Floats:
    """The upper-triangular roots of (..., d, d) matrices."""
    return _each(matrices, inverse=False)


def inverses_of(matrices: Floats) -> Floats:
    """The generalised inverses of (..., d, d) matrices."""
    return _each(matrices, inverse=True)


def diagonals_of(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def efficient_scores(score: Floats, information: Floats, effects: int) -> tuple[Floats, Floats]:
    """The scores and information of the first `effects` terms, once the others are estimated."""
    own, others = slice(effects), slice(effects, None)
    regression = information[..., own, others] @ inverses_of(information[..., others, others])
    return (
        score[..., own] - np.matvec(regression, score[..., others]),
        information[..., own, own] - regression @ information[..., others, own],
    )


def estimable_only(vectors: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """Put NaN in place of the zeros that a generalised inverse leaves for dependent terms."""
    mask = np.where(diagonals_of(covariances) > 0.0, 1.0, np.nan)
    return vectors * mask, covariances * mask[..., :, None] * mask[..., None, :]
