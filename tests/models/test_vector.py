from typing import NamedTuple

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.linalg import block_diag

from metalloy.models.base import Status
from metalloy.models.vector import (
    Coding,
    cox_vectors,
    fit_vectors,
    linear_vectors,
    logistic_vectors,
)
from tests.support.vectors import assert_close, outcome_of, reference

MODELS = ["logistic", "linear", "cox"]


class Cohort(NamedTuple):
    model: str
    covariates: np.ndarray  # age, sex, a principal component
    genotypes: np.ndarray
    outcome: np.ndarray
    time: np.ndarray | None

    def coding(self, kind):
        one, age = np.ones(len(self.outcome)), self.covariates[:, 0]
        if kind == "additive":
            return Coding.additive(len(one))
        second = one if kind == "genotypic" else age
        return Coding(np.column_stack([one, second]), np.array([False, kind == "genotypic"]))

    def effects(self, kind, row):
        g, coding = self.genotypes[row].astype(float)[:, None], self.coding(kind)
        return coding.multipliers * np.where(coding.heterozygous, 1 - abs(g - 1), g)

    def build(self, kind, shared=()):
        if self.model == "cox":
            return cox_vectors(self.covariates, self.time, self.outcome, self.coding(kind), shared)
        build = logistic_vectors if self.model == "logistic" else linear_vectors
        return build(self.covariates, self.outcome, self.coding(kind), shared)


def cohort(model, seed, samples=400, baseline=0.0):
    """The first variant has a large effect, the second missing calls, the third dosages."""
    rng = np.random.default_rng(seed)
    age, pc = rng.normal(size=(2, samples))
    sex = rng.binomial(1, 0.5, samples)
    g = rng.binomial(2, [[0.35], [0.7], [0.4]], (3, samples)).astype(np.float32)
    risk = baseline + 0.5 * age + 0.3 * sex + 1.2 * (g[0] == 2) + 0.4 * (g[0] - 1) * age
    g[1, rng.random(samples) < 0.1] = -9
    g[2] = (g[2] + rng.normal(0, 0.2, samples)).clip(0, 2)
    covariates = np.column_stack([50 + 10 * age, sex, pc / 100])
    return Cohort(model, covariates, g, *outcome_of(model, rng, risk))


def expected_fit(cohorts, kind, row, shared=(), with_effects=True):
    columns = [np.column_stack([np.ones(len(c.outcome)), c.covariates]) for c in cohorts]
    model = cohorts[0].model
    own = [j for j in range(model == "cox", 4) if j not in shared]
    parts = [np.vstack(columns)[:, list(shared)], block_diag(*(x[:, own] for x in columns))]
    if with_effects:
        parts.insert(0, np.vstack([c.effects(kind, row) for c in cohorts]))
    called = np.concatenate([c.genotypes[row] >= 0 for c in cohorts])
    member = np.repeat(range(len(cohorts)), [len(c.outcome) for c in cohorts])[called]
    outcome = np.concatenate([c.outcome for c in cohorts])[called]
    time = np.concatenate([c.time for c in cohorts])[called] if model == "cox" else None
    return reference(model, np.hstack(parts)[called], outcome, time, member)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("kind", "shared", "count"),
    [
        ("genotypic", (), 1),
        ("interaction", (1, 2), 1),
        ("interaction", (), 3),
        ("genotypic", (2,), 3),
        ("additive", (0, 1, 2, 3), 2),
        ("additive", (0,), 2),
    ],
)
def test_fits_match_statsmodels(model, kind, shared, count):
    shared = tuple(j for j in shared if j or model != "cox")
    cohorts = [cohort(model, k, 250 + 101 * k, baseline=-1.0 * k) for k in range(count)]
    models = [each.build(kind, shared) for each in cohorts]
    fits = fit_vectors(models, [c.genotypes for c in cohorts], common_variance=model == "linear")
    assert (fits.status == Status.OK).all()
    for row in range(3):
        expected = expected_fit(cohorts, kind, row, shared)
        assert_close(fits.beta[row], fits.covariance[row], expected)
        if model != "linear":
            null = expected_fit(cohorts, kind, row, shared, with_effects=False)
            gain = expected.log_likelihood - null.log_likelihood
            assert fits.gain[row] == pytest.approx(gain, abs=1e-5)


@pytest.mark.parametrize("shared", [(), (0, 2)])
def test_the_score_test_matches_statsmodels(shared):
    data = cohort("logistic", 1)
    fits = fit_vectors([data.build("interaction", shared)], [data.genotypes])
    for row in range(3):
        called = data.genotypes[row] >= 0
        design = sm.add_constant(data.covariates)[called]
        null = sm.GLM(data.outcome[called], design, sm.families.Binomial()).fit()
        expected = null.score_test(exog_extra=data.effects("interaction", row)[called])[0]
        statistic = fits.score[row] @ np.linalg.solve(fits.score_covariance[row], fits.score[row])
        assert statistic == pytest.approx(expected.item(), rel=1e-4)


def test_linear_cohorts_keep_their_own_variances_and_may_lack_a_shared_term():
    first, second = cohort("linear", 1), cohort("linear", 2, 200)
    second = second._replace(outcome=4 * second.outcome, covariates=second.covariates[:, [0, 2]])
    models = [first.build("genotypic", (2, 1)), second.build("genotypic", (1,))]
    fits = fit_vectors(models, [first.genotypes, second.genotypes], places=[range(4), [0, 1, 3]])
    terms = np.vstack([first.effects("genotypic", 0), second.effects("genotypic", 0)])
    sex = np.r_[first.covariates[:, 1], np.zeros(200)]
    age = np.r_[first.covariates[:, 0], second.covariates[:, 0]]
    own = block_diag(*(sm.add_constant(c.covariates[:, -1]) for c in (first, second)))
    member, variances = np.repeat([0, 1], [400, 200]), np.ones(2)
    for _ in range(30):
        design = np.column_stack([terms, sex, age, own])
        fit = sm.WLS(np.r_[first.outcome, second.outcome], design, 1 / variances[member]).fit()
        variances = np.bincount(member, fit.resid**2) / [394, 195]
    np.testing.assert_allclose(fits.beta[0], fit.params[:4], rtol=1e-5)
    np.testing.assert_allclose(fits.covariance[0], fit.normalized_cov_params[:4, :4], rtol=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_the_tests_do_not_depend_on_the_covariates_origin(model):
    data = cohort(model, 3)
    moved = data._replace(covariates=data.covariates * [365, 1, 1] + [2.45e6, 0, 0])
    plain, wild = (fit_vectors([c.build("interaction")], [c.genotypes]) for c in (data, moved))
    np.testing.assert_allclose(wild.gain, plain.gain, atol=1e-6)
    np.testing.assert_allclose(wild.beta[:, 1] * 365, plain.beta[:, 1], rtol=1e-5)
    np.testing.assert_allclose(wild.covariance[:, 1, 1] * 365**2, plain.covariance[:, 1, 1], 2e-4)


def test_homozygotes_without_cases_get_half_a_count_added():
    # With three classes and no covariates, the penalised fit is close to adding 1/2 to each cell.
    cells = np.array([[3000, 1000], [600, 250], [7, 0]])
    g = np.repeat([0, 0, 1, 1, 2, 2], cells.ravel()).astype(np.int8)
    cases = np.repeat([0, 1] * 3, cells.ravel())
    coding = Coding(np.ones((len(g), 2)), np.array([False, True]))
    fits = fit_vectors([logistic_vectors(np.empty((len(g), 0)), cases, coding)], [g[None]])
    log_odds = np.log((cells[:, 1] + 0.5) / (cells[:, 0] + 0.5))
    additive = (log_odds[2] - log_odds[0]) / 2
    assert fits.status[0] == Status.FIRTH
    assert fits.beta[0] == pytest.approx([additive, log_odds[1] - log_odds[0] - additive], abs=0.01)


@pytest.mark.parametrize("model", MODELS)
def test_a_cohort_without_a_class_has_no_fit_but_joins_the_others(model):
    lacking, whole = cohort(model, 4), cohort(model, 5)
    lacking.genotypes[0] = lacking.genotypes[0].clip(0, 1)
    lacking.genotypes[1][lacking.genotypes[1] == 0] = 1
    lacking.genotypes[2] = 2
    models = [lacking.build("genotypic"), whole.build("genotypic")]
    alone = fit_vectors(models[:1], [lacking.genotypes])
    assert (alone.status == Status.COLLINEAR).all()
    assert np.isnan(alone.beta).all()
    assert list(np.linalg.matrix_rank(alone.score_covariance, 1e-9)) == [1, 1, 0]
    blocks = [lacking.genotypes, whole.genotypes]
    fits = fit_vectors(models, blocks, common_variance=model == "linear")
    for row in range(2):
        expected = expected_fit([lacking, whole], "genotypic", row)
        assert_close(fits.beta[row], fits.covariance[row], expected)
    unused = fit_vectors(models, blocks, used=np.array([[False] * 3, [False, True, True]]))
    assert list(unused.status) == [Status.TOO_FEW_SAMPLES, Status.OK, Status.OK]


@pytest.mark.parametrize("model", MODELS)
def test_results_do_not_depend_on_neighbours(model):
    data = cohort(model, 6, baseline=-2)
    rng = np.random.default_rng(0)
    genotypes = np.vstack([data.genotypes, rng.binomial(2, 0.1, (9, 400))]).astype(np.float32)
    built = data.build("genotypic", (1,))
    together = fit_vectors([built], [genotypes])
    alone = [fit_vectors([built], [g[None]]) for g in genotypes]
    assert Status.NOT_CONVERGED not in together.status
    for name in ("beta", "covariance", "score", "gain", "status"):
        parts = np.concatenate([getattr(fits, name) for fits in alone])
        np.testing.assert_array_equal(getattr(together, name), parts)
    assert not len(fit_vectors([built], [genotypes[:0]]).status)


@pytest.mark.parametrize("model", ["logistic", "cox"])
def test_a_shared_term_that_is_infinite_in_one_cohort_gets_no_weight_from_it(model):
    infinite, finite = cohort(model, 7), cohort(model, 8)
    infinite.outcome[infinite.covariates[:, 1] == 1] = 0
    models = [each.build("additive", (2, 1)) for each in (infinite, finite)]
    alone = fit_vectors(models[:1], [infinite.genotypes])
    rest = infinite.covariates[:, 1] == 0
    design = np.column_stack([infinite.genotypes[0], infinite.covariates[:, [0, 2]]])
    design = design if model == "cox" else sm.add_constant(design, prepend=False)
    time = infinite.time[rest] if model == "cox" else None
    expected = reference(model, design[rest], infinite.outcome[rest], time)
    assert_close(alone.beta[0, ::2], alone.covariance[0, ::2, ::2], expected)
    assert alone.covariance[0, 1, 1] > 1e6
    fits = fit_vectors(models, [infinite.genotypes, finite.genotypes])
    expected = expected_fit([infinite, finite], "additive", 0, (2, 1))
    assert_close(fits.beta[0], fits.covariance[0], expected)
