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
from metalloy.settings.report import ReportSettings
from metalloy.steps.compare import compare
from metalloy.steps.pool import pool
from metalloy.steps.report import write_report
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

    mend_too = SummarySettings(flip=True, rescale=0.025, linear_scale=True, case_fraction=0.5)
    pool([*files[:2], Summary("west", (wrong[2],), mend_too)], out)
    np.testing.assert_allclose(read(out)[columns], meta[columns], rtol=1e-6)

    pool([*files[:2], read(files[2]).filter(regex="^(?!vector)")], out)
    assert list(read(out).vector_n_cohorts) == [2] * 3
    assert "whose files lack them" in caplog.text
    with pytest.raises(InputError, match="has the terms add, add_x_pc, but north has add, dom"):
        pool([files[0], genotypic[1]], out)
    with pytest.raises(InputError, match="`flip` cannot mend"):
        pool([genotypic[0], Summary("west", (genotypic[2],), mend)], out)


def test_a_term_that_no_sample_informs_on_is_no_degree_of_freedom(tmp_path):
    data = simulate(900, 8, missing=0)
    data.phenotypes["old"] = (data.phenotypes.age > 50) * 1
    data.genotypes[:, data.phenotypes.old == 1] = 0
    files, meta, joint = run_study(tmp_path, data, "logistic", interaction="old")
    assert set(joint.vector_status) == {"collinear"}
    for table in (read(files[0]), meta, joint):
        statistic = table.vector_score_add**2 / table.vector_score_cov_add_add
        np.testing.assert_allclose(table.vector_score_p_value, stats.chi2.sf(statistic, 1), 1e-6)


@pytest.mark.parametrize("model", ["logistic", "linear"])
def test_genomic_control_reaches_the_vector_columns(tmp_path, model):
    data, names, out = simulate(900, 3), ["add", "dom"], tmp_path / "controlled.tsv.gz"
    data.phenotypes["ldl"] += np.nansum(data.genotypes, axis=0)
    data.phenotypes["disease"] = (data.phenotypes.ldl > data.phenotypes.ldl.median()) * 1
    files, plain, _ = run_study(tmp_path, data, model, swap=["north"], genotypic=True)
    lambdas = [1.0, 2.0, 4.0]
    cohorts = [
        Summary(site, (path,), SummarySettings(inflation=inflation))
        for site, path, inflation in zip(SITES, files, lambdas, strict=True)
    ]
    pool(cohorts, out)
    fits = [refit(model, data.samples(data.phenotypes.site == x), 0, names) for x in SITES]
    weights = [
        np.linalg.inv(x * fit.covariance[:2, :2]) for x, fit in zip(lambdas, fits, strict=True)
    ]
    covariance = np.linalg.inv(sum(weights))
    beta = covariance @ sum(w @ fit.beta[:2] for w, fit in zip(weights, fits, strict=True))
    assert_close(*estimates(read(out).loc[0], names), Reference(beta, covariance, np.nan))

    inflation = pool(files, out, genomic_control="pooled")["inflation"]
    assert inflation > 2
    table = read(out)
    np.testing.assert_allclose(table.vector_se_dom, plain.vector_se_dom * inflation**0.5)
    np.testing.assert_allclose(table.vector_q, plain.vector_q)
    # On two degrees of freedom, log p is proportional to the statistic.
    for column in ["vector_score_p_value", *["vector_p_value"] * (model == "logistic")]:
        np.testing.assert_allclose(table[column], plain[column] ** (1 / inflation), rtol=1e-5)


def test_the_report_shows_signals_that_the_additive_test_misses(tmp_path, caplog):
    data, rng = simulate(1500, 3, missing=0), np.random.default_rng(2)
    data.genotypes = rng.binomial(2, 0.5, (3, 1500)) * 1.0
    g, pc = data.genotypes, data.phenotypes.pc / data.phenotypes.pc.std()
    data.phenotypes["ldl"] = g[0] + (g[1] == 1) + (g[2] - 1) * pc + rng.normal(size=1500)
    _, meta, _ = run_study(tmp_path, data, "linear", genotypic=True, interaction="pc")
    settings = ReportSettings(locus_kb=0, locus_plots=0)
    write_report(tmp_path / "meta.tsv.gz", settings=settings, fail=False)
    loci, (additive, dominant, interacting) = read(tmp_path / "loci.tsv"), meta.marker
    assert loci.groupby("test").marker.agg(set).to_dict() == {
        "additive": {additive},
        "vector": {additive, dominant, interacting},
        "dominance": {dominant},
        "interaction": {interacting},
    }
    assert list(loci.locus) == [1, 2, 3, 4, 5, 6]
    columns = ["beta", "neg_log_10_p_value", "vector_beta_dom", "interaction_neg_log_10_p_value"]
    np.testing.assert_allclose(loci[columns], meta.set_index("marker").loc[loci.marker, columns])
    page = (tmp_path / "report.html").read_text()
    assert "The vector test has 3 hits in 3 loci." in page
    assert f">{interacting}<" in page.partition('<section id="interaction">')[2]
    assert (tmp_path / "plots" / "qq_interaction.pdf").exists()

    metalloy.export(meta, tmp_path / "meta.ma", format="cojo")
    assert "tests of add, dom, add_x_pc, dom_x_pc are left out" in caplog.text

    run_study(tmp_path, data, "linear")
    write_report(tmp_path / "meta.tsv.gz", settings=settings, fail=False)
    assert "test" not in read(tmp_path / "loci.tsv")
    assert not list((tmp_path / "plots").glob("*_*"))


def test_a_covariate_that_cohorts_code_differently_is_caught(tmp_path, caplog):
    data = simulate(600, 2)
    table, west = data.phenotypes, data.phenotypes.site == "west"
    table["old"] = (table.age > 50) * 1
    files, _, _ = run_study(tmp_path / "a", data, "logistic", interaction="old", shared="age")
    assert "unit and origin" not in caplog.text
    table["old"] += 1
    others, _, _ = run_study(tmp_path / "b", data, "logistic", interaction="old", shared="age")
    with pytest.raises(InputError, match="old start at '0' for east, but at '1' for north"):
        pool([files[0], others[1]], tmp_path / "meta.tsv.gz")

    table.loc[west, "batch"] = table.batch.replace("a", "aa")
    with pytest.raises(InputError, match="but at 'aa' for disease in west"):
        run_study(tmp_path, data, "logistic", interaction="batch")
    for ages in (table.age + 1920, (table.age - 50) * 12 + 50):
        caplog.clear()
        data.phenotypes = table.assign(age=table.age.mask(west, ages))
        run_study(tmp_path, data, "logistic", shared="age")
        assert "for west. Unless its unit and origin" in caplog.text


def test_pool_refuses_a_file_that_has_lost_vector_columns(tmp_path):
    files, _, _ = run_study(tmp_path, simulate(600, 2), "logistic", genotypic=True)
    table = read(files[1])
    for damaged, absent in (
        (table.drop(columns="vector_score_dom"), "vector_score_dom"),
        (table.drop(columns="vector_cov_add_dom"), "vector_cov_add_dom"),
        (table.rename(columns=str.upper), "vector_beta_add"),
    ):
        with pytest.raises(InputError, match=f"none named {absent}"):
            pool([files[0], damaged], tmp_path / "other.tsv.gz")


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
        ({"genotypic": "no"}, "True or False"),
        ({"shared": "residual_variance"}, "Only a linear model"),
        ({"shared": "intercept", "model": "cox", "time": "t"}, "no intercept"),
        ({"shared": "intercept", "condition": "rs1"}, "cannot be shared"),
    ],
)
def test_terms_that_a_model_lacks_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Trait(**settings)
