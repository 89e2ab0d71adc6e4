"""Exact error rates and power: every table of carriers by case status, without covariates."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from metalloy.models.logistic import LogisticModel
from metalloy.pooling.curve import calibrated_neg_log10_p
from scripts.calibration.summaries import METHODS, Summaries, pool_each_way, summarise

# Each cohort's cases and controls. Carriers are shared out in proportion to cohort size.
CONSORTIA = {
    "1 at 1:99": ((200, 19_800),),
    "5 at 1:99": ((50, 4_950),) * 5,
    "3 at 1:9": ((500, 4_500),) * 3,
    "2 at 1:1": ((2_500, 2_500),) * 2,
    "3 mixed": ((1_000, 1_000), (500, 4_500), (100, 9_900)),
}
ALLELE_COUNTS = (*range(20, 41), 50, 60, 80, 100, 150, 200, 300, 400, 450, 500, 600, 800, 1000)
LEVELS = np.array([1e-3, 1e-5, 5e-8])
# Less probable tables are left out, which changes no rate by 0.1% of the smallest level.
_NEGLIGIBLE = np.log(1e-16)


class Tables(NamedTuple):
    """Every way for the carriers to be cases or controls."""

    case_carriers: np.ndarray
    log_probability: np.ndarray  # under the null, given each cohort's margins
    neg_log10_p: dict[str, np.ndarray]


def enumerate_tables(consortium: str, mac: int) -> Tables:
    cohorts = CONSORTIA[consortium]
    shares = np.cumsum([0, *map(sum, cohorts)])
    carriers = np.diff(np.round(mac * shares / shares[-1])).astype(int)
    choices, log_probability = np.zeros((1, 0), int), np.zeros(1)
    for (cases, controls), count in zip(cohorts, carriers, strict=True):
        own = stats.hypergeom.logpmf(np.arange(count + 1), cases + controls, cases, count)
        log_probability = np.add.outer(log_probability, own)
        earlier, chosen = np.nonzero(log_probability > _NEGLIGIBLE)
        choices = np.column_stack([choices[earlier], chosen])
        log_probability = log_probability[earlier, chosen]

    columns = []
    for (cases, controls), count, chosen in zip(cohorts, carriers, choices.T, strict=True):
        possible, index = np.unique(chosen, return_inverse=True)
        likelihood = _model(cases, controls).likelihood(_calls(cases, controls, count, possible))
        columns.append([field[index] for field in summarise([likelihood])])
    sizes = np.diff(shares)
    counts = (carriers / sizes / 2, sizes, np.array(cohorts)[:, 0])
    samples = [np.broadcast_to(values, choices.shape) for values in counts]
    pooled = pool_each_way(Summaries(*map(np.hstack, zip(*columns, strict=True))), samples)
    tests = {method: estimates.neg_log10_p for method, estimates in pooled.items()}
    if len(cohorts) == 1:
        tests["cohort file"] = calibrated_neg_log10_p([likelihood.scores], likelihood.fit())[index]
    return Tables(choices.sum(axis=1), log_probability, tests)


def rates(tables: Tables) -> dict[str, np.ndarray]:
    """Each test's false-positive rate at LEVELS, as a multiple of the level."""
    probability = np.exp(tables.log_probability)
    return {
        method: probability @ (values[:, None] >= -np.log10(LEVELS)) / LEVELS
        for method, values in tables.neg_log10_p.items()
    }


def next_rate(tables: Tables, level: float) -> float:
    """The curves' rate if they also rejected the next number of case carriers in line."""
    values = tables.neg_log10_p["curves"]
    rejected = values >= -np.log10(level)
    following = tables.case_carriers[np.argmax(np.where(rejected, -1, values))]
    return np.exp(tables.log_probability) @ (rejected | (tables.case_carriers == following)) / level


def power(consortium: str, odds_ratios: dict[int, float], level: float) -> dict[str, list[float]]:
    """Power at each allele count, with the one threshold that gives `level` over all counts."""
    spectrum = [enumerate_tables(consortium, mac) for mac in odds_ratios]
    null = np.concatenate([np.exp(tables.log_probability) for tables in spectrum]) / len(spectrum)
    alternatives = [
        special.softmax(tables.log_probability + np.log(ratio) * tables.case_carriers)
        for tables, ratio in zip(spectrum, odds_ratios.values(), strict=True)
    ]
    result = {}
    for method in METHODS:
        values = np.concatenate([tables.neg_log10_p[method] for tables in spectrum])
        order = np.argsort(-values)
        threshold = values[order][np.searchsorted(np.cumsum(null[order]), level)]
        result[method] = [
            chance @ (tables.neg_log10_p[method] > threshold)
            for tables, chance in zip(spectrum, alternatives, strict=True)
        ]
    return result


@cache
def _model(cases: int, controls: int) -> LogisticModel:
    return LogisticModel(np.empty((cases + controls, 0)), np.repeat([1.0, 0.0], [cases, controls]))


def _calls(cases: int, controls: int, carriers: int, case_carriers: np.ndarray) -> np.ndarray:
    """One variant for each number of carriers among the cases, who come first."""
    sample, first = np.arange(cases + controls), cases - case_carriers[:, None]
    return ((sample >= first) & (sample < first + carriers)).astype(np.int8)
