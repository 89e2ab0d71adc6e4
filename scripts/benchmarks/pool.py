"""`metalloy pool` beside `plink1.9 --meta-analysis`, with default settings and output included.

Run as `python -m scripts.benchmarks.pool [CASE...] [--scale S]`. The `large` case needs about
15 GB of disk.
"""

import argparse
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from isal import igzip

from metalloy.models.tails import normal_neg_log10_p
from scripts.benchmarks.harness import METALLOY, compare, measure

ABSENT, SWAPPED = 0.05, 0.30
SPEED_TARGET, MEMORY_TARGET_MB = 4, 2000
_ROWS_AT_ONCE = 1_000_000


class Case(NamedTuple):
    cohorts: int = 10
    variants: int = 1_000_000
    packed: bool = False
    shuffled: bool = False


CASES = {
    "plain": Case(),
    "gzip": Case(packed=True),
    "unsorted": Case(shuffled=True),
    "cohorts": Case(cohorts=100, variants=100_000),
    "large": Case(variants=10_000_000),
}


def write_cohorts(folder: Path, case: Case) -> list[Path]:
    """Files with SNP, CHR, BP, A1, A2, EAF, N, BETA, SE and P, which both programs read as is."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"cohort{k}.tsv{'.gz' * case.packed}" for k in range(case.cohorts)]
    rng = np.random.default_rng(1)
    sizes = rng.integers(2_000, 50_000, case.cohorts)
    with ExitStack() as stack:
        files = [
            stack.enter_context(igzip.open(path, "wb") if case.packed else path.open("wb"))
            for path in paths
        ]
        for start in range(0, case.variants, _ROWS_AT_ONCE):
            index = np.arange(start, min(start + _ROWS_AT_ONCE, case.variants))
            variants = _variants(index, case.variants, rng)
            for file, size in zip(files, sizes, strict=True):
                rows = _results(variants, size, rng)
                rows = rows.sample(fraction=1, shuffle=True, seed=size) if case.shuffled else rows
                file.write(rows.write_csv(separator="\t", include_header=start == 0).encode())
    return paths


def _variants(index: np.ndarray, total: int, rng: np.random.Generator) -> pl.DataFrame:
    first = rng.integers(4, size=len(index))
    letters, spacing = pl.Series(list("ACGT")), 3_000_000_000 // max(total, 1_000_000)
    per_chromosome = -(-total // 22)
    return pl.DataFrame(
        {
            "SNP": "rs" + pl.Series(index * 7 + 1_000_000).cast(pl.String),
            "CHR": 1 + index // per_chromosome,
            "BP": 10_000
            + index % per_chromosome * spacing
            + rng.integers(spacing, size=len(index)),
            "A1": letters.gather(first),
            "A2": letters.gather((first + rng.integers(1, 4, len(index))) % 4),
            "EAF": rng.uniform(0.01, 0.99, len(index)),
        }
    )


def _results(variants: pl.DataFrame, size: int, rng: np.random.Generator) -> pl.DataFrame:
    count, frequency = len(variants), variants["EAF"].to_numpy()
    swap, z = rng.random(count) < SWAPPED, rng.normal(size=count)
    error = (2 * size * frequency * (1 - frequency)) ** -0.5
    rows = variants.with_columns(
        A1=variants["A2"].zip_with(pl.Series(swap), variants["A1"]),
        A2=variants["A1"].zip_with(pl.Series(swap), variants["A2"]),
        EAF=np.abs(swap - frequency - rng.normal(0, 0.002, count)).round(4),
        N=size - rng.integers(50, size=count),
        BETA=(z * error).round(6),
        SE=error.round(6),
        P=pl.Series(10 ** -normal_neg_log10_p(z)).round_sig_figs(4),
    )
    return rows.filter(rng.random(count) >= ABSENT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the variants")
    arguments = parser.parse_args()
    plain = None
    for name in arguments.cases or CASES:
        case = CASES[name]._replace(variants=int(CASES[name].variants * arguments.scale))
        folder = Path(tempfile.mkdtemp(prefix="metalloy-benchmark-"))
        try:
            files = write_cohorts(folder, case)
            ours = [*METALLOY, "pool", *files, "--threads", 2, "--out", folder / "meta.tsv.gz"]
            label = f"{name}, {case.cohorts} cohorts x {case.variants:,} variants"
            measure(ours)
            usage = measure(ours, repeats=1 if name == "large" else 3)
            plain = usage if name == "plain" else plain
            if name == "large":
                growth = f", {usage.wall / plain.wall:.1f}x the time of plain" if plain else ""
                missed = " MISSED" * (usage.peak_mb >= MEMORY_TARGET_MB)
                print(f"{label}: metalloy {usage}{growth}, target {MEMORY_TARGET_MB} MB{missed}")
            else:
                peer = ["plink1.9", "--meta-analysis", *files, "+", "qt", "--out", folder / "plink"]
                compare(label, usage, peer, SPEED_TARGET)
        finally:
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()
