"""Logistic vector effects in `metalloy assoc` beside `plink2 --glm`, both on two threads.

python -m scripts.benchmarks.vector FOLDER [--scale 0.1] [CASE...]
"""

import argparse
from pathlib import Path

from scripts.benchmarks.harness import compare, simulate

# name: our options, and PLINK's. Its 14th parameter is the variant times the first covariate.
CASES = {
    "genotypic": (["--genotypic"], ["genotypic"], []),
    "interaction": (
        ["--interaction", "C1"],
        ["interaction"],
        ["--parameters", "1-14", "--tests", "1,14"],
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_intermixed_args()
    folder = arguments.folder
    study = simulate(folder, 10_000, int(100_000 * arguments.scale), 12)
    for case in arguments.cases:
        options, modifiers, flags = CASES[case]
        ours = study.assoc(folder / "ours.tsv.gz", "--trait", "disease", *options)
        compare(case, ours, [*study.plink2(folder / "peer", "disease", *modifiers), *flags], 3)
