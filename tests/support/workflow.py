"""A tiny study, and ways to run the workflow on it and to see what it did."""

import gzip
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
import yaml

from metalloy.formats.tables import scan_table
from metalloy.workflow.simulation import Site, simulate

METALLOY = [sys.executable, "-m", "metalloy"]
CHECKOUT = Path(__file__).parents[2]
# Without a configuration, Slurm's commands would look for a controller in the DNS.
NO_SLURM = {"SLURM_CONF": os.devnull}

SITES = {"Zürich 'a'": Site(400, -0.3), '$(touch pwned) "b"': Site(250, -1), "-c;{x}": Site(150, 0)}
VARIANTS = 440
CONFIG = {
    "genotypes": "data/study.pgen",
    "phenotypes": "data/phenotypes.tsv",
    "cohort_column": "site",
    "traits": {"disease": {"covariates": ["age", "sex"]}},
    "cohorts": {"bio bank": {"summaries": {"disease": "data/biobank.regenie"}}},
}


def write_study(folder, **changes):
    simulate(folder / "data", SITES, VARIANTS)
    return write_config(folder, **changes)


def write_config(folder, **changes):
    text = yaml.safe_dump(CONFIG | changes, allow_unicode=True, sort_keys=False)
    (folder / "config.yaml").write_text(text, encoding="utf-8")
    return folder / "config.yaml"


def copy_study(config, folder):
    """With its results, which stay up to date, as the files keep their times."""
    return Path(shutil.copytree(config.parent, folder / "copy")) / config.name


def metalloy(*arguments, **options):
    command = [*METALLOY, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)


def succeed(*arguments, **options):
    done = metalloy(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def tables(outdir):
    """The text of each result table."""
    found = outdir.glob("*/**/*.tsv.gz")
    texts = {str(path.relative_to(outdir)): gzip.decompress(path.read_bytes()) for path in found}
    assert texts
    return texts


def write_times(outdir, pattern="[!.]*/**/*"):
    """The inode tells a file that was replaced from one that was only touched."""
    states = {path: path.stat() for path in outdir.glob(pattern) if path.is_file()}
    return {str(path.relative_to(outdir)): (s.st_ino, s.st_mtime_ns) for path, s in states.items()}


def wait_for(condition, process, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert process.poll() is None, "The run ended first."
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def with_mounts(script, *arguments, **options):
    """Run a shell script that may mount file systems, which no other process then sees."""
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("needs a private mount namespace")
    command = [*private, "sh", "-ec", script, "sh", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)


def assert_demo_succeeded(folder):
    """Each planted effect is a hit, with about its true size, and each trait has a report."""
    planted = pl.read_csv(folder / "data" / "planted.tsv", separator="\t")
    for trait, beta, marker in planted.iter_rows():
        results = folder / "results" / trait
        hit = scan_table(results / "meta.tsv.gz").filter(marker=marker).collect().row(0, named=True)
        assert hit["p_value"] < 5e-8
        assert abs(hit["beta"] - beta) < 3 * hit["standard_error"]
        assert (results / "report.html").stat().st_size
        assert (results / "comparison.tsv.gz").stat().st_size
