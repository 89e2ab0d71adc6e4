"""Write the cohorts' estimates here, and what metafor and PLINK 1.9 make of them.

Run as `python -m scripts.reference.pooling.make`, with R, metafor and plink1.9 installed.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import norm

HERE = Path(__file__).parent
VARIANTS, COHORTS = 40, 6


def estimates() -> pl.DataFrame:
    """From no heterogeneity to much, with unequal errors, absent rows and swapped alleles."""
    rng = np.random.default_rng(5)
    variant, cohort = np.divmod(np.arange(VARIANTS * COHORTS), COHORTS)
    error = 0.05 * rng.lognormal(0, 0.6, len(variant))
    spread = np.resize([0, 0.03, 0.1, 0.5], VARIANTS)[variant]
    beta = rng.normal(0, 0.1, VARIANTS)[variant] + rng.normal(0, np.hypot(error, spread))
    swap = (rng.random(len(variant)) < 0.3) & (cohort > 0)
    table = pl.DataFrame(
        {
            "cohort": cohort,
            "SNP": [f"rs{v + 1}" for v in variant],
            "CHR": 1,
            "BP": 100 * (variant + 1),
            "A1": np.where(swap, "G", "A"),
            "A2": np.where(swap, "A", "G"),
            "BETA": np.where(swap, -beta, beta).round(5),
            "SE": error.round(5),
            "N": (10 / error**2).round(),
        }
    )
    return table.filter((cohort % 3 == 0) | (rng.random(len(variant)) > 0.3))


def plink(table: pl.DataFrame, folder: Path) -> pl.DataFrame:
    table = table.with_columns(P=2 * norm.sf((table["BETA"] / table["SE"]).abs()), NMISS="N")
    files = [folder / f"{k}.txt" for k in range(COHORTS)]
    for k, file in enumerate(files):
        table.filter(cohort=k).write_csv(file, separator="\t")
    options = ["+", "qt", "weighted-z", "--out", folder / "out"]
    subprocess.run(["plink1.9", "--meta-analysis", *files, *options], check=True)
    header, *rows = map(str.split, (folder / "out.meta").read_text().splitlines())
    return pl.DataFrame(rows, schema=header, orient="row")


if __name__ == "__main__":
    table = estimates()
    table.write_csv(HERE / "estimates.tsv", separator="\t")
    subprocess.run(["Rscript", "metafor.R"], cwd=HERE, check=True)
    with tempfile.TemporaryDirectory() as scratch:
        plink(table, Path(scratch)).write_csv(HERE / "plink.tsv", separator="\t")
