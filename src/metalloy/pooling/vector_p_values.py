"""Tests of a vector model's genetic terms, for a cohort, the joint fit or a meta-analysis."""

import numpy as np

from metalloy.formats.vector_terms import SCORE_TEST, TESTS, Terms
from metalloy.models.base import Floats
from metalloy.models.tails import chi_square_neg_log10_p
from metalloy.pooling.multivariate import chi_square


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
    subsets = terms.tests
    wald = _wald(*estimates, subsets.pop("vector"), freedom)
    score, rank = chi_square(*scores)
    tests = {"vector": np.where(np.isinf(freedom), chi_square_neg_log10_p(statistic, rank), wald)}
    # Some terms cannot hold more evidence than all do. Wald's test can claim so, from few cases.
    most = np.where(np.isinf(freedom), statistic, np.inf)
    tests |= {name: _wald(*estimates, places, freedom, most) for name, places in subsets.items()}
    return _columns(tests) | {
        "vector_wald_p_value": 10.0**-wald,
        SCORE_TEST: 10.0 ** -chi_square_neg_log10_p(score, rank),
    }


def columns_of_wald_tests(terms: Terms, beta: Floats, covariance: Floats) -> dict[str, Floats]:
    """P-values by column name, for estimates whose covariance is taken as known."""
    return _columns({name: _wald(beta, covariance, x, np.inf) for name, x in terms.tests.items()})


def _columns(tests: dict[str, Floats]) -> dict[str, Floats]:
    columns: dict[str, Floats] = {}
    for name, significance in tests.items():
        columns |= {f"{name}_p_value": 10.0**-significance, TESTS[name]: significance}
    return columns


def _wald(
    beta: Floats,
    covariance: Floats,
    places: list[int],
    freedom: Floats | float,
    most: Floats | float = np.inf,
) -> Floats:
    """-log10 p. With a residual variance it is the F test's, by Bartlett's transformation."""
    statistic, rank = chi_square(beta[:, places], covariance[:, places][:, :, places])
    statistic = np.minimum(statistic, most)
    with np.errstate(invalid="ignore", divide="ignore"):
        transformed = (freedom + rank / 2 - 1) * np.log1p(statistic / freedom)
    return chi_square_neg_log10_p(np.where(np.isinf(freedom), statistic, transformed), rank)
