"""Linear `metalloy assoc` beside `plink2 --glm`, both on two threads.

python -m scripts.benchmarks.linear FOLDER [--scale 0.1] [CASE...]
"""

import argparse
from pathlib import Path

from scripts.benchmarks.harness import compare, simulate

# name: variants, share of missing calls, target
CASES = {"complete": (400_000, 0, 2), "missing": (200_000, 0.01, 8)}


def against_plink(folder: Path, name: str, scale: float) -> None:
    variants, missing, target = CASES[name]
    study = simulate(folder, 10_000, int(variants * scale), 12, missing=missing)
    ours = study.assoc(folder / "ours.tsv.gz", "--trait", "quantitative", "--model", "linear")
    compare(f"linear, {name}", ours, study.plink2(folder / "peer", "quantitative"), target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_intermixed_args()
    for case in arguments.cases:
        against_plink(arguments.folder, case, arguments.scale)
