import polars as pl
import pytest
from click.testing import CliRunner

from metalloy.cli.main import cli
from metalloy.errors import InputError
from metalloy.formats.tables import read_sidecar
from metalloy.steps.reproduce import beta_blocker, chen_binary, chen_continuous, lin_zeng, reproduce
from metalloy.steps.reproduce.tables import Run, Table, published

RUN = Run(full=False, seed=1)


def verdicts(table):
    return set(table.judged()["verdict"])


def test_the_command_writes_the_beta_blocker_tables(tmp_path):
    result = CliRunner().invoke(cli, ["reproduce", str(tmp_path), "--parts", "beta-blocker"])
    assert result.exit_code == 0, result.output
    summary = pl.read_csv(tmp_path / "summary.tsv", separator="\t")
    assert summary.select("table", "values", "misses").rows() == [
        ("chen_table17", 44, 0),
        ("beta_blocker", 7, 0),
    ]
    example = pl.read_csv(tmp_path / "beta_blocker.tsv", separator="\t")
    # An independent implementation's values, to more digits than were published.
    expected = [
        -0.2468036,
        0.05729895,
        1.652621e-5,
        -0.4482429,
        -0.2501476,
        0.05766004,
        1.435776e-5,
    ]
    assert example["ours"].to_list() == pytest.approx(expected, rel=1e-5)
    assert "Biometrics" in read_sidecar(tmp_path / "beta_blocker.tsv")["source"]


def test_a_miss_fails_the_command_and_is_marked(tmp_path, monkeypatch):
    def altered(name):
        table = published(name)
        return table.with_columns(pl.col("beta") + 0.01) if name == "chen_table17" else table

    monkeypatch.setattr(beta_blocker, "published", altered)
    result = CliRunner().invoke(cli, ["reproduce", str(tmp_path), "--parts", "beta-blocker"])
    assert result.exit_code == 1
    assert "chen_table17 are beyond their tolerance" in result.output
    assert (tmp_path / "chen_table17.tsv").read_text().count("\tmiss\t") == 22


def test_a_value_that_could_not_be_computed_is_a_miss():
    rows = pl.DataFrame({"published": 1.0, "ours": [float("nan"), None], "tolerance": 0.1})
    assert verdicts(Table("table", rows, "published", "")) == {"miss"}


def test_an_unknown_part_is_refused(tmp_path):
    with pytest.raises(InputError, match="Choose from beta-blocker"):
        reproduce(tmp_path, parts="chen")


def test_lin_and_zengs_tables():
    first = lin_zeng.table1(RUN, published("lin_zeng_table1").gather_every(13))
    second = lin_zeng.table2(RUN, published("lin_zeng_table2").filter(K=20))
    assert (len(first.rows), len(second.rows)) == (18, 12)
    assert verdicts(first) == verdicts(second) == {"ok"}


def test_chens_continuous_tables_do_not_depend_on_the_other_cells():
    cell = (pl.col("n") == 20) & (pl.col("K") == 10) & (pl.col("sigma") == 10)
    tables = {table.name: table for table in chen_continuous.tables(RUN, cell)}
    assert list(tables) == [f"chen_table{number}" for number in range(6, 12)]
    assert all(verdicts(table) == {"ok"} for table in tables.values())
    assert {table.design for table in tables.values()} == {"inferred"}
    alone = list(chen_continuous.tables(RUN, cell & (pl.col("table") == 7)))[-1]
    assert alone.rows.equals(tables["chen_table7"].rows)


def test_chens_binary_tables_are_qualitative():
    cell = chen_binary.DEFAULT_CELLS & (pl.col("n") == 100)
    tables = list(chen_binary.tables(RUN, cell, replicates=40))
    assert [verdicts(table) for table in tables] == [{"qualitative"}] * 3
    estimated_errors = tables[0].rows.filter(pl.col("quantity").str.ends_with("_ese"))
    assert estimated_errors["ours"].to_list() == pytest.approx([0.531, 0.542], rel=0.1)
