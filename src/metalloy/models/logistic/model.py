"""The order of work in a logistic fit. The kernels beside this file do the arithmetic."""

import numpy as np

from metalloy.models.base import (
    SERIES_REACH,
    Fits,
    Floats,
    Genotypes,
    Indices,
    Profile,
    Scores,
    Status,
)
from metalloy.models.logistic import newton, sweeps
from metalloy.models.logistic.firth import firth
from metalloy.models.logistic.null import Design, fit_null
from metalloy.models.logistic.separation import classify
from metalloy.models.logistic.state import (
    FIFTH,
    FOURTH,
    GAIN,
    INFORMATION,
    SIXTH,
    SLOPE,
    THIRD,
    new_state,
)
from metalloy.models.maximise import maximum_likelihood, penalised_guess, unsettled

_MAX_ATTEMPTS = 60
# A variant is collinear when the covariates leave less than this share of its variance.
_COLLINEAR_SHARE = 1e-6
# With more calls missing, the null's Hessian gives k4 too roughly to stand in for a fit.
_SERIES_CALLED_SHARE = 0.85
_NO_BOUND = 1e30


class LogisticModel:
    """`covariates` is (samples, p), on any scale and without the intercept; `cases` is 0 or 1."""

    def __init__(self, covariates: Floats, cases: np.ndarray) -> None:
        self.design = fit_null(covariates, cases)

    def likelihood(self, genotypes: Genotypes) -> "LogisticLikelihood":
        return LogisticLikelihood(self.design, genotypes)


class LogisticLikelihood:
    def __init__(self, design: Design, genotypes: Genotypes) -> None:
        self._design, self._genotypes = design, genotypes
        self._state = state = new_state(len(genotypes), design.basis.shape[1])
        edge, status = np.empty((2, len(genotypes)), np.int8)
        classify(genotypes, design.cases, design.controls, edge, status)
        sweeps.start(design, genotypes, state)
        usable, complete = status == Status.OK, state.called_share == 1
        sweeps.sweep(design, genotypes, np.flatnonzero(usable & complete), state, sweeps.AT_NULL)
        failed = self._settle(np.flatnonzero(usable & ~complete), sweeps.EVERYTHING)
        status[failed] = Status.NOT_CONVERGED

        score, variance, third, fourth, self._null_gain = state.moments.T[
            [SLOPE, INFORMATION, THIRD, FOURTH, GAIN]
        ]
        floor = np.maximum(_COLLINEAR_SHARE * _squared_length(state.projection), 1e-8)
        status[usable & (variance < floor)] = Status.COLLINEAR
        # The nuisance terms follow the effect, which takes this much off the profile's k4.
        skew_squared = _squared_length(state.skew) / np.maximum(state.called_share, 0.01)
        fourth -= 3 * skew_squared
        for values in (score, variance, third, fourth, edge):
            values[status != Status.OK] = 0
        self.scores = Scores(
            score, variance, third, fourth, edge, status, self._k5_bound(skew_squared)
        )
        self._null_nuisance, self._null_projection = state.nuisance.copy(), state.projection.copy()

    def profile(self, rows: Indices, beta: Floats) -> Profile:
        state = self._state
        # The skew at zero effect still serves after a short move.
        is_first = not state.beta[rows].any()
        newton.predict(state, rows, beta)
        failed = self._settle(rows, sweeps.WITHOUT_SKEW if is_first else sweeps.EVERYTHING)
        state.moments[failed] = np.nan
        self._return_to_null(failed)
        gain, slope, information = state.moments[rows].T[[GAIN, SLOPE, INFORMATION]]
        return Profile(gain - self._null_gain[rows], slope, information)

    def fit(self) -> Fits:
        fits = maximum_likelihood(self.scores, self.profile)
        rows = unsettled(self.scores, fits)
        if len(rows):
            self._return_to_null(rows)
            newton.predict(self._state, rows, penalised_guess(self.scores, rows))
            firth(self._design, self._genotypes, rows, self._state, fits.standard_error)
            found = rows[np.isfinite(fits.standard_error[rows])]
            fits.beta[found] = self._state.beta[found]
            fits.status[found] = Status.FIRTH
            self._return_to_null(rows)
        return fits

    def _k5_bound(self, skew_squared: Floats) -> Floats:
        """Bounds the profile's fifth derivative, FIFTH - 10 t'u + 15 t'St, over SERIES_REACH.

        t is the skew, u = Q'(w (1 - 6 w) h^3) and S = Q' diag(w (1 - 2 mu) h) Q, with |h| <= 2.
        """
        fifth, sixth = self._state.moments.T[[FIFTH, SIXTH]]
        t_times_u = self._design.largest_kurtosis * np.sqrt(skew_squared * sixth)
        bound = np.abs(fifth) + 10 * t_times_u + 30 * skew_squared + SERIES_REACH / 4 * sixth
        return np.where(self._state.called_share > _SERIES_CALLED_SHARE, bound, _NO_BOUND)

    def _settle(self, rows: Indices, mode: int) -> Indices:
        """Maximise over the nuisance terms where `rows` stand; return those that fail to."""
        for attempt in range(_MAX_ATTEMPTS):
            if not len(rows):
                break
            sweeps.sweep(self._design, self._genotypes, rows, self._state, mode)
            rows = rows[newton.step(self._design, self._genotypes, rows, self._state, attempt)]
            mode = sweeps.EVERYTHING
        return rows

    def _return_to_null(self, rows: Indices) -> None:
        state = self._state
        state.beta[rows] = state.skew[rows] = 0
        state.nuisance[rows] = self._null_nuisance[rows]
        state.projection[rows] = self._null_projection[rows]


def _squared_length(vectors: Floats) -> Floats:
    return np.einsum("ij,ij->i", vectors, vectors)
