"""The terms of a vector model: their names, their columns in tables, and swaps of the alleles.

Genetic terms come first: `add` (the allele count), `dom` (heterozygosity), and either times a
covariate, as in `add_x_age`. Shared terms follow, such as `shared_sex` and `shared_intercept`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement

import numpy as np

from metalloy.errors import InputError
from metalloy.models.base import Floats
from metalloy.settings.terms import INTERCEPT

ADDITIVE, DOMINANCE, TIMES, SHARED = "add", "dom", "_x_", "shared_"
BETA, ERROR = "vector_beta_", "vector_se_"
FREEDOM, RESIDUAL_VARIANCE = "vector_residual_df", "vector_residual_variance"
LIKELIHOOD_RATIO, SCORE_TEST = "vector_likelihood_ratio", "vector_score_p_value"
# The tests that a vector model can have, and the columns that hold their -log10 p.
TESTS = {test: f"{test}_neg_log_10_p_value" for test in ("vector", "dominance", "interaction")}


@dataclass(frozen=True)
class Terms:
    names: tuple[str, ...]

    @staticmethod
    def in_columns(columns: Iterable[str]) -> "Terms":
        return Terms(tuple(name.removeprefix(BETA) for name in columns if name.startswith(BETA)))

    @property
    def genetic(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if not name.startswith(SHARED))

    @property
    def tests(self) -> dict[str, list[int]]:
        """Those of `TESTS` that these terms have, and the places of the terms that each tests."""
        tests = {
            "vector": list(range(len(self.genetic))),
            "dominance": [i for i, name in enumerate(self.genetic) if name.startswith(DOMINANCE)],
            "interaction": [i for i, name in enumerate(self.genetic) if TIMES in name],
        }
        return {test: places for test, places in tests.items() if places}

    def required_columns(self) -> list[str]:
        """Those that pooling cannot do without."""
        zeros = np.zeros((0, len(self.names))), np.zeros((0, len(self.names), len(self.names)))
        return [*self.estimate_columns(*zeros), *self.score_columns(*zeros)]

    def estimate_columns(self, beta: Floats, covariance: Floats) -> dict[str, Floats]:
        """From (variants, terms) and (variants, terms, terms)."""
        columns: dict[str, Floats] = {}
        for i, name in enumerate(self.names):
            columns |= {BETA + name: beta[:, i], ERROR + name: np.sqrt(covariance[:, i, i])}
        pairs = combinations(enumerate(self.names), 2)
        return columns | {_pair("cov", a, b): covariance[:, i, j] for (i, a), (j, b) in pairs}

    def score_columns(self, score: Floats, covariance: Floats) -> dict[str, Floats]:
        columns = {_score(name): score[:, i] for i, name in enumerate(self.genetic)}
        pairs = combinations_with_replacement(enumerate(self.genetic), 2)
        return columns | {_pair("score_cov", a, b): covariance[:, i, j] for (i, a), (j, b) in pairs}

    def estimates(self, columns: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        """The inverse of `estimate_columns`, for columns of any shape. Absent ones give NaN."""
        beta = _vector(columns, [BETA + name for name in self.names])
        covariance = _matrix(columns, "cov", self.names)
        diagonal = np.arange(len(self.names))
        covariance[..., diagonal, diagonal] = _vector(columns, [ERROR + x for x in self.names]) ** 2
        return beta, covariance

    def scores(self, columns: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        score = _vector(columns, [_score(name) for name in self.genetic])
        return score, _matrix(columns, "score_cov", self.genetic)

    def swapped(self, vectors: Floats, matrices: Floats) -> tuple[Floats, Floats]:
        """Estimates or scores (..., terms), and their covariances, for the other allele.

        A count g becomes 2 - g. That negates its effects, and adds twice each one to the intercept
        or to the covariate that it multiplies. Heterozygosity stays as it is.
        """
        names = self.names[: vectors.shape[-1]]
        change = np.eye(len(names))
        for i, name in enumerate(names):
            kind, _, covariate = name.partition(TIMES)
            if kind == ADDITIVE:
                change[i, i] = -1
                if (partner := SHARED + (covariate or INTERCEPT)) in names:
                    change[names.index(partner), i] = 2
        return (
            np.where(np.isnan(vectors), np.nan, np.nan_to_num(vectors) @ change.T),
            np.where(np.isnan(matrices), np.nan, change @ np.nan_to_num(matrices) @ change.T),
        )


def columns_to_pool(columns: Iterable[str]) -> list[str]:
    """Those that hold estimates, scores and their covariances."""
    prefixes = (BETA, ERROR, "vector_cov_", "vector_score_", FREEDOM, RESIDUAL_VARIANCE)
    wanted = (name for name in columns if name.startswith(prefixes) or name == LIKELIHOOD_RATIO)
    return [name for name in wanted if name != SCORE_TEST]


def merged(cohorts: Mapping[str, Terms]) -> Terms:
    """All the cohorts' terms. They may lack shared ones, but the same name must mean the same."""
    seen: dict[str, tuple[str, list[str]]] = {}
    for cohort, terms in cohorts.items():
        groups = {"": list(terms.genetic)}
        for name in terms.names[len(terms.genetic) :]:
            groups.setdefault(name.partition("=")[0], []).append(name)
        for key, names in groups.items():
            first, expected = seen.setdefault(key, (cohort, names))
            if sorted(names) != sorted(expected):
                raise InputError(
                    f"{first} has the terms {', '.join(expected)}, but {cohort} has "
                    f"{', '.join(names)}. Give all cohorts the same `genotypic` and `interaction`, "
                    "and the same categories in the covariates that those and `shared` name."
                )
    return Terms(tuple(name for _, names in seen.values() for name in names))


def _score(name: str) -> str:
    return f"vector_score_{name}"


def _pair(kind: str, first: str, second: str) -> str:
    return f"vector_{kind}_{'_'.join(sorted([first, second]))}"


def _vector(columns: Mapping[str, Floats], names: Sequence[str]) -> Floats:
    absent = np.full_like(next(iter(columns.values())), np.nan)
    return np.stack([columns.get(name, absent) for name in names], axis=-1)


def _matrix(columns: Mapping[str, Floats], kind: str, names: Sequence[str]) -> Floats:
    return np.stack([_vector(columns, [_pair(kind, a, b) for b in names]) for a in names], axis=-1)
