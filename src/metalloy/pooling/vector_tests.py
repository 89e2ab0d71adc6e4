"""Tests of a vector model's genetic terms, for a cohort, the joint fit or a meta-analysis."""

import numpy as np

from metalloy.models.base import Floats
from metalloy.pooling.multivariate import chi_square
from metalloy.pooling.pvalues import chi_square_neg_log10_p
from metalloy.pooling.terms import DOMINANCE, SCORE_TEST, TIMES, Terms


def columns_of_tests(
    terms: Terms,
    estimates: tuple[Floats, Floats],
    scores: tuple[Floats, Floats],
    freedom: Floats,
    statistic: Floats,
) -> dict[str, Floats]:
    """P-values by column name. `freedom` is that of a residual variance, or else infinite.

    The main test is the F test where there is a residual variance, and else that of `statistic`.
    """
    genetic = terms.genetic
    wald = _wald(*estimates, list(range(len(genetic))), freedom)
    score, rank = chi_square(*scores)
    tests = {"vector": np.where(np.isinf(freedom), chi_square_neg_log10_p(statistic, rank), wald)}
    subsets = {
        "dominance": [i for i, name in enumerate(genetic) if name.startswith(DOMINANCE)],
        "interaction": [i for i, name in enumerate(genetic) if TIMES in name],
    }
    # Some terms cannot hold more evidence than all do. Wald's test can claim so, from few cases.
    most = np.where(np.isinf(freedom), statistic, np.inf)
    tests |= {name: _wald(*estimates, x, freedom, most) for name, x in subsets.items() if x}
    columns = {}
    for name, significance in tests.items():
        columns[f"{name}_p_value"] = 10.0**-significance
        columns[f"{name}_neg_log_10_p_value"] = significance
    return columns | {
        "vector_wald_p_value": 10.0**-wald,
        SCORE_TEST: 10.0 ** -chi_square_neg_log10_p(score, rank),
    }


def _wald(
    beta: Floats,
    covariance: Floats,
    places: list[int],
    freedom: Floats,
    most: Floats | float = np.inf,
) -> Floats:
    """-log10 p. With a residual variance it is the F test's, by Bartlett's transformation."""
    statistic, rank = chi_square(beta[:, places], covariance[:, places][:, :, places])
    statistic = np.minimum(statistic, most)
    with np.errstate(invalid="ignore", divide="ignore"):
        transformed = (freedom + rank / 2 - 1) * np.log1p(statistic / freedom)
    return chi_square_neg_log10_p(np.where(np.isinf(freedom), statistic, transformed), rank)
