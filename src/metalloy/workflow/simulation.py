"""A seeded example study: four sites in one data set, and a biobank that sends summaries."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pgenlib
import polars as pl
from numpy.typing import NDArray

from metalloy.models.base import Floats
from metalloy.models.tails import normal_neg_log10_p


class Site(NamedTuple):
    samples: int
    # The log odds of disease, all else being average.
    baseline: float


class Effect(NamedTuple):
    trait: str
    # The variant's place, as a share of all variants.
    place: float
    frequency: float
    beta: float


SITES = {
    "north": Site(3000, -0.3),
    "east": Site(1500, -1.0),
    "south": Site(800, -2.8),
    "west": Site(300, 0.0),
}
BIOBANK = Site(4000, -1.5)
EFFECTS = (
    Effect("disease", 0.12, 0.30, 0.38),
    Effect("disease", 0.40, 0.15, -0.45),
    Effect("disease", 0.71, 0.008, 1.60),
    Effect("ldl", 0.03, 0.25, 0.20),
    Effect("ldl", 0.84, 0.08, -0.42),
    Effect("died", 0.26, 0.35, 0.26),
    Effect("died", 0.84, 0.08, -0.50),
)
VARIANTS = 11_000
_LINKED = 10
_CHROMOSOMES = 22


def simulate(folder: Path, sites: Mapping[str, Site] = SITES, variants: int = VARIANTS) -> None:
    """Write study.pgen, phenotypes.tsv, biobank.regenie and planted.tsv, with the true effects."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(2010)
    catalogue, frequencies = _catalogue(rng, variants)
    rows = [int(effect.place * variants) for effect in EFFECTS]
    frequencies[rows] = [effect.frequency for effect in EFFECTS]
    planted = pl.DataFrame(EFFECTS).select("trait", "beta", marker=catalogue["ID"].gather(rows))
    planted.write_csv(folder / "planted.tsv", separator="\t")

    sizes = [site.samples for site in sites.values()]
    genotypes = np.hstack([_genotypes(rng, frequencies, size) for size in sizes])
    people = _people(rng, genotypes[rows], np.repeat([x.baseline for x in sites.values()], sizes))
    ids = pl.Series("IID", [f"P{number:05}" for number in range(1, len(people) + 1)])
    people = pl.DataFrame([ids, pl.Series("site", np.repeat(list(sites), sizes)), *people])
    people.write_csv(folder / "phenotypes.tsv", separator="\t", float_precision=3, null_value="NA")
    _write_pgen(rng, folder / "study.pgen", genotypes, catalogue, people)

    genotypes = _genotypes(rng, frequencies, BIOBANK.samples)
    people = _people(rng, genotypes[rows], np.full(BIOBANK.samples, BIOBANK.baseline))
    summaries = _summaries(catalogue, genotypes, people["disease"].to_numpy())
    summaries.write_csv(folder / "biobank.regenie", separator=" ", float_precision=6)


def _catalogue(rng: np.random.Generator, variants: int) -> tuple[pl.DataFrame, Floats]:
    numbers = np.arange(variants)
    block = numbers // _LINKED
    chromosomes = 1 + block * _CHROMOSOMES // (block[-1] + 1)
    gaps = np.where(numbers % _LINKED, 20_000, 2_000_000) * rng.uniform(0.5, 1.5, variants)
    reference = rng.integers(4, size=variants)
    alternative = (reference + rng.choice([1, 2, 3], variants, p=[0.15, 0.7, 0.15])) % 4
    bases = np.array(list("ACGT"))
    catalogue = pl.DataFrame(
        {
            "#CHROM": chromosomes,
            "POS": gaps.astype(np.int64),
            "ID": [f"snp{number + 1}" for number in numbers],
            "REF": bases[reference],
            "ALT": bases[alternative],
        }
    )
    frequencies = np.exp(rng.uniform(np.log(0.01), np.log(0.7), variants))
    return catalogue.with_columns(pl.col("POS").cum_sum().over("#CHROM")), frequencies


def _genotypes(rng: np.random.Generator, frequencies: Floats, samples: int) -> NDArray[np.int8]:
    """(variants, samples). Neighbours are linked, as most of a haplotype's draws are shared."""
    frequencies = frequencies * np.exp(rng.normal(0, 0.05, len(frequencies)))
    blocks = []
    for start in range(0, len(frequencies), _LINKED):
        own = frequencies[start : start + _LINKED, None, None]
        shared = rng.random((2, samples), np.float32)
        draws = rng.random((len(own), 2, samples), np.float32)
        # One draw in ten is the variant's own, stretched back over the whole range.
        alleles = np.where(draws < 0.1, draws * 10, shared) < own
        blocks.append(alleles.sum(axis=1, dtype=np.int8))
    return np.vstack(blocks)


def _people(rng: np.random.Generator, planted: NDArray[np.int8], baseline: Floats) -> pl.DataFrame:
    count = len(baseline)
    age, sex, pc1 = rng.normal(size=count), rng.integers(2, size=count), rng.normal(size=count)
    risk = dict.fromkeys(("disease", "ldl", "died"), 0.3 * age + 0.2 * sex)
    for effect, genotypes in zip(EFFECTS, planted, strict=True):
        risk[effect.trait] = risk[effect.trait] + effect.beta * (genotypes - 2 * effect.frequency)
    death, last_seen = 12 * rng.exponential(np.exp(-risk["died"])), rng.uniform(4, 15, count)
    ldl = 3.4 + risk["ldl"] + rng.normal(0, 0.9, count)
    columns = {
        "age": np.round(58 + 9 * age).astype(int),
        "sex": np.where(sex, "M", "F"),
        "PC1": pc1,
        "disease": (baseline + risk["disease"] + 0.1 * pc1 > rng.logistic(size=count)).astype(int),
        "ldl": np.where(rng.random(count) < 0.04, np.nan, ldl),
        "died": (death < last_seen).astype(int),
        "years": np.minimum(death, last_seen) + 0.01,
    }
    return pl.DataFrame(columns, nan_to_null=True)


def _write_pgen(
    rng: np.random.Generator,
    path: Path,
    genotypes: NDArray[np.int8],
    catalogue: pl.DataFrame,
    people: pl.DataFrame,
) -> None:
    catalogue.write_csv(path.with_suffix(".pvar"), separator="\t")
    samples = people.select(pl.col("IID").alias("#IID"), SEX="sex")
    samples.write_csv(path.with_suffix(".psam"), separator="\t")
    missing = rng.integers(genotypes.size, size=genotypes.size // 200)
    genotypes.flat[missing] = -9
    with pgenlib.PgenWriter(bytes(path), len(people), len(catalogue), False) as writer:
        writer.append_biallelic_batch(genotypes)


def _summaries(catalogue: pl.DataFrame, genotypes: NDArray[np.int8], cases: Floats) -> pl.DataFrame:
    """Score tests, laid out as regenie writes them."""
    samples, share = len(cases), cases.mean()
    mean = genotypes.mean(axis=1)
    score = genotypes[:, cases == 1].sum(axis=1) - mean * cases.sum()
    variance = samples * share * (1 - share) * (np.square(genotypes).mean(axis=1) - mean**2)
    z = score / np.sqrt(variance)
    return catalogue.select(
        CHROM="#CHROM",
        GENPOS="POS",
        ID="ID",
        ALLELE0="REF",
        ALLELE1="ALT",
        A1FREQ=mean / 2,
        N=samples,
        TEST=pl.lit("ADD"),
        BETA=score / variance,
        SE=variance**-0.5,
        CHISQ=z**2,
        LOG10P=normal_neg_log10_p(z),
        EXTRA=pl.lit("NA"),
    )
