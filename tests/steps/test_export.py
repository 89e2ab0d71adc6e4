import hashlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml
from click.testing import CliRunner
from scipy import stats

import metalloy
from metalloy.cli.main import cli
from metalloy.formats.tables import write_table

COLUMNS = ["chromosome", "base_pair_location", "effect_allele", "other_allele", "marker"]
ROWS = [
    ("1", 100, "A", "G", "rs1", 0.1, 0.05, 0.3, 1.5),
    ("1", 200, "T", "TA", ".", -2.0, 0.01, 0.2, 8688.0),
    ("1", 300, "C", "A", "rs3", 0.2, 0.1, 0.1, 1.3),
    ("1", 300, "T", "A", "rs3", 0.3, 0.1, 0.1, 2.6),
    ("2", 100, "I", "D", "indel", 0.1, 0.1, 0.4, 0.5),
    ("2", 200, "A", "C", "rs6", None, None, 0.4, None),
    ("2", 300, "A", "C", "rs7", 0.1, 0.1, None, 0.5),
    ("X", 100, "G", "A", "rs8", -0.1, 0.2, 0.6, 0.2),
    ("MT", 100, "G", "A", "rs9", 0.1, 0.2, 0.6, 0.2),
    ("Un_1", 100, "G", "A", "rs10", 0.1, 0.2, 0.6, 0.2),
]


@pytest.fixture
def results():
    numbers = ["beta", "standard_error", "effect_allele_frequency", "neg_log_10_p_value"]
    return pl.DataFrame(ROWS, COLUMNS + numbers, orient="row").with_columns(
        n=1000,
        n_cases=100,
        n_effective=340.0,
        ivw_beta=pl.col("beta") / 2,
        ivw_standard_error=pl.col("standard_error"),
        ivw_p_value=pl.when(pl.col("marker") == ".").then(0.0).otherwise(0.25),
    )


@pytest.fixture
def meta(results, tmp_path):
    write_table(results, tmp_path / "meta.tsv.gz")
    return tmp_path / "meta.tsv.gz"


def test_gwas_ssf_follows_the_standard(meta, tmp_path):
    out = tmp_path / "GCST1.tsv.gz"
    counts = metalloy.export(meta, out, genome_assembly="hg19", trait="type 2: diabetes")
    table = pd.read_csv(out, sep="\t", dtype={"p_value": str})
    assert list(table.columns[:8]) == [
        *COLUMNS[:4],
        "beta",
        "standard_error",
        "effect_allele_frequency",
        "p_value",
    ]
    assert list(table.chromosome) == [1, 1, 1, 1, 23, 25]
    assert list(table.p_value[:2]) == ["0.03162278", "1e-8688"]
    assert list(table.rsid.isna()[:2]) == [False, True]
    assert counts["rows"] == 6
    assert list(counts["left_out"].values()) == [1, 1, 1, 1]

    metadata = yaml.safe_load((tmp_path / "GCST1.tsv.gz-meta.yaml").read_text())
    assert metadata["data_file_md5sum"] == hashlib.md5(out.read_bytes()).hexdigest()
    assert metadata["genome_assembly"] == "GRCh37"
    assert metadata["trait_description"] == ["type 2: diabetes"]
    sample = metadata["samples"][0]
    assert (sample["sample_size"], sample["case_count"], sample["control_count"]) == (
        1000,
        100,
        900,
    )


def test_ldsc_takes_z_from_the_calibrated_p_value(meta, tmp_path):
    counts = metalloy.export(meta, tmp_path / "a.sumstats.gz", format="ldsc", effective_n=True)
    table = pd.read_csv(tmp_path / "a.sumstats.gz", sep="\t", index_col="SNP")
    assert table.Z["rs1"] == pytest.approx(stats.norm.isf(10**-1.5 / 2))
    assert table.Z["1:200:TA:T"] == pytest.approx(-200, abs=0.01)
    assert (table.P > 0).all()
    assert set(table.N) == {340}
    assert counts["left_out"] == {"no signed p-value": 1, "ID shared with another variant": 2}


def test_cojo_of_the_inverse_variance_columns(meta, tmp_path):
    arguments = [
        "export",
        meta,
        "--format",
        "cojo",
        "--estimate",
        "ivw",
        "--out",
        tmp_path / "a.ma",
    ]
    assert CliRunner().invoke(cli, list(map(str, arguments))).exit_code == 0
    table = pd.read_csv(tmp_path / "a.ma", sep="\t")
    assert list(table.columns) == ["SNP", "A1", "A2", "freq", "b", "se", "p", "N"]
    assert list(table.iloc[0]) == ["rs1", "A", "G", 0.3, 0.05, 0.05, 0.25, 1000]
    assert table.p[1] == pytest.approx(1e-300, abs=0)
    assert not table.isna().any(axis=None)


def test_a_shuffled_data_frame_gives_the_same_file(results, meta, tmp_path):
    shuffled = results.to_pandas().iloc[np.r_[9, 7, 8, 2, 3, 0, 6, 1, 5, 4]]
    metalloy.export(shuffled, tmp_path / "a.tsv.gz", genome_assembly="38")
    metalloy.export(meta, tmp_path / "b.tsv.gz", genome_assembly="38")
    assert (tmp_path / "a.tsv.gz").read_bytes() == (tmp_path / "b.tsv.gz").read_bytes()


def test_a_cohort_without_controls_keeps_its_size_as_the_effective_one(results, tmp_path):
    results = results.drop("n_effective").with_columns(n_cases="n")
    metalloy.export(results, tmp_path / "a.ma", format="cojo", effective_n=True)
    assert set(pd.read_csv(tmp_path / "a.ma", sep="\t").N) == {1000}


def test_a_missing_sample_size_is_refused_or_supplied(results, tmp_path):
    results = results.with_columns(n=None)
    with pytest.raises(metalloy.InputError, match="--n"):
        metalloy.export(results, tmp_path / "a.ma", format="cojo")
    assert not list(tmp_path.iterdir())
    metalloy.export(results, tmp_path / "a.ma", format="cojo", n=500)
    assert set(pd.read_csv(tmp_path / "a.ma", sep="\t").N) == {500}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.tsv", {}, "--genome-assembly"),
        ("a.txt", {"genome_assembly": "GRCh38"}, "ends in .tsv"),
        ("a.ma.gz", {"format": "cojo"}, "ends in .ma"),
        ("meta.tsv.gz", {"format": "ldsc"}, "is also an input"),
        ("a.gz", {"format": "ldsc", "estimate": "random"}, "lacks random_beta"),
    ],
)
def test_refusals_name_the_cause(meta, name, options, message):
    with pytest.raises(metalloy.InputError, match=message):
        metalloy.export(meta, meta.with_name(name), **options)


def test_cases_of_only_some_cohorts_are_not_reported(results, tmp_path):
    partial = results.with_columns(flags=pl.lit("n_incomplete"))
    metalloy.export(partial, tmp_path / "a.tsv", genome_assembly="GRCh38")
    (sample,) = yaml.safe_load((tmp_path / "a.tsv-meta.yaml").read_text())["samples"]
    assert sample == {"sample_ancestry_category": ["NR"], "sample_size": 1000}
