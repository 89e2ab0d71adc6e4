"""Store PLINK 2's fits in each stratum of the `for.exercise` data of snpStats (David Clayton).

python -m scripts.reference.association.make FOLDER, which holds chr10.bed and phenotypes.tsv.
Rows follow the .bim file, and are empty where PLINK 2 reports no ordinary fit.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

STORED = Path(__file__).with_name("plink2.parquet")
STRATA = ("CEU", "JPT+CHB")


def plink2_fits(folder: Path, stratum: str, scratch: Path) -> pl.DataFrame:
    phenotypes, out = scratch / "phenotypes.tsv", scratch / "fits"
    table = pl.read_csv(folder / "phenotypes.tsv", separator="\t", infer_schema=False)
    table.filter(stratum=stratum).drop("stratum").write_csv(phenotypes, separator="\t")
    inputs = ["--bfile", folder / "chr10", "--pheno", phenotypes, "--covar", phenotypes]
    model = ["--1", "--pheno-name", "cc", "--covar-name", "PC1,PC2"]
    glm = ["--glm", "hide-covar", "omit-ref", "cols=+beta", "--covar-variance-standardize"]
    subprocess.run(list(map(str, ["plink2", *inputs, *model, *glm, "--out", out])), check=True)
    fits = pl.read_csv(f"{out}.cc.glm.logistic.hybrid", separator="\t", null_values="NA")
    ordinary = (pl.col("FIRTH?") == "N") & (pl.col("ERRCODE") == ".")
    return fits.select(
        stratum=pl.lit(stratum),
        n=pl.col("OBS_CT").cast(pl.Int16),
        beta=pl.when(ordinary).then("BETA").cast(pl.Float32),
        standard_error=pl.when(ordinary).then("SE").cast(pl.Float32),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        strata = [plink2_fits(Path(sys.argv[1]), stratum, Path(scratch)) for stratum in STRATA]
    pl.concat(strata).write_parquet(STORED, compression_level=19)
