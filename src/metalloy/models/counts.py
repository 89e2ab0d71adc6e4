"""The logistic model for 2x2 tables, in closed form.

`events` and `totals` are (..., 2) arrays: the control arm, then the treated arm.
"""

import numpy as np

from metalloy.models.base import Fits, Floats, Indices, Profile, Scores, Status
from metalloy.models.maximise import maximise
from metalloy.models.mixed.design import Estimates, StudyRows

# How each cell moves with the treated arm's events, while the margins stay.
_SIGNS = np.array([-1.0, 1.0, 1.0, -1.0])[:, None]


def log_odds(events: Floats, totals: Floats) -> Estimates:
    """The control arm's log odds and the log odds ratio, with Woolf's covariance."""
    arms = np.log(events / (totals - events))
    variances = 1.0 / events + 1.0 / (totals - events)
    covariance = variances[..., :1, None] * np.array([[1.0, -1.0], [-1.0, 1.0]])
    covariance[..., 1, 1] += variances[..., 1]
    arms[..., 1] -= arms[..., 0]
    return Estimates(arms, covariance)


def rows_of_counts(events: Floats, totals: Floats) -> list[StudyRows]:
    """(studies, 2) counts as a mixed model takes them: one row for each arm."""
    treated, nothing = np.array([[0.0], [1.0]]), np.empty((2, 0))
    return [
        StudyRows(outcome, treated, nothing, nothing, people)
        for outcome, people in zip(events, totals, strict=True)
    ]


class TableLikelihood:
    """The profile likelihoods of the log odds ratio in (tables, 2) counts, as in `models.base`."""

    def __init__(self, events: Floats, totals: Floats) -> None:
        # Cells are (4, tables): control and treated events, then control and treated non-events.
        self._cells = np.concatenate([events.T, (totals - events).T], dtype=np.float64)
        self._arms = np.array(totals.T, dtype=np.float64)
        self._events = self._cells[0] + self._cells[1]
        everyone = self._arms.sum(axis=0)
        status = np.select(
            [~self._arms.all(axis=0), (self._events == 0) | (self._events == everyone)],
            [Status.MONOMORPHIC, Status.CONSTANT_TRAIT],
            Status.OK,
        )
        usable = status == Status.OK
        risk = self._events / np.maximum(everyone, 1.0)
        expected = np.concatenate([self._arms * risk, self._arms * (1.0 - risk)])
        self._expected = np.where(usable, expected, 1.0)

        inverse = 1.0 / self._expected
        variance = 1.0 / inverse.sum(axis=0)
        shares = inverse * variance
        skew = (_SIGNS * shares * shares).sum(axis=0)
        bend = 3.0 * skew * skew - 2.0 * (shares * shares * shares).sum(axis=0)
        empty = self._cells == 0
        edge = (empty[0] | empty[3]).astype(np.int8) - (empty[1] | empty[2])
        score = self._cells[1] - expected[1]
        moments = (score, variance, variance * skew, variance * bend, edge)
        self.scores = Scores(*(x * usable for x in moments), status.astype(np.int8))  # type: ignore[call-arg]

    def profile(self, rows: Indices, beta: Floats) -> Profile:
        (control, treated), events = self._arms.take(rows, axis=1), self._events[rows]
        # With the margins fixed, the odds ratio is a quadratic equation in the treated events.
        ratio = np.exp(beta)
        linear = control - events + ratio * (treated + events)
        constant = ratio * treated * events
        count = 2.0 * constant / (linear + np.sqrt(linear**2 + 4.0 * (1.0 - ratio) * constant))
        fitted = np.array([events - count, count, control - events + count, treated - count])
        cells = self._cells.take(rows, axis=1)
        gain = (cells * np.log(fitted / self._expected.take(rows, axis=1))).sum(axis=0)
        return Profile(gain, cells[1] - count, 1.0 / (1.0 / fitted).sum(axis=0))

    def fit(self) -> Fits:
        return maximise([self])
