"""The guides' commands, as a reader would paste them."""

import os
import re
import subprocess
import sysconfig

import polars as pl

from metalloy.formats.tables import scan_table
from tests.support.workflow import CHECKOUT


def follow(guide, folder):
    text = (CHECKOUT / "docs" / guide).read_text()
    script = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_split_by_site(tmp_path):
    printed = follow("guide-split-by-site.md", tmp_path)
    loci = pl.read_csv(tmp_path / "results/disease/loci.tsv", separator="\t")
    assert "snp1321" in loci["marker"]
    assert "\tsnp1321\t" in printed
    assert re.findall(r"The fit of (.*)", printed)[-1] == "disease in west"


def test_consortium(tmp_path):
    follow("guide-consortium.md", tmp_path)
    by_config, by_commands = (
        scan_table(tmp_path / folder / "meta.tsv.gz").collect()
        for folder in ("results/disease", "pooled")
    )
    assert by_config["n_cohorts"].max() == 5
    assert (by_config["beta"] - by_commands["beta"]).abs().max() < 1e-6
