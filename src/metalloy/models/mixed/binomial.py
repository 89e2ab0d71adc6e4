"""The passes over individual rows that the logistic mixed model makes.

`columns` are (terms, rows), and study k has the rows bounds[k]:bounds[k + 1].
"""

from typing import NamedTuple

import numpy as np

from metalloy.jit import kernel
from metalloy.models.base import Floats, Indices
from metalloy.models.linalg import dot

# Rows per tile: all columns of a tile stay in the first-level cache.
_TILE = 256


class Sums(NamedTuple):
    """Each study's log-likelihood and its derivatives at its own coefficients."""

    log_likelihood: Floats  # (studies,), without the binomial coefficients
    score: Floats  # (studies, terms)
    information: Floats  # (studies, terms, terms)
    skew: Floats  # (rows,): the derivative of a row's weight in its linear predictor


@kernel
def _evaluate_rows(events: Floats, trials: Floats, tile: Floats, skew: Floats) -> float:
    """Turn the linear predictors in `tile[0]` into residuals, and put the weights in `tile[1]`."""
    total, product = 0.0, 1.0
    for i in range(len(events)):
        predictor = tile[0, i]
        odds = np.exp(-abs(predictor))
        larger = 1.0 / (1.0 + odds)
        smaller = odds * larger
        # Count the rarer outcome, so that a risk near 1 keeps its digits.
        sign, rarer = (1.0, events[i]) if predictor < 0.0 else (-1.0, trials[i] - events[i])
        total -= rarer * abs(predictor)
        # One logarithm serves all single rows: a tile's product is at least 2^-256.
        if trials[i] == 1.0:
            product *= larger
        else:
            total -= trials[i] * np.log1p(odds)
        tile[0, i] = sign * (rarer - trials[i] * smaller)
        tile[1, i] = trials[i] * smaller * larger
        skew[i] = sign * tile[1, i] * (larger - smaller)
    return total + np.log(product)


@kernel
def add_sums(
    columns: Floats, events: Floats, trials: Floats, bounds: Indices, beta: Floats, out: Sums
) -> None:
    """Add to `out` the sums at `beta` (studies, terms)."""
    tile = np.empty((3, _TILE))
    for k in range(len(beta)):
        for start in range(bounds[k], bounds[k + 1], _TILE):
            stop = min(start + _TILE, bounds[k + 1])
            for i in range(_TILE):
                tile[0, i] = 0.0
            for a in range(len(columns)):
                column, coefficient = columns[a, start:stop], beta[k, a]
                for i in range(len(column)):
                    tile[0, i] += coefficient * column[i]
            out.log_likelihood[k] += _evaluate_rows(
                events[start:stop], trials[start:stop], tile, out.skew[start:stop]
            )
            for a in range(len(columns)):
                column = columns[a, start:stop]
                out.score[k, a] += dot(column, tile[0])
                for i in range(len(column)):
                    tile[2, i] = column[i] * tile[1, i]
                for b in range(a, len(columns)):
                    out.information[k, a, b] += dot(columns[b, start:stop], tile[2])
                    out.information[k, b, a] = out.information[k, a, b]


@kernel
def add_determinant_scores(
    columns: Floats, first: int, bounds: Indices, skew: Floats, spread: Floats, out: Floats
) -> None:
    """Add to `out` (studies, terms) the gradient of Laplace's term, -log det(I + Sigma H) / 2.

    `spread` (studies, d, d) is the conditional covariance of the d random terms from `first` on.
    """
    leverage = np.empty(_TILE)
    for k in range(len(out)):
        for start in range(bounds[k], bounds[k + 1], _TILE):
            stop = min(start + _TILE, bounds[k + 1])
            row_skew = skew[start:stop]
            for i in range(_TILE):
                leverage[i] = 0.0
            for a in range(spread.shape[1]):
                for b in range(a + 1):
                    left, right = columns[first + a, start:stop], columns[first + b, start:stop]
                    weight = spread[k, a, b] * (0.5 if a == b else 1.0)
                    for i in range(len(left)):
                        leverage[i] += weight * left[i] * right[i] * row_skew[i]
            for a in range(len(columns)):
                out[k, a] -= dot(columns[a, start:stop], leverage)
