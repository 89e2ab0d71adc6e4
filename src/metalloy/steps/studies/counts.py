"""Trials known by their 2x2 tables."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from metalloy.formats.phenotypes.values import numbers
from metalloy.models.base import Floats, Status
from metalloy.models.counts import TableLikelihood, log_odds, rows_of_counts
from metalloy.models.maximise import maximise, summed_scores
from metalloy.models.mixed.design import Design, Estimates
from metalloy.models.mixed.logistic import fit_logistic_mixed
from metalloy.settings.terms import INTERCEPT
from metalloy.steps.studies.base import (
    Names,
    Studies,
    Table,
    as_names,
    columns_from,
    require,
    require_among,
    study_names,
)
from metalloy.steps.studies.result import Result, chi_square_p_value, labelled, mixed_result

log = logging.getLogger(__name__)

_EFFECT = "treated"


class CountStudies(Studies):
    """The effect is the log odds ratio, and the intercept is the control arm's log odds."""

    def __init__(self, names: Sequence[str], events: Floats, totals: Floats) -> None:
        super().__init__(names, [_EFFECT])
        self._events, self._totals = events, totals

    def joint(self, shared: Names = ()) -> Result:
        """One logistic fit to all patients, with an intercept per trial unless it is `shared`."""
        require_among("shared", as_names(shared), [INTERCEPT])
        events, totals = self._events[:, None], self._totals[:, None]
        if shared:
            events, totals = events.sum(axis=0)[None], totals.sum(axis=0)[None]
        trials = list(map(TableLikelihood, events, totals))
        fits, scores = maximise(trials), summed_scores(trials)
        informative = sum(int(trial.scores.status[0] == Status.OK) for trial in trials)
        return Result(
            "Joint fit",
            self.effects,
            *labelled(self.effects, fits.beta, fits.standard_error[None] ** 2),
            n_studies=len(self.names) if shared else informative,
            status=Status(fits.status[0]).name.lower(),
            score_p_value=chi_square_p_value(scores.score[None], scores.variance[None, None]),
        )

    def mixed(self) -> Result:
        """The logistic mixed model with correlated random intercepts and effects."""
        fits = fit_logistic_mixed(Design.of(rows_of_counts(self._events, self._totals)))
        terms = [INTERCEPT, _EFFECT]
        result = mixed_result("Logistic mixed model", self.effects, terms, fits, len(self.names))
        return replace(result, log_likelihood=float(fits.log_likelihood[0]))

    def _estimates(self, nuisance: Sequence[str]) -> tuple[list[str], Estimates]:
        """Woolf's estimates. A table with an empty cell gets half a patient more in each."""
        require_among("nuisance", nuisance, [INTERCEPT])
        none, everyone = self._events == 0, self._events == self._totals
        half = 0.5 * (none | everyone).any(axis=1, keepdims=True)
        # With one outcome in both arms, the correction would be all there is to the estimate.
        blank = np.where(none.all(axis=1) | everyone.all(axis=1), np.nan, 0.0)[:, None]
        if half.any():
            log.warning(
                "%d trials have an empty cell: %d with a single outcome are left out, and "
                "the rest get 0.5 added to each cell. joint() and mixed() need neither.",
                *(np.count_nonzero(half), np.isnan(blank).sum()),
            )
        beta, covariance = log_odds(self._events + half + blank, self._totals + 2 * half)
        if nuisance:
            return [INTERCEPT, _EFFECT], Estimates(beta, covariance)
        return self.effects, Estimates(beta[:, 1:], covariance[:, 1:, 1:])


def studies_from_counts(
    table: Table,
    *,
    treated_events: str = "treated_events",
    treated_total: str = "treated_total",
    control_events: str = "control_events",
    control_total: str = "control_total",
    study: str | None = None,
) -> CountStudies:
    """One row per trial. The arguments name its columns."""
    wanted = [control_events, treated_events, control_total, treated_total]
    columns = columns_from(table, [*wanted, *filter(None, [study])])
    counts = np.column_stack([numbers(columns[name], missing_codes=False) for name in wanted])
    for name, values in zip(wanted, counts.T, strict=True):
        whole = (values >= 0) & (values == np.round(values))
        require(whole, columns[name], "A count is a whole number, 0 or more.")
    events, totals = counts[:, :2], counts[:, 2:]
    for arm, name in enumerate(wanted[2:]):
        advice = f"Give everyone in the arm: at least 1, and no fewer than {wanted[arm]}."
        require(totals[:, arm] >= np.maximum(events[:, arm], 1), columns[name], advice)
    return CountStudies(study_names(columns, study), events, totals)
