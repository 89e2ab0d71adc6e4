"""Logistic `metalloy assoc` beside `plink2 --glm`, with thread scaling, memory and the joint fit.

python -m scripts.benchmarks.logistic FOLDER [--newest PROGRAM] [--scale 0.1] [CASE...]
"""

import argparse
from pathlib import Path

from scripts.benchmarks.harness import as_pgen, compare, measure, simulate

# name: samples, variants, covariates, further settings, target
CASES = {
    "complete": (10_000, 100_000, 12, {}, 10),
    "missing": (10_000, 100_000, 12, {"missing": 0.01}, 10),
    "biobank": (100_000, 10_000, 20, {"case_fraction": 0.05}, 25),
}


def against_plink(folder: Path, name: str, scale: float, newest: Path | None) -> None:
    samples, variants, covariates, settings, target = CASES[name]
    study = simulate(folder, samples, int(variants * scale), covariates, **settings)
    ours = study.assoc(folder / "ours.tsv.gz", "--trait", "disease")
    compare(name, ours, study.plink2(folder / "peer", "disease"), target)
    if newest:
        peer = study.newest_plink2(newest, folder / "peer", "disease")
        compare(f"{name}, newest PLINK 2", ours, peer, 10)


def pgen(folder: Path, scale: float) -> None:
    study = as_pgen(simulate(folder, 10_000, int(100_000 * scale), 12))
    ours = study.assoc(folder / "ours.tsv.gz", "--trait", "disease")
    compare("pgen", ours, study.plink2(folder / "peer", "disease"), 10)


def threads(folder: Path, scale: float) -> None:
    for variants in (int(100_000 * scale), int(1_000_000 * scale)):
        study = simulate(folder, 10_000, variants, 12)
        one, two = (
            study.assoc(folder / "ours.gz", "--trait", "disease", threads=t) for t in (1, 2)
        )
        compare(f"two threads over one, {variants} variants", two, measure(one, 3), 1.7)


def memory(folder: Path, scale: float) -> None:
    for variants in (int(400 * scale), int(4000 * scale)):
        study = simulate(folder, 500_000, variants, 20, case_fraction=0.05, missing=0.01)
        usage = measure(study.assoc(folder / "ours.tsv.gz", "--trait", "disease"))
        print(f"500,000 samples x {variants} variants: {usage}, limit 1500 MB")


def joint(folder: Path, scale: float) -> None:
    study = simulate(folder, 10_000, int(100_000 * scale), 12)
    options = ["--trait", "disease", "--cohort-column", "site"]
    cohorts = study.assoc(folder / "{cohort}.tsv.gz", *options)
    together = ["joint" if a == "assoc" else a for a in study.assoc(folder / "joint.gz", *options)]
    compare("joint fit beside the cohort fits", together, measure(cohorts, 3), 0.5)


OTHERS = {"pgen": pgen, "threads": threads, "memory": memory, "joint": joint}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=[*CASES, *OTHERS])
    parser.add_argument("--newest", type=Path, help="a newer plink2, to run with single-prec-cc")
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_intermixed_args()
    for case in arguments.cases:
        if case in CASES:
            against_plink(arguments.folder, case, arguments.scale, arguments.newest)
        else:
            OTHERS[case](arguments.folder, arguments.scale)
