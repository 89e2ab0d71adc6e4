"""Seeded summary statistics of whole consortia, for the diagnostics and the report."""

import numpy as np
import polars as pl
from scipy import signal, stats

from metalloy.report.evidence import CohortRecord, gather_evidence
from metalloy.settings.pool import PoolSettings, Summary, SummarySettings
from metalloy.steps.pool import pool

_ALLELES = np.array([("A", "G"), ("C", "T"), ("G", "A"), ("T", "C"), ("A", "C"), ("G", "T")])


def consortium(
    seed, cohorts=5, variants=3000, signals=12, binary=False, fst=0.0, strength=10.0, sizes=None
):
    """A summary table for each cohort, by name.

    Signals have a pooled z of about `strength`, and true effects that vary by 20% between cohorts.
    With `fst`, the cohorts come from three populations.
    """
    rng = np.random.default_rng(seed)
    sizes = np.exp(rng.uniform(np.log(500), np.log(30_000), cohorts)) if sizes is None else sizes
    sizes = np.asarray(sizes, dtype=int)
    shares = rng.choice([0.02, 0.1, 0.3, 0.5], cohorts) if binary else np.zeros(cohorts)
    effective = sizes * shares * (1 - shares) if binary else sizes
    ancestral = rng.beta(0.6, 0.6, variants).clip(0.005, 0.995)
    causal = np.linspace(0, variants, signals + 2, dtype=int)[1:-1]
    ancestral[causal] = rng.uniform(0.2, 0.8, signals)
    effects = np.zeros(variants)
    effects[causal] = rng.choice([-1, 1], signals) * rng.uniform(0.7, 1.3, signals)
    effects *= strength / np.sqrt(2 * ancestral * (1 - ancestral) * effective.sum())
    populations = [_drifted(rng, ancestral, fst) for _ in range(3)]
    catalogue = _catalogue(rng, variants)
    tables = {}
    for k, (size, share) in enumerate(zip(sizes, shares, strict=True)):
        own = effects * rng.normal(1, 0.2, variants)
        fit = _case_control if binary else _quantitative
        table = catalogue.with_columns(**fit(rng, populations[k % 3], own, size, share))
        present = rng.random(variants) < 0.95
        tables[f"cohort{k}"] = table.filter(present, pl.col("standard_error").is_finite())
    return tables


def pooled(tables, folder, settings=None, **by_cohort):
    """Run `pool` on the tables, each with its `SummarySettings` if given, and return its table."""
    summaries = [
        Summary(name, (table,), by_cohort.get(name, SummarySettings()))
        for name, table in tables.items()
    ]
    pool(summaries, folder / "meta.tsv.gz", settings or PoolSettings(), threads=1)
    return folder / "meta.tsv.gz"


def evidence_from(tables, dropped=None, **options):
    """What `pool` would hand to the checks, without the cost of pooling."""
    rows = pl.concat(
        [table.with_columns(cohort=pl.lit(name)) for name, table in tables.items()],
        how="diagonal_relaxed",
    ).with_columns(
        z=pl.col("beta") / pl.col("standard_error"),
        neg_log_10_p_value=-pl.col("p_value").log10(),
        sampled=True,
    )
    if "n_cases" in rows.columns:
        cases = pl.col("n_cases")
        rows = rows.with_columns(n_effective=4 * cases * (1 - cases / pl.col("n")))
    records = []
    for name, table in tables.items():
        lost = (dropped or {}).get(name, {})
        chromosomes = dict(table["chromosome"].value_counts().rows())
        total = table.height + sum(lost.values())
        records.append(CohortRecord(name, total, table.height, lost, chromosomes))
    return gather_evidence(rows.lazy(), records, **options)


def _catalogue(rng, variants):
    index = np.arange(variants)
    alleles = _ALLELES[rng.integers(len(_ALLELES), size=variants)]
    chromosomes = 1 + index * 22 // variants
    along = index - np.searchsorted(chromosomes, chromosomes)
    return pl.DataFrame(
        {
            "chromosome": chromosomes.astype(str),
            "base_pair_location": 1_000_000 + 50_000 * along + index,
            "effect_allele": alleles[:, 0],
            "other_allele": alleles[:, 1],
            "marker": [f"rs{i}" for i in index],
        }
    )


def _drifted(rng, frequency, fst):
    """Balding and Nichols' model."""
    if not fst:
        return frequency
    return rng.beta(frequency * (1 - fst) / fst, (1 - frequency) * (1 - fst) / fst)


def _quantitative(rng, frequency, effects, size, _):
    frequency = rng.binomial(2 * size, frequency) / (2 * size)
    with np.errstate(divide="ignore", invalid="ignore"):
        error = rng.uniform(0.85, 1.15) / np.sqrt(2 * frequency * (1 - frequency) * size)
        # Neighbours are correlated, as under linkage disequilibrium.
        noise = signal.lfilter([0.8], [1, -0.6], rng.normal(size=len(effects)))
        beta = effects + error * noise
        return _columns(beta, error, frequency, beta / error, size)


def _case_control(rng, frequency, effects, size, share):
    """Wald estimates from allele counts, beside the p-value of the score test."""
    cases = round(size * share)
    odds = frequency * np.exp(effects)
    a = rng.binomial(2 * cases, odds / (odds + 1 - frequency))
    c = rng.binomial(2 * (size - cases), frequency)
    b, d = 2 * cases - a, 2 * (size - cases) - c
    frequency = (a + c) / (2 * size)
    with np.errstate(divide="ignore", invalid="ignore"):
        beta, error = np.log(a * d / (b * c)), np.sqrt(1 / a + 1 / b + 1 / c + 1 / d)
        variance = 2 * cases * (1 - cases / size) * frequency * (1 - frequency)
        z = (a - 2 * cases * frequency) / np.sqrt(variance)
    return _columns(beta, error, frequency, z, size) | {"n_cases": cases}


def _columns(beta, error, frequency, z, size):
    return {
        "beta": beta,
        "standard_error": error,
        "effect_allele_frequency": frequency,
        "p_value": 2 * stats.norm.sf(abs(z)),
        "n": int(size),
    }
