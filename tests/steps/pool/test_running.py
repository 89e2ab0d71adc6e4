"""The command, the Python API, the outputs, and independence of how the work is cut up."""

import json

import numpy as np
import polars as pl
import pysam
import pytest
from click.testing import CliRunner

import metalloy
from metalloy import InputError, PoolSettings, Summary
from metalloy.cli.main import cli
from metalloy.formats.summaries import store, streams
from metalloy.formats.summaries.paths import cohort_names
from metalloy.formats.tables import scan_table
from metalloy.pooling import matching
from metalloy.steps import pool_estimates
from metalloy.steps.alignment import study
from metalloy.steps.pool import check
from tests.support.summaries import assert_same, cohorts, complemented, run, swapped, table

A, B, C = cohorts()


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in zip("abc", (A, B, C), strict=True):
        frame.write_csv(f"{name}.tsv", separator="\t")
    return ["a.tsv", "b.tsv", "c.tsv"]


def command(*arguments):
    return CliRunner().invoke(cli, ["pool", *arguments, "--out", "out/m.tsv.gz"])


def test_results_do_not_depend_on_pieces_partitions_spilling_or_threads(tmp_path, monkeypatch):
    first, second, third, fourth = cohorts(4, variants=3000)
    contigs = {"2": "scaffold9", "10": "scaffold1"}
    frames = [
        frame.with_columns(pl.col("CHR").replace(contigs))
        for frame in (
            first.with_columns(BETA=pl.when(pl.col("SE") < 0.05).then("BETA")),
            swapped(second).sample(fraction=1, shuffle=True, seed=1),
            complemented(third, pl.col("N") * pl.col("BETA") > 9),
            fourth.with_columns(BP=pl.when(pl.col("BETA") > 0).then("BP")),
        )
    ]
    monkeypatch.setattr(pool_estimates, "SAMPLED_VARIANTS", 500)
    whole = run(tmp_path, *frames)
    estimates = pl.read_parquet(tmp_path / "meta.estimates.parquet")
    monkeypatch.setattr(streams, "PIECE_BYTES", 9000)
    monkeypatch.setattr(store, "MEMORY_BYTES", 150_000)
    monkeypatch.setattr(store, "RUN_ROWS", 700)
    monkeypatch.setattr(study, "PARTITION_ROWS", 1000)
    monkeypatch.setattr(study, "_PARTITION_ROWS_PER_COHORT", 1)
    monkeypatch.setattr(matching, "BLOCK_CELLS", 600)
    monkeypatch.setattr(pool_estimates, "_ROWS_IN_MEMORY", 300)
    cut = run(tmp_path, *frames, threads=3)
    assert cut.meta.equals(whole.meta)
    assert cut.audit.equals(whole.audit)
    assert pl.read_parquet(tmp_path / "meta.estimates.parquet").equals(estimates)
    order = cut.meta["chromosome"].unique(maintain_order=True).drop_nulls()
    assert order.to_list() == ["1", "X", "scaffold1", "scaffold9"]


def test_the_command_writes_an_indexed_table_and_a_sidecar_without_paths(tmp_path, files):
    result = command(*(str(tmp_path / file) for file in files))
    assert result.exit_code == 0, result.output
    with pysam.TabixFile("out/m.tsv.gz") as index:
        assert len(list(index.fetch("X"))) == pl.concat([A, B, C]).filter(CHR="X")["BP"].n_unique()
    sidecar = (tmp_path / "out/m.tsv.gz.json").read_text()
    assert [cohort["name"] for cohort in json.loads(sidecar)["cohorts"]] == ["a", "b", "c"]
    assert str(tmp_path) not in sidecar
    assert (tmp_path / "out/m.audit.tsv.gz").is_file()


def test_options_reach_the_cohorts_that_they_name(tmp_path, files):
    B.rename({"BETA": "my:beta"}).write_csv("b.tsv", separator="\t")
    options = "--name c.tsv=east --flip a --rescale 2 --rescale east=3 --columns b:beta=my:beta"
    options += " --group a=x --group b=x --group east=y --filters SE<0.03 --se-from-p all --tau2 pm"
    assert command(*files, *options.split()).exit_code == 0
    shared = {"filters": "SE<0.03", "se_from_p": True, "rescale": 2, "group": "x"}
    each = {"a": shared | {"flip": True}, "b": shared, "c": shared | {"rescale": 3, "group": "y"}}
    expected = run(tmp_path, A, B, C, each=each, tau2="pm").meta
    assert_same(scan_table("out/m.tsv.gz").collect(), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--flip d", "no one cohort is called 'd'. The cohorts are a, b, c"),
        ("--rescale a=big", "'big' is not a number"),
        ("--rescale a=0", "`rescale` is 0"),
        ("--columns betta=BETA", "Did you mean beta?"),
        ("--columns a:beta=EFFECT", "a.tsv: there is no column EFFECT"),
        ("--filters N", "is not a filter"),
        ("--group a=x", "but not b, c"),
        ("--exclude all", "no cohort to pool"),
        ("--min-cohorts 4", "there are 3"),
        ("--overlap --tau2 reml", "DerSimonian-Laird only"),
        ("--dialect spss", "no dialect is called spss"),
        ("a.tsv", "the same file"),
    ],
)
def test_mistakes_end_with_one_message_and_no_output(tmp_path, files, options, message):
    result = command(*files, *options.split())
    assert result.exit_code == 1
    assert message in result.output
    assert not list(tmp_path.glob("out/*"))


def test_a_failed_run_keeps_earlier_results_and_no_input_is_overwritten(tmp_path, files):
    command(*files)
    before = {path: path.read_bytes() for path in tmp_path.glob("out/*")}
    assert command("a.tsv", "absent.tsv").exit_code == 1
    assert "is also an input" in command("a.tsv", "out/m.tsv.gz").output
    assert {path: path.read_bytes() for path in tmp_path.glob("out/*")} == before


def test_a_folder_is_no_output(files):
    with pytest.raises(InputError, match="this is a folder"):
        metalloy.pool(files, ".")


def test_a_named_index_of_pandas_is_read_as_columns(tmp_path):
    metalloy.pool(A.to_pandas().set_index(["CHR", "BP"]), tmp_path / "m.tsv")
    assert scan_table(tmp_path / "m.tsv").collect()["base_pair_location"].equals(A["BP"])


def test_data_frames_pool_like_files(tmp_path):
    expected = run(tmp_path, A, B, C).meta
    facts = metalloy.pool([A.to_pandas(), B, Summary("third", C)], tmp_path / "frames.tsv")
    assert [cohort["name"] for cohort in facts["cohorts"]] == ["cohort1", "cohort2", "third"]
    assert_same(scan_table(tmp_path / "frames.tsv").collect(), expected)


def test_cohorts_are_named_by_as_much_of_their_path_as_it_takes():
    paths = ["x/north/gwas.tsv.gz", "x/south/gwas.tsv.gz", "west.regenie.gz", "chr{chrom}.txt"]
    assert cohort_names(paths) == ["north/gwas.tsv.gz", "south/gwas.tsv.gz", "west.regenie", "chr"]


def test_filters_that_leave_nothing_give_an_empty_table(tmp_path, caplog):
    result = run(tmp_path, A, B, min_n=1e6, leave_one_out=True, re2=True)
    assert result.meta.is_empty()
    assert "no variant is left" in caplog.text


def test_the_estimates_hold_a_sample_and_every_strong_signal(tmp_path, monkeypatch):
    monkeypatch.setattr(pool_estimates, "SAMPLED_VARIANTS", 100)
    first, second = cohorts(2, variants=2000, absent=0)
    # Opposite effects cancel in the pooled result, but show a reversed cohort.
    strong = pl.col("SNP") == "rs7"
    first, second = (
        f.with_columns(BETA=pl.when(strong).then(z * pl.col("SE")).otherwise("BETA"))
        for f, z in ((first, 5), (second, -5))
    )
    run(tmp_path, first, swapped(second))
    estimates = pl.read_parquet(tmp_path / "meta.estimates.parquet")
    assert estimates.filter(marker="rs7")["z"].to_list() == pytest.approx([5, -5])
    assert 80 < estimates.filter("sampled", cohort="a").height < 120
    both = estimates.filter(cohort="b").join(second, left_on="marker", right_on="SNP")
    assert np.allclose(both["beta"], both["BETA"])
    assert np.allclose(both["neg_log_10_p_value"], -np.log10(both["P"]), atol=1e-6)


def test_a_file_can_be_checked_before_any_work(tmp_path, files):
    check(Summary("a", "a.tsv"), PoolSettings())
    with pytest.raises(InputError, match="no column with a standard error"):
        check(Summary("a", A.drop("SE", "P")), PoolSettings())


def test_sizes_beyond_the_limits_are_refused(tmp_path):
    with pytest.raises(InputError, match="more than the 1,000"):
        metalloy.pool([Summary(str(k), "unread") for k in range(1001)], tmp_path / "m.tsv")
    with pytest.raises(InputError, match="Over 1,000 different variants share one position"):
        run(tmp_path, table(*(f"v 1 1 A I{k} .2 99 .1 .1 NA" for k in range(1100))))
    with pytest.raises(InputError, match="line 2: the position 3000000000 is not"):
        run(tmp_path, table("v 1 3000000000 A G .2 99 .1 .1 NA"))
    with pytest.raises(InputError, match="5,001 columns"):
        run(tmp_path, table("1 " * 5001, header="EA " * 5001))
    with pytest.raises(InputError, match="a line is longer than 2 MB"):
        run(tmp_path, table(f"v 1 1 A {'G' * 3_000_000} .2 99 .1 .1 NA"))
