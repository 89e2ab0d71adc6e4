"""The manual's commands, as a reader would paste them."""

import gzip
import os
import re
import subprocess
import sysconfig

import numpy as np
import polars as pl

from metalloy.formats.tables import scan_table
from metalloy.workflow.simulation import Site, simulate
from tests.support.consortia import consortium
from tests.support.genotypes import random_sites, sample_ids, write_bed
from tests.support.workflow import CHECKOUT


def blocks(page, language="sh"):
    text = (CHECKOUT / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def follow(guide, folder):
    return paste("".join(blocks(f"docs/{guide}")), folder)


def paste(script, folder):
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


def test_the_steps_in_the_readme(tmp_path):
    rng = np.random.default_rng(0)
    write_bed(tmp_path / "site.bed", random_sites(20, 200))
    people = {name: rng.integers(2, size=200) for name in ("disease", "sex")}
    people |= {name: rng.normal(size=200) for name in ("age", "PC1")}
    pl.DataFrame({"IID": sample_ids(200), **people}).write_csv(
        tmp_path / "site.tsv", separator="\t"
    )
    bim = [line.split() for line in (tmp_path / "site.bim").read_text().splitlines()]
    lines = ["CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ N TEST BETA SE CHISQ LOG10P EXTRA"]
    lines += [
        f"{c} {p} {i} {ref} {alt} 0.3 900 ADD 0.1 0.1 1 0.4985 NA" for c, i, _, p, alt, ref in bim
    ]
    (tmp_path / "other.regenie.gz").write_bytes(gzip.compress("\n".join([*lines, ""]).encode()))
    [steps] = (block for block in blocks("README.md") if "metalloy assoc" in block)
    paste(steps, tmp_path)
    assert scan_table(tmp_path / "meta.tsv.gz").collect()["n_cohorts"].max() == 2
    assert (tmp_path / "report.html").exists()


def test_moving_from_metal(tmp_path):
    dgi, fusion, sardinia = consortium(0, 3, 200, signals=0, sizes=[1500, 1200, 4106]).values()
    dgi.write_csv(tmp_path / "dgi.txt", separator="\t")
    (tmp_path / "fusion.txt.gz").write_bytes(
        gzip.compress(fusion.write_csv(separator=" ").encode())
    )
    sardinia.drop("n").write_csv(tmp_path / "sardinia.tbl", separator="\t")
    (tmp_path / "script.txt").write_text(
        "SCHEME STDERR\nMARKER marker\nALLELE effect_allele other_allele\n"
        "EFFECT beta\nSTDERR standard_error\n"
        "PROCESS dgi.txt\nPROCESS fusion.txt.gz\nPROCESS sardinia.tbl\nANALYZE\n"
    )
    follow("metal.md", tmp_path)
    by_script = pl.read_csv(tmp_path / "METAANALYSIS1.TBL", separator="\t")
    by_pool = scan_table(tmp_path / "glucose.tsv.gz").collect()
    both = by_pool.join(by_script, left_on="marker", right_on="MarkerName")
    assert len(both) == len(by_pool) == len(by_script)
    sign = np.where(both["effect_allele"].str.to_lowercase() == both["Allele1"], 1, -1)
    np.testing.assert_allclose(both["beta"] * sign, both["Effect"], atol=1e-4)
    assert by_pool["n"].max() == 1500 + 1200 + 4106
    assert (tmp_path / "report.html").exists()


def test_the_python_example(tmp_path, monkeypatch, capsys):
    """On a smaller study than the demo's."""
    simulate(tmp_path / "example/data", {"north": Site(400, -0.3), "east": Site(300, -1)}, 440)
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks("docs/python.md", "python")), {})
    assert "['east', 'north', 'biobank']" in capsys.readouterr().out
    assert (tmp_path / "out/report.html").exists()
