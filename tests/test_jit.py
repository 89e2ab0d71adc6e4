"""The compile cache, shared by jobs that start together."""

import json
import os
import subprocess
import sys

import pytest
from scipy import stats

from tests.support.workflow import with_mounts

# Two signatures of one kernel, in either order, which numba's own cache can mix up.
JOB = """
import json, sys
from metalloy.models.tails import log_normal_tail
values = {str(z): log_normal_tail(z) for z in json.loads(sys.argv[1])}
print(json.dumps([values, sum(log_normal_tail.stats.cache_misses.values())]))
"""
EXPECTED = pytest.approx({str(z): stats.norm.logsf(z) for z in (3, 2.5)})


def run_together(cache, *cpus):
    """Each job's results, and the number of compilations in all."""
    jobs = [
        subprocess.Popen(
            [sys.executable, "-c", JOB, "[3, 2.5]" if number % 2 else "[2.5, 3]"],
            env=os.environ
            | {"METALLOY_CACHE": str(cache)}
            | ({"NUMBA_CPU_NAME": cpu} if cpu else {}),
            stdout=subprocess.PIPE,
        )
        for number, cpu in enumerate(cpus)
    ]
    results, compiled = zip(*(json.loads(job.communicate()[0]) for job in jobs), strict=True)
    assert all(result == EXPECTED for result in results)
    return sum(compiled)


def test_jobs_on_a_cold_cache_compile_once_for_each_kind_of_cpu(tmp_path):
    assert run_together(tmp_path, None, None, None, "generic", "generic", "generic") == 4
    assert len(list(tmp_path.iterdir())) == 2
    assert run_together(tmp_path, None, "generic") == 0


def test_cut_cache_files_are_replaced(tmp_path):
    run_together(tmp_path, None)
    for path in tmp_path.rglob("*.nb?"):
        os.truncate(path, 40)
    assert run_together(tmp_path, None, None) == 2


@pytest.mark.parametrize("options", ["ro", "size=4k"])
def test_a_read_only_or_full_home_costs_only_time(tmp_path, options):
    script = 'mount -t tmpfs -o "$1" none "$HOME"; shift; "$@"'
    done = with_mounts(
        script,
        *(options, sys.executable, "-c", JOB, "[3, 2.5]"),
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path)},
    )
    assert json.loads(done.stdout)[0] == EXPECTED
