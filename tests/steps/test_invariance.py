"""Seeded properties of assoc, pool and joint together: what must not change a result."""

import numpy as np
import pandas as pd
import pytest

import metalloy
from tests.support.cohorts import COVARIATES, read, simulate

SITES = ["east", "north", "west"]
VARIANT = ["chromosome", "base_pair_location", "effect_allele", "other_allele"]
COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
TRAITS = {
    "disease": metalloy.Trait(covariates=[*COVARIATES, "batch"]),
    "ldl": metalloy.Trait("linear", covariates=COVARIATES, inverse_normal=True),
    "died": metalloy.Trait("cox", covariates=COVARIATES, time="years"),
}


def uneven_sites(random):
    """Each site lacks some variants. Some are A/T, and the last is rare."""
    data = simulate(variants=40, seed=random.integers(1000))
    data.variants.loc[::5, "alt"] = "T"
    data.genotypes[-1] = random.random(450) < 0.05
    return {
        site: data.samples(data.phenotypes.site == site).rows(random.permutation(40)[:32])
        for site in SITES
    }


def analyse(sites, traits, folder):
    """Each trait's meta-analysis and joint fit."""
    beds = {site: data.bed(folder / f"{site}.bed") for site, data in sites.items()}
    tables = {site: data.phenotypes.sort_values("pc") for site, data in sites.items()}
    metalloy.assoc(beds, tables, traits, folder / "{trait}.{cohort}.tsv", threads=1)
    joints = metalloy.joint(beds, tables, traits, folder / "{trait}.tsv", threads=1)
    results = []
    for trait, joint in zip(traits, joints, strict=True):
        summaries = [folder / f"{trait}.{site}.tsv" for site in sites]
        metalloy.pool(summaries, folder / "meta.tsv", threads=1)
        results += [read(folder / "meta.tsv"), read(joint)]
    return results


def for_allele_a(table):
    sign = np.where(table.effect_allele == "A", 1, -1)
    frequency = 0.5 + sign * (table.effect_allele_frequency - 0.5)
    same = table[["base_pair_location", "standard_error", "neg_log_10_p_value", "n"]]
    return same.assign(beta=sign * table.beta, frequency=frequency)


@pytest.mark.parametrize("seed", range(2))
def test_sample_order_allele_swaps_and_cohort_order_change_nothing(tmp_path, seed):
    random = np.random.default_rng(seed)
    sites = uneven_sites(random)
    expected = analyse(sites, TRAITS, tmp_path)
    for data in sites.values():
        order = random.permutation(len(data.phenotypes))
        data.genotypes, data.phenotypes = data.genotypes[:, order], data.phenotypes.iloc[order]
        data.swap(np.flatnonzero(random.random(32) < 0.5))
    results = analyse(dict(reversed(sites.items())), TRAITS, tmp_path)
    for result, before in zip(results, expected, strict=True):
        assert (result.effect_allele != before.effect_allele).any()
        pd.testing.assert_frame_equal(
            for_allele_a(result), for_allele_a(before), rtol=1e-4, atol=1e-4
        )


@pytest.mark.parametrize("coding", ["additive", "dominant", "recessive"])
def test_meta_and_joint_have_the_same_alleles_and_cohorts(tmp_path, coding, caplog):
    random = np.random.default_rng(2)
    sites = uneven_sites(random)
    for data in sites.values():
        data.swap(np.flatnonzero(random.random(32) < 0.3))
    north, west, alleles = sites["north"].variants, sites["west"].variants, ["alt", "ref"]
    north[alleles] = north[alleles].map(COMPLEMENT.get)
    west[alleles] = west[alleles].map(str.lower)
    traits = {"disease": metalloy.Trait(covariates=COVARIATES, coding=coding)}
    meta, joint = analyse(sites, traits, tmp_path)
    same = [*VARIANT, "n", "n_cohorts", "effect_allele_frequency", "score_p_value"]
    pd.testing.assert_frame_equal(meta[same], joint[same], rtol=1e-4)
    assert ("has the other effect allele" in caplog.text) == (coding != "additive")
