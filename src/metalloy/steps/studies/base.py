"""A set of studies, and the pooling of their own estimates."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
import polars as pl

from metalloy.errors import InputError
from metalloy.formats.phenotypes.table import Column, read_columns
from metalloy.models.mixed.design import Estimates
from metalloy.models.mixed.families import check_random_terms
from metalloy.models.roots import diagonals_of
from metalloy.pooling.multivariate import pool_estimates, pool_random
from metalloy.pooling.random_effects import random_effects
from metalloy.steps.studies.result import Heterogeneity, Result, labelled, mixed_result, square

Table: TypeAlias = str | Path | pd.DataFrame | pl.DataFrame
Names: TypeAlias = str | Sequence[str]
Method = Literal["fixed", "dl", "pm", "ml", "reml"]


class Studies(ABC):
    """Studies that estimate the same `effects`."""

    def __init__(self, names: Sequence[str], effects: Sequence[str]) -> None:
        self.names, self.effects = list(names), list(effects)

    def __repr__(self) -> str:
        return f"{len(self.names)} studies of {', '.join(self.effects)}"

    @abstractmethod
    def _estimates(self, nuisance: Sequence[str]) -> tuple[list[str], Estimates]:
        """The terms, which are the effects and `nuisance`, and each study's estimates of them."""

    def estimates(self, nuisance: Names = ()) -> pd.DataFrame:
        """Each study's own estimates, by study and term; NaN where it has none."""
        terms, (beta, covariance) = self._estimates(as_names(nuisance))
        variance = diagonals_of(covariance).ravel()
        return pd.DataFrame(
            {"beta": beta.ravel(), "standard_error": np.sqrt(variance), "variance": variance},
            pd.MultiIndex.from_product([self.names, terms], names=["study", "term"]),
        )

    def pool(
        self, method: Method = "reml", *, nuisance: Names = (), hartung_knapp: bool = False
    ) -> Result:
        """Pool the studies' estimates, with a fixed effect or with random effects.

        With several effects, or with `nuisance` terms to pool beside them, it is multivariate.
        """
        require_among("method", [method], get_args(Method))
        terms, (beta, covariance) = self._estimates(as_names(nuisance))
        if hartung_knapp and (method == "fixed" or len(terms) > 1):
            raise InputError("`hartung_knapp` needs random effects and a single term. Drop it.")
        fixed = pool_estimates(beta[:, None], covariance[:, None])
        if not (n := int(fixed.n_cohorts[0])):
            raise InputError(f"No study has an estimate of {', '.join(self.effects)} to pool.")

        if method == "fixed":
            pooled = labelled(terms, fixed.beta[0], fixed.covariance[0])
            result = Result("Inverse variance", self.effects, *pooled, n)
        elif len(terms) == 1:
            scalar = random_effects(beta.T, np.sqrt(covariance[:, 0].T), method, hartung_knapp)
            result = Result(
                f"Random effects ({method}{', Hartung-Knapp' * hartung_knapp})",
                self.effects,
                *labelled(terms, scalar.beta, scalar.standard_error[None] ** 2),
                n,
                between=square(terms, scalar.tau2[None]),
                degrees_of_freedom=n - 1 if hartung_knapp else None,
            )
        elif method == "ml" or method == "reml":
            check_random_terms(len(terms))
            fits = pool_random(beta[:, None], covariance[:, None], method)
            label = f"Multivariate random effects ({method})"
            result = mixed_result(label, self.effects, terms, fits, n)
        else:
            raise InputError(f"`method` {method} pools a single term. Choose fixed, ml or reml.")
        return replace(result, heterogeneity=Heterogeneity(float(fixed.q[0]), int(fixed.q_df[0])))


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def require_among(argument: str, given: Sequence[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            advice = f"Choose from {', '.join(known)}." if known else "These studies have none."
            raise InputError(f"`{argument}` cannot be {name!r}. {advice}")


def columns_from(table: Table, names: Sequence[str]) -> dict[str, Column]:
    if isinstance(table, pl.DataFrame):
        table = table.to_pandas()
    return read_columns(Path(table) if isinstance(table, str) else table, names)


def require(holds: np.ndarray, column: Column, problem: str) -> None:
    """Refuse the cells of `column` for which a condition does not hold."""
    if not holds.all():
        failing = pl.Series(~holds)
        if (empty := failing & column.text.is_null()).any():
            raise column.error(f"row {column.lines.filter(empty)[0]} is empty. {problem}")
        raise column.error(f"{column.examples(failing)}. {problem}")


def study_names(columns: dict[str, Column], study: str | None) -> list[str]:
    """The name of each row of a table with one row per study; by default, its number."""
    if study is None:
        return [str(number + 1) for number in range(len(next(iter(columns.values())).text))]
    names = columns[study].text
    distinct = (names.is_not_null() & ~names.is_duplicated()).to_numpy()
    require(distinct, columns[study], "Give each study one row, with a name of its own.")
    return names.to_list()
