"""Killed runs, full disks, closed folders, damaged chunks, and other machines."""

import os
import shutil
import signal
import subprocess

import psutil
import pytest

from metalloy import InputError, assoc, joint, pool, run
from metalloy.formats.tables import scan_table
from metalloy.jit import user_cache
from metalloy.workflow.simulation import simulate
from tests.support.workflow import (
    CHECKOUT,
    METALLOY,
    copy_study,
    metalloy,
    succeed,
    tables,
    wait_for,
    with_mounts,
    write_config,
    write_times,
)


def paused_at(config, pattern):
    """Start a run, and hold its jobs still once two files match. Returns it and its descendants."""
    run = subprocess.Popen([*METALLOY, "run", config, "--cores", "1"], stderr=subprocess.DEVNULL)
    wait_for(lambda: len(list(config.parent.glob(f"results/{pattern}"))) >= 2, run)
    descendants = psutil.Process(run.pid).children(recursive=True)
    os.killpg(descendants[0].pid, signal.SIGSTOP)
    return run, descendants


def kill_all(run, descendants):
    os.killpg(descendants[0].pid, signal.SIGKILL)
    run.kill()
    run.wait()


def is_dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_run_that_is_killed_again_and_again_resumes_to_the_same_tables(study, finished):
    results = write_config(study.parent, chunk_variants=220).parent / "results"

    # In the second chunk.
    first, descendants = paused_at(study, "logs/assoc/*")
    with pytest.raises(InputError, match=f"another run is using this folder .process {first.pid}"):
        run(study)
    kill_all(first, descendants)
    first_log = min(write_times(results, "logs/assoc/*").items(), key=lambda item: item[1][1])

    # While the cohorts' tables are written. Only the command is killed, and the rest must follow.
    second, descendants = paused_at(study, "disease/cohorts/*")
    os.killpg(descendants[0].pid, signal.SIGCONT)
    second.kill()
    second.wait()
    psutil.wait_procs(descendants, timeout=1)
    assert all(map(is_dead, descendants))
    assert first_log in write_times(results, "logs/assoc/*").items()

    # While the meta-analysis is written.
    kill_all(*paused_at(study, "disease/*meta*"))
    cohorts = write_times(results, "disease/cohorts/*")

    succeed("run", study)
    assert write_times(results, "disease/cohorts/*") == cohorts
    assert not list(results.rglob(".partial-*"))
    # That run had one chunk and two cores.
    assert tables(results).items() <= tables(finished.parent / "results").items()


def test_a_damaged_chunk_is_named_and_it_alone_is_redone(finished, tmp_path):
    config = copy_study(finished, tmp_path)
    results = config.parent / "results"
    earlier = tables(results)
    write_config(config.parent, chunk_variants=220, min_mac=20)
    succeed("run", config, "--", "--until", "assoc")
    sound, damaged = sorted(results.glob(".work/chunks/assoc/*/*"))
    content = bytearray(damaged.read_bytes())
    content[len(content) // 2] ^= 1
    damaged.write_bytes(content)

    failed = metalloy("run", config)
    assert failed.returncode == 1
    assert f"{damaged.relative_to(results)} is damaged" in failed.stderr
    assert "Traceback" not in failed.stderr and "Error in rule" not in failed.stderr
    assert tables(results) == earlier
    assert sound.exists() and not damaged.exists()

    sound_log = write_times(results, f"logs/assoc/{sound.parent.name}.0.log")
    succeed("run", config, "--", "--until", "gather")
    assert write_times(results, f"logs/assoc/{sound.parent.name}.0.log") == sound_log
    assert all(len(tables(results)[name]) < len(earlier[name]) for name in earlier if "s/" in name)


@pytest.mark.parametrize("room", ["0", "8k"])
def test_a_full_disk_is_named_and_costs_no_earlier_result(finished, tmp_path, room):
    """Without room, the run stops at once. With a little, the disk fills while a job writes."""
    config = copy_study(finished, tmp_path)
    write_config(config.parent, pool={"tau2": "reml"})
    script = """
        cd "$1"; room=$2; shift 2
        mv results/disease kept; mkdir results/disease
        mount -t tmpfs -o size=8m none results/disease
        cp -a kept/. results/disease; rm -r kept
        head -c "$room" /dev/zero > results/disease/room
        cat /dev/zero > results/disease/filler 2> /dev/null || rm results/disease/room
        "$@" run config.yaml || status=$?
        rm results/disease/filler; mkdir after; cp -a results/disease after; exit $status
    """
    failed = with_mounts(script, config.parent, room, *METALLOY)
    assert failed.returncode == 1
    assert "No space left on device" in failed.stderr and "Traceback" not in failed.stderr
    assert ("The pooling of disease failed" in failed.stderr) == (room != "0")
    assert tables(config.parent / "after") == tables(finished.parent / "results")


@pytest.mark.parametrize("closed", ["results", "results/disease/cohorts"])
def test_a_folder_that_cannot_be_written_is_named_before_any_job(finished, tmp_path, closed):
    config = copy_study(finished, tmp_path)
    write_config(config.parent, min_mac=20)
    before = write_times(config.parent / "results")
    script = 'mount --bind -o ro "$1" "$1"; shift; "$@"'
    failed = with_mounts(script, config.parent / closed, *METALLOY, "run", config)
    assert failed.returncode == 1
    assert f"{config.parent / closed}" in failed.stderr and "Read-only" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert write_times(config.parent / "results") == before


def test_another_kind_of_cpu_gives_the_same_estimates(finished, tmp_path):
    """It shares the compile cache with this one, and has none of its vector instructions."""
    data, out = finished.parent / "data", tmp_path / "{cohort}.tsv.gz"
    inputs = ["--genotypes", data / "study.pgen", "--phenotypes", data / "phenotypes.tsv"]
    model = ["--cohort-column", "site", "--trait", "disease", "--covariates", "age,sex"]
    succeed("assoc", *inputs, *model, "--out", out, env=os.environ | {"NUMBA_CPU_NAME": "generic"})
    for here in (finished.parent / "results/disease/cohorts").iterdir():
        if here.suffix == ".gz":
            ours, theirs = (scan_table(path).collect() for path in (here, tmp_path / here.name))
            assert ours["status"].equals(theirs["status"])
            assert ((ours["beta"] - theirs["beta"]) / ours["standard_error"]).abs().max() < 1e-4


def test_a_read_only_install_and_home_give_the_same_tables(finished, tmp_path):
    config = copy_study(finished, tmp_path)
    results, home = config.parent / "results", tmp_path / "home"
    home.mkdir()
    (results / "disease" / "meta.tsv.gz").unlink()
    # The run's own cache starts warm, to spare the test a compilation.
    (results / ".work/cache").mkdir(exist_ok=True)
    shutil.rmtree(results / ".work/cache/metalloy", ignore_errors=True)
    warm = os.environ.get("METALLOY_CACHE") or user_cache() / "metalloy"
    (results / ".work/cache/metalloy").symlink_to(warm)
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    script = 'for f in "$1" "$2"; do mount --bind -o ro "$f" "$f"; done; shift 2; "$@"'
    command = [*METALLOY, "run", config, "--", "--until", "pool"]
    done = with_mounts(script, home, CHECKOUT / "src", *command, env=environment)
    assert done.returncode == 0, done.stderr
    assert tables(results) == tables(finished.parent / "results")


def test_results_do_not_depend_on_threads(tmp_path):
    """On enough genotypes to make several blocks."""
    simulate(tmp_path, variants=6_000)
    inputs = tmp_path / "study.pgen", tmp_path / "phenotypes.tsv", "disease"
    for threads in (1, 3):
        out = tmp_path / str(threads) / "disease"
        settings = {"cohort_column": "site", "covariates": ["age", "sex"], "threads": threads}
        cohorts = assoc(*inputs, out / "{cohort}.tsv.gz", **settings)
        joint(*inputs, out / "joint.tsv.gz", **settings)
        pool(cohorts, out / "meta.tsv.gz", threads=threads)
    assert tables(tmp_path / "1") == tables(tmp_path / "3")
