import numpy as np
import pytest
import statsmodels.api as sm
from scipy.linalg import block_diag
from scipy.optimize import minimize_scalar
from scipy.special import expit

from metalloy import InputError
from metalloy.models.base import Status
from metalloy.models.logistic import LogisticModel
from metalloy.models.maximise import maximise, summed_scores

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def cohort(seed, n=2000, p=4, rate=0.4, maf=0.3, effect=0.0, missing=0.0, drift=0.0, dosage=False):
    """Covariates, cases and 12 variants: the first has `effect`, and the next three tag it."""
    rng = np.random.default_rng(seed)
    covariates = rng.normal(size=(n, p))
    ancestry = covariates[:, 0] if p else np.zeros(n)
    frequency = expit(np.log(maf / (1 - maf)) + drift * ancestry)
    genotypes = rng.binomial(2, frequency, (12, n)).astype(np.int8)
    genotypes[1:4] = np.where(
        rng.random((3, n)) < [[0.9], [0.5], [0.2]], genotypes[0], genotypes[1:4]
    )
    predictor = np.log(rate / (1 - rate)) + 0.5 * ancestry + effect * (genotypes[0] - 2 * maf)
    cases = rng.random(n) < expit(predictor)
    if dosage:
        genotypes = np.clip(genotypes + rng.normal(0, 0.15, (12, n)), 0, 2).astype(np.float32)
    genotypes[rng.random((12, n)) < missing] = -9
    return covariates, cases, genotypes


def reference(cohorts, variant):
    """statsmodels' fit, with each cohort's own nuisance terms, and the null's score test."""
    nuisance = block_diag(*(np.c_[np.ones(len(z)), z] for z, _, _ in cohorts))
    y = np.concatenate([cases for _, cases, _ in cohorts]).astype(float)
    g = np.concatenate([genotypes[variant] for *_, genotypes in cohorts]).astype(float)
    nuisance, y, g = nuisance[g >= 0], y[g >= 0], g[g >= 0]
    family = sm.families.Binomial()
    null = sm.GLM(y, nuisance, family).fit(tol=1e-12)
    full = sm.GLM(y, np.c_[g, nuisance], family).fit(tol=1e-12)
    return full, null, null.score_test(exog_extra=g[:, None])[0].item()


def assert_matches_reference(cohorts, fits, scores):
    ordinary = np.flatnonzero(fits.status == Status.OK)
    assert set(fits.status) <= {Status.OK, Status.FIRTH}
    assert len(ordinary) >= 6
    for variant in ordinary:
        full, null, chi_square = reference(cohorts, variant)
        assert fits.beta[variant] == pytest.approx(full.params[0], abs=1e-4 * full.bse[0])
        assert fits.standard_error[variant] == pytest.approx(full.bse[0], rel=1e-4)
        assert fits.gain[variant] == pytest.approx(full.llf - null.llf, rel=1e-5, abs=1e-4)
        z = scores.score[variant] / np.sqrt(scores.variance[variant])
        assert abs(z) == pytest.approx(np.sqrt(chi_square), rel=1e-5, abs=1e-5)


SCENARIOS = {
    "plain": {},
    "no covariates": {"p": 0, "effect": 0.4},
    "many covariates": {"p": 25, "effect": 0.3},
    "small": {"n": 60, "p": 2, "effect": 1.0},
    "large effect": {"effect": 3.0},
    "large protective effect": {"effect": -2.5, "maf": 0.1},
    "rare": {"maf": 0.003, "effect": 2.0},
    "1:99": {"n": 5000, "rate": 0.01, "effect": 1.0},
    "1:99 and rare": {"n": 5000, "rate": 0.01, "maf": 0.02, "effect": 2.5},
    "missing calls": {"missing": 0.02, "effect": 0.5},
    "mostly missing": {"missing": 0.6, "effect": 1.0},
    "missing, 1:99": {"n": 5000, "rate": 0.01, "missing": 0.1, "effect": 1.0},
    "stratified": {"drift": 2.0, "effect": 0.7, "missing": 0.01},
    "dosages": {"dosage": True, "effect": 0.8, "missing": 0.01},
    "major allele": {"maf": 0.98, "effect": -1.0},
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_cohort_fit_matches_statsmodels(scenario):
    covariates, cases, genotypes = data = cohort(1, **SCENARIOS[scenario])
    likelihood = LogisticModel(covariates, cases).likelihood(genotypes)
    assert_matches_reference([data], likelihood.fit(), likelihood.scores)


@pytest.mark.parametrize("scenario", ["large effect", "rare", "missing, 1:99", "dosages"])
def test_joint_fit_and_summed_score_match_statsmodels(scenario):
    settings = SCENARIOS[scenario]
    cohorts = [
        cohort(2, **settings),
        cohort(3, **settings | {"n": 700, "p": 1, "rate": 0.5}),
        cohort(4, **settings | {"n": 3000, "rate": 0.02, "effect": 0.0}),
    ]
    likelihoods = [LogisticModel(z, cases).likelihood(g) for z, cases, g in cohorts]
    assert_matches_reference(cohorts, maximise(likelihoods), summed_scores(likelihoods))


def test_joint_fit_takes_only_the_cohorts_in_use():
    likelihoods = [LogisticModel(z, y).likelihood(g) for z, y, g in (cohort(5), cohort(6))]
    used = np.array([[True] * 12, [False] * 12])
    used[0, 0] = False
    joint, alone = maximise(likelihoods, used), likelihoods[0].fit()
    assert joint.status[0] != Status.OK
    assert np.isnan(joint.beta[0])
    np.testing.assert_allclose(joint.beta[1:], alone.beta[1:], atol=1e-6)


def test_badly_scaled_covariates_give_the_standardised_result():
    covariates, cases, genotypes = cohort(7, effect=0.5, missing=0.01)
    age = covariates[:, 0]
    year = 1950 + 8 * age
    wild = np.c_[year, year**2, 1e-9 * covariates[:, 1], 1e9 * covariates[:, 2]]
    likelihood = LogisticModel(wild, cases).likelihood(genotypes)
    tame = np.c_[age, age**2, covariates[:, 1:3]]
    assert_matches_reference([(tame, cases, genotypes)], likelihood.fit(), likelihood.scores)


def test_a_group_without_cases_drops_out_of_the_fit():
    covariates, cases, genotypes = cohort(8, effect=0.5, missing=0.01)
    group = np.arange(len(cases)) < 100
    cases[group] = False
    likelihood = LogisticModel(np.c_[covariates, group], cases).likelihood(genotypes)
    rest = covariates[~group], cases[~group], genotypes[:, ~group]
    assert_matches_reference([rest], likelihood.fit(), likelihood.scores)


def test_a_group_whose_only_case_is_uncalled_drops_out_of_the_fit():
    covariates, cases, genotypes = cohort(9, effect=0.5)
    group = np.arange(len(cases)) < 20
    cases[group] = np.arange(20) == 0
    genotypes[:, 0] = -9
    likelihood = LogisticModel(np.c_[covariates, group], cases).likelihood(genotypes)
    rest = covariates[~group], cases[~group], genotypes[:, ~group]
    assert_matches_reference([rest], likelihood.fit(), likelihood.scores)


def test_cumulants_are_derivatives_of_the_profile_likelihood():
    covariates, cases, genotypes = cohort(10, rate=0.1, drift=0.5)
    scores = LogisticModel(covariates, cases).likelihood(genotypes).scores
    g, y, z = genotypes[0], cases, sm.add_constant(covariates)
    grid = np.linspace(-0.1, 0.1, 9)
    slopes = [
        g @ sm.GLM(y, z, sm.families.Binomial(), offset=b * g).fit(tol=1e-13).resid_response
        for b in grid
    ]
    series = np.polynomial.polynomial.polyfit(grid, slopes, 6)[:4] * [1, -1, -2, -6]
    ours = scores.score[0], scores.variance[0], scores.k3[0], scores.k4[0]
    np.testing.assert_allclose(ours, series, atol=1e-4 * scores.variance[0])


def test_every_failure_has_its_reason():
    covariates, cases, genotypes = cohort(11)
    covariates[:, 0] = genotypes[2]
    genotypes[0] = 2
    genotypes[1] = -9
    genotypes[3, cases] = -9
    genotypes[4] = np.where(cases, 0, genotypes[4])
    fits = LogisticModel(covariates, cases).likelihood(genotypes).fit()
    names = [Status(code).name for code in fits.status[:6]]
    assert names == ["MONOMORPHIC", "MONOMORPHIC", "COLLINEAR", "CONSTANT_TRAIT", "FIRTH", "OK"]
    assert np.isnan(fits.beta[:4]).all()
    assert np.isfinite(fits.beta[4:]).all()


def test_separation_by_genotype_and_covariate_together_falls_back_to_firth():
    covariates, _, genotypes = cohort(12, n=300, p=1)
    cases = genotypes[0] + covariates[:, 0] > 0.5
    likelihood = LogisticModel(covariates, cases).likelihood(genotypes)
    assert likelihood.scores.edge[0] == 0
    fits = likelihood.fit()
    assert fits.status[0] == Status.FIRTH
    assert fits.beta[0] > 5


def test_firth_without_covariates_adds_a_half_to_each_cell():
    cases = np.arange(400) < 40
    genotypes = np.zeros((2, 400), np.int8)
    genotypes[0, -7:] = genotypes[1, :5] = 1
    likelihood = LogisticModel(np.empty((400, 0)), cases).likelihood(genotypes)
    expected = np.log([0.5 * 353.5 / (7.5 * 40.5), 5.5 * 360.5 / (0.5 * 35.5)])
    np.testing.assert_allclose(likelihood.fit().beta, expected, atol=3e-4)


def test_joint_fit_at_the_edge_maximises_the_penalised_profile():
    covariates, cases, genotypes = cohort(15, maf=0.005, rate=0.1)
    genotypes[0, cases] = 0
    fits = maximise([LogisticModel(covariates, cases).likelihood(genotypes)])
    g, z = genotypes[0], sm.add_constant(covariates)

    def loss(beta):
        fit = sm.GLM(cases, z, sm.families.Binomial(), offset=beta * g).fit(tol=1e-13)
        x = np.c_[g, z]
        variance = np.linalg.inv(x.T * (fit.mu * (1 - fit.mu)) @ x)[0, 0]
        return np.log(variance) / 2 - fit.llf

    assert fits.status[0] == Status.FIRTH
    assert fits.beta[0] == pytest.approx(minimize_scalar(loss, (-3, 0)).x, abs=2e-3)


def test_result_does_not_depend_on_neighbours_allele_or_sample_order():
    covariates, cases, genotypes = cohort(13, effect=0.6, missing=0.0005)
    model = LogisticModel(covariates, cases)
    fits = model.likelihood(genotypes).fit()
    assert np.array_equal(model.likelihood(genotypes[3:8]).fit().beta, fits.beta[3:8])
    order = np.random.default_rng(0).permutation(len(cases))
    swapped = np.ascontiguousarray(np.where(genotypes < 0, -9, 2 - genotypes)[:, order])
    other = LogisticModel(covariates[order], cases[order]).likelihood(swapped).fit()
    np.testing.assert_allclose(-other.beta, fits.beta, atol=1e-4 * fits.standard_error.min())


def test_covariates_that_repeat_the_trait_are_refused():
    covariates, cases, _ = cohort(14)
    with pytest.raises(InputError, match="separate cases from controls"):
        LogisticModel(np.c_[covariates, cases], cases)


def test_an_outlier_that_the_null_model_predicts_perfectly_still_counts():
    covariates, cases, genotypes = cohort(16, p=1, effect=3.0)
    covariates[:, 0] = genotypes[0] + np.random.default_rng(0).normal(size=len(cases))
    covariates[np.flatnonzero(~cases)[0], 0] = -150
    fits = LogisticModel(covariates, cases).likelihood(genotypes).fit()
    full = sm.Logit(cases, np.c_[genotypes[0], sm.add_constant(covariates)]).fit(disp=False)
    assert fits.beta[0] == pytest.approx(full.params[0], abs=1e-4 * full.bse[0])
    assert fits.standard_error[0] == pytest.approx(full.bse[0], rel=1e-4)
