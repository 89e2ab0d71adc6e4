"""Store PLINK 2's Firth fits of a simulated study: python -m scripts.reference.firth.make"""

import subprocess
import tempfile
from pathlib import Path

import polars as pl

from scripts.benchmarks.harness import Study, simulate

STORED = Path(__file__).with_name("plink2.tsv")


def rare_study(folder: Path) -> Study:
    return simulate(folder, 1500, 80, 4, case_fraction=0.1, missing=0.01, frequencies=(1e-3, 4e-3))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "fits"
        command = rare_study(Path(scratch)).plink2(out, "disease", "omit-ref")
        subprocess.run(list(map(str, command)), check=True)
        fits = pl.read_csv(f"{out}.disease.glm.logistic.hybrid", separator="\t")
        fits.select("ID", "FIRTH?", "OR", "LOG(OR)_SE").write_csv(STORED, separator="\t")
