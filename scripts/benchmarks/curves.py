"""`metalloy pool` of our own cohort files, beside the same files without their score columns.

The first pools curves and the second only inverse variance. Run as
`python -m scripts.benchmarks.curves [--scale S]`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import metalloy
from metalloy.formats.summaries.rows import SCORES
from metalloy.formats.tables import scan_table, write_table
from scripts.benchmarks.harness import METALLOY, measure, simulate

COHORTS, VARIANTS, TARGET = 10, 1_000_000, 1.5
FREQUENCIES = {"common": (0.01, 0.5), "rare": (0.001, 0.005)}
_SAMPLES, _FITTED_VARIANTS = 5_000, 2_000


def write_cohorts(folder: Path, frequencies: tuple[float, float], variants: int) -> None:
    """Real fits, drawn again and again to fill a genome."""
    study = simulate(
        folder, _SAMPLES, _FITTED_VARIANTS, 4, case_fraction=0.1, frequencies=frequencies
    )
    fitted = folder / "fitted.tsv.gz"
    metalloy.assoc(study.bed, study.phenotypes, "disease", fitted, covariates=study.covariates)
    fits = scan_table(fitted).collect().sort("effect_allele_frequency")
    rng, index = np.random.default_rng(1), pl.int_range(pl.len())
    rank = rng.integers(len(fits) - 100, size=variants)
    for k in range(COHORTS):
        rows = fits[rank + rng.integers(100, size=variants)].with_columns(
            chromosome=(1 + 22 * index // variants).cast(pl.String),
            base_pair_location=1000 + 50 * index,
            marker="rs" + index.cast(pl.String),
        )
        write_table(rows, folder / f"curves{k}.tsv.gz", threads=2)
        write_table(rows.drop(SCORES), folder / f"plain{k}.tsv.gz", threads=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the variants")
    variants = int(VARIANTS * parser.parse_args().scale)
    for name, frequencies in FREQUENCIES.items():
        with tempfile.TemporaryDirectory(prefix="metalloy-benchmark-") as scratch:
            folder = Path(scratch)
            write_cohorts(folder, frequencies, variants)
            usages = []
            for kind in ("curves", "plain"):
                files = sorted(folder.glob(f"{kind}*.tsv.gz"))
                command = [*METALLOY, "pool", *files, "--threads", 2, "--out", folder / "m.tsv.gz"]
                measure(command)
                usages.append(measure(command, repeats=3))
        curves, plain = usages
        ratio = curves.wall / plain.wall
        print(
            f"{name} variants, {COHORTS} cohorts x {variants:,}: curves {curves}, inverse variance "
            f"{plain}: {ratio:.2f}x as long ({curves.cpu / plain.cpu:.2f}x by CPU), "
            f"target {TARGET:g}x{' MISSED' * (ratio > TARGET)}"
        )


if __name__ == "__main__":
    main()
