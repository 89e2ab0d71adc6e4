"""From `pool` to the report, as users run it."""

import re
import shlex

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from statsmodels.stats.meta_analysis import combine_effects

import metalloy
from metalloy.cli.main import cli
from metalloy.formats.tables import scan_table
from metalloy.models.tails import normal_neg_log10_p
from metalloy.report import page
from metalloy.settings.pool import PoolSettings, SummarySettings
from metalloy.settings.report import ReportSettings
from tests.support.consortia import consortium, pooled
from tests.support.fitted import analysed

QUICK = ReportSettings(locus_plots=0)
GLUCOSE = ("DGI_three_regions.txt", "MAGIC_FUSION_Results.txt.gz", "magic_SARDINIA.tbl")


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)))


def sheet(path):
    return pl.read_csv(path, separator="\t", null_values="NA", schema_overrides={"p_value": str})


def faults(findings):
    return {(f.cohort, f.check): f.severity for f in findings if f.severity != "ok"}


@pytest.fixture(scope="module")
def tables():
    return consortium(1, 4, variants=1500, signals=6, sizes=[9000, 5000, 6000, 7000], strength=14)


def test_a_fault_fails_the_report_and_its_advice_mends_it(tables, tmp_path):
    """The faulty file also has its alleles the other way round, which alone is no fault."""
    faulty = tables["cohort2"].with_columns(
        pl.col("beta", "standard_error") * 10,
        effect_allele="other_allele",
        other_allele="effect_allele",
        effect_allele_frequency=1 - pl.col("effect_allele_frequency"),
    )
    files = [tmp_path / f"{name} o'k.tsv" for name in tables]
    for path, table in zip(files, (tables | {"cohort2": faulty}).values(), strict=True):
        table.write_csv(path, separator="\t")
    meta = tmp_path / "meta.tsv.gz"
    assert run("pool", *files, "--out", meta).exit_code == 0

    failed = run("report", meta, "--locus-plots", 2)
    assert failed.exit_code == 1
    diagnostics = sheet(tmp_path / "diagnostics.tsv")
    assert diagnostics.columns == ["cohort", "check", "severity", "message"]
    errors = diagnostics.filter(pl.col("severity") != "ok")
    assert errors[:, :3].rows() == [("cohort2 o'k", check, "error") for check in ("sign", "scale")]
    assert all(message in failed.output for message in errors["message"])
    assert "Do not use these results" in (tmp_path / "report.html").read_text()
    assert run("verdict", tmp_path / "diagnostics.tsv").output == failed.output
    plots = ("manhattan", "qq", "locus_1", "locus_2")
    expected = {f"{name}.{kind}" for name in plots for kind in ("png", "pdf")}
    assert {path.name for path in (tmp_path / "plots").iterdir()} == expected

    def advised(pattern):
        return [word for text in re.findall(pattern, failed.output) for word in shlex.split(text)]

    accepts = advised(r"\(report (--accept .*?)\)")
    assert run("report", meta, *accepts, "--locus-plots", 0).exit_code == 0
    assert not list((tmp_path / "plots").glob("locus*"))
    mends = advised(r"\(pool (--(?:flip|rescale) .*?)\)")
    assert run("pool", *files, *mends, "--out", meta).exit_code == 0
    assert faults(metalloy.write_report(meta, settings=QUICK)) == {}
    assert "were reversed in sign" in (tmp_path / "report.html").read_text()


def test_loci_and_leave_one_out(tables, tmp_path):
    """Each signal gets a weaker twin 400 kb on, and a user's ID looks like a formula."""
    twins = {
        name: pl.concat([table, twin]).with_columns(marker="=" + pl.col("marker"))
        for name, table in tables.items()
        for twin in [
            table.filter(pl.col("p_value") < 1e-3).with_columns(
                pl.col("base_pair_location") + 400_000, pl.col("beta") * 0.8, marker=pl.lit("twin")
            )
        ]
    }
    meta = pooled(twins, tmp_path)
    hits = scan_table(meta).filter(pl.col("neg_log_10_p_value") >= -np.log10(5e-8)).collect()
    metalloy.write_report(meta, tmp_path / "out", settings=QUICK)
    loci = sheet(tmp_path / "out" / "loci.tsv")
    assert (loci.height, loci["n_hits"].sum()) == (6, hits.height)
    assert (loci["end"] - loci["start"]).to_list() == [400_000] * 6
    assert loci["neg_log_10_p_value"].is_sorted(descending=True)
    assert loci["marker"].str.starts_with("'=rs").all()
    for locus in loci.iter_rows(named=True):
        rows = pl.concat(
            table.filter(marker=locus["marker"][2:]).with_columns(cohort=pl.lit(name))
            for name, table in tables.items()
        )
        left = {}
        for name in rows["cohort"]:
            beta, error = (
                rows.filter(pl.col("cohort") != name)["beta", "standard_error"].to_numpy().T
            )
            fit = combine_effects(beta, error**2)
            left[name] = normal_neg_log10_p(fit.mean_effect_fe / fit.sd_eff_w_fe)
        assert locus["leave_one_out_cohort"] == min(left, key=left.get)
        assert locus["leave_one_out_neg_log_10_p_value"] == pytest.approx(min(left.values()), 1e-5)

    metalloy.write_report(meta, settings=ReportSettings(locus_kb=399, locus_plots=0))
    assert sheet(tmp_path / "loci.tsv").height == hits.height


@pytest.mark.parametrize(
    "options", [{}, {"genomic_control": "both"}, {"scheme": "sample_size"}], ids=str
)
def test_leave_one_out_is_that_of_pool(options, tmp_path):
    _, files = analysed(tmp_path, "cox")
    meta = tmp_path / "meta.tsv.gz"
    metalloy.pool(files, meta, threads=1, leave_one_out=True, **options)
    settings = ReportSettings(significance=1e-3, locus_plots=0)
    metalloy.write_report(meta, settings=settings)
    locus = sheet(tmp_path / "loci.tsv").row(0, named=True)
    lead = scan_table(meta).filter(marker=locus["marker"]).collect()
    expected = lead[f"without_{locus['leave_one_out_cohort']}_p_value"].item()
    assert locus["leave_one_out_neg_log_10_p_value"] == pytest.approx(-np.log10(expected), 1e-5)


def test_z_scores_without_positions(tables, tmp_path):
    bare = {
        name: table.select(
            "marker",
            "effect_allele",
            "other_allele",
            "n",
            z=pl.col("beta") / pl.col("standard_error"),
        )
        for name, table in tables.items()
    }
    bare["cohort1"] = bare["cohort1"].with_columns(-pl.col("z"))
    meta = pooled(bare, tmp_path, PoolSettings(scheme="sample_size"))
    findings = metalloy.write_report(meta, settings=ReportSettings(locus_plots=1), fail=False)
    assert faults(findings) == {("cohort1", "sign"): "error"}
    assert sheet(tmp_path / "loci.tsv")["leave_one_out_neg_log_10_p_value"].is_finite().all()
    assert "weights by sample size" in (tmp_path / "report.html").read_text()


def test_the_page_keeps_to_its_size_and_says_what_it_left_out(tables, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "LOCUS_BYTES", 1200)
    settings = PoolSettings(genomic_control="both", tau2="reml", min_maf=0.01)
    meta = pooled(tables, tmp_path, settings, cohort3=SummarySettings(exclude=True))
    assert faults(metalloy.write_report(meta, settings=QUICK)) == {}
    text = (tmp_path / "report.html").read_text()
    assert re.search("only the strongest [1-5] have plots", text)
    for phrase in ("again after pooling", "restricted maximum", "below 0.01", "excluded cohort3"):
        assert phrase in text
    assert str(tmp_path) not in text


def test_an_empty_result_is_not_called_clean(tables, tmp_path):
    findings = metalloy.write_report(pooled(tables, tmp_path, PoolSettings(min_n=1e9)))
    assert faults(findings) == {(name, "dropped_rows"): "warning" for name in tables}


def test_bad_input_is_named_and_nothing_is_written(tables, tmp_path):
    meta, out = pooled(tables, tmp_path), tmp_path / "out"

    def refusal(*arguments):
        result = run("report", *arguments, "--outdir", out)
        assert result.exit_code == 1
        assert not out.exists()
        return result.output

    assert "The cohorts are cohort0" in refusal(meta, "--accept", "cohort1:sing")
    assert "between 0 and 1" in refusal(meta, "--significance", 8)
    assert "`metalloy compare`" in refusal(meta, "--comparison", meta)
    assert "absent.tsv.gz" in refusal(tmp_path / "absent.tsv.gz")
    assert "lacks" in refusal(tmp_path / "meta.audit.tsv.gz")
    (tmp_path / "meta.estimates.parquet").write_bytes(b"PAR1")
    assert "meta.estimates.parquet: cannot be read" in refusal(meta)
    (tmp_path / "meta.estimates.parquet").unlink()
    assert "meta.estimates.parquet: missing" in refusal(meta)


def test_the_glucose_cohort_in_other_units_is_named(shared_data, tmp_path):
    files, meta = [shared_data / "glucose" / name for name in GLUCOSE], tmp_path / "m.tsv"
    assert run("pool", *files, "--n", "magic_SARDINIA=4106", "--out", meta).exit_code == 0
    findings = metalloy.write_report(meta, settings=QUICK, fail=False)
    scales = [
        float(re.search(r"SD of (\d\.\d+)", f.message)[1]) for f in findings if f.check == "scale"
    ]
    assert scales == pytest.approx([1.00, 0.40, 1.24], abs=0.03)
    errors = [key for key, severity in faults(findings).items() if severity == "error"]
    assert errors == [("MAGIC_FUSION_Results", "scale")]


@pytest.mark.parametrize("culprit", ["DGI_three_regions", "MAGIC_FUSION_Results", "magic_SARDINIA"])
def test_three_regions_suffice_to_suspect_a_reversed_glucose_cohort(culprit, shared_data, tmp_path):
    files, meta = [shared_data / "glucose" / name for name in GLUCOSE], tmp_path / "m.tsv"
    options = ["--n", "magic_SARDINIA=4106", "--flip", culprit]
    assert run("pool", *files, *options, "--out", meta).exit_code == 0
    found = faults(metalloy.write_report(meta, settings=QUICK, fail=False))
    assert [cohort for cohort, check in found if check == "sign"] == [culprit]
