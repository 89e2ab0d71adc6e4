"""The logistic mixed model against lme4's glmer, on the same individual rows and one thread.

Run as `python -m scripts.benchmarks.mixed [--scale 0.25]`. Needs R with lme4.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import metalloy
from metalloy.formats.genotypes import open_genotypes
from metalloy.steps.reproduce.tables import published
from scripts.benchmarks.harness import METALLOY, compare, measure, simulate

TARGET = 5
SITES = 10
PEER = ["Rscript", Path(__file__).with_suffix(".R")]


def whole_commands(folder: Path, samples: int, variants: int, covariates: int) -> None:
    study = simulate(folder, samples, variants, covariates, frequencies=(0.1, 0.5), sites=SITES)
    data = open_genotypes(study.bed)
    catalogue = data.catalogue()
    with data.reader(np.arange(samples)) as reader:
        calls = pl.DataFrame(reader.read(catalogue).genotypes.T, schema=list(catalogue["marker"]))
    rows, names = folder / "rows.tsv", folder / "variants.txt"
    table = pl.read_csv(study.phenotypes, separator="\t").select(
        "site", "disease", *study.covariates
    )
    table.hstack(calls).write_csv(rows, separator="\t")
    names.write_text("\n".join(calls.columns))

    ours, theirs = folder / "ours.tsv", folder / "glmer.tsv"
    command = [*METALLOY, "mixed", "--genotypes", study.bed, "--phenotypes", study.phenotypes]
    command += ["--trait", "disease", "--cohort-column", "site", "--variants", names]
    command += ["--covariates", ",".join(study.covariates), "--threads", 1, "--out", ours]
    label = f"{samples} samples in {SITES} cohorts, {variants} variants, {covariates} covariates"
    compare(label, command, [*PEER, rows, theirs], TARGET)
    mine, peer = (pl.read_csv(path, separator="\t", null_values="NA") for path in (ours, theirs))
    gaps = (mine["beta"] - peer["beta"]).abs() / mine["standard_error"]
    print(f"  largest difference in beta: {gaps.max():.2g} SE")


def one_fit(folder: Path) -> None:
    """Start-up would decide a single fit, so both programs time only the fit."""
    patients = [
        (f"centre{centre['center']}", 1 + (patient < centre[f"{arm}_deaths"]), treated)
        for centre in published("chen_table16").to_dicts()
        for treated, arm in enumerate(("control", "treated"))
        for patient in range(centre[f"{arm}_total"])
    ]
    rows, theirs = folder / "patients.tsv", folder / "glmer.tsv"
    table = pl.DataFrame(patients, schema=["site", "disease", "rs"], orient="row")
    table.write_csv(rows, separator="\t")
    for _ in range(2):  # The first round loads the kernels.
        started = time.process_time()
        metalloy.studies_from_rows(rows, study="site", outcome="disease", effects="rs").mixed()
        ours = time.process_time() - started
    measure([*PEER, rows, theirs])
    peer = pl.read_csv(theirs, separator="\t")["seconds"][0]
    print(
        f"One fit of the {len(table)} beta-blocker patients: metalloy {ours:.3f} s CPU with "
        f"reading, glmer {peer:.2f} s CPU: {peer / ours:.0f}x, target {TARGET}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the samples")
    samples = round(20_000 * parser.parse_args().scale)
    with tempfile.TemporaryDirectory() as folder:
        one_fit(Path(folder))
        whole_commands(Path(folder), samples, variants=20, covariates=0)
        whole_commands(Path(folder), samples, variants=2, covariates=2)


if __name__ == "__main__":
    main()
