import numpy as np
import pytest
from click.testing import CliRunner

from metalloy import InputError
from metalloy.cli.main import cli
from metalloy.formats.tables import read_sidecar
from tests.support.cohorts import assert_fits, read, reference_fit, run_assoc, simulate


def test_each_removal_is_counted_by_its_reason(tmp_path):
    data = simulate(missing=0)
    genotypes, controls = data.genotypes, data.phenotypes.disease.to_numpy() == 0
    genotypes[1, :100] = np.nan
    genotypes[2] = 2 - (np.arange(450) < 4)
    genotypes[3] = np.arange(450) < 8
    genotypes[4, controls] = 1
    genotypes[5, ~controls] = 1  # Out of equilibrium in cases only, so it stays.
    data.variants.loc[11, "chromosome"] = "2"
    (tmp_path / "extract").write_text("".join(f"rs{j}\n" for j in range(12) if j != 6))
    (tmp_path / "exclude").write_text("1:5000700\nchr1:5000800:G:A\n1:5000000:A:T\n")
    result = run_assoc(
        data.bed(tmp_path / "study.bed"),
        data.phenotypes,
        "disease",
        min_call_rate=0.9,
        min_maf=0.01,
        min_hwe_p=1e-6,
        regions="chr1",
        exclude_regions="1:5000900-5000950",
        extract=tmp_path / "extract",
        exclude=tmp_path / "exclude",
    )
    assert list(result.marker) == ["rs0", "rs5", "rs10"]
    reasons = ("min_call_rate", "min_mac", "min_maf", "min_hwe_p", "outside_regions")
    reasons += ("in_excluded_regions", "not_in_extract_list")
    assert read_sidecar(tmp_path / "out.tsv.gz")["variants"] == {
        "read": 12,
        "written": 3,
        "left_out": dict.fromkeys(reasons, 1) | {"in_exclude_list": 2},
        "status": {"ok": 3},
    }


@pytest.mark.parametrize(
    ("model", "trait"), [("logistic", "disease"), ("linear", "ldl"), ("cox", "died")]
)
def test_variants_that_cannot_be_fitted_have_a_reason(tmp_path, model, trait):
    data = simulate(variants=4)
    data.genotypes[0], data.genotypes[1], data.genotypes[2] = 0, np.nan, 1
    bed = data.bed(tmp_path / "study.bed")
    settings = {"model": model, "time": "years" if model == "cox" else None}
    result = run_assoc(bed, data.phenotypes, trait, min_mac=0, **settings)
    assert list(result.status == "ok") == list(result.beta.notna()) == [False, False, False, True]
    assert list(result.p_value.notna()) == list(result.score.notna()) == [False, False, False, True]
    nothing = run_assoc(bed, data.phenotypes, trait, min_mac=1000, **settings)
    assert nothing.empty and list(nothing.columns) == list(result.columns)


def test_recessive_coding_does_not_expose_a_lone_homozygote(tmp_path):
    data = simulate(variants=2)
    data.genotypes[1] = np.minimum(data.genotypes[1], 1)
    data.genotypes[1, 0] = 2
    result = run_assoc(
        data.bed(tmp_path / "study.bed"), data.phenotypes, "disease", coding="recessive"
    )
    assert list(result.marker) == ["rs0"]


@pytest.mark.parametrize("sex_from", ["genotypes", "phenotypes"])
def test_males_are_haploid_on_x_outside_the_pseudoautosomal_regions(tmp_path, sex_from):
    data = simulate(variants=3, missing=0)
    males = np.arange(450) % 3 == 0
    data.variants["chromosome"] = ["XY", "X", "Y"]
    data.variants.loc[0, "position"] = 100_000
    data.genotypes[1:, males] = 2 * (data.genotypes[1:, males] > 0)
    table = data.phenotypes.assign(gender=np.where(males, "M", "F"))
    bed = data.bed(tmp_path / "study.bed", sex=2 - males if sex_from == "genotypes" else 0)
    column = "gender" if sex_from == "phenotypes" else None
    result = run_assoc(
        bed, table, "disease", covariates="age", sex_column=column, min_hwe_p=1e-6, min_call_rate=1
    )

    data.genotypes[2, ~males] = np.nan
    ploidy = np.array([np.full(450, 2), 2 - males, 1 * males])
    copies = np.nansum(data.genotypes * ploidy / 2, axis=1)
    assert list(result.chromosome) == ["X", "X", "Y"] and list(result.n) == [450, 450, 150]
    np.testing.assert_allclose(result.effect_allele_frequency, copies / ploidy.sum(axis=1))
    np.testing.assert_allclose(result.mac, np.minimum(copies, ploidy.sum(axis=1) - copies))
    assert_fits(
        result, [reference_fit("logistic", g, table.age, table.disease) for g in data.genotypes]
    )


def test_x_without_any_sex_is_not_silent(tmp_path, caplog):
    data = simulate(variants=2)
    data.variants["chromosome"] = "X"
    run_assoc(data.bed(tmp_path / "study.bed"), data.phenotypes, "disease")
    assert caplog.text.count("sex_column") == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"min_maf": 0.7},
        {"min_mac": float("nan")},
        {"regions": "1:9-3"},
        {"time": "years"},
        {"model": "cox"},
        {"model": "probit"},
    ],
)
def test_impossible_settings_are_refused_before_any_file_is_read(tmp_path, settings):
    with pytest.raises(InputError, match=r"region|`"):
        run_assoc(tmp_path / "absent.bed", tmp_path / "absent.tsv", "disease", **settings)


def test_commas_within_a_region_do_not_cut_it_up(tmp_path):
    data, out = simulate(variants=5), tmp_path / "out.tsv"
    data.phenotypes.to_csv(tmp_path / "table.csv", index=False)
    files = ["--genotypes", data.bed(tmp_path / "a.bed"), "--phenotypes", tmp_path / "table.csv"]
    regions = ["--exclude-regions", "1:5,000,100-5,000,200,1:5,000,300,2"]
    CliRunner().invoke(
        cli, list(map(str, ["assoc", *files, *regions, "--trait", "disease", "--out", out]))
    )
    assert list(read(out).marker) == ["rs0", "rs4"]


def test_an_exclusion_that_matches_nothing_is_not_silent(tmp_path, caplog):
    data = simulate(variants=2)
    run_assoc(data.bed(tmp_path / "study.bed"), data.phenotypes, "disease", exclude_regions="6")
    assert "`exclude_regions` matches no variant" in caplog.text


@pytest.mark.parametrize(
    ("names", "kept"),
    [
        ("", "012"),
        ("a zz", "012"),
        ("rs2 01:5000000", "1"),
        ("chr1:5000100_g_a 1:5000200:A:C", "02"),
    ],
)
def test_forms_of_names_in_a_variant_list(tmp_path, names, kept):
    data = simulate(variants=3)
    (exclude := tmp_path / "exclude").write_text(names)
    result = run_assoc(data.bed(tmp_path / "a.bed"), data.phenotypes, "disease", exclude=exclude)
    assert list(result.marker) == [f"rs{number}" for number in kept]
