import numpy as np
import pytest
import statsmodels.api as sm
from scipy import linalg, special, stats

from metalloy.models.logistic import LogisticModel
from metalloy.pooling.curve import calibrated_neg_log10_p, pool_curves
from scripts.calibration.summaries import Summaries, summarise


def binomial(cases, carriers, risk):
    """Cohorts so large that the carriers' baseline risk is known, which gives closed forms."""
    cases, carriers, risk = map(np.atleast_2d, np.broadcast_arrays(cases, carriers, risk))
    separated = (cases == 0) | (cases == carriers)
    share = (cases + separated / 2) / (carriers + separated)
    variance = carriers * risk * (1 - risk)
    return Summaries(
        special.logit(share) - special.logit(risk),
        (carriers * share * (1 - share)) ** -0.5,
        cases - carriers * risk,
        variance,
        variance * (1 - 2 * risk),
        variance * (1 - 6 * risk * (1 - risk)),
        separated,
    )


def outside(beta, error):
    absent = np.full(np.shape(beta), np.nan)
    return Summaries(np.array(beta), np.array(error), *[absent] * 4, np.zeros(absent.shape, bool))


def together(*parts):
    return Summaries(*map(np.hstack, zip(*parts, strict=True)))


@pytest.fixture(scope="module")
def study():
    """Rare variants in three unequal cohorts: covariates, cases and genotypes of each."""
    rng = np.random.default_rng(5)
    cohorts = []
    for size, intercept in ((600, 0.0), (1500, -2.0), (3000, -4.5)):
        covariates = rng.standard_normal((size, 2))
        cases = rng.random(size) < special.expit(intercept + 0.6 * covariates[:, 0])
        frequency = np.outer(np.repeat([0.001, 0.004, 0.05], 8), np.where(cases, 3, 1))
        cohorts.append(
            (covariates, cases.astype(float), rng.binomial(2, frequency).astype(np.int8))
        )
    return cohorts


@pytest.fixture(scope="module")
def summaries(study):
    return summarise([LogisticModel(z, y).likelihood(g) for z, y, g in study])


def test_matches_the_joint_fit_of_statsmodels(study, summaries):
    assert summaries.separated.any()
    pooled = pool_curves(*summaries)
    nuisance = linalg.block_diag(*(sm.add_constant(z) for z, _, _ in study))
    cases = np.concatenate([y for _, y, _ in study])
    for variant in np.flatnonzero(~pooled.penalised):
        genotype = np.concatenate([g[variant] for _, _, g in study])
        joint = sm.Logit(cases, np.column_stack([genotype, nuisance])).fit(disp=0)
        assert pooled.beta[variant] == pytest.approx(joint.params[0], abs=0.03 * joint.bse[0])
        assert pooled.standard_error[variant] == pytest.approx(joint.bse[0], rel=0.01)


def test_a_cohort_alone_gets_back_its_own_results(study, summaries):
    z, y, g = study[1]
    likelihood = LogisticModel(z, y).likelihood(g)
    own = calibrated_neg_log10_p([likelihood.scores], likelihood.fit())
    alone = Summaries(*(field[:, [1]] for field in summaries))
    pooled, fitted = pool_curves(*alone), ~alone.separated[:, 0]
    np.testing.assert_allclose(pooled.beta[fitted], alone.beta[fitted, 0], atol=2e-3)
    np.testing.assert_allclose(pooled.neg_log10_p, own, rtol=0.005, atol=0.01)


def test_swapping_alleles_changes_only_the_sign(summaries):
    swapped = summaries._replace(beta=-summaries.beta, score=-summaries.score, k3=-summaries.k3)
    first, second = pool_curves(*summaries), pool_curves(*swapped)
    np.testing.assert_allclose(-second.beta, first.beta, rtol=1e-9)
    np.testing.assert_allclose(second[1:3], first[1:3], rtol=1e-9)


def test_cohort_order_and_absent_cohorts_change_nothing(summaries):
    absent = outside(*np.full((2, len(summaries.beta), 1), np.nan))
    reordered = together(absent, Summaries(*(field[:, ::-1] for field in summaries)))
    np.testing.assert_allclose(pool_curves(*reordered)[:3], pool_curves(*summaries)[:3], rtol=1e-7)


def test_outside_files_alone_give_inverse_variance():
    beta, error = np.array([[0.3, -0.1, np.nan], [7.0, 7.2, 6.9]]), np.full((2, 3), [0.1, 0.2, 0.3])
    weight = np.where(np.isnan(beta), 0, error**-2)
    mean, expected_error = np.nansum(weight * beta, 1) / weight.sum(1), weight.sum(1) ** -0.5
    log_p = np.log(2) + stats.norm.logsf(mean / expected_error)
    pooled = pool_curves(*outside(beta, error))
    np.testing.assert_allclose(pooled[:3], [mean, expected_error, -log_p / np.log(10)], rtol=1e-12)


def test_linear_cohorts_are_parabolas_of_their_estimates():
    plain = outside([[0.3, 0.5]], [[0.1, 0.2]])
    ones = np.ones((1, 2))
    linear = plain._replace(score=ones, variance=ones, k3=0 * ones, k4=0 * ones)
    np.testing.assert_array_equal(pool_curves(*linear), pool_curves(*plain))


def test_a_mixed_consortium_maximises_the_summed_likelihood():
    pooled = pool_curves(*together(binomial([0, 3], 40, 0.01), outside([[1.0]], [[0.5]])))
    b, risk = pooled.beta[0], special.expit(special.logit(0.01) + pooled.beta[0])
    assert 3 - 80 * risk + (1 - b) / 0.25 == pytest.approx(0, abs=1e-6)
    assert pooled.standard_error[0] == pytest.approx((80 * risk * (1 - risk) + 4) ** -0.5)


def test_a_failed_fit_still_pools_its_score():
    whole = binomial([2, 5], 60, 0.02)
    failed = whole._replace(beta=whole.beta * [1, np.nan])
    assert pool_curves(*failed).beta == pytest.approx(special.logit(7 / 120) - special.logit(0.02))


@pytest.mark.parametrize(
    ("cases", "risk", "p"),
    [
        ([0, 0], 0.3, 0.7**30 * 2),
        ([10, 20], 0.5, 0.5**30 * 2),
        ([10, 20], 0.01, 0.01**30),
        ([0, 0], 0.01, 1),
    ],
)
def test_a_score_at_its_edge_gets_the_firth_estimate_and_its_exact_tail(cases, risk, p):
    pooled = pool_curves(*binomial(cases, [10, 20], risk))
    share = (sum(cases) + 0.5) / 31
    assert pooled.penalised[0]
    assert pooled.beta[0] == pytest.approx(special.logit(share) - special.logit(risk), abs=1e-3)
    assert pooled.standard_error[0] == pytest.approx((30 * share * (1 - share)) ** -0.5, rel=1e-3)
    assert pooled.neg_log10_p[0] == pytest.approx(-np.log10(p), abs=1e-6)


def test_the_far_tail_is_within_the_allowance_of_the_exact_one():
    cases = np.arange(3, 100)
    pooled = pool_curves(*binomial(cases[:, None], 100, 0.01))
    ratio = stats.binom.sf(cases - 1, 100, 0.01) * 10**pooled.neg_log10_p
    assert (ratio < 1.3).all()
    assert (ratio > 1).all()


def test_a_nearly_flat_outside_estimate_makes_no_false_hit():
    pooled = pool_curves(*together(binomial(0, 20, 0.01), outside([[-12.0]], [[900.0]])))
    assert np.isfinite(pooled.beta[0])
    assert pooled.neg_log10_p[0] < 0.1


def test_summaries_that_fit_no_likelihood_still_give_finite_results():
    rng = np.random.default_rng(0)
    shape = (20_000, 3)
    variance = np.exp(rng.uniform(-7, 9, shape))
    score = rng.standard_t(3, shape) * np.sqrt(variance)
    beta = np.clip(score / variance, -15, 15) * np.exp(rng.normal(0, 0.4, shape))
    error = np.exp(rng.normal(0, 0.5, shape)) / np.sqrt(variance)
    k3, k4 = variance * rng.uniform(-2, 2, (2, *shape))
    pooled = pool_curves(beta, error, score, variance, k3, k4, rng.random(shape) < 0.2)
    assert np.isfinite(pooled[:3]).all()


def test_a_variant_that_nobody_has_is_missing():
    assert np.isnan(pool_curves(*outside([[np.nan]], [[np.nan]]))[:3]).all()
