import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from metalloy.models.mixed.design import StudyRows
from metalloy.models.mixed.families import lay_out
from metalloy.models.mixed.linear import fit_each_linear, fit_linear_mixed
from metalloy.models.mixed.logistic import fit_each_logistic, fit_logistic_mixed
from metalloy.models.mixed.status import MixedStatus
from tests.support.mixed import reference_fit, reference_rows

TERMS = {
    "shared": (["x"], ["age", "z"], []),
    "flat": (["x"], ["age", "z"], []),
    "three": (["x", "z"], ["age"], []),
    "own": (["x"], ["age"], ["z"]),
}
FITS = {"y": fit_linear_mixed, "case": fit_logistic_mixed}


def design_of(rows, outcome, random=("x",), shared=(), own=()):
    studies = [
        StudyRows(
            part[outcome].to_numpy(float),
            *(part[list(names)].to_numpy(float) for names in (random, shared, own)),
        )
        for _, part in rows.groupby("study")
    ]
    return lay_out(studies, "logistic" if outcome.startswith("case") else "linear")


@pytest.fixture
def rows():
    return reference_rows()


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize(
    ("model", "method"), [("linear", "ml"), ("linear", "reml"), ("logistic", "ml")]
)
def test_matches_lme4(rows, model, method, terms):
    outcome = ("y" if model == "linear" else "case") + ("_flat" if terms == "flat" else "")
    design = design_of(rows, outcome, *TERMS[terms])
    if model == "linear":
        fits = fit_linear_mixed(design, restricted=method == "reml")
    else:
        fits = fit_logistic_mixed(design)
    peer = reference_fit(f"{model}_{terms}_{method}")
    assert fits.status[0] == (MixedStatus.SINGULAR if peer["singular"][0] else MixedStatus.OK)
    assert_allclose(fits.log_likelihood, peer["log_likelihood"], atol=1e-6, rtol=0)
    assert_allclose((fits.beta[0] - peer["beta"]) / peer["se"], 0, atol=1e-4)
    assert_allclose(np.sqrt(np.diag(fits.covariance[0])), peer["se"], rtol=1e-4)
    assert_allclose(fits.between.ravel(), peer["between"], rtol=1e-4, atol=1e-6)
    assert_allclose(fits.residual_variance, peer["residual_variance"], rtol=1e-6)


@pytest.mark.parametrize("outcome", FITS)
def test_coding_units_and_order_do_not_change_the_effect(rows, outcome):
    plain = FITS[outcome](design_of(rows, outcome, shared=["age"], own=["z"]))
    changed = rows.sample(frac=1, random_state=1).assign(
        x=lambda t: 2 - t.x,
        age=lambda t: 1e9 + 1e3 * t.age,
        z=lambda t: 1e-6 * t.z + t.study,
        study=lambda t: -t.study,
        constant=0.1,
    )
    other = FITS[outcome](design_of(changed, outcome, shared=["age"], own=["z", "constant"]))
    assert_allclose(-other.beta[0, 1], plain.beta[0, 1], rtol=1e-5)
    assert_allclose(other.covariance[0, 1, 1], plain.covariance[0, 1, 1], rtol=1e-5)
    assert_allclose(other.between[0, 1, 1], plain.between[0, 1, 1], rtol=1e-5)


def test_studies_may_differ_by_far_more_than_their_sampling_error(rows):
    rows["y"] += 1e4 * np.sin(rows.study)
    fits = fit_linear_mixed(design_of(rows, "y"))
    intercepts = fit_each_linear(design_of(rows, "y")).beta[:, 0]
    assert fits.status[0] == MixedStatus.OK
    assert_allclose(fits.between[0, 0, 0], intercepts.var(), rtol=1e-4)


@pytest.mark.parametrize("outcome", FITS)
def test_identical_studies_give_the_ordinary_regression_as_a_singular_fit(rows, outcome):
    copies = rows.loc[np.tile(rows.index[:200], 3)].assign(study=np.repeat([1, 2, 3], 200))
    fits = FITS[outcome](design_of(copies, outcome))
    family = sm.families.Gaussian() if outcome == "y" else sm.families.Binomial()
    peer = sm.GLM(copies[outcome], sm.add_constant(copies.x), family).fit()
    assert fits.status[0] == MixedStatus.SINGULAR
    assert not fits.between.any()
    assert_allclose(fits.beta[0], peer.params, rtol=1e-6)


@pytest.mark.parametrize(
    ("outcome", "change", "status"),
    [
        ("y", {"study": 1}, MixedStatus.TOO_FEW_STUDIES),
        ("case", {"study": 1}, MixedStatus.TOO_FEW_STUDIES),
        ("y", {"x": 1}, MixedStatus.COLLINEAR),
        ("case", {"x": lambda t: t.age / 3}, MixedStatus.COLLINEAR),
        ("y", {"y": lambda t: t.x + t.study}, MixedStatus.NO_RESIDUAL_VARIANCE),
        ("y", {"y": 3.0}, MixedStatus.NO_RESIDUAL_VARIANCE),
        ("case", {"case": lambda t: t.case * (t.x == 0)}, MixedStatus.SEPARATED),
        ("case", {"case": lambda t: t.x > 0}, MixedStatus.SEPARATED),
        ("case", {"case": 0}, MixedStatus.SEPARATED),
    ],
)
def test_impossible_fits_give_a_status_and_no_numbers(rows, outcome, change, status):
    fits = FITS[outcome](design_of(rows.assign(**change), outcome, shared=["age"]))
    assert fits.status[0] == status
    assert np.isnan(fits.beta).all() and np.isnan(fits.between).all()


def test_a_covariate_level_without_cases_does_not_stop_the_fit(rows):
    rows["rare"] = (rows.case == 0) & (rows.index % 25 == 0)
    fits = fit_logistic_mixed(design_of(rows, "case", own=["rare"]))
    without = fit_logistic_mixed(design_of(rows[~rows.rare], "case"))
    assert_allclose(fits.beta[0, 1], without.beta[0, 1], rtol=1e-6)
    each = fit_each_logistic(design_of(rows, "case", own=["rare"]))
    assert_allclose(
        each.beta[:, 1], fit_each_logistic(design_of(rows[~rows.rare], "case")).beta[:, 1], 1e-5
    )


@pytest.mark.parametrize(
    ("outcome", "fit_each", "peer"),
    [("y", fit_each_linear, sm.OLS), ("case", fit_each_logistic, sm.Logit)],
)
def test_each_study_alone_matches_statsmodels(rows, outcome, fit_each, peer):
    rows.loc[rows.study == 2, "x"] = 2
    each = fit_each(design_of(rows, outcome, own=["age", "z"]))
    assert np.isnan(each.beta[1]).all()
    part = rows[rows.study == 5]
    covariates = part[["age", "z"]] - part[["age", "z"]].mean()
    fit = peer(part[outcome], sm.add_constant(part[["x"]].join(covariates))).fit(disp=0)
    assert_allclose(each.beta[4], fit.params[:2], rtol=1e-6)
    assert_allclose(each.covariance[4], fit.cov_params().iloc[:2, :2], rtol=1e-6)


def test_a_separated_study_has_no_estimate_of_its_own_but_joins_the_mixed_fit(rows):
    rows.loc[(rows.study == 3) & (rows.x > 0), "case"] = 0
    design = design_of(rows, "case")
    assert np.isnan(fit_each_logistic(design).beta[:, 1]).tolist() == [k == 2 for k in range(8)]
    without = fit_logistic_mixed(design_of(rows[rows.study != 3], "case"))
    assert fit_logistic_mixed(design).beta[0, 1] < without.beta[0, 1] - 0.1
