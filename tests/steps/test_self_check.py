"""The refits by statsmodels pass on true results, and fail the report on altered ones."""

import polars as pl
import pytest
from click.testing import CliRunner

import metalloy
from metalloy.cli.main import cli
from metalloy.formats.tables import read_sidecar, scan_table, write_table
from metalloy.report.checks.refits import check_refits
from metalloy.settings.report import ReportSettings
from metalloy.steps.self_check import self_check
from tests.support.fitted import IDS, TRAITS, analysed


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
