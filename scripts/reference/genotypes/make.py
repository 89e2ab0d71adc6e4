"""Store small files written by PLINK 2 and by the bgen package, with their own readings of them.

Run as `python -m scripts.reference.genotypes.make`; it needs plink2 and `pip install bgen`.
"""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from bgen import BgenReader, BgenWriter

from tests.support.genotypes import random_sites, record, sample_ids, vcf_lines, write_vcf

HERE = Path(__file__).parent
SAMPLES = 22


def plink2(out: str, *arguments: object) -> None:
    subprocess.run(["plink2", "--silent", *map(str, arguments), "--out", HERE / out], check=True)
    (HERE / f"{out}.log").unlink()


def dosages(scratch: Path, random: np.random.Generator) -> None:
    """Autosomal and X dosages with missing values. Every other sample is a haploid male."""
    lines = []
    for number in range(12):
        on_x = number >= 8
        cells = []
        for sample in range(SAMPLES):
            ploidy = 1 if on_x and sample % 2 == 0 else 2
            dosage = round(random.beta(0.3, 0.5) * ploidy, 3) if random.random() > 0.1 else "."
            cells.append(f"{'/'.join('.' * ploidy)}:{dosage}")
        place = {"chromosome": "X" if on_x else "1", "position": 5_000_000 + number}
        lines.append(record(" ".join(cells), "GT:DS", **place))
    source = write_vcf(scratch / "dosages.vcf", lines)
    sexes = (f"{iid}\t{1 + number % 2}\n" for number, iid in enumerate(sample_ids(SAMPLES)))
    (scratch / "sex.psam").write_text("#IID\tSEX\n" + "".join(sexes))
    plink2("dosages", "--vcf", source, "dosage=DS", "--psam", scratch / "sex.psam", "--make-pgen")
    export = ["--pfile", HERE / "dosages", "--export"]
    plink2("dosages", *export, "A-transpose")
    plink2("ref_first", *export, "bgen-1.3", "ref-first")
    plink2("ref_last", *export, "bgen-1.2", "bits=8")
    for name in ("DS", "GP"):
        plink2(name, *export, "vcf", f"vcf-dosage={name}")
    plink2("DS", *export, "bcf", "vcf-dosage=DS")


def multiallelic(scratch: Path) -> None:
    source = write_vcf(scratch / "calls.vcf", vcf_lines(random_sites(12, SAMPLES, most_alleles=4)))
    plink2("multiallelic", "--vcf", source, "--make-pgen", "vzs")


def probabilities(random: np.random.Generator) -> None:
    """Three alleles at odd bit depths, and the probabilities that the package reads back."""
    path = HERE / "probabilities.bgen"
    with BgenWriter(path, SAMPLES, samples=sample_ids(SAMPLES)) as file:
        for bits in (3, 8, 11, 16, 23, 32):
            values = random.dirichlet(np.ones(6), SAMPLES)
            file.add_variant("v", f"v{bits}", "1", bits, ["A", "C", "G"], values, bit_depth=bits)
    path.with_suffix(".bgen.bgi").unlink()
    with BgenReader(path) as file:
        read = np.concatenate([variant.probabilities for variant in file])
    np.savetxt(HERE / "probabilities.txt", read, fmt="%.7f")


if __name__ == "__main__":
    generator = np.random.default_rng(1)
    with TemporaryDirectory() as folder:
        dosages(Path(folder), generator)
        multiallelic(Path(folder))
    probabilities(generator)
