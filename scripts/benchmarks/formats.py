"""Logistic fits from BGEN and from bgzipped VCF dosages, beside plink2's import plus --glm.

Run as `python -m scripts.benchmarks.formats`.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from scripts.benchmarks.harness import compare, imputed, measure, simulate

SAMPLES, VARIANTS, COVARIATES = 10_000, 40_000, 12


@click.command()
@click.option("--scale", default=1.0, help="Multiplies the number of variants.")
@click.option("--threads", default=2)
def main(scale: float, threads: int) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        study = simulate(folder, SAMPLES, round(VARIANTS * scale), COVARIATES)
        prefix = imputed(study).bed.with_suffix("")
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
