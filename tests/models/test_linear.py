import numpy as np
import pytest
import statsmodels.api as sm
from scipy.linalg import block_diag

from metalloy import InputError
from metalloy.models.base import Status
from metalloy.models.linear import LinearModel
from metalloy.models.maximise import maximise, summed_scores


def cohort(seed, samples, missing=0.0, effect=0.0):
    """Covariates on wild scales, the same standardised, genotypes of many kinds, and a trait."""
    rng = np.random.default_rng(seed)
    age, pc, lead = *rng.normal(size=(2, samples)), rng.binomial(2, 0.3, samples)
    year = 1960 + 10 * age
    wild = np.column_stack([year, year**2, 1e-5 * pc, lead])
    tame = np.column_stack([np.ones(samples), age, age**2, pc, lead])
    genotypes = rng.binomial(2, [[0.3], [0.5], [0.99], [0], [0], [0]], (6, samples)).astype(float)
    genotypes[3, :2] = 1
    genotypes[4] = np.r_[2 - lead[:1] // 2, lead[1:]]
    genotypes[5] = 0.57 + 0.01 * rng.normal(size=samples)
    trait = 1e6 + 50 * (age + effect * genotypes[0] + rng.normal(size=samples))
    genotypes[:, 2:][rng.random((6, samples - 2)) < missing] = -9
    return wild, tame, genotypes.astype(np.float32), trait


@pytest.mark.parametrize(
    ("samples", "missing", "effect"),
    [(37, 0.1, 0), (1000, 0, 0.1), (1000, 0.01, 300), (2001, 0.6, 1), (70_000, 0.01, 0.1)],
)
def test_fits_match_statsmodels(samples, missing, effect):
    wild, tame, genotypes, trait = cohort(1, samples, missing, effect)
    likelihood = LinearModel(wild, trait).likelihood(genotypes)
    fits, scores = likelihood.fit(), likelihood.scores
    for row in np.flatnonzero([np.ptp(g[g >= 0]) > 0 for g in genotypes]):
        called = genotypes[row] >= 0
        full = sm.OLS(trait[called], np.column_stack([genotypes[row], tame])[called]).fit()
        null = sm.OLS(trait[called], tame[called]).fit()
        assert fits.beta[row] == pytest.approx(full.params[0], abs=1e-4 * full.bse[0])
        assert fits.standard_error[row] == pytest.approx(full.bse[0], rel=1e-4)
        assert likelihood.degrees_of_freedom[row] == full.df_resid
        statistic = full.df_resid * (1 - full.ssr / null.ssr)
        assert scores.score[row] ** 2 / scores.variance[row] == pytest.approx(statistic, rel=1e-4)


@pytest.mark.parametrize("covariates", [0, 6, 14, 15, 35])
def test_rare_and_common_variants_match_statsmodels_at_any_width(covariates):
    rng = np.random.default_rng(covariates)
    values, trait = rng.normal(size=(1501, covariates)), rng.normal(size=1501)
    genotypes = rng.binomial(2, [[0.002], [0.3], [0.002], [0.3]], (4, 1501)).astype(np.int8)
    genotypes[2:][rng.random((2, 1501)) < 0.2] = -9
    genotypes[:, -1] = 2, 1, -9, -9
    fits = LinearModel(values, trait).likelihood(genotypes).fit()
    for row, g in enumerate(genotypes):
        expected = sm.OLS(trait[g >= 0], np.c_[g, np.ones(1501), values][g >= 0]).fit()
        assert fits.beta[row] == pytest.approx(expected.params[0], abs=1e-4 * expected.bse[0])
        assert fits.standard_error[row] == pytest.approx(expected.bse[0], rel=1e-4)


def test_a_covariate_that_only_missing_samples_have_is_dropped():
    wild, tame, genotypes, trait = cohort(2, 60)
    genotypes[0, 5] = -9
    model = LinearModel(np.column_stack([wild, np.arange(60) == 5]), trait)
    fits, called = model.likelihood(genotypes).fit(), genotypes[0] >= 0
    expected = sm.OLS(trait[called], np.column_stack([genotypes[0], tame])[called]).fit()
    assert fits.beta[0] == pytest.approx(expected.params[0])
    assert fits.standard_error[0] == pytest.approx(expected.bse[0])


def test_the_joint_fit_gives_each_cohort_its_own_variance():
    cohorts = [cohort(k, size, 0.05, 0.3 * k) for k, size in enumerate([60, 300, 900])]
    traits = [trait * scale for (*_, trait), scale in zip(cohorts, [1, 3, 0.5], strict=True)]
    likelihoods = [
        LinearModel(wild, trait).likelihood(genotypes[:1])
        for (wild, _, genotypes, _), trait in zip(cohorts, traits, strict=True)
    ]
    fits = maximise(likelihoods)
    g = np.concatenate([genotypes[0] for _, _, genotypes, _ in cohorts])
    design = np.column_stack([g, block_diag(*(tame for _, tame, _, _ in cohorts))])[g >= 0]
    trait, member = np.concatenate(traits)[g >= 0], np.repeat(range(3), [60, 300, 900])[g >= 0]
    variances = np.ones(3)
    for _ in range(20):
        expected = sm.WLS(trait, design, 1 / variances[member]).fit()
        variances = np.bincount(member, expected.resid**2) / (np.bincount(member) - 6)
    standard_error = np.sqrt(expected.normalized_cov_params[0, 0])
    assert fits.beta[0] == pytest.approx(expected.params[0], abs=1e-4 * standard_error)
    assert fits.standard_error[0] == pytest.approx(standard_error, rel=1e-4)
    assert summed_scores(likelihoods).k3[0] == 0


def test_variants_that_tell_nothing_have_a_reason():
    wild, _, genotypes, _ = cohort(3, 50)
    g, trait = genotypes[0], np.arange(50.0).clip(20)
    rows = [g * 0, g * 0 + 0.3, g * 0 - 9, wild[:, 3], np.where(trait > 20, -9, g)]
    rows.append(np.where(trait < 45, -9, np.arange(50) % 2))
    likelihood = LinearModel(wild, trait).likelihood(np.array(rows, np.float32))
    fits = likelihood.fit()
    reasons = [Status.COLLINEAR, Status.CONSTANT_TRAIT, Status.TOO_FEW_SAMPLES]
    assert list(fits.status) == [Status.MONOMORPHIC] * 3 + reasons
    assert np.isnan([fits.beta, fits.standard_error]).all()
    assert not likelihood.scores.variance.any()


def test_results_depend_on_neither_neighbours_nor_dtype():
    wild, _, genotypes, trait = cohort(4, 700, 0.02, effect=5)
    genotypes = np.tile(genotypes[:5], (4, 1)).astype(np.int8)
    model = LinearModel(wild, trait)

    def results(block):
        return np.array(list(vars(model.likelihood(block).fit()).values()))

    alone = np.hstack([results(g[None]) for g in genotypes])
    np.testing.assert_array_equal(results(genotypes), alone)
    np.testing.assert_array_equal(results(genotypes.astype(np.float32)), alone)
    assert results(genotypes[:0]).size == 0


def test_a_trait_that_repeats_a_covariate_is_refused():
    wild, *_ = cohort(5, 100)
    with pytest.raises(InputError, match="does not vary"):
        LinearModel(wild, 3 * wild[:, 0] + 1)
