"""Users' text stays text in the tables that are opened in spreadsheets."""

import csv

import polars as pl

from metalloy.formats.sheets import write_sheet
from metalloy.report.findings import Finding, read_findings

FORMULAS = ["=1+1", " =1+1", "\t=A1", "+SUM(A1)", "-c;{x}", "@x", '=HYPERLINK("a")\t=b\n=c']
PLAIN = ["'t Hart", 'a "b"', "x\t=1", "x\r=1", "Zürich", "007", "NA", "-"]


def test_no_cell_is_a_formula_and_every_name_is_read_back(tmp_path):
    findings = [Finding(name, "sign", "ok", f"{name} agrees.") for name in FORMULAS + PLAIN]
    write_sheet(pl.DataFrame(findings), tmp_path / "diagnostics.tsv")
    with (tmp_path / "diagnostics.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, delimiter="\t"))[1:]
    assert [row[0] for row in rows] == [f"'{name}" for name in FORMULAS] + PLAIN
    assert not [row[3] for row in rows if row[3].lstrip()[0] in "=+-@"]
    assert read_findings(tmp_path / "diagnostics.tsv") == findings
