"""Pooling of vector effects: by inverse variance, by score, and with random effects.

Arrays are (cohorts, variants, terms) or (cohorts, variants, terms, terms). NaN in an estimate or a
score means that the cohort lacks that term; its other terms still count.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.jit import kernel
from metalloy.models.base import Floats
from metalloy.models.mixed.normal import MixedFits, fit_normal
from metalloy.models.roots import diagonals_of, estimable_only, inverses_of, invert, roots_of


class PooledVectors(NamedTuple):
    """One row per variant; NaN for a term that no cohort has."""

    beta: Floats
    covariance: Floats
    q: Floats  # Cochran's heterogeneity statistic over all terms
    q_df: NDArray[np.int64]
    n_cohorts: NDArray[np.int64]


def pool_estimates(
    beta: Floats, covariance: Floats, between: Floats | None = None
) -> PooledVectors:
    """Weight each cohort by the inverse of its covariance (Lin & Zeng, equations 2 and 3).

    A known between-cohort covariance, (terms, terms) or one per variant, is added to each cohort's.
    """
    _, variants, terms = beta.shape
    pooled = PooledVectors(
        np.zeros((variants, terms)),
        np.zeros((variants, terms, terms)),
        np.zeros(variants),
        np.zeros(variants, np.int64),
        np.zeros(variants, np.int64),
    )
    total = covariance if between is None else covariance + between
    _pool(*(np.require(array, np.float64, ["C", "W"]) for array in (beta, total)), pooled)
    estimate, spread = estimable_only(pooled.beta, pooled.covariance)
    return pooled._replace(beta=estimate, covariance=spread)


def pool_scores(score: Floats, information: Floats) -> tuple[Floats, Floats]:
    """The summed scores and information, which are the joint model's (Lin & Zeng, section 2.3)."""
    score, information = _zero_where_missing(score, information)
    return score.sum(axis=0), information.sum(axis=0)


def chi_square(vector: Floats, covariance: Floats) -> tuple[Floats, NDArray[np.int64]]:
    """v' C^-1 v and the rank of C, for Wald and score tests; NaN where no term can be tested."""
    vector, covariance = _zero_where_missing(vector, covariance)
    precision = inverses_of(covariance)
    df = np.count_nonzero(diagonals_of(precision), axis=-1)
    statistic = np.einsum("...i,...ij,...j->...", vector, precision, vector)
    return np.where(df > 0, statistic, np.nan), df


def pool_random(
    beta: Floats, covariance: Floats, method: Literal["ml", "reml"] = "reml"
) -> MixedFits:
    """Pool with an estimated, unstructured between-cohort covariance (Chen et al.).

    The log-likelihood lacks a term that depends on the cohorts' covariances alone.
    """
    beta, covariance = _zero_where_missing(beta, covariance)
    whitener = roots_of(inverses_of(covariance))
    rows = np.concatenate([whitener, whitener @ beta[..., None]], axis=-1).swapaxes(0, 1)
    return fit_normal(rows.mT @ rows, beta.shape[-1], restricted=method == "reml")


def _zero_where_missing(vectors: Floats, matrices: Floats) -> tuple[Floats, Floats]:
    known = np.isfinite(vectors) & np.isfinite(diagonals_of(matrices))
    both = known[..., :, None] & known[..., None, :]
    return np.where(known, vectors, 0.0), np.where(both, matrices, 0.0)


@kernel(inline=True)
def _known(value: float) -> float:
    return value if np.isfinite(value) else 0.0


@kernel
def _pool(beta: Floats, covariance: Floats, out: PooledVectors) -> None:
    cohorts, variants, terms = beta.shape
    weights, score = np.empty((cohorts, terms, terms)), np.empty(terms)
    for v in range(variants):
        for i in range(terms):
            score[i] = 0.0
        for k in range(cohorts):
            for i in range(terms):
                for j in range(i, terms):
                    known = np.isfinite(beta[k, v, i] + beta[k, v, j])
                    weights[k, i, j] = covariance[k, v, i, j] if known else 0.0
            rank = invert(weights[k])
            out.q_df[v] += rank
            out.n_cohorts[v] += rank > 0
            for i in range(terms):
                for j in range(terms):
                    out.covariance[v, i, j] += weights[k, i, j]
                    score[i] += weights[k, i, j] * _known(beta[k, v, j])
        out.q_df[v] -= invert(out.covariance[v])
        for i in range(terms):
            for j in range(terms):
                out.beta[v, i] += out.covariance[v, i, j] * score[j]
        for k in range(cohorts):
            for i in range(terms):
                gap = _known(beta[k, v, i] - out.beta[v, i])
                for j in range(terms):
                    out.q[v] += gap * weights[k, i, j] * _known(beta[k, v, j] - out.beta[v, j])
