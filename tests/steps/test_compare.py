import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy import stats

import metalloy
from metalloy.cli.main import cli
from metalloy.formats.tables import read_sidecar, scan_table, write_table
from metalloy.report.comparison import side_by_side
from tests.support.consortia import consortium


@pytest.fixture(scope="module")
def results():
    """A joint table, and a meta table that is off by known amounts at rare variants."""
    joint = consortium(1, 1, variants=600, sizes=[2000])["cohort0"].with_columns(
        neg_log_10_p_value=-pl.col("p_value").log10(), status=pl.lit("ok")
    )
    rare = (pl.col("effect_allele_frequency") - 0.5).abs() > 0.5 - 99.5 / 4000
    meta = joint.drop("status").with_columns(
        pl.col("beta") + 0.01 * pl.col("standard_error"),
        pl.col("standard_error") * 1.01,
        ivw_beta=pl.col("beta") - rare * pl.col("standard_error"),
        ivw_standard_error="standard_error",
        score_p_value=pl.col("p_value") / pl.when(rare).then(100).otherwise(1),
    )
    return meta, joint


def test_table_summary_and_plots(results, tmp_path):
    meta, joint = results
    lone = joint.filter(pl.col("p_value") < 5e-8)["marker"][0]
    weak = pl.when(pl.col("marker") == lone).then(7.0).otherwise("neg_log_10_p_value")
    meta = meta.with_columns(neg_log_10_p_value=weak)
    write_table(meta[3:], tmp_path / "meta.tsv.gz")
    write_table(joint[:-2], tmp_path / "joint.tsv.gz")
    out = tmp_path / "comparison.tsv.gz"
    paths = [str(tmp_path / f"{name}.tsv.gz") for name in ("meta", "joint")]
    assert CliRunner().invoke(cli, ["compare", *paths, "--out", str(out)]).exit_code == 0

    table, summary = scan_table(out).collect(), read_sidecar(out)["summary"]
    assert sorted(table["marker"]) == sorted(joint["marker"])
    np.testing.assert_allclose(table["distance"].drop_nulls(), 0.01, atol=1e-5)
    assert (summary["tested_by_meta_only"], summary["tested_by_joint_only"]) == (2, 3)
    assert [hit["marker"] for hit in summary["hits_of_one_only"]] == [lone]
    rows = {(row["method"], row["mac"]): row for row in summary["agreement"]}
    ours, theirs = (frame["neg_log_10_p_value"][3:-2].to_numpy() for frame in (meta, joint))
    curve = rows["curve", "all"]
    assert curve["log_p_correlation"] == pytest.approx(stats.pearsonr(ours, theirs)[0])
    assert curve["log_p_difference_largest"] == pytest.approx(abs(ours - theirs).max())
    assert curve["relative_efficiency"] == pytest.approx(1 / 1.01**2)
    assert (curve["hits_of_method_only"], curve["hits_of_joint_only"]) == (0, 1)
    for bin_, off in (("20-99", 1), ("100-399", 0)):
        assert rows["inverse variance", bin_]["distance_95th"] == pytest.approx(off, abs=1e-5)
        assert rows["plain score", bin_]["log_p_difference_95th"] == pytest.approx(
            2 * off, abs=1e-5
        )
    written = {path.name.removeprefix("comparison") for path in tmp_path.glob("comparison*")}
    assert written == {".tsv.gz", ".tsv.gz.tbi", ".tsv.gz.json", ".summary.tsv", ".png", ".pdf"}
    assert not list(tmp_path.glob(".*"))


def test_swapped_alleles_are_aligned_and_mirrored_indels_stay_apart(results):
    meta, joint = (
        frame[:3].with_columns(
            base_pair_location=pl.Series([5, 9, 9]),
            effect_allele=pl.Series(["A", "T", "TG"]),
            other_allele=pl.Series(["G", "TG", "T"]),
        )
        for frame in results
    )
    swapped = joint[:1].with_columns(
        -pl.col("beta"),
        effect_allele="other_allele",
        other_allele="effect_allele",
        effect_allele_frequency=1 - pl.col("effect_allele_frequency"),
    )
    table = side_by_side(meta, pl.concat([swapped, joint[1:]]))
    np.testing.assert_allclose(table["joint_beta"], joint["beta"])
    np.testing.assert_allclose(table["effect_allele_frequency"], joint["effect_allele_frequency"])
    table = side_by_side(meta[1:2], joint[1:])
    assert table["meta_beta"].is_null().to_list() == [False, True]


@pytest.mark.parametrize(("chromosome", "position"), [("1", 0), ("0", 0), ("0", 7)])
def test_unplaced_variants_are_paired_by_id(results, tmp_path, chromosome, position):
    """With equal alleles, which is all else they have. Pooling places the ID that names a place."""
    joint = results[1][:6].with_columns(
        chromosome=pl.lit(chromosome),
        base_pair_location=position,
        marker=pl.Series(["c", "a", "b", "2:500:A:G", ".", "."]),
        effect_allele=pl.lit("A"),
        other_allele=pl.lit("G"),
    )
    summary = joint.select("chromosome", "base_pair_location", "marker", "standard_error", "n")
    swapped = summary.with_columns(ea=pl.lit("G"), nea=pl.lit("A"), beta=-joint["beta"])
    metalloy.pool([swapped], tmp_path / "meta.tsv.gz")
    found = metalloy.compare(tmp_path / "meta.tsv.gz", joint, tmp_path / "out.tsv.gz")
    assert (found["variants"], found["tested_by_both"]) == (6, 4)
    table = scan_table(tmp_path / "out.tsv.gz").collect()
    np.testing.assert_allclose(table["distance"].drop_nulls(), 0, atol=1e-5)
    assert table["base_pair_location"].to_list() == [500, *[None] * 5]


def test_pandas_frames_and_empty_results(results, tmp_path):
    meta, joint = (frame[:0].to_pandas() for frame in results)
    assert metalloy.compare(meta, joint, tmp_path / "out.tsv")["variants"] == 0
    assert (tmp_path / "out.tsv").read_text().startswith("chromosome\t")


def test_wrong_inputs_are_refused_and_leave_nothing(results, tmp_path):
    meta, joint = results
    with pytest.raises(metalloy.InputError, match=r"lacks ivw_beta.*metalloy pool"):
        metalloy.compare(joint, meta, tmp_path / "out.tsv.gz")
    with pytest.raises(metalloy.InputError, match="no variant in common"):
        metalloy.compare(meta[:5], joint[5:9], tmp_path / "out.tsv.gz")
    with pytest.raises(metalloy.InputError, match="is also an input"):
        metalloy.compare(meta, tmp_path / "out.tsv.gz", tmp_path / "out.tsv.gz")
    assert not list(tmp_path.iterdir())
