import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import metalloy
from metalloy import InputError
from metalloy.cli.main import cli
from metalloy.settings.analysis import Trait
from metalloy.settings.pool import Summary, SummarySettings
from metalloy.steps.compare import compare
from metalloy.steps.pool import pool
from tests.support.cohorts import read, run_assoc, simulate
from tests.support.vectors import Reference, assert_close, reference

SITES = ["east", "north", "west"]
TRAITS = {
    "logistic": ("disease", {}),
    "linear": ("ldl", {"model": "linear"}),
    "cox": ("died", {"model": "cox", "time": "years"}),
}


def estimates(row, terms):
    def covariance(a, b):
        first, second = sorted([a, b])
        return row[f"vector_se_{a}"] ** 2 if a == b else row[f"vector_cov_{first}_{second}"]

    beta = np.array([row[f"vector_beta_{term}"] for term in terms])
    return beta, np.array([[covariance(a, b) for a in terms] for b in terms])


def refit(model, data, row, terms, own=("intercept", "age", "pc")):
    """statsmodels' fit of `terms`, with the covariates `own` apart in each site."""
    g = data.genotypes[row]
    table = data.phenotypes.assign(add=g, dom=1 - abs(g - 1), intercept=1.0).dropna()
    columns = [table[term.removeprefix("shared_").split("_x_")].prod(axis=1) for term in terms]
    own = [name for name in own if model != "cox" or name != "intercept"]
    columns += [table[name] * (table.site == site) for site in set(table.site) for name in own]
    outcome, time, sites = (table[x].to_numpy() for x in (TRAITS[model][0], "years", "site"))
    return reference(model, np.column_stack(columns), outcome, time, sites)


def pooled_refits(model, data, row, terms, **own):
    """Lin and Zeng's equations 2 and 3, on statsmodels' fit of each site."""
    fits = [refit(model, data.samples(data.phenotypes.site == x), row, terms, **own) for x in SITES]
    size = len(terms)
    weights = [np.linalg.inv(fit.covariance[:size, :size]) for fit in fits]
    covariance = np.linalg.inv(sum(weights))
    beta = covariance @ sum(w @ fit.beta[:size] for w, fit in zip(weights, fits, strict=True))
    return Reference(beta, covariance, np.nan)


def run_study(folder, data, model, swap=(), **settings):
    """Each site has its own files; those in `swap` count the other allele."""
    folder.mkdir(exist_ok=True)
    genotypes, phenotypes = {}, {}
    for site in SITES:
        part = data.samples(data.phenotypes.site == site)
        if site in swap:
            part.swap(list(range(len(part.variants))))
        genotypes[site], phenotypes[site] = part.bed(folder / f"{site}.bed"), part.phenotypes
    trait, family = TRAITS[model]
    settings = {"covariates": ["age", "pc"], "threads": 1} | family | settings
    files = metalloy.assoc(genotypes, phenotypes, trait, folder / "{cohort}.tsv.gz", **settings)
    metalloy.joint(genotypes, phenotypes, trait, folder / "joint.tsv.gz", **settings)
    pool(files, folder / "meta.tsv.gz", threads=1)
    return files, read(folder / "meta.tsv.gz"), read(folder / "joint.tsv.gz")


@pytest.mark.parametrize("model", TRAITS)
def test_a_cohort_file_has_the_vector_fit_beside_the_additive_one(tmp_path, model):
    data = simulate(variants=3)
    data.phenotypes["site"] = "one"
    bed, (trait, family) = data.bed(tmp_path / "a.bed"), TRAITS[model]
    plain = run_assoc(bed, data.phenotypes, trait, covariates=["pc", "age"], **family)
    terms = {"genotypic": True, "interaction": "age"}
    table = run_assoc(bed, data.phenotypes, trait, covariates="pc", **terms, **family)
    pd.testing.assert_frame_equal(table[plain.columns], plain)
    names = ["add", "dom", "add_x_age", "dom_x_age"]
    for j, row in table.iterrows():
        full, null = refit(model, data, j, names), refit(model, data, j, [])
        assert_close(*estimates(row, names), full)
        ratio = 2 * (full.log_likelihood - null.log_likelihood)
        wald = full.beta[2:4] @ np.linalg.solve(full.covariance[2:4, 2:4], full.beta[2:4])
        joint_test, interaction = stats.chi2.sf(ratio, 4), stats.chi2.sf(wald, 2)
        if model == "linear":
            freedom = row.n - 7
            joint_test = stats.f.sf(np.expm1(ratio / row.n) * freedom / 4, 4, freedom)
            interaction = stats.f.sf(wald / 2, 2, freedom)
        assert row.vector_p_value == pytest.approx(joint_test, rel=2e-3)
        assert row.interaction_p_value == pytest.approx(interaction, rel=2e-3)
        assert row.vector_status == "ok"


@pytest.mark.parametrize("model", ["logistic", "cox"])
def test_pooling_follows_equations_2_and_3_and_the_joint_fit_statsmodels(tmp_path, model):
    data, names = simulate(900, 3), ["add", "dom"]
    _, meta, joint = run_study(tmp_path, data, model, swap=["north"], genotypic=True)
    for j in range(3):
        assert_close(*estimates(joint.loc[j], names), refit(model, data, j, names))
        assert_close(*estimates(meta.loc[j], names), pooled_refits(model, data, j, names))
    np.testing.assert_allclose(meta.vector_score_p_value, joint.vector_score_p_value, rtol=1e-5)
    assert list(meta.vector_n_cohorts) == [3] * 3
    np.testing.assert_allclose(*(x.vector_neg_log_10_p_value for x in (meta, joint)), 0.15, 0.02)


def test_a_few_cases_among_homozygotes_make_no_pooled_hit(tmp_path):
    data = simulate(3000, 1, missing=0)
    place = data.phenotypes.groupby("site").cumcount().to_numpy()
    data.phenotypes["disease"] = ((place < 1) | (place % 100 == 99)) * 1
    data.genotypes[0] = np.where(place < 5, 2, place // 100 % 2)
    _, meta, joint = run_study(tmp_path, data, "logistic", genotypic=True, covariates=[])
    assert meta.vector_score_p_value[0] < 1e-9
    assert meta.vector_neg_log_10_p_value[0] == pytest.approx(
        joint.vector_neg_log_10_p_value[0], abs=0.3
    )


def test_with_a_common_variance_pooled_linear_terms_are_the_joint_fit(tmp_path):
    # Swapping alleles moves the intercept and the effect of age, and ages far from 0 make the
    # covariances nearly singular, so this needs every digit of them.
    data = simulate(600, 3)
    data.phenotypes["age"] += 20_000
    shared = ["intercept", "age", "residual_variance"]
    settings = {"genotypic": True, "interaction": "age", "shared": shared}
    _, meta, joint = run_study(tmp_path, data, "linear", swap=["north", "west"], **settings)
    columns = meta.filter(regex="^vector_(beta|se|cov|resid|p_value)|^interaction").columns
    np.testing.assert_allclose(meta[columns], joint[columns], rtol=1e-4)
    data.phenotypes["age"] -= 20_000
    names = ["add_x_age", "dom_x_age", "shared_age"]
    expected = refit("linear", data, 0, [*names, "add", "dom", "shared_intercept"], own=["pc"])
    assert_close(*estimates(joint.loc[0], names), expected)
    additive = refit("linear", data, 0, ["add", "shared_age", "shared_intercept"], own=["pc"])
    assert_close(joint.beta[:1], np.diag(joint.standard_error[:1] ** 2), additive)


def test_compare_shows_the_efficiency_that_sharing_gains(tmp_path):
    # With allele frequencies that differ by site, a common intercept informs on the effect.
    data, rng = simulate(3000, 4), np.random.default_rng(1)
    frequency = data.phenotypes.site.map(dict(zip(SITES, [0.1, 0.4, 0.8], strict=True)))
    data.genotypes = rng.binomial(2, frequency, (4, 3000)) * 1.0
    data.phenotypes["disease"] = rng.binomial(1, 0.4, 3000)
    settings = {"covariates": ["pc"], "shared": ["intercept"]}
    _, meta, joint = run_study(tmp_path, data, "logistic", swap=["west"], **settings)
    names = ["add", "shared_intercept"]
    expected = refit("logistic", data, 0, names, own=["pc"])
    assert_close(joint.beta[:1], np.diag(joint.standard_error[:1] ** 2), expected)
    np.testing.assert_allclose(joint.p_value, joint.lrt_p_value, rtol=0.02)
    summary = compare(meta, joint, tmp_path / "comparison.tsv.gz")
    table = read(tmp_path / "comparison.tsv.gz")
    assert (table.relative_efficiency < 0.6).all()
    for j, row in table.iterrows():
        fits = (fit("logistic", data, j, names, own=["pc"]) for fit in (refit, pooled_refits))
        efficiency = np.divide(*(fit.covariance[0, 0] for fit in fits))
        assert row.relative_efficiency_add == pytest.approx(efficiency, rel=2e-4)
    assert summary["vector_terms"]["add"]["relative_efficiency"] == pytest.approx(1, abs=0.01)

    data.swap([0, 1])
    _, _, turned = run_study(tmp_path / "turned", data, "logistic", **settings)
    compare(meta, turned, tmp_path / "again.tsv.gz")
    pd.testing.assert_frame_equal(read(tmp_path / "again.tsv.gz"), table, atol=1e-4)


def test_a_genotype_rarer_than_min_mac_withholds_the_cohorts_genotypic_fit(tmp_path):
    data = simulate(900, 2)
    west = np.flatnonzero(data.phenotypes.site == "west")
    data.genotypes[1, west] = np.r_[2, 2, data.genotypes[1, west[2:]].clip(0, 1)]
    files, meta, joint = run_study(tmp_path, data, "logistic", genotypic=True)
    own = read(files[2]).loc[1]
    assert (own.status, own.vector_status) == ("ok", "too_few_samples")
    assert own.filter(regex="^vector_(beta|se|cov|score)").isna().all()
    assert list(meta.vector_n_cohorts) == [3, 2]
    np.testing.assert_allclose(meta.vector_score_p_value, joint.vector_score_p_value, rtol=1e-5)


def test_a_cohort_may_lack_a_shared_covariate_but_not_an_interacting_one(tmp_path, caplog):
    data = simulate(600, 2)
    data.phenotypes.loc[data.phenotypes.site == "east", "age"] = 50
    files, meta, joint = run_study(tmp_path, data, "logistic", shared=["age", "batch"])
    assert "vector_beta_shared_age" not in read(files[0])
    for term in ("add", "shared_age", "shared_batch=c"):
        gap = meta[f"vector_beta_{term}"] - joint[f"vector_beta_{term}"]
        assert (abs(gap) < 0.3 * joint[f"vector_se_{term}"]).all()
    with pytest.raises(InputError, match="east: the covariate age is constant"):
        run_study(tmp_path, data, "logistic", shared="intercept")
    files, _, _ = run_study(tmp_path, data, "logistic", interaction="age")
    assert len(files) == 2
    assert "no interaction with age" in caplog.text


def test_categories_that_differ_between_cohorts_are_refused(tmp_path):
    data = simulate(600, 2)
    data.phenotypes.loc[data.phenotypes.eval("site == 'west' and batch == 'a'"), "batch"] = "b"
    with pytest.raises(InputError, match="same categories"):
        run_study(tmp_path, data, "logistic", interaction="batch")


def test_a_cox_model_can_interact_with_its_strata(tmp_path):
    data = simulate(variants=1, missing=0)
    table, g = data.phenotypes.assign(old=(data.phenotypes.age > 50) * 1), data.genotypes[0]
    settings = {"model": "cox", "time": "years", "strata": "old", "interaction": "old"}
    row = run_assoc(data.bed(tmp_path / "a.bed"), table, "died", **settings).loc[0]
    died, years, old = (table[name].to_numpy() for name in ("died", "years", "old"))
    expected = reference("cox", np.column_stack([g, g * old]), died, years, old)
    assert_close(*estimates(row, ["add", "add_x_old"]), expected)


def test_pool_mends_or_refuses_unlike_files(tmp_path, caplog):
    data, out = simulate(900, 3), tmp_path / "other.tsv.gz"
    files, meta, _ = run_study(tmp_path / "right", data, "linear", interaction="pc")
    genotypic, _, _ = run_study(tmp_path / "genotypic", data, "linear", genotypic=True)
    data.phenotypes["ldl"] *= -10
    wrong, _, _ = run_study(tmp_path / "wrong", data, "linear", interaction="pc")
    mend = SummarySettings(flip=True, rescale=0.1)
    pool([*files[:2], Summary("west", (wrong[2],), mend)], out)
    columns = meta.filter(like="vector_").columns
    np.testing.assert_allclose(read(out)[columns], meta[columns], rtol=1e-6)

    pool([*files[:2], read(files[2]).filter(regex="^(?!vector)")], out)
    assert list(read(out).vector_n_cohorts) == [2] * 3
    assert "whose files lack them" in caplog.text
    with pytest.raises(InputError, match="has the terms add, add_x_pc, but north has add, dom"):
        pool([files[0], genotypic[1]], out)
    with pytest.raises(InputError, match="`flip` cannot mend"):
        pool([genotypic[0], Summary("west", (genotypic[2],), mend)], out)


def test_the_command_takes_the_terms(tmp_path):
    data = simulate(variants=2)
    data.phenotypes.to_csv(tmp_path / "p.csv", index=False)
    files = ["--genotypes", data.bed(tmp_path / "a.bed"), "--phenotypes", tmp_path / "p.csv"]
    terms = ["--genotypic", "--interaction", "pc", "--shared", "Intercept,age"]
    arguments = ["assoc", *files, "--trait", "disease", *terms, "--out", tmp_path / "o.tsv"]
    assert CliRunner().invoke(cli, list(map(str, arguments))).exit_code == 0
    names = read(tmp_path / "o.tsv").filter(like="vector_se_").columns.str[10:]
    assert list(names) == ["add", "dom", "add_x_pc", "dom_x_pc", "shared_intercept", "shared_age"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"genotypic": True, "coding": "dominant"}, "all three genotypes"),
        ({"shared": "residual_variance"}, "Only a linear model"),
        ({"shared": "intercept", "model": "cox", "time": "t"}, "no intercept"),
        ({"shared": "intercept", "condition": "rs1"}, "cannot be shared"),
    ],
)
def test_terms_that_a_model_lacks_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Trait(**settings)
