"""Pools the vector columns of cohorts' files, by inverse variance and by score."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from metalloy.formats.vector_terms import FREEDOM, LIKELIHOOD_RATIO, RESIDUAL_VARIANCE, Terms
from metalloy.models.base import Floats
from metalloy.models.tails import chi_square_neg_log10_p
from metalloy.pooling.multivariate import chi_square, pool_estimates, pool_scores
from metalloy.pooling.vector_p_values import columns_of_tests


def pool_vectors(
    terms: Terms,
    columns: Mapping[str, Floats],
    swapped: NDArray[np.bool_],
    scales: Floats,
    inflations: Floats,
    pooled_inflation: float,
) -> dict[str, NDArray]:
    """The meta-analysis's vector columns.

    `columns` are the files', as (cohorts, variants) arrays with NaN for what is absent, and
    `swapped` marks the rows that count the other allele. `scales` multiply each cohort's effects.
    Genomic control divides each cohort's log-likelihood by its entry in `inflations`, and then
    their sum by `pooled_inflation`.
    """
    beta, covariance = _aligned(terms, *terms.estimates(columns), swapped, scales)
    covariance *= inflations[:, None, None, None]
    score, information = _aligned(terms, *terms.scores(columns), swapped, 1 / scales)
    divisors = pooled_inflation * inflations[:, None]
    score /= divisors[..., None]
    information /= divisors[..., None, None]
    scores = pool_scores(score, information)
    ratio = columns.get(LIKELIHOOD_RATIO, np.nan) / divisors
    statistic = _tempered_statistic(score, information, ratio)
    fitted = np.isfinite(beta[..., 0])
    freedoms = np.where(fitted, columns[FREEDOM], 0) if FREEDOM in columns else np.array([np.inf])
    if RESIDUAL_VARIANCE in columns:
        variances = np.where(fitted, columns[RESIDUAL_VARIANCE] * scales[:, None] ** 2, 1)
        covariance /= variances[..., None, None]
    pooled = pool_estimates(beta, covariance)
    freedom = freedoms.sum(axis=0) + pooled.q_df
    spread, q, linear = pooled_inflation * pooled.covariance, pooled.q, {}
    if FREEDOM in columns:
        linear[FREEDOM] = np.where(pooled.n_cohorts, freedom, np.nan)
    if RESIDUAL_VARIANCE in columns:
        # What the cohorts' estimates disagree by is left in the residuals of a common fit.
        variance = ((freedoms * variances).sum(axis=0) + q) / linear[FREEDOM]
        spread, q = spread * variance[:, None, None], q / variance
        linear[RESIDUAL_VARIANCE] = variance
    estimates = pooled.beta, spread
    return (
        terms.estimate_columns(*estimates)
        | terms.score_columns(*scores)
        | linear
        | columns_of_tests(terms, estimates, scores, freedom, statistic)
        | {
            "vector_q": np.where(pooled.q_df, q, np.nan),
            "vector_q_p_value": 10.0 ** -chi_square_neg_log10_p(q, pooled.q_df),
            "vector_n_cohorts": pooled.n_cohorts,
        }
    )


def _tempered_statistic(score: Floats, information: Floats, ratio: Floats) -> Floats:
    """The pooled score statistic, kept from the long tail that a few cases give it.

    Where a cohort's own statistic exceeds its likelihood ratio, its score is shrunk to match. That
    could add up to a bias the other way, so the result never exceeds the plain statistic.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        shrunk = score * np.fmin(np.sqrt(ratio / chi_square(score, information)[0]), 1)[..., None]
    return np.minimum(*(chi_square(*pool_scores(x, information))[0] for x in (score, shrunk)))


def _aligned(
    terms: Terms, vectors: Floats, matrices: Floats, swapped: NDArray[np.bool_], scales: Floats
) -> tuple[Floats, Floats]:
    vectors[swapped], matrices[swapped] = terms.swapped(vectors[swapped], matrices[swapped])
    return vectors * scales[:, None, None], matrices * scales[:, None, None, None] ** 2
