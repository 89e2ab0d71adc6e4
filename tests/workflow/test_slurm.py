"""Runs through a real Slurm: python -m scripts.slurm_cluster pytest -m slurm"""

import os
import subprocess

import pytest

from metalloy.workflow import cluster
from scripts.slurm_cluster import MARKER
from tests.support.workflow import (
    METALLOY,
    assert_demo_succeeded,
    succeed,
    tables,
    wait_for,
    write_study,
)

needs_cluster = pytest.mark.skipif(MARKER not in os.environ, reason="needs scripts.slurm_cluster")


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def queue(states):
    """Our jobs by ID: rule and wildcards, memory, time limit, state and account."""
    rows = slurm("squeue", "-h", f"--states={states}", "-o", "%i|%k|%m|%l|%T|%a").splitlines()
    return {int(row.split("|")[0]): row.split("|")[1:] for row in rows if "|rule_" in row}


def stub(folder, name, output):
    (folder / name).write_text(f"#!/bin/sh\ncat <<END\n{output}\nEND\n")
    (folder / name).chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


@pytest.mark.slurm
@needs_cluster
def test_the_demo_gives_the_local_result_although_jobs_are_cancelled_and_pre_empted(tmp_path):
    succeed("demo", tmp_path / "local")
    earlier = queue("all")
    # The test cluster keeps no accounts, and the plugin would refuse one that it cannot look up.
    environment = os.environ | {"PATH": stub(tmp_path, "sacctmgr", "0123")}
    command = [*METALLOY, "demo", tmp_path / "on slurm", "--profile", "slurm", "--cores", "2"]
    command += ["--account", "0123", "--partition", "main"]
    with subprocess.Popen(command, env=environment) as run:
        cancelled = min(wait_for(lambda: queue("running"), run))
        slurm("scancel", str(cancelled))
        pre_empted = min(wait_for(lambda: queue("running").keys() - {cancelled}, run))
        slurm("sbatch", "-p", "urgent", "--exclusive", "-o", os.devnull, "--wait", "--wrap", "true")
        assert run.wait(timeout=900) == 0

    assert_demo_succeeded(tmp_path / "on slurm")
    assert tables(tmp_path / "on slurm/results") == tables(tmp_path / "local/results")
    jobs = {number: job for number, job in queue("all").items() if number not in earlier}
    assert (jobs[cancelled][3], jobs[pre_empted][3]) == ("CANCELLED", "PREEMPTED")
    assert {job[0].split("_")[1] for job in jobs.values()} == {"assoc", "joint"}
    assert {job[4] for job in jobs.values()} == {"0123"}
    first, retry, *_ = (job for _, job in sorted(jobs.items()) if job[0] == jobs[cancelled][0])
    assert megabytes(retry[1]) > megabytes(first[1])
    assert int(retry[2].split(":")[0]) > int(first[2].split(":")[0])


def megabytes(text):
    return float(text[:-1]) * {"M": 1, "G": 1024}[text[-1]]


@pytest.mark.slurm
@needs_cluster
def test_a_resumed_run_cancels_the_jobs_of_the_killed_one_and_no_others(tmp_path):
    config = write_study(tmp_path)
    command = ["run", config, "--profile", "slurm", "--cores", "2"]
    other = slurm("sbatch", "--parsable", "--exclusive", "-o", os.devnull, "--wrap", "sleep 900")
    with subprocess.Popen([*METALLOY, *command]) as killed:
        (left,) = wait_for(lambda: queue("pending"), killed)
        killed.kill()
    with subprocess.Popen([*METALLOY, *command]) as resumed:
        wait_for(lambda: queue("pending").keys() - {left}, resumed)
        assert left in queue("cancelled")
        assert slurm("squeue", "-h", "-j", other.strip(), "-o", "%T").strip() == "RUNNING"
        slurm("scancel", other.strip())
        assert resumed.wait(timeout=900) == 0
    assert (tmp_path / "results/disease/report.html").exists()


def test_a_cluster_that_soon_forgets_its_jobs_is_polled_by_sacct(tmp_path, monkeypatch):
    stub(tmp_path, "sacct", "1|CANCELLED by 1000\n2|PREEMPTED\n3|RUNNING")
    monkeypatch.setenv("PATH", stub(tmp_path, "scontrol", "MinJobAge = 300 sec"))
    assert "sacct" not in cluster.slurm_arguments(None, None)
    stub(tmp_path, "scontrol", "MinJobAge = 60 sec")
    assert "sacct" in cluster.slurm_arguments(None, None)
    seen = subprocess.check_output(["sacct"], env=os.environ | cluster.slurm_environment())
    assert seen == b"1|CANCELLED\n2|CANCELLED\n3|RUNNING\n"
