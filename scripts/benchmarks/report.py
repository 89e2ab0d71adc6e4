"""Time `metalloy report` on a polygenic trait at ten million variants."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from metalloy.formats.tables import TableWriter
from metalloy.models.tails import normal_neg_log10_p
from scripts.benchmarks.harness import METALLOY, measure

VARIANTS, LOCI, SAMPLES = 10_000_000, 1000, 20_000
SPACING = 300
# A signal fades over this many variants on each side, as under linkage disequilibrium.
REACH = 150


def write_cohort(path: Path, variants: int, loci: int, cohorts: int, seed: int) -> None:
    """Every cohort has the same variants and true effects, and its own noise."""
    truth, noise = np.random.default_rng(0), np.random.default_rng(seed)
    size = variants // 22
    with TableWriter(path, threads=2) as writer:
        for chromosome in range(1, 23):
            frequency = np.exp(truth.uniform(np.log(0.0005), np.log(0.5), size))
            pooled_z = np.zeros(size)
            for centre in truth.integers(size, size=-(-loci // 22)):
                near = np.arange(max(centre - REACH, 0), min(centre + REACH, size))
                linkage = (1 - abs(near - centre) / REACH) * truth.uniform(0.3, 1, len(near))
                pooled_z[near] += linkage * (7 + truth.exponential(4))
            z = pooled_z / np.sqrt(cohorts) + noise.normal(size=size)
            error = 1 / np.sqrt(2 * frequency * (1 - frequency) * SAMPLES)
            columns = {
                "chromosome": str(chromosome),
                "base_pair_location": SPACING * np.arange(1, size + 1),
                "effect_allele": "A",
                "other_allele": "G",
                "marker": "rs" + pl.Series(chromosome * size + np.arange(size)).cast(pl.String),
                "beta": z * error,
                "standard_error": error,
                "effect_allele_frequency": frequency,
                "neg_log_10_p_value": normal_neg_log10_p(z),
                "n": SAMPLES,
            }
            writer.write(pl.DataFrame(columns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="Multiplies variants and loci.")
    parser.add_argument("--cohorts", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="Work in this folder, and keep it.")
    options = parser.parse_args()
    variants, loci = round(VARIANTS * options.scale), round(LOCI * options.scale)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        files = [folder / f"cohort{k}.tsv.gz" for k in range(1, options.cohorts + 1)]
        for seed, path in enumerate(files, start=1):
            write_cohort(path, variants, loci, options.cohorts, seed)
        measure([*METALLOY, "pool", *files, "--out", folder / "meta.tsv.gz"])
        usage = measure([*METALLOY, "report", folder / "meta.tsv.gz"])
        megabytes = (folder / "report.html").stat().st_size / 1e6
        hits = pl.read_csv(folder / "loci.tsv", separator="\t", columns=["n_hits"])["n_hits"]
    met = usage.wall < 60 and usage.peak_mb < 2000 and megabytes < 10
    print(
        f"report of {variants:,} variants in {options.cohorts} cohorts, with {hits.sum():,} hits "
        f"in {len(hits):,} loci: {usage}, {megabytes:.1f} MB of HTML; "
        f"targets 60 s, 2,000 MB and 10 MB{'' if met else ' MISSED'}"
    )


if __name__ == "__main__":
    main()
