"""Logistic fits from BGEN and from bgzipped VCF dosages, beside plink2's import plus --glm.

Run as `python -m scripts.benchmarks.formats`.
"""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pgenlib

from metalloy.formats.genotypes import open_genotypes
from scripts.benchmarks.harness import Study, compare, measure, simulate

SAMPLES, VARIANTS, COVARIATES = 10_000, 40_000, 12


def impute(study: Study) -> Path:
    """Blur half of the calls into dosages of three decimals, and return the .pgen's prefix."""
    prefix = study.bed.with_name("imputed")
    for suffix in (".bim", ".fam"):
        shutil.copy(study.bed.with_suffix(suffix), prefix.with_suffix(suffix))
    rng = np.random.default_rng(2)
    data = open_genotypes(study.bed)
    catalogue, reader = data.catalogue(), data.reader()
    target = os.fsencode(prefix.with_suffix(".pgen"))
    with pgenlib.PgenWriter(target, SAMPLES, len(catalogue), dosage_present=True) as writer:
        for rows in catalogue.iter_slices(200):
            calls = reader.read(rows).genotypes
            doubt = np.maximum(2 * rng.random(calls.shape, np.float32) - 1, 0) ** 4 / 2
            mean = calls.mean(axis=1, keepdims=True, dtype=np.float32)
            writer.append_dosages_batch((calls + doubt * (mean - calls)).round(3))
    return prefix


@click.command()
@click.option("--scale", default=1.0, help="Multiplies the number of variants.")
@click.option("--threads", default=2)
def main(scale: float, threads: int) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        study = simulate(folder, SAMPLES, round(VARIANTS * scale), COVARIATES)
        prefix = impute(study)
        export = ["plink2", "--bpfile", prefix, "--threads", threads, "--out", prefix, "--export"]
        measure([*export, "bgen-1.2", "bits=8", "ref-first"])
        measure([*export, "vcf", "bgz", "vcf-dosage=DS-force", "id-paste=iid"])
        bgen, vcf = prefix.with_suffix(".bgen"), prefix.with_suffix(".vcf.gz")
        jobs = [
            ("BGEN", bgen, ["--bgen", bgen, "ref-first", "--sample", f"{prefix}.sample"], 4),
            ("bgzipped VCF", vcf, ["--vcf", vcf, "dosage=DS", "--double-id"], 2),
        ]
        for label, path, source, target in jobs:
            options = ("--trait", "disease")
            ours = study._replace(bed=path).assoc(folder / "out.tsv.gz", *options, threads=threads)
            # Given such a file in place of --bfile, plink2 imports it and then runs --glm.
            program, _, _, *rest = study.plink2(folder / "peer", "disease", threads=threads)
            compare(f"Logistic from {label}", ours, [program, *source, *rest], target)


if __name__ == "__main__":
    main()
