"""Small simulated cohorts on disk, and their fits by statsmodels."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm

import metalloy
from tests.support.genotypes import record, write_vcf

COVARIATES = ["age", "pc"]


@dataclass
class Data:
    """`genotypes` is (variants, samples), with NaN for a missing call."""

    variants: pd.DataFrame
    genotypes: np.ndarray
    phenotypes: pd.DataFrame

    def samples(self, chosen):
        chosen = np.asarray(chosen)
        table = self.phenotypes[chosen].reset_index(drop=True)
        return Data(self.variants.copy(), self.genotypes[:, chosen], table)

    def rows(self, chosen):
        variants = self.variants.iloc[chosen].reset_index(drop=True)
        return replace(self, variants=variants, genotypes=self.genotypes[chosen])

    def swap(self, rows):
        """Exchange the two alleles of `rows`, in place."""
        self.variants.loc[rows, ["alt", "ref"]] = self.variants.loc[rows, ["ref", "alt"]].to_numpy()
        self.genotypes[rows] = 2 - self.genotypes[rows]

    def bed(self, path: Path, sex=0):
        codes = np.select([self.genotypes == count for count in (2, 1, 0)], [0, 2, 3], 1)
        codes = np.pad(codes, ((0, 0), (0, -codes.shape[1] % 4))).reshape(len(codes), -1, 4)
        packed = (codes << np.arange(0, 8, 2)).sum(axis=2).astype(np.uint8)
        path.write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
        ids = self.phenotypes["IID"]
        fam = pd.DataFrame({"FID": ids, "IID": ids, "father": 0, "mother": 0, "sex": sex, "y": -9})
        bim = self.variants.assign(cm=0)[["chromosome", "marker", "cm", "position", "alt", "ref"]]
        for frame, suffix in ((fam, ".fam"), (bim, ".bim")):
            frame.to_csv(path.with_suffix(suffix), sep="\t", header=False, index=False)
        return path

    def dosage_vcf(self, path: Path):
        """Markers become v<position>, and the alleles A and G."""
        lines = [
            record(
                " ".join("." if np.isnan(dosage) else f"{dosage:g}" for dosage in dosages),
                keys="DS",
                chromosome=variant.chromosome,
                position=variant.position,
            )
            for variant, dosages in zip(self.variants.itertuples(), self.genotypes, strict=True)
        ]
        return write_vcf(path, lines, list(self.phenotypes["IID"]))


def simulate(samples=450, variants=12, seed=0, missing=0.02):
    """Three unequal sites. The first variant has an effect on each trait."""
    rng = np.random.default_rng(seed)
    genotypes = rng.binomial(2, rng.uniform(0.2, 0.5, (variants, 1)), (variants, samples)) * 1.0
    site = rng.choice(3, samples, p=[0.45, 0.3, 0.25])
    age, pc = rng.normal(50, 8, samples).round(1), rng.normal(size=samples).round(4)
    risk = 0.6 * genotypes[0] + 0.04 * (age - 50) + 0.3 * pc + 0.4 * site - 1
    onset, censoring = rng.exponential(np.exp(-risk)), rng.exponential(2, samples)
    years = np.minimum(onset, censoring).round(1) + 0.1
    phenotypes = pd.DataFrame(
        {
            "IID": [f"{number:03}" for number in range(samples)],
            "site": np.array(["east", "north", "west"])[site],
            "disease": (risk + rng.logistic(size=samples) > 0).astype(int),
            "ldl": (risk + rng.normal(size=samples) * (1 + site)).round(4),
            "died": (onset < censoring).astype(int),
            "years": years,
            "entered": (years * rng.uniform(0, 0.5, samples)).round(3) + 0.0001,
            "age": age,
            "pc": pc,
            "batch": rng.choice(["a", "b", "c"], samples),
        }
    )
    genotypes[rng.random(genotypes.shape) < missing] = np.nan
    positions = 5_000_000 + 100 * np.arange(variants)
    table = {
        "chromosome": "1",
        "position": positions,
        "marker": [f"rs{j}" for j in range(variants)],
    }
    return Data(pd.DataFrame(table).assign(alt="G", ref="A"), genotypes, phenotypes)


def read(path):
    return pd.read_csv(path, sep="\t", dtype={"chromosome": str})


def run_assoc(genotypes, phenotypes, trait, **settings):
    """The one summary table, written beside the genotypes."""
    out = Path(genotypes).with_name("out.tsv.gz")
    metalloy.assoc(genotypes, phenotypes, trait, out, **{"threads": 1} | settings)
    return read(out)


def reference_fit(model, genotype, covariates, outcome, **survival):
    """statsmodels' beta, standard error and Wald p-value, on the complete rows."""
    design = np.column_stack([genotype, covariates]).astype(float)
    outcome = np.asarray(outcome, dtype=float)
    rows = ~np.isnan(design).any(axis=1) & ~np.isnan(outcome)
    if model == "cox":
        ties = survival.pop("ties", "efron")
        others = {name: np.asarray(values)[rows] for name, values in survival.items()}
        time = others.pop("time")
        fit = sm.PHReg(time, design[rows], outcome[rows], ties=ties, **others).fit()
    elif model == "linear":
        fit = sm.OLS(outcome[rows], sm.add_constant(design[rows], prepend=False)).fit()
    else:
        fit = sm.Logit(outcome[rows], sm.add_constant(design[rows], prepend=False)).fit(disp=0)
    return fit.params[0], fit.bse[0], fit.pvalues[0]


def assert_fits(table, expected):
    """Beta within 1e-4 standard errors, and the standard error within 1e-4 relative."""
    beta, error = np.array(expected).T[:2]
    np.testing.assert_allclose(table["beta"] / error, beta / error, atol=1e-4, rtol=0)
    np.testing.assert_allclose(table["standard_error"], error, rtol=1e-4)
