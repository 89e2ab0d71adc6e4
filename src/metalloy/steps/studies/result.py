"""What a study-level analysis returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from metalloy.models.base import Floats
from metalloy.models.mixed.normal import MixedFits
from metalloy.models.mixed.status import MixedStatus
from metalloy.models.tails import chi_square_neg_log10_p, normal_neg_log10_p, t_neg_log10_p
from metalloy.pooling.multivariate import chi_square
from metalloy.settings.terms import INTERCEPT

_UPPER_QUANTILE = 0.975


@dataclass(frozen=True, repr=False)
class Heterogeneity:
    """Cochran's Q over all pooled terms."""

    q: float
    df: int

    @property
    def p_value(self) -> float:
        return 10.0 ** -chi_square_neg_log10_p([self.q], self.df).item() if self.df else np.nan

    @property
    def i2(self) -> float:
        """In per cent."""
        return 100.0 * (1.0 - self.df / self.q) if self.q > self.df else 0.0

    def __repr__(self) -> str:
        return f"Q = {self.q:.4g} on {self.df} df, p = {self.p_value:.3g}, I2 = {self.i2:.1f}%"


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Estimates of the `effects`, and of any nuisance terms that were estimated with them.

    `beta`, `standard_error`, `p_value`, `tau2` and `rho` are those of the first effect.
    """

    method: str
    effects: Sequence[str]
    coefficients: pd.Series
    covariance: pd.DataFrame
    n_studies: int
    status: str = "ok"
    between: pd.DataFrame | None = None  # the between-study covariance of the random terms
    correlations: pd.DataFrame | None = None
    heterogeneity: Heterogeneity | None = None
    degrees_of_freedom: float | None = None  # of t tests and intervals; otherwise they are normal
    residual_variance: float | None = None
    log_likelihood: float | None = None
    score_p_value: float | None = None

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each term, with its 95% interval and Wald test."""
        beta, error = self.coefficients.to_numpy(), np.sqrt(np.diag(self.covariance))
        if df := self.degrees_of_freedom:
            quantile, significance = stdtrit(df, _UPPER_QUANTILE), t_neg_log10_p(beta / error, df)
        else:
            quantile, significance = ndtri(_UPPER_QUANTILE), normal_neg_log10_p(beta / error)
        columns = {
            "beta": beta,
            "standard_error": error,
            "ci_lower": beta - quantile * error,
            "ci_upper": beta + quantile * error,
            "p_value": 10.0**-significance,
            "neg_log_10_p_value": significance,
        }
        return pd.DataFrame(columns, index=self.coefficients.index)

    @property
    def beta(self) -> float:
        return float(self.table.at[self.effects[0], "beta"])

    @property
    def standard_error(self) -> float:
        return float(self.table.at[self.effects[0], "standard_error"])

    @property
    def p_value(self) -> float:
        return float(self.table.at[self.effects[0], "p_value"])

    @property
    def tau2(self) -> float:
        first = self.effects[0]
        return 0.0 if self.between is None else float(self.between.at[first, first])

    @property
    def rho(self) -> float:
        """The correlation between studies' intercepts and effects, where both vary."""
        if self.correlations is None or INTERCEPT not in self.correlations:
            return np.nan
        return float(self.correlations.at[INTERCEPT, self.effects[0]])

    @property
    def overall_p_value(self) -> float:
        """The Wald test that all effects are zero."""
        if len(names := list(self.effects)) == 1:
            return self.p_value
        beta, covariance = self.coefficients[names], self.covariance.loc[names, names]
        return chi_square_p_value(beta.to_numpy()[None], covariance.to_numpy()[None])

    def __repr__(self) -> str:
        lines = [f"{self.method}: {self.n_studies} studies, {self.status}"]
        lines.append(self.table.iloc[:, :-1].to_string(float_format="{:.4g}".format))
        if self.between is not None:
            lines += ["Between studies:", self.between.to_string(float_format="{:.4g}".format)]
        if self.heterogeneity is not None:
            lines.append(repr(self.heterogeneity))
        return "\n".join(lines)


def labelled(
    terms: Sequence[str], beta: Floats, covariance: Floats
) -> tuple[pd.Series, pd.DataFrame]:
    return pd.Series(beta, list(terms)), square(terms, covariance)


def square(terms: Sequence[str], matrix: Floats) -> pd.DataFrame:
    """`matrix`, whose rows and columns are the first of `terms`."""
    names = list(terms[: len(matrix)])
    return pd.DataFrame(matrix, names, names)


def chi_square_p_value(vector: Floats, covariance: Floats) -> float:
    """Of one test, given as a (1, terms) vector and its covariance."""
    return 10.0 ** -chi_square_neg_log10_p(*chi_square(vector, covariance)).item()


def mixed_result(
    method: str, effects: Sequence[str], terms: Sequence[str], fits: MixedFits, n_studies: int
) -> Result:
    return Result(
        method,
        effects,
        *labelled(terms, fits.beta[0], fits.covariance[0]),
        n_studies,
        status=MixedStatus(fits.status[0]).name.lower(),
        between=square(terms, fits.between[0]),
        correlations=square(terms, fits.correlations()[0]),
    )
