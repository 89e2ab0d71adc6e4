"""Real data: two strata of 500 subjects at 28,501 SNPs, beside PLINK 2's stored fits."""

import numpy as np
import pandas as pd
import pytest

import metalloy
from scripts.reference.association.make import STORED, STRATA
from tests.support.cohorts import assert_fits, read, reference_fit
from tests.support.genotypes import read_all

SETTINGS = {"cohort_column": "stratum", "covariates": ["PC1", "PC2"]}


@pytest.fixture
def inputs(shared_data):
    return shared_data / "case-control/chr10.bed", shared_data / "case-control/phenotypes.tsv"


def test_each_stratum_matches_plink2(inputs, tmp_path):
    metalloy.assoc(*inputs, "cc", tmp_path / "{cohort}.tsv.gz", min_mac=0, **SETTINGS)
    people, genotypes = read(inputs[1]), read_all(inputs[0]).genotypes
    for stratum in STRATA:
        ours = read(tmp_path / f"{stratum}.tsv.gz")
        plink = pd.read_parquet(STORED, filters=[("stratum", "==", stratum)])
        assert list(ours.n) == list(plink.n)
        ordinary = plink.beta.notna()
        assert ordinary.sum() > 27_000 and set(ours.status[ordinary]) == {"ok"}
        assert (abs(ours.beta - plink.beta) / ours.standard_error)[ordinary].max() < 1e-4

        # For a few variants PLINK 2's standard error is off. There, statsmodels is the judge.
        disputed = abs(ours.standard_error / plink.standard_error - 1) > 1e-4
        assert disputed.mean() < 0.01
        own = people[people.stratum == stratum]
        calls = genotypes[disputed][:, own.index]
        calls = np.where(calls < 0, np.nan, calls)
        expected = [reference_fit("logistic", g, own[["PC1", "PC2"]], own.cc) for g in calls]
        assert_fits(ours[disputed], expected)


def test_the_joint_fit_finds_the_known_signal(inputs, tmp_path):
    result = read(*metalloy.joint(*inputs, "cc", tmp_path / "joint.tsv.gz", **SETTINGS))
    top = result.loc[result.p_value.idxmin()]
    assert top.marker == "rs870041" and top.p_value < 5e-8
