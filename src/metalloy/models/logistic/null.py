"""The logistic model without any variant, fitted once per cohort in float64."""

from typing import NamedTuple

import numpy as np

from metalloy.errors import InputError
from metalloy.models.base import Floats, Indices
from metalloy.models.tiles import Singles, tiled

# Rows of `Design.outcomes`. A sample's "miss" is the outcome that it did not have, so its residual
# is SIGN * MISS, and its weight MISS * (1 - MISS). An outlier's odds can be too small for float32,
# so ODDS and MISS have a floor, and OFFSET holds the rest of the log odds. TILT is 1 - 2 mu.
SIGN, ODDS, MISS, WEIGHT, OFFSET, TILT = range(6)
_LOWEST_LOG_ODDS = -20.0

_MAX_ITERATIONS = 100
_ROWS_IN_CACHE = 2048


class Design(NamedTuple):
    """The null fit, laid out for the kernels."""

    basis: Singles  # (tiles, columns, TILE): Q, spanning intercept and covariates, with Q'WQ = I
    outcomes: Singles  # (tiles, 6, TILE); separated samples and padding have zero odds and weight
    cases: Indices  # separated samples are in neither
    controls: Indices
    total_weight: float
    largest_kurtosis: float  # of |1 - 6 w|


def fit_null(covariates: Floats, cases: Floats) -> Design:
    """`covariates` is (samples, p), without the intercept."""
    sign = np.where(cases, 1.0, -1.0)
    if abs(sign.sum()) == len(sign):
        raise InputError("A logistic fit needs both cases and controls.")
    columns = np.ones((len(sign), covariates.shape[1] + 1))
    np.subtract(covariates, covariates.mean(axis=0), out=columns[:, 1:])
    log_odds, separated = _newton(columns, sign)
    columns[separated] = 0
    if separated.all():
        raise InputError(
            "The covariates separate cases from controls completely, which leaves nothing for a "
            "variant to explain. Remove the covariate that repeats the trait."
        )
    offset = np.minimum(log_odds - _LOWEST_LOG_ODDS, 0)
    odds = np.where(separated, 0, np.exp(log_odds - offset))
    miss = odds / (1 + odds)
    weight = miss / (1 + odds) * np.exp(offset)
    return Design(
        basis=tiled(columns @ _whitener(_gram(columns, weight))),
        outcomes=tiled(np.stack([sign, odds, miss, weight, offset, sign * (2 * miss - 1)]).T),
        cases=np.flatnonzero(~separated & (sign > 0)),
        controls=np.flatnonzero(~separated & (sign < 0)),
        total_weight=float(weight.sum()),
        largest_kurtosis=float(np.abs(1 - 6 * weight).max()),
    )


def _newton(columns: Floats, sign: Floats) -> tuple[Floats, np.ndarray]:
    """Each sample's log odds of a miss at the maximum, and whether those are still falling.

    They do so in a group without cases, say. In the limit such samples leave the likelihood.
    """
    log_odds = -sign * np.log((sign > 0).sum() / (sign < 0).sum())
    for _ in range(_MAX_ITERATIONS):
        odds = np.exp(log_odds)
        miss = odds / (1 + odds)
        whitener = _whitener(_gram(columns, miss / (1 + odds)), floor=1e-15)
        gradient = (sign * miss) @ columns @ whitener
        change = -sign * (columns @ (whitener @ gradient))
        decrement = gradient @ gradient
        if decrement < 1e-10:
            return log_odds + change, (change < -0.1) & (odds < 1e-8)
        if np.abs(change).max() > 1:
            loss = np.log1p(odds).sum()
            while np.logaddexp(0, log_odds + change).sum() > loss + 1e-9:
                change /= 2
        log_odds += change
    raise InputError("The logistic fit of the covariates alone does not converge.")


def _gram(columns: Floats, weight: Floats) -> Floats:
    """columns' diag(weight) columns, a slice at a time so that it needs no second copy."""
    gram, root = np.zeros((columns.shape[1],) * 2), np.sqrt(weight)[:, None]
    for start in range(0, len(columns), _ROWS_IN_CACHE):
        part = columns[start : start + _ROWS_IN_CACHE] * root[start : start + _ROWS_IN_CACHE]
        gram += part.T @ part
    return gram


def _whitener(gram: Floats, floor: float = 1e-13) -> Floats:
    """A with A' gram A = I, less the directions that `gram` lacks."""
    scale = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    kept = values > floor * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept]) / scale[:, None]
