import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

import metalloy
from metalloy.formats.tables import read_sidecar
from metalloy.steps import matching
from metalloy.steps.api import set_up
from metalloy.steps.lookup import read_variants
from tests.support.cohorts import COVARIATES, assert_fits, read, reference_fit, simulate

SITES = ("east", "north", "west")
COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}


def own_terms(table, intercepts=True):
    """Each site's own covariate effects and, beyond the first, its own intercept."""
    sites = pd.get_dummies(table.site).to_numpy() * 1.0
    slopes = [sites * table[[name]].to_numpy() for name in COVARIATES]
    return np.hstack([*slopes, sites[:, 1:]] if intercepts else slopes)


def run_joint(genotypes, table, trait, folder, **settings):
    settings = {"covariates": COVARIATES, "threads": 2} | settings
    if not isinstance(genotypes, dict):
        settings["cohort_column"] = "site"
    return read(*metalloy.joint(genotypes, table, trait, folder / "joint.tsv.gz", **settings))


def by_site(data):
    return {site: data.samples(data.phenotypes.site == site) for site in SITES}


def write(sites, folder):
    return {site: own.bed(folder / f"{site}.bed") for site, own in sites.items()}


def test_logistic_matches_statsmodels_and_the_summed_scores(tmp_path):
    data = simulate()
    bed, table = data.bed(tmp_path / "study.bed"), data.phenotypes
    result = run_joint(bed, table, "disease", tmp_path)
    expected = [
        reference_fit("logistic", g, own_terms(table), table.disease) for g in data.genotypes
    ]
    assert_fits(result, expected)
    np.testing.assert_allclose(result.wald_p_value, np.array(expected)[:, 2], rtol=1e-3)

    called = ~np.isnan(data.genotypes[0])
    null = sm.add_constant(own_terms(table))[called]
    full = np.column_stack([data.genotypes[0, called], null])
    gain = np.diff([sm.Logit(table.disease[called], x).fit(disp=0).llf for x in (null, full)])
    assert result.lrt_p_value[0] == pytest.approx(stats.chi2.sf(2 * gain[0], 1), rel=1e-3)

    out = tmp_path / "{cohort}.tsv.gz"
    files = metalloy.assoc(bed, table, "disease", out, cohort_column="site", covariates=COVARIATES)
    sums = sum(read(path)[["score", "score_variance", "n", "n_cases"]] for path in files)
    score_p = stats.chi2.sf(sums.score**2 / sums.score_variance, 1)
    np.testing.assert_allclose(result.score_p_value, score_p, rtol=1e-5)
    assert list(result.n) == list(sums.n) and list(result.n_cases) == list(sums.n_cases)


def test_cox_gives_each_cohort_its_own_baseline(tmp_path):
    data = simulate(variants=3)
    table = data.phenotypes
    bed = data.bed(tmp_path / "study.bed")
    result = run_joint(bed, table, "died", tmp_path, model="cox", time="years")
    terms, survival = own_terms(table, False), {"time": table.years, "strata": table.site}
    assert_fits(
        result, [reference_fit("cox", g, terms, table.died, **survival) for g in data.genotypes]
    )


def test_linear_gives_each_cohort_its_own_variance(tmp_path):
    data = simulate(variants=3, missing=0)
    table = data.phenotypes
    result = run_joint(data.bed(tmp_path / "study.bed"), table, "ldl", tmp_path, model="linear")
    for genotype, row in zip(data.genotypes, result.itertuples(), strict=True):
        design, weights = sm.add_constant(np.column_stack([genotype, own_terms(table)])), 1.0
        for _ in range(20):
            fit = sm.WLS(table.ldl, design, weights).fit()
            weights = 1 / (fit.resid**2).groupby(table.site).transform(
                lambda r: r.sum() / (len(r) - 4)
            )
        assert row.beta == pytest.approx(fit.params.iloc[1], abs=1e-4 * row.standard_error)
        assert row.standard_error == pytest.approx(
            fit.normalized_cov_params.iloc[1, 1] ** 0.5, rel=1e-4
        )
        assert row.p_value == pytest.approx(
            2 * stats.t.sf(abs(row.beta / row.standard_error), 440), rel=1e-5
        )


@pytest.mark.parametrize("window", [2, 1000])
def test_files_with_swapped_alleles_or_the_other_strand_are_aligned(tmp_path, monkeypatch, window):
    monkeypatch.setattr(matching, "_WINDOW_VARIANTS", window)
    data = simulate(variants=30)
    data.variants.loc[[2, 3], "alt"] = "T"
    expected = run_joint(data.bed(tmp_path / "study.bed"), data.phenotypes, "disease", tmp_path)
    sites = by_site(data)
    sites["north"].swap([0, 2, 5])
    sites["west"].swap([1, 2])
    sites["west"].variants[["alt", "ref"]] = (
        sites["west"].variants[["alt", "ref"]].map(COMPLEMENT.get)
    )
    sites["west"] = sites["west"].rows(np.arange(30)[::-1])
    result = run_joint(write(sites, tmp_path), data.phenotypes, "disease", tmp_path)
    pd.testing.assert_frame_equal(result, expected, rtol=1e-4, atol=1e-5)


def test_frequencies_place_palindromes_in_a_file_of_mixed_strands(tmp_path):
    data = simulate(variants=40)
    data.variants.loc[0, "alt"] = "T"
    data.genotypes[0] = np.random.default_rng(0).binomial(2, 0.15, 450)
    expected = run_joint(data.bed(tmp_path / "study.bed"), data.phenotypes, "disease", tmp_path)
    sites = by_site(data)
    mixed = sites["west"].variants
    mixed.loc[::2, ["alt", "ref"]] = mixed.loc[::2, ["alt", "ref"]].map(COMPLEMENT.get)
    result = run_joint(write(sites, tmp_path), data.phenotypes, "disease", tmp_path)
    pd.testing.assert_frame_equal(result, expected, rtol=1e-4, atol=1e-5)


def test_files_on_different_builds_are_refused(tmp_path):
    data = simulate()
    sites = by_site(data)
    sites["west"].variants["position"] += 7
    with pytest.raises(
        metalloy.InputError, match=r"west\.bed seem to be on different genome builds"
    ):
        run_joint(write(sites, tmp_path), data.phenotypes, "disease", tmp_path)


@pytest.fixture
def uneven(tmp_path):
    """rs0 is too rare in the east and swapped in the north, the west lacks rs1; rs2 is rare."""
    data = simulate(variants=5)
    east = np.flatnonzero(data.phenotypes.site == "east")
    data.genotypes[0, east] = np.arange(len(east)) < 3
    data.genotypes[2] = np.arange(450) < 4
    sites = by_site(data)
    sites["north"].swap([0])
    sites["west"] = sites["west"].rows([0, 2, 3, 4])
    return data, write(sites, tmp_path)


def test_each_variant_has_the_cohorts_and_allele_of_the_meta_analysis(uneven, tmp_path):
    data, beds = uneven
    table = data.phenotypes
    result = run_joint(beds, table, "disease", tmp_path)
    assert list(result.marker) == ["rs0", "rs1", "rs3", "rs4"]
    assert list(result.n_cohorts) == [2, 2, 3, 3] and list(result.effect_allele) == list("AGGG")
    expected = []
    for genotype, absent in ((2 - data.genotypes[0], "east"), (data.genotypes[1], "west")):
        own = table[table.site != absent]
        expected.append(reference_fit("logistic", genotype[own.index], own_terms(own), own.disease))
    assert_fits(result[:2], expected)
    counts = read_sidecar(tmp_path / "joint.tsv.gz")["variants"]
    assert counts["left_out"] == {"in_no_cohort": 1}
    assert counts["left_out_by_cohort"]["east"] == {"min_mac": 2}


def test_dominant_coding_never_mixes_effect_alleles(uneven, tmp_path):
    data, beds = uneven
    result = run_joint(beds, data.phenotypes, "disease", tmp_path, coding="dominant")
    assert list(result.n_cohorts) == [1, 2, 3, 3]
    counts = read_sidecar(tmp_path / "joint.tsv.gz")["variants"]
    assert counts["left_out_by_cohort"]["west"]["other_effect_allele"] == 1


def test_named_variants_come_as_the_models_saw_them(uneven):
    data, beds = uneven
    variants = pl.DataFrame(
        [("chr1", 5_000_100, "A", "G"), ("1", 5_000_000, "G", "A"), ("1", 7, "G", "A")],
        schema=matching.IDENTITY,
        orient="row",
    )
    found = read_variants(set_up(beds, data.phenotypes, "disease"), variants)
    for site, dosages in zip(SITES, found, strict=True):
        own = data.genotypes[:, data.phenotypes.site == site]
        absent = own[0] * np.nan
        expected = [
            absent if site == "west" else 2 - own[1],
            absent if site == "east" else own[0],
            absent,
        ]
        np.testing.assert_array_equal(dosages, expected)


def test_unplaced_variants_are_matched_by_id(tmp_path):
    data = simulate(variants=4)
    data.variants.loc[:2, "position"] = 0
    sites = by_site(data)
    sites["east"], sites["north"] = sites["east"].rows([0, 3]), sites["north"].rows([1, 3])
    result = run_joint(write(sites, tmp_path), data.phenotypes, "disease", tmp_path)
    assert list(result.marker) == ["rs0", "rs1", "rs2", "rs3"]
    assert list(result.n_cohorts) == [2, 2, 1, 3]
    assert list(result.base_pair_location) == [0, 0, 0, 5_000_300]
