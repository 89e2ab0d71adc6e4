import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx

from metalloy import InputError, studies_from_counts, studies_from_estimates, studies_from_rows
from metalloy.steps.reproduce.tables import published
from tests.support.mixed import reference_fit, reference_rows


@pytest.fixture
def counts():
    return (
        published("chen_table16")
        .to_pandas()
        .rename(columns=lambda c: c.replace("deaths", "events"))
    )


@pytest.fixture
def rows():
    return reference_rows()


def as_rows(counts):
    patients = [
        (trial["center"], arm, patient < trial[f"{arm}_events"])
        for trial in counts.to_dict("records")
        for arm in ("treated", "control")
        for patient in range(trial[f"{arm}_total"])
    ]
    table = pd.DataFrame(patients, columns=["center", "arm", "died"])
    return studies_from_rows(table, study="center", outcome="died", effects="arm")


# The beta-blocker trials in metafor 3.8.1, lme4 1.1.31 and R's glm: beta, SE, tau2.
BETA_BLOCKER = [
    ("pool", {"method": "fixed"}, (-0.2599244, 0.05031167, 0)),
    ("pool", {"method": "dl"}, (-0.2526565, 0.05540694, 0.006308958)),
    ("pool", {"method": "pm"}, (-0.2536319, 0.05461845, 0.005233106)),
    ("pool", {"method": "ml"}, (-0.2497062, 0.0580971, 0.01025462)),
    ("pool", {}, (-0.2474942, 0.06053104, 0.01418948)),
    ("pool", {"hartung_knapp": True}, (-0.2474942, 0.05643523, 0.01418948)),
    ("pool", {"method": "fixed", "nuisance": "intercept"}, (-0.2670745, 0.04981375, 0)),
    ("pool", {"method": "ml", "nuisance": "intercept"}, (-0.2486481, 0.05645507, 0.008239895)),
    ("pool", {"nuisance": "intercept"}, (-0.2461651, 0.05907477, 0.01218165)),
    ("joint", {}, (-0.2609717, 0.04994448, 0)),
    ("joint", {"shared": "intercept"}, (-0.2573731, 0.0494237, 0)),
    ("mixed", {}, (-0.2468036, 0.05689579, 0.009584685)),
]


@pytest.mark.parametrize(("read", "tolerance"), [(studies_from_counts, 1e-5), (as_rows, 1e-4)])
def test_the_beta_blocker_trials_match_r(counts, read, tolerance):
    trials = read(counts)
    for name, arguments, expected in BETA_BLOCKER:
        result = getattr(trials, name)(**arguments)
        found = (result.beta, result.standard_error, result.tau2)
        assert found == approx(expected, rel=tolerance), (name, arguments)
        assert (result.status, result.n_studies) == ("ok", 22)
    assert trials.joint().score_p_value == approx(1.641372e-07, rel=1e-3)
    assert trials.mixed().rho == approx(-0.4482429, rel=1e-5)
    assert trials.mixed().log_likelihood == approx(-5987.103, abs=1e-3)


def test_intervals_and_heterogeneity_match_metafor(counts):
    result = studies_from_counts(counts, study="center").pool(hartung_knapp=True)
    found = result.table.loc["treated", ["ci_lower", "ci_upper", "p_value"]].tolist()
    assert found == approx([-0.3648577, -0.1301308, 0.0002584981], rel=1e-5)
    spread = result.heterogeneity
    assert (spread.q, spread.p_value, spread.i2) == approx((23.26228, 0.3301553, 9.725093))
    assert "Q = 23.26 on 21 df" in repr(result)


def test_empty_cells_are_corrected_only_for_pooling(counts, caplog):
    counts.loc[0, ["control_events", "treated_events"]] = 0
    counts.loc[1, "treated_events"] = 0
    trials = studies_from_counts(counts)
    first, second = trials.estimates()["beta"].iloc[:2]
    assert np.isnan(first)
    assert second == approx(np.log(0.5 / 114.5 / (14.5 / 102.5)))
    assert "2 trials have an empty cell" in caplog.text
    assert (trials.pool().n_studies, trials.mixed().n_studies) == (21, 22)
    patients = as_rows(counts)
    for shared in ((), "intercept"):
        assert trials.joint(shared).beta == approx(patients.joint(shared).beta, rel=1e-4)
    assert trials.mixed().beta == approx(patients.mixed().beta, rel=1e-6)


def test_a_table_of_estimates_as_a_spreadsheet_saves_it(tmp_path):
    lines = [f"{c};{b};{v}".replace(".", ",") for c, b, v in published("chen_table17").rows()]
    path = tmp_path / "trials.csv"
    path.write_text(
        "\r\n".join(["Our trials", "Center;Beta;Variance", *lines, "23;;"]), "utf-8-sig"
    )
    result = studies_from_estimates(str(path), variances="variance", study="center").pool()
    assert (result.beta, result.standard_error) == approx((-0.2474936, 0.06072916), rel=1e-5)
    assert result.n_studies == 22


def test_minus_nine_is_an_estimate():
    table = pd.DataFrame({"beta": [-9, 1, 2], "se": 2.0})
    result = studies_from_estimates(table, standard_errors="se").pool("fixed")
    assert (result.beta, result.standard_error) == approx((-2, 2 / 3**0.5))


def test_vector_estimates_match_metafor(rows):
    terms, records = ["Intercept", "x", "z"], []
    pairs = {("Intercept", "x"): "ix", ("z", "Intercept"): "iz", ("x", "z"): "xz"}
    for _, part in rows.groupby("study"):
        fit = smf.ols("y ~ x + z", part).fit()
        cross = {column: fit.cov_params().loc[pair] for pair, column in pairs.items()}
        records.append({**fit.params, **fit.bse.add_prefix("se_"), **cross})
    table = pd.DataFrame(records)
    table.loc[0, "z"] = table.loc[3, ["x", "z", "xz"]] = np.nan
    errors = [f"se_{term}" for term in terms]
    result = studies_from_estimates(table, terms, standard_errors=errors, covariances=pairs).pool()
    peer = reference_fit("pooled_reml_gaps")
    assert result.table["beta"].to_numpy() == approx(peer["beta"], abs=1e-5)
    assert result.between.to_numpy().ravel() == approx(peer["between"], rel=1e-4)


def test_rows_with_shared_and_random_covariates_match_lme4(rows):
    studies = studies_from_rows(
        rows, study="study", outcome="y", effects="x", covariates=["z", "age"], model="linear"
    )
    for name, random in (("own", ()), ("three", "z")):
        result = studies.mixed(random=random, shared="age", method="reml")
        peer = reference_fit(f"linear_{name}_reml")
        assert result.table["beta"].to_numpy() == approx(peer["beta"], rel=1e-4)
        assert result.residual_variance == approx(peer["residual_variance"][0], rel=1e-5)


def test_three_arms_with_one_missing_from_a_study(rows):
    rows = rows[(rows.study != 1) | (rows.x < 2)]
    rows = rows.assign(arm=rows.x.map({0: "Placebo", 1: "low", 2: "high"}))
    studies = studies_from_rows(
        rows, study="study", outcome="case", effects="arm", reference="placebo", covariates="z"
    )
    peer = smf.logit("case ~ C(x) + z + C(study)", rows).fit(disp=0)
    result, names = studies.joint(shared="z"), ["C(x)[T.2]", "C(x)[T.1]", "z"]
    assert list(result.table.index) == ["arm=high", "arm=low", "z"]
    assert result.table["beta"].to_numpy() == approx(peer.params[names].to_numpy(), rel=1e-4)
    wald = peer.wald_test(np.eye(len(peer.params))[1:3], scalar=True)
    assert result.overall_p_value == approx(wald.pvalue, rel=1e-2)
    alone = smf.logit("case ~ x + z", rows[rows.study == 1]).fit(disp=0).params["x"]
    assert studies.estimates().loc["1", "beta"].tolist() == approx(
        [np.nan, alone], 1e-4, nan_ok=True
    )


def test_linear_and_cox_joint_fits_match_statsmodels(rows):
    rows["years"] = np.exp(-rows.y / 4)
    common = {"study": "study", "effects": "x", "covariates": "z"}
    linear = studies_from_rows(rows, outcome="y", model="linear", **common)
    result, peer = linear.joint("residual_variance"), smf.ols("y ~ x + z * C(study)", rows).fit()
    assert (result.beta, result.p_value) == approx((peer.params["x"], peer.pvalues["x"]), rel=1e-4)
    cox = studies_from_rows(rows, outcome="case", model="cox", time="years", **common).joint("z")
    peer = sm.PHReg(rows.years, rows[["x", "z"]], rows.case, strata=rows.study, ties="efron").fit()
    assert (cox.beta, cox.standard_error) == approx((peer.params[0], peer.bse[0]), rel=1e-4)


def test_incomplete_rows_are_left_out_and_counted(rows, caplog):
    def fit(table):
        return studies_from_rows(table, study="study", outcome="case", effects="x").mixed().beta

    gaps = rows.assign(x=rows.x.mask(rows.index < 5), study=rows.study.mask(rows.index == 9))
    assert fit(gaps) == approx(fit(gaps.dropna()))
    assert "1 missing_study, 5 missing_x" in caplog.text


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("treated_events", 2.5, r"treated_events: '2.5' \(row 3\). A count is a whole number"),
        ("control_events", np.nan, "control_events: row 3 is empty"),
        ("control_total", 5, "no fewer than control_events"),
        ("center", 1, "Give each study one row"),
    ],
)
def test_bad_counts_are_refused_by_place(counts, column, value, message):
    counts = counts.astype(float)
    counts.loc[2, column] = value
    with pytest.raises(InputError, match=message):
        studies_from_counts(counts, study="center")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either `variances` or `standard_errors`"),
        ({"variances": "varianse"}, "Did you mean variance"),
        ({"variances": "beta"}, "positive value"),
        ({"estimates": ["beta", "b"], "variances": ["variance"] * 2}, "covariance of beta and b"),
        (
            {
                "estimates": ["beta", "b"],
                "variances": ["variance"] * 2,
                "covariances": {("beta", "b"): "b"},
            },
            "too large for the variances",
        ),
    ],
)
def test_bad_estimates_are_refused(arguments, message):
    table = pd.DataFrame({"beta": [-0.2, 0.3], "b": 0.5, "variance": 0.1})
    with pytest.raises(InputError, match=message):
        studies_from_estimates(table, **arguments)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.pool("REM"), "Choose from fixed"),
        (lambda s: s.pool("dl", nuisance="z"), "pools a single term"),
        (lambda s: s.pool("fixed", hartung_knapp=True), "needs random effects"),
        (lambda s: s.joint(shared="age"), "Choose from z, intercept"),
        (lambda s: s.mixed(method="reml"), "Choose from ml"),
        (lambda s: s.mixed(random="z", shared="z"), "Choose one"),
    ],
)
def test_impossible_requests_are_refused(rows, call, message):
    studies = studies_from_rows(rows, study="study", outcome="case", effects="x", covariates="z")
    with pytest.raises(InputError, match=message):
        call(studies)
