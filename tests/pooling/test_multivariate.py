import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from metalloy.models.mixed.status import MixedStatus
from metalloy.models.roots import efficient_scores
from metalloy.pooling.multivariate import (
    chi_square,
    pool_estimates,
    pool_random,
    pool_scores,
)
from tests.support.mixed import reference_fit, reference_rows


@pytest.fixture(scope="module")
def estimates():
    """Three variants: complete, with some terms missing, and in no cohort."""
    fits = [
        sm.OLS(part.y, sm.add_constant(part[["x", "z"]])).fit()
        for _, part in reference_rows().groupby("study")
    ]
    beta = np.array([[fit.params] * 3 for fit in fits])
    beta[0, 1, 2] = beta[3, 1, 1:] = beta[:, 2] = np.nan
    return beta, np.array([[fit.cov_params()] * 3 for fit in fits])


def test_inverse_variance_matches_metafor(estimates):
    pooled = pool_estimates(*estimates)
    for variant, name in enumerate(["pooled_fe", "pooled_fe_gaps"]):
        peer = reference_fit(name)
        assert_allclose(pooled.beta[variant], peer["beta"], rtol=1e-8)
        assert_allclose(np.sqrt(np.diag(pooled.covariance[variant])), peer["se"], rtol=1e-8)
        assert_allclose(pooled.q[variant], peer["q"], rtol=1e-8)
    assert pooled.q_df.tolist() == [21, 18, 0]
    assert pooled.n_cohorts.tolist() == [8, 8, 0]
    assert np.isnan(pooled.beta[2]).all()


@pytest.mark.parametrize("method", ["ml", "reml"])
def test_random_effects_match_metafor(estimates, method):
    pooled = pool_random(*estimates, method)
    for variant, name in enumerate([f"pooled_{method}", f"pooled_{method}_gaps"]):
        peer = reference_fit(name)
        assert_allclose((pooled.beta[variant] - peer["beta"]) / peer["se"], 0, atol=1e-5)
        assert_allclose(np.sqrt(np.diag(pooled.covariance[variant])), peer["se"], rtol=1e-5)
        assert_allclose(pooled.between[variant].ravel(), peer["between"], rtol=1e-4)
    assert pooled.status.tolist() == [MixedStatus.OK, MixedStatus.OK, MixedStatus.TOO_FEW_STUDIES]
    known = pool_estimates(*estimates, between=pooled.between)
    assert_allclose(known.beta, pooled.beta, rtol=1e-8)


@pytest.mark.parametrize("method", ["ml", "reml"])
def test_random_effects_follow_any_recoding_of_the_terms(method):
    random = np.random.default_rng(3)
    roots = random.normal(size=(6, 200, 2, 4)) * random.lognormal(size=(6, 200, 1, 1))
    beta = random.normal(size=(6, 200, 2)) * 2 + np.matvec(roots, random.normal(size=(6, 200, 4)))
    recode = np.array([[1e3, 2e3], [0, -1e-3]])
    plain = pool_random(beta, roots @ roots.mT, method)
    other = pool_random(beta[::-1] @ recode.T, (recode @ roots @ roots.mT @ recode.T)[::-1], method)
    assert set(plain.status) == {MixedStatus.OK, MixedStatus.SINGULAR}
    assert_allclose(other.beta @ np.linalg.inv(recode).T, plain.beta, atol=1e-5)


def test_pooled_scores_give_the_joint_models_score_test():
    rows = reference_rows()
    columns = sm.add_constant(rows[["x", "age", "z"]], prepend=False).to_numpy()
    intercepts = (rows.study.to_numpy()[:, None] == np.arange(1, 9)).astype(float)
    null = sm.GLM(rows.case, np.c_[intercepts, rows.z], sm.families.Binomial()).fit(tol=1e-12)
    risk = null.fittedvalues.to_numpy()
    score = np.einsum("nk,n,ni->ki", intercepts, rows.case - risk, columns)
    information = np.einsum("nk,n,ni,nj->kij", intercepts, risk * (1 - risk), columns, columns)
    per_study = efficient_scores(score[:, None], information[:, None], 3)
    statistic, df = chi_square(*efficient_scores(*pool_scores(*per_study), 2))
    assert_allclose(statistic, null.score_test(exog_extra=columns[:, :2])[0], rtol=1e-8)
    assert df.tolist() == [2]


def test_chi_square_counts_only_the_terms_that_can_be_tested():
    vectors = np.array([[2.0, 4.0], [np.nan, 3.0], [np.nan, np.nan]])
    statistic, df = chi_square(vectors, np.array([[[1.0, 2], [2, 4]], np.eye(2), np.eye(2)]))
    assert_allclose(statistic, [4, 9, np.nan])
    assert df.tolist() == [1, 1, 0]
