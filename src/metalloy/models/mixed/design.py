"""The individual rows of several studies, laid out for a mixed model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from metalloy.models.base import Floats, Indices
from metalloy.models.mixed.normal import MixedFits


class StudyRows(NamedTuple):
    """One study's complete rows. Matrices are (rows, terms), and none holds the intercept."""

    outcome: Floats  # the trait, or the number of events
    random: Floats  # terms whose coefficients vary between studies, together with the intercept
    shared: Floats  # terms with one coefficient for all studies
    own: Floats  # terms with a free coefficient in this study; studies may have different ones
    trials: Floats | None = None  # how many people a row stands for in a logistic model; else 1

    def take(self, rows: np.ndarray) -> "StudyRows":
        trials = None if self.trials is None else self.trials[rows]
        return StudyRows(
            self.outcome[rows], self.random[rows], self.shared[rows], self.own[rows], trials
        )


class Estimates(NamedTuple):
    """Each study's own fit of the intercept and the random terms; NaN where it has none."""

    beta: Floats  # (studies, terms)
    covariance: Floats


@dataclass(frozen=True)
class Design:
    """All studies' rows, one after another, with centred columns.

    A study's own terms are centred on its own means. That is part of the model: the random
    intercept describes a study's average member, whatever origin its covariates have. The other
    terms are centred on their overall means only for accuracy, which `uncentre` undoes.
    """

    columns: Floats  # (terms, rows): own terms padded with zeros, the intercept, random, shared
    outcome: Floats
    trials: Floats
    bounds: Indices  # study k has the rows bounds[k]:bounds[k + 1]
    n_own: int
    n_random: int  # with the intercept
    centres: Floats  # of the random and shared terms

    @classmethod
    def of(cls, studies: Sequence[StudyRows]) -> "Design":
        """Lay out `studies`, each of which has at least one row."""
        bounds = np.cumsum([0, *(len(study.outcome) for study in studies)])
        n_own = max(study.own.shape[1] for study in studies)
        n_random = 1 + studies[0].random.shape[1]
        columns = np.zeros((n_own + n_random + studies[0].shared.shape[1], bounds[-1]))
        trials = np.ones(bounds[-1])
        columns[n_own] = 1.0
        for study, (start, stop) in zip(studies, pairwise(bounds), strict=True):
            block = columns[:, start:stop]
            block[n_own + 1 : n_own + n_random] = study.random.T
            block[n_own + n_random :] = study.shared.T
            if study.own.size:
                block[: study.own.shape[1]] = study.own.T
                _centre(block[:n_own])
            if study.trials is not None:
                trials[start:stop] = study.trials
        centres = _centre(columns[n_own + 1 :])
        outcome = np.concatenate([study.outcome for study in studies], dtype=np.float64)
        return cls(columns, outcome, trials, bounds, n_own, n_random, centres)

    @property
    def random(self) -> slice:
        return slice(self.n_own, self.n_own + self.n_random)

    def uncentre(self, fits: MixedFits) -> MixedFits:
        """Move the intercept to where all random and shared terms are zero."""
        shift, d = self._shift(), self.n_random
        fits.beta = fits.beta @ shift.T
        fits.covariance = shift @ fits.covariance @ shift.T
        fits.between = shift[:d, :d] @ fits.between @ shift[:d, :d].T
        return fits

    def estimates(self, beta: Floats, covariance: Floats, usable: np.ndarray) -> Estimates:
        """The studies' fits of all columns, cut to the random terms, with the intercept moved.

        `usable` (studies, terms) is False for a term that a study could not estimate. Its other
        effects would then mean something else, so only a lost intercept leaves them standing.
        """
        shift = self._shift()[: self.n_random]
        common = slice(self.n_own, None)
        usable = usable[:, self.random]
        mask = np.where(usable & usable[:, 1:].all(axis=1, keepdims=True), 1.0, np.nan)
        covariance = shift @ covariance[:, common, common] @ shift.T
        return Estimates(
            beta[:, common] @ shift.T * mask, covariance * mask[:, :, None] * mask[:, None, :]
        )

    def _shift(self) -> Floats:
        shift = np.eye(1 + len(self.centres))
        shift[0, 1:] = -self.centres
        return shift


def _centre(columns: Floats) -> Floats:
    """Centre (terms, rows) in place and return the means. A constant becomes exactly zero."""
    first = columns[:, :1].copy()
    columns -= first
    means = columns.mean(axis=1, keepdims=True)
    columns -= means
    return (first + means)[:, 0]
