"""Pooling of cohorts that share samples (Lin & Sullivan 2009).

Arrays are (variants, cohorts), with NaN for what is absent. The covariance of two estimates is
their cohorts' correlation times both standard errors, and pooling is generalised least squares.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metalloy.jit import kernel
from metalloy.models.base import Floats
from metalloy.models.linalg import cholesky, dot, solve, solve_lower
from metalloy.pooling.fixed import Fixed, as_tables
from metalloy.pooling.random_effects import Random

NULL_Z = 1.96
_QUADRATURE_POINTS = 96
_CORRELATION_GRID = np.linspace(-0.995, 0.995, 399)


def correlated_mean(beta: ArrayLike, standard_error: ArrayLike, correlation: Floats) -> Fixed:
    """The best linear combination of the estimates, with the residual sum of squares as Q."""
    return _fit(beta, standard_error, correlation, random=False)[0]


def correlated_random_effects(
    beta: ArrayLike, standard_error: ArrayLike, correlation: Floats
) -> Random:
    """The same with DerSimonian and Laird's moment estimate of tau2 added to each variance."""
    mean, tau2 = _fit(beta, standard_error, correlation, random=True)
    return Random(mean.beta, mean.standard_error, mean.neg_log10_p, tau2)


def correlated_subgroups(
    beta: Floats, standard_error: Floats, correlation: Floats, groups: Sequence[Sequence[int]]
) -> Fixed:
    """As `correlated_mean`, with Q and the count being those between the groups of cohorts.

    That Q is the fall in the residual sum of squares when each group gets a mean of its own.
    """
    effects, errors = as_tables(beta, standard_error)
    membership = np.zeros((len(groups), len(correlation)))
    for row, cohorts in zip(membership, groups, strict=True):
        row[list(cohorts)] = 1.0
    residual = np.empty(len(effects))
    _fit_groups(effects, errors, *as_tables(correlation), membership, residual)
    common = correlated_mean(effects, errors, correlation)
    present = (~np.isnan(effects + errors) @ membership.T > 0).sum(axis=1)
    return common._replace(q=np.maximum(common.q - residual, 0.0), n_cohorts=present)


def null_moments(z: Floats) -> Floats:
    """(3, cohorts, cohorts): count, sum of z_j^2 and sum of z_j z_k where both look null."""
    null = np.abs(z) < NULL_Z
    present, scores = null.astype(np.float64), np.where(null, z, 0.0)
    return np.stack([present.T @ present, (scores**2).T @ present, scores.T @ scores])


def null_correlation(moments: Floats) -> Floats:
    """The correlations that `null_moments`, summed over blocks, imply; 0 for unseen pairs.

    Cutting off large Z scores shrinks their correlation, so the shrinkage is inverted.
    """
    _, squares, products = moments
    scale = np.sqrt(squares * squares.T)
    seen = np.divide(products, scale, out=np.zeros_like(scale), where=scale > 0)
    correlation = np.interp(seen, _truncated_correlations(), _CORRELATION_GRID)
    np.fill_diagonal(correlation, 1.0)
    return correlation


def _truncated_correlations() -> list[float]:
    """The correlation of two normal deviates within the cut-off, for each true one of the grid."""
    nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_POINTS)
    x, y = np.meshgrid(NULL_Z * nodes, NULL_Z * nodes)
    masses = (
        np.outer(weights, weights) * np.exp((2 * rho * x * y - x * x - y * y) / (2 - 2 * rho**2))
        for rho in _CORRELATION_GRID
    )
    return [float(np.sum(mass * x * y) / np.sum(mass * x * x)) for mass in masses]


def _fit(
    beta: ArrayLike, standard_error: ArrayLike, correlation: Floats, random: bool
) -> tuple[Fixed, Floats]:
    effects, errors = as_tables(beta, standard_error)
    variants, cohorts = effects.shape
    results = np.empty((len(Fixed._fields) + 1, variants))
    present = np.empty(cohorts, np.int64)
    work = np.empty(cohorts * cohorts), np.empty((3, cohorts))
    _fit_block(effects, errors, *as_tables(correlation), random, present, *work, results)
    return Fixed(*results[:-1]), results[-1]


@kernel
def _fit_block(
    beta: Floats,
    error: Floats,
    correlation: Floats,
    random: bool,
    present: NDArray[np.int64],
    square: Floats,
    vectors: Floats,
    results: Floats,
) -> None:
    """Fill `results` (5, variants) with the fields of Fixed, and tau2."""
    factored = 0  # `square` holds the factor of the correlations of this many `present` cohorts
    for v in range(len(beta)):
        count = 0
        for k in range(beta.shape[1]):
            if not math.isnan(beta[v, k] + error[v, k]):
                if present[count] != k:
                    present[count], factored = k, 0
                count += 1
        cohorts, factor = present[:count], square[: count * count].reshape(count, count)
        if factored != count:
            _factorise(correlation, cohorts, error[v], 0.0, factor)
            factored = count
        mean, total, q = _least_squares(beta[v], error[v], cohorts, factor, vectors)
        tau2 = 0.0
        if random and count > 1 and q > count - 1:
            tau2 = (q - (count - 1)) / _q_slope(error[v], cohorts, factor, vectors)
            _factorise(correlation, cohorts, error[v], tau2, factor)
            factored = 0
            mean, total, _ = _least_squares(beta[v], error[v], cohorts, factor, vectors)
        results[0, v] = mean
        results[1, v] = 1.0 / math.sqrt(total) if count else math.nan
        results[2, v] = q if count else math.nan
        results[3, v] = count
        results[4, v] = tau2 if count else math.nan


@kernel
def _fit_groups(
    beta: Floats, error: Floats, correlation: Floats, membership: Floats, residual: Floats
) -> None:
    """The residual sum of squares, by orthogonalising the whitened groups and then the effects."""
    groups = len(membership)
    for v in range(len(beta)):
        cohorts, count = np.empty(beta.shape[1], np.int64), 0
        for k in range(beta.shape[1]):
            cohorts[count] = k
            count += not math.isnan(beta[v, k] + error[v, k])
        factor, columns = np.empty((count, count)), np.empty((groups + 1, count))
        _factorise(correlation, cohorts[:count], error[v], 0.0, factor)
        for g, column in enumerate(columns):
            for i, k in enumerate(cohorts[:count]):
                column[i] = (membership[g, k] if g < groups else beta[v, k]) / error[v, k]
            solve_lower(factor, column)
            for earlier in columns[:g]:
                size = dot(earlier, earlier)
                share = dot(earlier, column) / size if size > 0.0 else 0.0
                for i in range(count):
                    column[i] -= share * earlier[i]
        residual[v] = dot(columns[groups], columns[groups])


@kernel(allocates=False)
def _factorise(
    correlation: Floats, cohorts: NDArray[np.int64], error: Floats, tau2: float, factor: Floats
) -> None:
    """The Cholesky factor of the covariance of beta / SE."""
    for i in range(len(cohorts)):
        for j in range(i):
            factor[i, j] = correlation[cohorts[i], cohorts[j]]
        factor[i, i] = 1.0 + tau2 / error[cohorts[i]] ** 2
    cholesky(factor, 0.0)


@kernel(allocates=False)
def _least_squares(
    beta: Floats, error: Floats, cohorts: NDArray[np.int64], factor: Floats, vectors: Floats
) -> tuple[float, float, float]:
    """The mean, its information and the residual sum of squares."""
    design, response = vectors[0, : len(cohorts)], vectors[1, : len(cohorts)]
    for i, k in enumerate(cohorts):
        design[i], response[i] = 1.0 / error[k], beta[k] / error[k]
    solve_lower(factor, design)
    solve_lower(factor, response)
    total = dot(design, design)
    mean, q = dot(design, response) / total, 0.0
    for i in range(len(cohorts) if len(cohorts) > 1 else 0):
        q += (response[i] - mean * design[i]) ** 2
    return mean, total, q


@kernel(allocates=False)
def _q_slope(error: Floats, cohorts: NDArray[np.int64], factor: Floats, vectors: Floats) -> float:
    """The rise of Q's mean with tau2: tr W - |W1|^2 / 1'W1, for the inverse covariance W."""
    column = vectors[2, : len(cohorts)]
    trace = total = squares = 0.0
    for i, k in enumerate(cohorts):
        for j in range(len(cohorts)):
            column[j] = (j == i) / error[k]
        solve_lower(factor, column)
        trace += dot(column, column)
    for i, k in enumerate(cohorts):
        column[i] = 1.0 / error[k]
    solve(factor, column)
    for i, k in enumerate(cohorts):
        total += column[i] / error[k]
        squares += (column[i] / error[k]) ** 2
    return trace - squares / total
