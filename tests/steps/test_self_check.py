"""The refits by statsmodels pass on true results, and fail the report on altered ones."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import metalloy
from metalloy.cli.main import cli
from metalloy.formats.tables import read_sidecar, scan_table, write_table
from metalloy.report.checks.refits import check_refits
from metalloy.settings.report import ReportSettings
from metalloy.steps.api import set_up
from metalloy.steps.associate import associate
from metalloy.steps.self_check import self_check
from tests.support.genotypes import expected_counts, random_sites, write_bed

SAMPLES = 400
IDS = [f"person{number}x" for number in range(SAMPLES)]
TRAITS = {
    "logistic": {"trait": "disease"},
    "linear": {"trait": "height", "model": "linear", "inverse_normal": True},
    "cox": {"trait": "disease", "model": "cox", "time": "exit", "entry": "entry", "strata": "sex"},
}


def analysed(folder, model):
    """Two cohorts with missing calls, tied times and one true effect, fitted and pooled."""
    rng, sites = np.random.default_rng(1), random_sites(60, SAMPLES)
    write_bed(folder / "study.bed", sites, IDS)
    risk = 1.5 * (expected_counts(sites)[7].clip(0) - 1)
    entry = rng.integers(-3, 3, SAMPLES)
    phenotypes = {
        "IID": IDS,
        "site": rng.choice(["north", "south"], SAMPLES),
        "disease": (risk + rng.logistic(size=SAMPLES) > 0).astype(int),
        "height": risk + rng.normal(size=SAMPLES),
        "entry": entry + 3,
        "exit": entry + 3 + rng.integers(1, 9, SAMPLES),
        "born": rng.normal(1960, 8, SAMPLES),
        "sex": rng.choice(["F", "M"], SAMPLES),
    }
    pl.DataFrame(phenotypes).write_csv(folder / "people.tsv", separator="\t")
    inputs = (folder / "study.bed", folder / "people.tsv")
    analyses = set_up(*inputs, cohort_column="site", covariates=["born"], **TRAITS[model])
    files = [folder / f"{analysis.cohort}.tsv.gz" for analysis in analyses]
    associate(analyses, files, 1)
    metalloy.pool(files, folder / "meta.tsv.gz", threads=1)
    return analyses, files


@pytest.mark.parametrize("model", TRAITS)
def test_true_results_pass(model, tmp_path):
    analyses, files = analysed(tmp_path, model)
    self_check(analyses, files, tmp_path / "meta.tsv.gz", tmp_path / "check.tsv")
    refits = scan_table(tmp_path / "check.tsv").collect()
    assert refits["refit_beta"].null_count() == 0
    assert refits.filter(marker="v170")["chosen_as"].to_list() == ["top hit"] * 2
    assert refits.filter(chosen_as="random").height >= 4
    assert [finding.severity for finding in check_refits(refits)] == ["ok", "ok"]


def test_an_altered_result_fails_the_report(tmp_path):
    analyses, files = analysed(tmp_path, "logistic")
    nudged = scan_table(files[1]).with_columns(pl.col("standard_error") * 1.002).collect()
    write_table(nudged, files[1], read_sidecar(files[1]))
    meta, out = tmp_path / "meta.tsv.gz", tmp_path / "check.tsv"
    arguments = ["self-check", "--meta", meta, "--out", out]
    for analysis, file in zip(analyses, files, strict=True):
        analysis.save(stored := tmp_path / f"{analysis.cohort}.npz")
        arguments += [stored, "--summary", file]
    assert CliRunner().invoke(cli, list(map(str, arguments))).exit_code == 0

    culprit = analyses[1].cohort
    with pytest.raises(metalloy.InputError, match=rf"1 error.*\n.*{culprit} \(self_check\)"):
        metalloy.write_report(meta, self_check=out, settings=ReportSettings(locus_plots=0))
    text = (tmp_path / "report.html").read_text()
    assert "logistic regression with additive coding, adjusted for born" in text
    assert not any(person in text for person in IDS)
