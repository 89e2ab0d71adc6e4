import pandas as pd
import pytest
from click.testing import CliRunner

from metalloy.cli.main import cli
from tests.support.cohorts import read, run_assoc, simulate

MODEL = ["--trait", "disease", "--covariates", "age,batch"]


def run(*arguments, code=0):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture
def inputs(tmp_path):
    data = simulate()
    data.phenotypes.to_csv(tmp_path / "people.csv", sep=";", decimal=",", index=False)
    return [
        "--genotypes",
        data.bed(tmp_path / "study.bed"),
        "--phenotypes",
        tmp_path / "people.csv",
    ]


def test_the_command_gives_what_the_function_gives(inputs, tmp_path):
    run("assoc", *inputs, *MODEL, "--min-mac", 200, "--out", tmp_path / "command.tsv.gz")
    expected = run_assoc(
        inputs[1], simulate().phenotypes, "disease", covariates=["age", "batch"], min_mac=200
    )
    pd.testing.assert_frame_equal(read(tmp_path / "command.tsv.gz"), expected)


def test_split_file_sets_give_the_joint_fit_of_the_whole(inputs, tmp_path):
    folder = tmp_path / "split"
    run("split", *inputs, "--cohort-column", "site", "--write-genotypes", "--out", folder)
    sizes = read(folder / "cohorts.tsv").set_index("cohort").samples.to_dict()
    assert sizes == simulate().phenotypes.site.value_counts().to_dict()
    listed = []
    for site in sizes:
        listed += [
            "--cohort",
            site,
            folder / site / "genotypes.pgen",
            folder / site / "phenotypes.tsv",
        ]
    run("joint", *listed, *MODEL, "--out", tmp_path / "parts.tsv.gz")
    run("joint", *inputs, "--cohort-column", "site", *MODEL, "--out", tmp_path / "whole.tsv.gz")
    pd.testing.assert_frame_equal(read(tmp_path / "parts.tsv.gz"), read(tmp_path / "whole.tsv.gz"))


def test_bad_input_gives_one_message_and_no_output(inputs, tmp_path):
    out = tmp_path / "out.tsv.gz"
    assert "Did you mean disease?" in run(
        "assoc", *inputs, "--trait", "desease", "--out", out, code=1
    )
    assert "--trait" in run("assoc", *inputs, "--out", out, code=1)
    assert "--phenotypes" in run("assoc", *inputs[:2], *MODEL, "--out", out, code=2)
    assert not list(tmp_path.glob("*out*"))


def test_a_cohort_named_like_a_formula_stays_text_in_the_counts(inputs, tmp_path):
    simulate().phenotypes.assign(site="=1+1").to_csv(inputs[3], index=False)
    run("split", *inputs, "--cohort-column", "site", "--out", tmp_path / "split")
    assert read(tmp_path / "split/cohorts.tsv").cohort.tolist() == ["'=1+1"]
