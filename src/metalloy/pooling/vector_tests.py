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
    gain: Floats | None = None,
) -> dict[str, Floats]:
    """P-values by column name. `freedom` is that of a residual variance, or else infinite.

    The main test is the likelihood ratio where there is a `gain`, and otherwise Wald's.
    """
    genetic = terms.genetic
    wald = _wald(*estimates, list(range(len(genetic))), freedom)
    main = wald
    if gain is not None:
        ratio = chi_square_neg_log10_p(2 * np.maximum(gain, 0), len(genetic))
        main = np.where(np.isinf(freedom), ratio, wald)
    tests = {"vector": main}
    subsets = {
        "dominance": [i for i, name in enumerate(genetic) if name.startswith(DOMINANCE)],
        "interaction": [i for i, name in enumerate(genetic) if TIMES in name],
    }
    tests |= {name: _wald(*estimates, some, freedom) for name, some in subsets.items() if some}
    columns = {}
    for name, significance in tests.items():
        columns[f"{name}_p_value"] = 10.0**-significance
        columns[f"{name}_neg_log_10_p_value"] = significance
    return columns | {
        "vector_wald_p_value": 10.0**-wald,
        SCORE_TEST: 10.0 ** -chi_square_neg_log10_p(*chi_square(*scores)),
    }


def _wald(beta: Floats, covariance: Floats, places: list[int], freedom: Floats) -> Floats:
    """-log10 p. With a residual variance it is the F test's, by Bartlett's transformation."""
    statistic, rank = chi_square(beta[:, places], covariance[:, places][:, :, places])
    with np.errstate(invalid="ignore", divide="ignore"):
        transformed = (freedom + rank / 2 - 1) * np.log1p(statistic / freedom)
    return chi_square_neg_log10_p(np.where(np.isinf(freedom), statistic, transformed), rank)
