"""The deviance of normal studies with random coefficients, and its gradient.

Study k enters as the first d rows R of the Cholesky root of its cross-products over m terms and
the outcome; the first d terms are random, with covariance Sigma = F F'. Integrating them out turns
R'R into T'T, where T = L^-1 R and L L' = I + R Sigma R'. Nothing is subtracted, so no digits are
lost when Sigma dwarfs the sampling error. Studies are the last axis, so that the loops vectorise.
"""

from typing import NamedTuple

import numpy as np

from metalloy.jit import kernel
from metalloy.models.base import Floats
from metalloy.models.roots import invert_root, take_root


class Problem(NamedTuple):
    roots: Floats  # (d, m + 1, studies)
    # (d, d, studies), for the determinant, where it needs other roots; else (0, 0, studies).
    determinant_roots: Floats
    rest: Floats  # (m + 1, m + 1): the summed cross-products that the random terms do not touch
    tilt: Floats  # (d, d): trace(tilt Sigma) is added to the deviance
    residual_df: float  # 0 when the residual variance is known to be 1
    restricted: bool


class Workspace(NamedTuple):
    spread: Floats  # (d, d, studies): R F
    rows: Floats  # (d, d + m + 1, studies): L' beside T
    # (m + 1, m + 1). Its last column ends as minus the coefficients above the residual sum of
    # squares, and the block before that as U, with U U' their covariance in units of the residual.
    solution: Floats
    slope: Floats  # (d, d): the gradient in Sigma


@kernel
def workspace_for(n_random: int, n_columns: int, n_studies: int) -> Workspace:
    return Workspace(
        np.empty((n_random, n_random, n_studies)),
        np.empty((n_random, n_random + n_columns, n_studies)),
        np.empty((n_columns, n_columns)),
        np.empty((n_random, n_random)),
    )


@kernel(reorder=True)
def _integrate(roots: Floats, factor: Floats, spread: Floats, rows: Floats) -> float:
    """Put each study's T in `rows`, and return the sum of log det(I + R Sigma R')."""
    d, width, studies = roots.shape
    for i in range(d):
        for j in range(d):
            for k in range(studies):
                spread[i, j, k] = roots[i, i, k] * factor[i, j]
            for c in range(i + 1, d):
                weight = factor[c, j]
                for k in range(studies):
                    spread[i, j, k] += roots[i, c, k] * weight
    for i in range(d):
        for j in range(i, d):
            for k in range(studies):
                rows[i, j, k] = 1.0 if i == j else 0.0
            for c in range(d):
                for k in range(studies):
                    rows[i, j, k] += spread[i, c, k] * spread[j, c, k]
        for j in range(width):
            for k in range(studies):
                rows[i, d + j, k] = roots[i, j, k]
    return _eliminate(rows, d + width)


@kernel(reorder=True)
def _eliminate(rows: Floats, width: int) -> float:
    """Turn each study's [L L' | R] into [L' | T], with the diagonal inverted; sum log det L L'."""
    d, _, studies = rows.shape
    for i in range(d):
        for above in range(i):
            for j in range(i, width):
                for k in range(studies):
                    rows[i, j, k] -= rows[above, i, k] * rows[above, j, k]
        for k in range(studies):
            rows[i, i, k] = 1.0 / np.sqrt(rows[i, i, k])
        for j in range(i + 1, width):
            for k in range(studies):
                rows[i, j, k] *= rows[i, i, k]
    log_product, product = 0.0, 1.0
    for k in range(studies):
        for i in range(d):
            product *= rows[i, i, k]
        # Logarithms are dear, so one is taken only before the product could underflow.
        if product < 1e-100:
            log_product, product = log_product + np.log(product), 1.0
    return -2.0 * (log_product + np.log(product))


@kernel(reorder=True)
def _sum_products(rows: Floats, start: Floats, out: Floats) -> None:
    """`out` = `start` plus the leading block of the sum of T'T."""
    d, _, studies = rows.shape
    for a in range(len(out)):
        for b in range(a, len(out)):
            total = start[a, b]
            for i in range(d):
                for k in range(studies):
                    total += rows[i, d + a, k] * rows[i, d + b, k]
            out[a, b] = out[b, a] = total


@kernel(reorder=True)
def _subtract_scatter(work: Workspace, column: int, weight: float) -> None:
    """Take `weight` times the sum of e e' from the slope; e is T'T times a solution column."""
    rows, scratch = work.rows, work.spread
    d, _, studies = rows.shape
    # The diagonal of L is spent, so it can hold T times the column.
    for i in range(d):
        for k in range(studies):
            rows[i, i, k] = 0.0
        for j in range(column + 1):
            value = work.solution[j, column]
            for k in range(studies):
                rows[i, i, k] += rows[i, d + j, k] * value
    for a in range(d):
        for k in range(studies):
            scratch[0, a, k] = 0.0
        for i in range(d):
            for k in range(studies):
                scratch[0, a, k] += rows[i, d + a, k] * rows[i, i, k]
    for a in range(d):
        for b in range(d):
            total = 0.0
            for k in range(studies):
                total += scratch[0, a, k] * scratch[0, b, k]
            work.slope[a, b] -= weight * total


@kernel
def deviance(problem: Problem, factor: Floats, work: Workspace, gradient: Floats) -> float:
    """Minus twice the profile log-likelihood at Sigma = F F', up to a constant.

    `gradient` (d, d) receives its derivative in `factor`, which is F.
    """
    d, m, solution = len(factor), len(problem.rest) - 1, work.solution
    own_determinant = len(problem.determinant_roots) > 0
    first = problem.determinant_roots if own_determinant else problem.roots
    value = _integrate(first, factor, work.spread, work.rows)
    _sum_products(work.rows, problem.tilt, work.slope)
    if own_determinant:
        _integrate(problem.roots, factor, work.spread, work.rows)

    _sum_products(work.rows, problem.rest, solution)
    take_root(solution)
    squares, solution[m, m] = solution[m, m] ** 2, 1.0
    invert_root(solution)
    df = problem.residual_df
    value += df * np.log(squares) if df else squares
    for column in range(0 if problem.restricted else m, m + 1):
        _subtract_scatter(work, column, df / squares if df and column == m else 1.0)
        value -= 2.0 * np.log(solution[column, column])
    solution[m, m] = squares

    for a in range(d):
        for b in range(d):
            gradient[a, b] = 0.0
            for c in range(d):
                gradient[a, b] += 2.0 * work.slope[a, c] * factor[c, b]
                value += problem.tilt[a, c] * factor[a, b] * factor[c, b]
    return value
