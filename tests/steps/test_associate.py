import gc
import json
import logging

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import metalloy
from metalloy import InputError, Trait
from metalloy.formats.tables import read_sidecar
from metalloy.steps import blocks, source
from tests.support.cohorts import COVARIATES, assert_fits, read, reference_fit, run_assoc, simulate


@pytest.fixture
def data():
    return simulate()


@pytest.fixture
def bed(data, tmp_path):
    return data.bed(tmp_path / "study.bed")


def test_logistic_fits_and_counts_match_statsmodels(data, bed):
    table = data.phenotypes
    result = run_assoc(bed, table, "disease", covariates=[*COVARIATES, "batch"])
    design = pd.get_dummies(table[[*COVARIATES, "batch"]], drop_first=True)
    assert_fits(
        result, [reference_fit("logistic", g, design, table.disease) for g in data.genotypes]
    )
    called = ~np.isnan(data.genotypes)
    assert list(result.n) == list(called.sum(axis=1))
    assert list(result.n_cases) == list(called @ table.disease.to_numpy())
    frequency = np.nanmean(data.genotypes, axis=1) / 2
    np.testing.assert_allclose(result.effect_allele_frequency, frequency, rtol=1e-7)
    np.testing.assert_allclose(result.mac, 2 * result.n * np.minimum(frequency, 1 - frequency))
    np.testing.assert_allclose(result.neg_log_10_p_value, -np.log10(result.p_value), atol=1e-6)
    assert set(result.status) == {"ok"} and set(result.effect_allele) == {"G"}


@pytest.mark.parametrize("transform", [False, True])
def test_linear_fits_have_the_t_test(data, bed, transform):
    table = data.phenotypes.assign(ldl=data.phenotypes.ldl.round(1))
    result = run_assoc(
        bed, table, "ldl", model="linear", covariates=COVARIATES, inverse_normal=transform
    )
    scores = stats.norm.ppf((stats.rankdata(table.ldl) - 0.375) / (len(table) + 0.25))
    outcome = scores if transform else table.ldl
    expected = [reference_fit("linear", g, table[COVARIATES], outcome) for g in data.genotypes]
    assert_fits(result, expected)
    np.testing.assert_allclose(result.p_value, np.array(expected)[:, 2], rtol=1e-4)
    assert result.n_cases.isna().all()


@pytest.mark.parametrize(
    "options",
    [{}, {"ties": "breslow"}, {"entry": "entered", "strata": "batch"}],
    ids=["efron", "breslow", "entry-strata"],
)
def test_cox_fits_match_statsmodels(tmp_path, options):
    data = simulate(variants=3)
    table = data.phenotypes
    bed = data.bed(tmp_path / "study.bed")
    result = run_assoc(
        bed, table, "died", model="cox", time="years", covariates=COVARIATES, **options
    )
    survival = {name: table.get(value, value) for name, value in options.items()}
    assert_fits(
        result,
        [
            reference_fit("cox", g, table[COVARIATES], table.died, time=table.years, **survival)
            for g in data.genotypes
        ],
    )
    assert result.p_value.between(0, 1).all()


@pytest.mark.parametrize("coding", ["dominant", "recessive"])
def test_codings(data, bed, coding):
    result = run_assoc(bed, data.phenotypes, "disease", coding=coding, covariates="age")
    coded = np.minimum(data.genotypes, 1) if coding == "dominant" else data.genotypes // 2
    table = data.phenotypes
    assert_fits(result, [reference_fit("logistic", g, table.age, table.disease) for g in coded])
    np.testing.assert_allclose(result.effect_allele_frequency, np.nanmean(data.genotypes, 1) / 2)
    assert set(result.coding) == {coding}


@pytest.mark.parametrize("name", ["rs0", "chr1:5000000:G:A"])
def test_conditioning_adds_the_variant_as_a_covariate(data, bed, name):
    table = data.phenotypes
    result = run_assoc(bed, table, "disease", covariates="age", condition=name)
    design = np.column_stack([table.age, data.genotypes[0]])
    expected = [reference_fit("logistic", g, design, table.disease) for g in data.genotypes[1:]]
    assert_fits(result[1:], expected)
    assert result.status[0] == "collinear" and np.isnan(result.beta[0])


def test_an_unknown_condition_is_refused(data, bed):
    with pytest.raises(InputError, match="rs99, which matches 0 sites"):
        run_assoc(bed, data.phenotypes, "disease", condition="rs99")


def test_dosages_give_their_fit_and_quality(data, tmp_path):
    noise = np.random.default_rng(1).uniform(0, 2, data.genotypes.shape)
    weights = np.linspace(1, 0.5, len(noise))[:, np.newaxis]
    data.genotypes = (weights * data.genotypes + (1 - weights) * noise).round(3)
    vcf, table = data.dosage_vcf(tmp_path / "study.vcf"), data.phenotypes
    result = run_assoc(vcf, table, "disease", covariates="age")
    assert_fits(
        result, [reference_fit("logistic", g, table.age, table.disease) for g in data.genotypes]
    )
    frequency = np.nanmean(data.genotypes, axis=1) / 2
    quality = np.nanvar(data.genotypes, axis=1) / (2 * frequency * (1 - frequency))
    np.testing.assert_allclose(result["info"], [1, *quality[1:]], rtol=1e-5)
    chosen = run_assoc(vcf, table, "disease", min_info=0.6)
    assert list(chosen.marker) == list(result.marker[result["info"] >= 0.6]) != list(result.marker)


def test_traits_and_cohorts_in_one_pass_equal_each_alone(data, bed, tmp_path, monkeypatch):
    table = data.phenotypes
    table.loc[::7, "ldl"] = np.nan
    traits = {
        "disease": Trait(covariates=COVARIATES),
        "ldl": Trait("linear", covariates=["age"]),
        "survival": Trait("cox", column="died", time="years"),
    }
    with monkeypatch.context() as patch:
        patch.setattr(blocks, "_MOST_VARIANTS", 5)
        patch.setattr(blocks, "_FEWEST_VARIANTS", 1)
        out = tmp_path / "{trait}/{cohort}.tsv.gz"
        assert len(metalloy.assoc(bed, table, traits, out, cohort_column="site", threads=2)) == 9
    for name, trait in traits.items():
        alone = run_assoc(bed, table[table.site == "north"], {name: trait})
        pd.testing.assert_frame_equal(read(tmp_path / name / "north.tsv.gz"), alone)


@pytest.mark.parametrize("step", [metalloy.assoc, metalloy.joint])
def test_sorting_the_samples_by_cohort_changes_nothing(data, tmp_path, monkeypatch, step):
    bed = data.bed(tmp_path / "x.bed", sex=1 + np.arange(len(data.phenotypes)) % 2)
    bim = pd.read_csv(bed.with_suffix(".bim"), sep=r"\s+", header=None, dtype=str)
    bim.loc[6:, 0] = "X"
    bim.to_csv(bed.with_suffix(".bim"), sep="\t", header=False, index=False)
    data.phenotypes.loc[::7, "disease"] = np.nan

    def tables(most_interleaved):
        monkeypatch.setattr(blocks, "_MOST_INTERLEAVED", most_interleaved)
        name = "{cohort}.tsv" if step is metalloy.assoc else "joint.tsv"
        outs = step(bed, data.phenotypes, "disease", tmp_path / name, cohort_column="site")
        return [out.read_text() for out in outs]

    assert tables(1) == tables(10)


def test_the_order_of_rows_and_the_scale_of_covariates_do_not_matter(data, bed):
    table = data.phenotypes.assign(squared=lambda t: ((t.age - 50) / 8) ** 2)
    expected = run_assoc(bed, table, "disease", covariates=["age", "squared", "pc"])
    wild = table.sample(frac=1, random_state=0).assign(
        age=lambda t: 2020 - t.age, squared=lambda t: t.age**2, pc=lambda t: t.pc * 1e-9
    )
    result = run_assoc(bed, wild, "disease", covariates=["age", "squared", "pc"])
    assert_fits(result, expected[["beta", "standard_error"]].to_numpy())


def test_a_category_without_cases_still_gives_the_fit_of_the_others(data, bed):
    table = data.phenotypes
    table.loc[:5, ["batch", "disease"]] = "rare", 0
    result = run_assoc(bed, table, "disease", covariates=["age", "batch"])
    expected = run_assoc(bed, table[6:], "disease", covariates=["age", "batch"])
    assert_fits(result, expected[["beta", "standard_error"]].to_numpy())


def test_the_sidecar_counts_samples_and_exposes_nothing(data, bed, tmp_path, caplog):
    table = data.phenotypes.assign(twice=lambda t: 2 * t.age, one=1)
    table.loc[:2, "disease"] = np.nan
    table.loc[2:6, "age"] = np.nan
    (tmp_path / "remove.txt").write_text("010\n011\n")
    with caplog.at_level(logging.INFO):
        run_assoc(
            bed,
            table,
            "disease",
            covariates=["age", "twice", "one"],
            remove=tmp_path / "remove.txt",
        )
    sidecar = read_sidecar(tmp_path / "out.tsv.gz")
    samples = sidecar["samples"]
    assert samples["left_out"] == {"in_remove_list": 2, "missing_trait": 3, "missing_age": 4}
    assert samples["analysed"] == 441 == samples["cases"] + samples["controls"]
    assert f"{samples['cases']} cases and {samples['controls']} controls" in caplog.text
    assert sidecar["covariates"] == {
        "used": ["age"],
        "dropped": {"twice": "collinear", "one": "constant"},
    }
    assert "covariate twice is collinear" in caplog.text
    assert str(tmp_path) not in json.dumps(sidecar) and '"010"' not in json.dumps(sidecar)


def test_mistakes_in_the_call_are_named(data, bed, tmp_path):
    table = tmp_path / "phenotypes.tsv"
    data.phenotypes.to_csv(table, sep="\t", index=False)
    with pytest.raises(InputError, match=r"Put \{trait\} in `out`"):
        metalloy.assoc(bed, table, ["disease", "died"], tmp_path / "out.tsv.gz")
    with pytest.raises(InputError, match="is also an input"):
        metalloy.assoc(bed, table, "disease", table)
    with pytest.raises(InputError, match="Did you mean `min_mac`"):
        run_assoc(bed, table, "disease", minmac=3)
    with pytest.raises(InputError, match="both the outcome and a covariate"):
        run_assoc(bed, table, "disease", covariates="disease")
    with pytest.raises(InputError, match="not among the covariates"):
        run_assoc(bed, table, "disease", categorical="batch")
    with pytest.raises(InputError, match="No variant is left to test"):
        run_assoc(bed, table, "disease", regions="2")
    assert not list(tmp_path.glob("*out*"))


def test_conditioning_lists_the_variants_once_and_leaves_no_file(data, bed, tmp_path, monkeypatch):
    written, write = [], source.spill_catalogue
    monkeypatch.setattr(source, "spill_catalogue", lambda *a: written.append(a[1]) or write(*a))
    traits = ["disease", "died"]
    metalloy.assoc(bed, data.phenotypes, traits, tmp_path / "{trait}.tsv", condition="rs0")
    gc.collect()
    assert len(written) == 1 and not written[0].exists()


def test_a_sample_list_is_not_overwritten(data, bed, tmp_path):
    (keep := tmp_path / "keep").write_text("\n".join(data.phenotypes.IID))
    with pytest.raises(metalloy.InputError, match="also an input"):
        metalloy.assoc(bed, data.phenotypes, "disease", keep, keep=keep)
