"""Whole runs, through Snakemake."""

import os
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import metalloy
from metalloy import InputError
from metalloy.formats.tables import read_sidecar, scan_table
from metalloy.settings import available_threads
from tests.support import workflow
from tests.support.workflow import SITES, copy_study, tables, write_config, write_times


def test_a_run_writes_every_result_whatever_the_names(finished):
    results = finished.parent / "results"
    names = ["meta", "meta.audit", "joint", "comparison", "mixed"]
    names += ["meta.joint-cohorts", "meta.joint-cohorts.audit"]
    names += [f"cohorts/{site}" for site in SITES]
    assert set(tables(results)) == {f"disease/{name}.tsv.gz" for name in names}
    for name in ("diagnostics.tsv", "loci.tsv", "report.html"):
        assert (results / "disease" / name).stat().st_size
    assert "report.html" in (finished.parent / "stderr").read_text().rsplit(" jobs", 1)[1]
    assert not list(finished.parents[1].rglob("pwned"))
    assert {path.name for path in finished.parent.iterdir()} == {
        *("config.yaml", "data", "results", "stderr")
    }


def test_no_chunk_or_individual_value_stays_behind(finished):
    work = finished.parent / "results" / ".work"
    assert not [path for path in work.glob("chunks/**/*") if path.is_file()]
    assert not (work / "inputs").exists()


def test_a_cohort_table_is_the_one_that_assoc_writes(finished, tmp_path):
    data, site = finished.parent / "data", next(iter(SITES))
    people = pl.read_csv(data / "phenotypes.tsv", separator="\t", glob=False).filter(site=site)
    people.write_csv(tmp_path / "site.csv")
    out = tmp_path / "site.tsv.gz"
    metalloy.assoc(
        data / "study.pgen", tmp_path / "site.csv", "disease", out, covariates=["age", "sex"]
    )
    ours = scan_table(finished.parent / f"results/disease/cohorts/{site}.tsv.gz").collect()
    assert ours.equals(scan_table(out).collect())


def test_the_joint_fit_is_compared_with_a_pool_of_the_same_cohorts(finished):
    folder = finished.parent / "results" / "disease"
    assert [x["name"] for x in read_sidecar(folder / "meta.tsv.gz")["cohorts"]][-1] == "bio bank"
    meta, joint = (
        scan_table(folder / f"{name}.tsv.gz").collect() for name in ("meta.joint-cohorts", "joint")
    )
    assert meta["n"].to_list() == joint["n"].to_list()
    assert ((meta["beta"] - joint["beta"]).abs() / joint["standard_error"]).quantile(0.95) < 0.03


def test_bare_snakemake_fits_a_missing_cohort_and_refits_no_other(finished, tmp_path):
    """With another chunk size and one core, it also gets the table of the first run."""
    config = copy_study(finished, tmp_path)
    results, late = config.parent / "results", list(SITES)[1]
    table = results / f"disease/cohorts/{late}.tsv.gz"
    expected = scan_table(table).collect()
    table.unlink()
    before = write_times(results, "disease/cohorts/*.gz")
    write_config(config.parent, chunk_variants=300)
    command = [sys.executable, "-m", "snakemake", "--configfile", config, "--cores", "1"]
    command += ["--snakefile", workflow.CHECKOUT / "Snakefile"]
    environment = os.environ | workflow.NO_SLURM
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "disease/report.html" in done.stdout
    assert "joint.tsv.gz is from an earlier config" in done.stderr
    assert before.items() < write_times(results, "disease/cohorts/*.gz").items()
    assert len(list(results.glob("logs/assoc/*.1.log"))) == 1
    refitted = scan_table(table).collect()
    assert refitted["marker"].equals(expected["marker"])
    distance = (refitted["beta"] - expected["beta"]) / expected["standard_error"]
    assert np.nanmax(distance.abs()) < 1e-4


def with_a_warning(config):
    """As the pooling job would log it, beside the log of a job from an earlier config."""
    logs = config.parent / "results/logs/pool"
    with next(logs.iterdir()).open("a") as log:
        log.write("Warning: ./x: the file mixes strands.\n")
    (logs / "disease-0123.log").write_text("Warning: mended since.\n")
    return config


def test_a_run_repeats_the_warnings_of_its_jobs(finished, tmp_path):
    printed = workflow.succeed("run", with_a_warning(copy_study(finished, tmp_path))).stderr
    assert re.search("^Warning: The pooling of .*: x: the file mixes strands", printed, re.M)
    assert "mended since" not in printed


def test_a_misspelt_check_is_refused_before_any_job(study):
    biobank = workflow.CONFIG["cohorts"]["bio bank"] | {"accept": ["scal"]}
    with pytest.raises(InputError, match=r"accept\): there is no check scal"):
        metalloy.dry_run(write_config(study.parent, cohorts={"bio bank": biobank}))


def test_bare_snakemake_needs_only_the_config(finished, tmp_path):
    config = with_a_warning(copy_study(finished, tmp_path))
    command = [sys.executable, "-m", "snakemake", "--configfile", config]
    command += ["--snakefile", workflow.CHECKOUT / "Snakefile"]
    environment = os.environ | workflow.NO_SLURM
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert f"Provided cores: {available_threads()}" in done.stderr
    assert "the file mixes strands" in done.stderr


def test_a_finished_run_does_nothing_again(finished, tmp_path):
    config = copy_study(finished, tmp_path)
    before = write_times(config.parent / "results")
    assert metalloy.run(config) == config.parent / "results"
    assert write_times(config.parent / "results") == before


def test_an_error_in_the_diagnostics_fails_the_run_each_time(finished, tmp_path):
    config = copy_study(finished, tmp_path)
    with (config.parent / "results/disease/diagnostics.tsv").open("a") as diagnostics:
        diagnostics.write("bio bank\tsign\terror\tIts effects are reversed.\n")
    with pytest.raises(InputError, match="Its effects are reversed"):
        metalloy.run(config)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"genotypes": "data/absent.pgen"}, "absent.pgen: no such file"),
        ({"traits": {"disease": {"covariates": ["agee"]}}}, "agee"),
        ({"cohorts": {"x": {"summaries": {"disease": "absent.txt"}}}}, "absent.txt"),
        ({"cohorts": {"x": {"summaries": {"disease": "data/phenotypes.tsv"}}}}, "phenotypes.tsv"),
        ({"cohorts": {"Zurich 'a'": {"flip": True}}}, "Did you mean Zürich 'a'"),
        ({"cohorts": {"../x": {"summaries": {"disease": "data/biobank.regenie"}}}}, "'../x'"),
        ({"cohorts": {site: {"exclude": True} for site in SITES}}, "no cohort is left"),
        ({"traits": {"../x": {"column": "disease"}}, "cohorts": {}}, "'../x'"),
        ({"traits": {"Logs": {"column": "disease"}}, "cohorts": {}}, "would clash"),
        ({"pool": {"reference": "absent.fa"}}, "absent.fa: no such file"),
        ({"mixed": {"random_covariates": ["PC1"]}}, "PC1"),
    ],
)
def test_bad_input_ends_the_run_before_anything_is_written(study, changes, message):
    with pytest.raises(InputError, match=message):
        metalloy.run(write_config(study.parent, **changes))
    assert not (study.parent / "results").exists()


def test_a_cluster_gets_no_path_that_its_shell_would_run(finished):
    with pytest.raises(InputError, match="would misread"):
        metalloy.run(finished, profile="slurm")


def test_slurm_options_need_slurm(study, monkeypatch):
    with pytest.raises(InputError, match="Add --profile slurm"):
        metalloy.run(study, partition="short")
    monkeypatch.setenv("PATH", str(study.parent))
    with pytest.raises(InputError, match="not the name of a Slurm account"):
        metalloy.run(study, profile="slurm", account="a'; b")
    with pytest.raises(InputError, match="scontrol is not on the PATH"):
        metalloy.run(study, profile="slurm")


def test_snakemake_cannot_be_given_other_settings_than_the_checked_ones(study):
    with pytest.raises(InputError, match="Edit the config instead"):
        metalloy.run(study, snakemake_args=["--config", "min_mac=3"])


def test_a_run_on_real_data_finds_the_known_signal(shared_data, tmp_path):
    config = {
        "outdir": tmp_path,
        "genotypes": shared_data / "case-control/chr10.bed",
        "phenotypes": shared_data / "case-control/phenotypes.tsv",
        "cohort_column": "stratum",
        "traits": {"cc": {"covariates": ["PC1", "PC2"]}},
        "joint": True,
    }
    loci = pl.read_csv(metalloy.run(config) / "cc" / "loci.tsv", separator="\t")
    assert loci["marker"].to_list() == ["rs870041"]


def test_the_demo_overwrites_nothing(study):
    with pytest.raises(InputError, match="not the demo's"):
        metalloy.demo(study.parent)
    study.unlink()
    with pytest.raises(InputError, match="data exists already"):
        metalloy.demo(study.parent)
