"""A small study, fitted by cohort and pooled."""

import numpy as np
import polars as pl

import metalloy
from metalloy.steps.api import set_up
from metalloy.steps.associate import associate
from tests.support.genotypes import expected_counts, random_sites, write_bed

SAMPLES = 400
IDS = [f"person{number}x" for number in range(SAMPLES)]
TRAITS = {
    "logistic": {"trait": "disease"},
    "linear": {"trait": "height", "model": "linear", "inverse_normal": True},
    "cox": {"trait": "disease", "model": "cox", "time": "exit", "entry": "entry", "strata": "sex"},
}


def analysed(folder, model):
    """Two cohorts with missing calls, tied times and one true effect, fitted and pooled."""
    rng, sites = np.random.default_rng(1), random_sites(60, SAMPLES)
    write_bed(folder / "study.bed", sites, IDS)
    risk = 1.5 * (expected_counts(sites)[7].clip(0) - 1)
    entry = rng.integers(-3, 3, SAMPLES)
    phenotypes = {
        "IID": IDS,
        "site": rng.choice(["north", "south"], SAMPLES),
        "disease": (risk + rng.logistic(size=SAMPLES) > 0).astype(int),
        "height": risk + rng.normal(size=SAMPLES),
        "entry": entry + 3,
        "exit": entry + 3 + rng.integers(1, 9, SAMPLES),
        "born": rng.normal(1960, 8, SAMPLES),
        "sex": rng.choice(["F", "M"], SAMPLES),
    }
    pl.DataFrame(phenotypes).write_csv(folder / "people.tsv", separator="\t")
    inputs = (folder / "study.bed", folder / "people.tsv")
    analyses = set_up(*inputs, cohort_column="site", covariates=["born"], **TRAITS[model])
    files = [folder / f"{analysis.cohort}.tsv.gz" for analysis in analyses]
    associate(analyses, files, 1)
    metalloy.pool(files, folder / "meta.tsv.gz", threads=1)
    return analyses, files
