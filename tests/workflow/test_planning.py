"""What is rerun after a change. Jobs are marked as done here, not run."""

import os
from collections import Counter
from types import SimpleNamespace

import polars as pl
import pytest
from click.testing import CliRunner

import metalloy
from metalloy.cli.main import cli
from metalloy.workflow import folder
from metalloy.workflow.config import load_config
from metalloy.workflow.session import session
from metalloy.workflow.wiring import Wiring
from tests.support.workflow import CONFIG, SITES, write_config

FIRST, SECOND, THIRD = SITES
TRAITS = {"disease": {"covariates": ["age"]}, "ldl": {"model": "linear"}}
BIOBANK = CONFIG["cohorts"]["bio bank"]


def configure(study, **changes):
    return write_config(study.parent, **{"traits": TRAITS, "joint": True} | changes)


def mark_done(config, stages=None):
    checked = load_config(config)
    with session(checked, cores=1) as plan:
        folder.begin(checked.outdir)
        for job in map(plan.jobs.get, plan.pending(checked.outdir)):
            for path in (
                (*job.outputs, *job.products) if job.stage in (stages or [job.stage]) else ()
            ):
                (checked.outdir / path).parent.mkdir(parents=True, exist_ok=True)
                (checked.outdir / path).touch()


def rerun(config):
    """The tables and reports that a run would write."""
    products = (path for job, _ in metalloy.dry_run(config).jobs for path in job.products)
    results = (path.removeprefix("./") for path in products if path.startswith("./"))
    return {path.removesuffix(".tsv.gz") for path in results if path.endswith((".gz", ".html"))}


def fits(trait, *sites):
    return {f"{trait}/cohorts/{site}" for site in sites or SITES}


def after_fits(trait):
    names = ["meta", "joint", "comparison", "report.html"]
    return {f"{trait}/{name}" for name in names + ["meta.joint-cohorts"] * (trait == "disease")}


EVERYTHING = fits("disease") | fits("ldl") | after_fits("disease") | after_fits("ldl")
OUTSIDE = {"disease/meta", "disease/report.html"}


@pytest.fixture
def done(study):
    mark_done(configure(study))
    return study


def edit_phenotypes(study, edit):
    path = study.parent / "data" / "phenotypes.tsv"
    edit(pl.read_csv(path, separator="\t", infer_schema=False)).write_csv(path, separator="\t")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, set()),
        ({"chunk_variants": 100}, set()),
        ({"min_mac": 6}, EVERYTHING),
        ({"traits": TRAITS | {"disease": {}}}, fits("disease") | after_fits("disease")),
        ({"traits": TRAITS | {"died": {}}}, fits("died") | after_fits("died")),
        ({"traits": {"disease": TRAITS["disease"]}}, set()),
        ({"report": {"locus_kb": 100}}, {"disease/report.html", "ldl/report.html"}),
        ({"cohorts": {"bio bank": BIOBANK | {"flip": True}}}, OUTSIDE),
        ({"cohorts": {"bio bank": BIOBANK | {"accept": True}}}, {"disease/report.html"}),
        (
            {"cohorts": {"bio bank": BIOBANK, FIRST: {"covariates": {"ldl": ["sex"]}}}},
            fits("ldl", FIRST) | after_fits("ldl"),
        ),
        (
            {"pool": {"tau2": "reml"}},
            (after_fits("disease") | after_fits("ldl")) - {"disease/joint", "ldl/joint"},
        ),
    ],
)
def test_a_changed_setting_reruns_what_depends_on_it(done, changes, expected):
    assert rerun(configure(done, **changes)) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("study.pvar", EVERYTHING), ("biobank.regenie", OUTSIDE), ("phenotypes.tsv", set())],
)
def test_a_file_with_a_new_time(done, name, expected):
    os.utime(done.parent / "data" / name, (0, 0))
    assert rerun(done) == expected


def test_a_changed_value_reruns_its_trait_in_its_cohort(done):
    first = pl.col("IID") == "P00001"
    changed = pl.when(first).then(pl.lit("2.5")).otherwise("ldl")
    edit_phenotypes(done, lambda people: people.with_columns(ldl=changed, PC1=pl.lit("0")))
    assert rerun(done) == fits("ldl", FIRST) | after_fits("ldl")


def test_a_new_version_reruns_everything(done, monkeypatch):
    monkeypatch.setattr("metalloy.steps.source.__version__", "99")
    monkeypatch.setattr("metalloy.workflow.jobs.__version__", "99")
    assert rerun(done) == EVERYTHING


def test_a_late_cohort_in_a_shared_file_refits_no_other(study):
    path = study.parent / "data" / "phenotypes.tsv"
    everyone = path.read_bytes()
    edit_phenotypes(study, lambda people: people.filter(pl.col("site") != THIRD))
    mark_done(configure(study))
    path.write_bytes(everyone)
    late = fits("disease", THIRD) | fits("ldl", THIRD)
    assert rerun(study) == late | after_fits("disease") | after_fits("ldl")


def test_a_deleted_result_is_made_again(done):
    (done.parent / f"results/ldl/cohorts/{SECOND}.tsv.gz").unlink()
    assert rerun(done) == fits("ldl", SECOND) | after_fits("ldl") - {"ldl/joint"}


def test_going_back_to_earlier_settings_reruns_what_was_overwritten(done):
    mark_done(configure(done, traits=TRAITS | {"disease": {}}))
    assert rerun(configure(done)) == fits("disease") | after_fits("disease")


def test_a_plan_that_never_started_costs_no_result(done):
    with session(load_config(configure(done, min_mac=9)), cores=1):
        pass
    assert rerun(configure(done)) == set()


def test_finished_chunks_are_kept_when_a_trait_is_added_meanwhile(study):
    mark_done(configure(study, chunk_variants=110, joint=False), stages=["catalogue", "assoc"])
    next(study.parent.glob("results/.work/chunks/assoc/*/2")).unlink()
    estimate = metalloy.dry_run(configure(study, joint=False, traits=TRAITS | {"died": {}}))
    runs = [(runs, job.chunks, len(job.members)) for job, runs in estimate.jobs if job.chunks]
    assert runs == [(1, 4, 6), (1, 1, 3)]


def test_cohorts_and_traits_of_one_file_share_a_pass(study):
    jobs = metalloy.dry_run(configure(study, chunk_variants=110)).jobs
    runs = Counter(job.stage for job, runs in jobs for _ in range(runs))
    assert (runs["catalogue"], runs["assoc"], runs["joint"], runs["gather"]) == (1, 4, 4, 2)


def test_a_dry_run_prints_jobs_and_estimates_and_writes_nothing(study):
    printed = CliRunner().invoke(cli, ["run", str(study), "--dry-run"]).stdout
    assert "The pooling of disease" in printed
    assert "6 jobs" in printed and "CPU hours" in printed and "GB of disk" in printed
    assert not (study.parent / "results").exists()


def test_large_inputs_get_chunks_threads_and_more_on_a_retry(study, monkeypatch):
    monkeypatch.setattr("metalloy.workflow.costs.variants", lambda source: 500_000_000)
    config = load_config(study)
    snakemake = SimpleNamespace(deployment_settings=SimpleNamespace(deployment_method=set()))
    with session(config, cores=1):
        monkeypatch.chdir(config.outdir)
        wiring = Wiring(snakemake, {"planned": True})
    (fit,) = wiring.plan.of_stage("assoc")
    assert fit.chunks > 1 and 600 < fit.cost.cpu_seconds < 1300
    job = SimpleNamespace(job=fit.key)
    assert wiring.threads(job) == 4
    assert fit.cost.memory_mb < wiring.memory_mb(job, 1) < wiring.memory_mb(job, 2)
    assert fit.cost.cpu_seconds / 4 / 60 < wiring.minutes(job, 4, 1) < wiring.minutes(job, 4, 2)
    assert not wiring.is_tiny("pool") and wiring.is_tiny("self_check")


def test_a_group_for_only_some_cohorts_is_refused_before_any_fit(study):
    config = configure(study, cohorts={"bio bank": BIOBANK | {"group": "EUR"}})
    with pytest.raises(metalloy.InputError, match="Some cohorts are in a group"):
        metalloy.dry_run(config)
