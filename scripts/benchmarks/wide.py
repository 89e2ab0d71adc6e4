"""Cohort fits on shapes of data that nothing was tuned to, beside the fastest PLINK 2 at hand.

python -m scripts.benchmarks.wide FOLDER [--newest PROGRAM] [--scale 0.1] [CASE...]
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import yaml

from scripts.benchmarks.harness import (
    METALLOY,
    Study,
    as_pgen,
    compare,
    imputed,
    measure,
    simulate,
)

TARGET = 2
TRAITS = {"logistic": "disease", "linear": "quantitative"}


def with_strong_signals(study: Study) -> Study:
    """Every variant gets a large odds ratio: three cases in ten gain an allele."""
    cases = pl.read_csv(study.phenotypes, separator="\t")["disease"].to_numpy() == 2
    rng = np.random.default_rng(3)

    def enrich(calls: np.ndarray) -> np.ndarray:
        gained = cases & (rng.random(calls.shape, np.float32) < 0.3)
        return np.minimum(calls + gained, 2, dtype=np.int8)

    return as_pgen(study, enrich)


class Case(NamedTuple):
    # For each of TRAITS, so many that start-up does not decide the comparison.
    variants: tuple[int, int]
    samples: int = 20_000
    covariates: int = 12
    settings: dict[str, Any] = {}  # noqa: RUF012
    change: Callable[[Study], Study] = lambda study: study


_RARE = {"frequencies": (1e-4, 1e-3), "case_fraction": 0.05}
CASES = {
    "500 samples": Case((1_000_000, 4_000_000), 500),
    "500,000 samples": Case((1_000, 8_000), 500_000, settings={"case_fraction": 0.1}),
    "no covariates": Case((250_000, 400_000), covariates=0),
    "40 covariates": Case((10_000, 100_000), covariates=40),
    "rare": Case((20_000, 800_000), settings=_RARE),
    "10% missing": Case((25_000, 40_000), settings={"missing": 0.1}),
    "dosages": Case((25_000, 120_000), change=imputed),
    "strong signals": Case((40_000, 120_000), change=with_strong_signals),
}


def against_plink(folder: Path, name: str, model: str, scale: float, newest: Path | None) -> None:
    sizes, samples, covariates, settings, change = CASES[name]
    variants = int(scale * sizes[list(TRAITS).index(model)])
    study = change(simulate(folder, samples, variants, covariates, seed=7, **settings))
    trait = TRAITS[model]
    ours = study.assoc(folder / "ours.tsv.gz", "--trait", trait, "--model", model)
    peers = {"Debian's": measure([*study.plink2(folder / "peer", trait), "--mac", 5])}
    if newest:
        peers["newest"] = measure(
            [*study.newest_plink2(newest, folder / "peer", trait), "--mac", 5]
        )
    fastest = min(peers, key=peers.__getitem__)
    compare(f"{model}, {name}, {fastest} PLINK 2", ours, peers.pop(fastest), TARGET)
    for other, usage in peers.items():
        print(f"  {other} PLINK 2: {usage}")


def interfaces(folder: Path, scale: float) -> None:
    """The same cohort fits by command and from Python, and all of the workflow on top of them."""
    for sites, samples, variants in ((2, 500, 2_000), (2, 40_000, 40_000), (200, 100_000, 5_000)):
        variants = int(variants * scale)
        study = simulate(folder, samples, variants, 12, sites=sites, seed=7)
        out = folder / "{cohort}.tsv.gz"
        command = study.assoc(out, "--trait", "disease", "--cohort-column", "site")
        inputs = ", ".join(repr(str(x)) for x in (study.bed, study.phenotypes, "disease", out))
        options = f"covariates={study.covariates}, cohort_column='site', threads=2"
        python = [sys.executable, "-c", f"import metalloy; metalloy.assoc({inputs}, {options})"]
        measure(command)
        print(f"{sites} cohorts, {samples} samples x {variants} variants")
        print(f"  command {measure(command, 3)}\n  Python {measure(python, 3)}")
        config = {
            "outdir": f"results-{sites}-{samples}",
            "genotypes": study.bed.name,
            "phenotypes": study.phenotypes.name,
            "cohort_column": "site",
            "traits": {"disease": {"model": "logistic", "covariates": study.covariates}},
        }
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        run = measure([*METALLOY, "run", folder / "config.yaml", "--cores", 2])
        print(f"  workflow, with pooling and report {run}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=[*CASES, "interfaces"])
    parser.add_argument("--models", nargs="+", default=list(TRAITS), choices=TRAITS)
    parser.add_argument("--newest", type=Path, help="a newer plink2, to run with single-prec-cc")
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_intermixed_args()
    for case in arguments.cases:
        if case == "interfaces":
            interfaces(arguments.folder, arguments.scale)
            continue
        for model in arguments.models:
            against_plink(arguments.folder, case, model, arguments.scale, arguments.newest)
