import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from scipy import stats

import metalloy
from metalloy.cli.main import cli
from metalloy.errors import InputError
from metalloy.formats.tables import read_sidecar, scan_table, write_table
from tests.support.genotypes import Site, sample_ids, write_bed
from tests.support.mixed import reference_fit, reference_rows

COMMON = {"cohort_column": "study", "threads": 1}


def site(position, counts):
    calls = [(None, None) if np.isnan(c) else (int(c > 0), int(c > 1)) for c in counts]
    return Site("1", position, ["A", "G"], calls)


@pytest.fixture(scope="module")
def rows():
    return reference_rows().assign(IID=sample_ids(680))


@pytest.fixture(scope="module")
def bed(rows, tmp_path_factory):
    """v100 is lme4's x; v200 lacks some calls and one cohort; v300 varies in one cohort only."""
    gaps = rows.x.where((rows.index % 7 > 0) & (rows.study != 2))
    sites = [site(100, rows.x), site(200, gaps), site(300, rows.x * (rows.study == 5))]
    return write_bed(tmp_path_factory.mktemp("mixed") / "study.bed", sites)


@pytest.fixture
def meta(tmp_path):
    """Its first variant has the other effect allele, and its last is in no cohort."""
    table = pl.DataFrame(
        {
            "chromosome": "1",
            "base_pair_location": [100, 200, 300, 400],
            "effect_allele": ["A", "G", "G", "G"],
            "other_allele": ["G", "A", "A", "A"],
            "marker": ["v100", "v200", "v300", "v400"],
            "neg_log_10_p_value": [9.0, 2.0, 12.0, 8.0],
        }
    )
    write_table(table, tmp_path / "meta.tsv.gz")
    return tmp_path / "meta.tsv.gz"


def run(bed, rows, folder, trait="case", names=None, **settings):
    if names:
        settings["variants"] = folder / "list.txt"
        settings["variants"].write_text("\n".join(names))
    out = metalloy.mixed(bed, rows, trait, folder / "mixed.tsv.gz", **(COMMON | settings))
    return scan_table(out).collect()


@pytest.mark.parametrize(("trait", "model"), [("case", "logistic"), ("y", "linear")])
def test_the_joint_fit_matches_lme4(bed, rows, tmp_path, trait, model):
    table = run(bed, rows, tmp_path, trait, ["v100"], model=model, covariates=["z"])
    row, peer = table.row(0, named=True), reference_fit(f"{model}_adjusted_ml")
    assert (row["n"], row["n_cohorts"], row["status"]) == (680, 8, "ok")
    between = peer["between"]
    expected = [peer["beta"][1], peer["se"][1], between[3], between[0]]
    found = [row[name] for name in ("beta", "standard_error", "tau2", "intercept_tau2")]
    assert found == pytest.approx(expected, rel=1e-4)
    assert row["rho"] == pytest.approx(between[1] / np.sqrt(between[0] * between[3]), rel=1e-4)


@pytest.mark.parametrize(("trait", "model"), [("case", "logistic"), ("y", "linear")])
@pytest.mark.parametrize(
    ("settings", "additive", "vector", "second"),
    [
        ({"genotypic": True, "covariates": "z"}, "adjusted", "genotypic", "dom"),
        ({"interaction": "z", "shared": "z"}, "common", "interaction", "add_x_z"),
    ],
)
def test_vector_and_shared_terms_match_lme4(
    bed, rows, tmp_path, trait, model, settings, additive, vector, second
):
    row = run(bed, rows, tmp_path, trait, ["v100"], model=model, **settings).row(0, named=True)
    peer = reference_fit(f"{model}_{additive}_ml")
    expected = [peer["beta"][1], peer["se"][1]]
    assert [row["beta"], row["standard_error"]] == pytest.approx(expected, rel=1e-4)
    peer = reference_fit(f"{model}_{vector}_ml")
    for place, term in enumerate(["add", second], start=1):
        found = [row[f"vector_{kind}_{term}"] for kind in ("beta", "se", "tau2")]
        expected = [peer["beta"][place], peer["se"][place], peer["between"][4 * place]]
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-5)
    test = "dominance" if second == "dom" else "interaction"
    assert row[f"{test}_p_value"] == pytest.approx(2 * stats.norm.sf(abs(found[0] / found[1])))


def test_pooled_vector_terms_match_metafor(bed, rows, tmp_path):
    settings = {"model": "linear", "covariates": "z", "genotypic": True}
    row = run(bed, rows, tmp_path, "y", ["v100"], **settings).row(0, named=True)
    peer = reference_fit("pooled_genotypic_ml")
    for kind in ("beta", "se"):
        found = [row[f"multivariate_vector_{kind}_{term}"] for term in ("add", "dom")]
        assert found == pytest.approx(peer[kind][1:], rel=1e-4)


def test_a_hit_of_a_vector_test_is_fitted_too(bed, rows, meta, tmp_path):
    table = scan_table(meta).collect()
    table = table.with_columns(vector_neg_log_10_p_value=pl.Series([None, 20.0, 1.0, 1.0]))
    hits = run(bed, rows, tmp_path, meta=table, genotypic=True, max_hits=2)
    assert hits["marker"].to_list() == ["v200", "v300"]
    assert hits["vector_status"][1] == "too_few_studies"


def test_a_shared_intercept_varies_all_the_same(bed, rows, tmp_path, caplog):
    plain = run(bed, rows, tmp_path, names=["v100"])
    assert_frame_equal(run(bed, rows, tmp_path, names=["v100"], shared="intercept"), plain)
    assert "the intercept varies at random" in caplog.text


def test_pooling_with_a_random_covariate_matches_metafor(bed, rows, tmp_path):
    settings = {"model": "linear", "covariates": "z", "random_covariates": "z", "method": "reml"}
    row = run(bed, rows, tmp_path, "y", ["1:100"], **settings).row(0, named=True)
    for kind, name, term in (("multivariate", "pooled_reml", 1), ("univariate", "alone_reml", 0)):
        peer = reference_fit(name)
        assert row[f"{kind}_beta"] == pytest.approx(peer["beta"][term], rel=1e-5)
        assert row[f"{kind}_standard_error"] == pytest.approx(peer["se"][term], rel=1e-5)
        efficiency = (row["standard_error"] / peer["se"][term]) ** 2
        assert row[f"{kind}_relative_efficiency"] == pytest.approx(efficiency, rel=1e-4)


def test_hits_keep_the_effect_alleles_of_the_meta_analysis(bed, rows, meta, tmp_path):
    plain = run(bed, rows, tmp_path, names=["v100"])
    hits = run(bed, rows, tmp_path, meta=meta, threads=2)
    assert hits.select("marker", "effect_allele", "n_cohorts", "status").rows() == [
        ("v100", "A", 8, "ok"),
        ("v300", "G", 1, "too_few_studies"),
        ("v400", "G", 0, "too_few_studies"),
    ]
    for name in ("beta", "univariate_beta", "multivariate_beta"):
        assert hits[name].to_list() == [pytest.approx(-plain[name][0], rel=1e-5), None, None]


def test_missing_calls_leave_those_samples_out(bed, rows, tmp_path):
    gaps = run(bed, rows, tmp_path, names=["v200"], covariates="z")
    called = rows[(rows.index % 7 > 0) & (rows.study != 2)]
    complete = run(bed, called, tmp_path, names=["v100"], covariates="z")
    assert_frame_equal(gaps[:, 5:], complete[:, 5:])


def test_what_is_left_out_is_counted(bed, rows, meta, tmp_path, caplog):
    assert run(bed, rows, tmp_path, meta=meta, max_hits=1)["marker"].to_list() == ["v300"]
    assert read_sidecar(tmp_path / "mixed.tsv.gz")["variants"]["left_out"] == {"beyond_max_hits": 2}
    assert len(run(bed, rows, tmp_path, names=["v200", "typo"], meta=meta)) == 1
    assert read_sidecar(tmp_path / "mixed.tsv.gz")["variants"]["left_out"] == {"not_found": 1}
    assert "typo" in caplog.text


def test_the_command_writes_a_header_when_there_is_no_hit(bed, rows, meta, tmp_path):
    rows.to_csv(tmp_path / "rows.csv", index=False)
    arguments = ["mixed", "--genotypes", bed, "--phenotypes", tmp_path / "rows.csv", "--meta", meta]
    arguments += ["--trait", "case", "--cohort-column", "study", "--significance", "1e-30"]
    result = CliRunner().invoke(cli, [*map(str, arguments), "--out", str(tmp_path / "none.tsv")])
    assert result.exit_code == 0, result.output
    (header,) = (tmp_path / "none.tsv").read_text().splitlines()
    assert "\tmultivariate_beta\t" in header


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "No variants are chosen"),
        ({"names": ["rs1"]}, "none of its names"),
        ({"names": [" "]}, "is empty"),
        ({"names": ["v100"], "cohort_column": None}, "two or more cohorts"),
        ({"names": ["v100"], "model": "cox", "time": "age"}, "no random-effects joint fit for"),
        ({"names": ["v100"], "random_covariates": "z"}, "z is not among its covariates"),
        ({"names": ["v100"], "random_covariates": "z", "shared": "z"}, "both vary and be common"),
        ({"names": ["v100"], "trait": ["case", "case_flat"]}, "one trait at a time"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(bed, rows, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        run(bed, rows, tmp_path, **settings)
    assert not (tmp_path / "mixed.tsv.gz").exists()


def test_a_sample_list_is_not_overwritten(bed, rows, meta, tmp_path):
    keep, listed = tmp_path / "keep.txt", "\n".join(rows.IID)
    keep.write_text(listed)
    with pytest.raises(InputError, match="is also an input"):
        metalloy.mixed(bed, rows, "case", keep, meta=meta, keep=keep, **COMMON)
    assert keep.read_text() == listed
