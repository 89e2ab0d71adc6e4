"""Studies known by their individual rows."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from metalloy.errors import InputError
from metalloy.models.base import Indices, Status
from metalloy.models.mixed.design import Estimates, StudyRows
from metalloy.models.mixed.families import check_model, check_random_terms, fit_mixed, lay_out
from metalloy.models.vector import (
    Coding,
    VectorFits,
    VectorModel,
    cox_vectors,
    fit_vectors,
    linear_vectors,
    logistic_vectors,
)
from metalloy.settings.analysis import Trait
from metalloy.settings.terms import COMMON_VARIANCE, INTERCEPT
from metalloy.steps.studies.base import Names, Studies, Table, as_names, require_among
from metalloy.steps.studies.people import People, read_people
from metalloy.steps.studies.result import Result, chi_square_p_value, labelled, mixed_result

log = logging.getLogger(__name__)

_SETTINGS = (
    "model",
    "covariates",
    "categorical",
    "time",
    "entry",
    "strata",
    "ties",
    "case_values",
    "control_values",
)


class RowStudies(Studies):
    """A covariate has a free coefficient in each study, unless a method is told otherwise."""

    def __init__(self, people: People) -> None:
        super().__init__(list(people.studies), people.effects)
        self._people = people

    def joint(self, shared: Names = ()) -> Result:
        """One fit to all rows, with common effects.

        `shared` may name covariates, "intercept" and, for a linear model, "residual_variance".
        """
        people, names = self._people, as_names(shared)
        linear = people.trait.model == "linear"
        common_variance = linear and COMMON_VARIANCE in names
        if common_variance:
            names.remove(COMMON_VARIANCE)
        terms, intercept = self._terms("shared", names)
        studies = people.studies
        merged = intercept and not linear and set(people.trait.covariates) <= set(names)
        if merged:
            # Nothing tells the studies apart, and so even the smallest can take part.
            studies = {"all studies": np.concatenate(list(studies.values()))}
        models = {}
        for name, rows in studies.items():
            try:
                models[name] = self._model(rows, terms, intercept)
            except InputError as error:
                if intercept:  # Such a study would tell about it, so leaving it out gives a bias.
                    raise InputError(
                        f"Study {name}: {error} Remove it, or share no intercept."
                    ) from error
                log.warning("Study %s is left out. %s", name, error)
        if not models:
            raise InputError("No study can be fitted; the warnings say why.")

        fits = _fit(list(models.values()), [studies[name] for name in models], common_variance)
        only_effects = len(terms) == len(self.effects)
        return Result(
            "Joint fit",
            self.effects,
            *labelled(terms + [INTERCEPT] * intercept, fits.beta[0], fits.covariance[0]),
            n_studies=len(self.names) if merged else int(fits.used.sum()),
            status=Status(fits.status[0]).name.lower(),
            degrees_of_freedom=float(fits.freedom[0]) if linear else None,
            residual_variance=float(fits.residual_variance[0]) if common_variance else None,
            score_p_value=(
                chi_square_p_value(fits.score, fits.score_covariance) if only_effects else None
            ),
        )

    def mixed(
        self, *, random: Names = (), shared: Names = (), method: Literal["ml", "reml"] = "ml"
    ) -> Result:
        """The mixed model in which the intercept, the effects and the `random` covariates vary.

        `shared` covariates have one coefficient in all studies.
        """
        people, model = self._people, self._people.trait.model
        check_model(model)
        require_among("method", [method], ("ml", "reml") if model == "linear" else ("ml",))
        varying = [*self.effects, *people.terms_of("random", as_names(random))]
        constant = people.terms_of("shared", as_names(shared))
        if both := set(varying) & set(constant):
            raise InputError(f"{min(both)} is in `random` and in `shared`. Choose one.")
        check_random_terms(1 + len(varying))
        studies = [
            StudyRows(
                people.outcome[rows],
                people.matrix(varying, rows),
                people.matrix(constant, rows),
                people.other_covariates([*varying, *constant], rows),
            )
            for rows in people.studies.values()
        ]
        fits = fit_mixed(lay_out(studies, model), model, restricted=method == "reml")
        label = f"{model.capitalize()} mixed model ({method})"
        return replace(
            mixed_result(label, self.effects, [INTERCEPT, *varying, *constant], fits, len(studies)),
            log_likelihood=float(fits.log_likelihood[0]),
            residual_variance=float(fits.residual_variance[0]) if model == "linear" else None,
        )

    def _estimates(self, nuisance: Sequence[str]) -> tuple[list[str], Estimates]:
        terms, intercept = self._terms("nuisance", nuisance)
        beta = np.full((len(self.names), len(terms) + intercept), np.nan)
        covariance = np.full((*beta.shape, beta.shape[1]), np.nan)
        for k, (name, rows) in enumerate(self._people.studies.items()):
            # A study may lack an arm or a category, and still estimate its other terms.
            columns = self._people.matrix(terms, rows)
            present = np.any(columns, axis=0) if intercept else np.ptp(columns, axis=0) > 0
            try:
                if not present[: len(self.effects)].any():
                    raise InputError(f"It has one value of {', '.join(self.effects)}.")
                own_terms = [term for term, has in zip(terms, present, strict=True) if has]
                fits = _fit([self._model(rows, own_terms, intercept)], [rows])
            except InputError as error:
                log.warning("Study %s has no estimate. %s", name, error)
                continue
            if (status := Status(fits.status[0])) != Status.OK:
                log.warning("The fit of study %s has the status %s.", name, status.name.lower())
            places = np.flatnonzero([*present, *[True] * intercept])
            beta[k, places], covariance[k][np.ix_(places, places)] = (
                fits.beta[0],
                fits.covariance[0],
            )
        return terms + [INTERCEPT] * intercept, Estimates(beta, covariance)

    def _terms(self, argument: str, names: Sequence[str]) -> tuple[list[str], bool]:
        """The effects and the covariates among `names`, and whether the intercept is among them."""
        trait = self._people.trait
        require_among(argument, names, [*trait.covariates, *[INTERCEPT] * (trait.model != "cox")])
        covariates = [name for name in names if name != INTERCEPT]
        return [*self.effects, *self._people.terms_of(argument, covariates)], INTERCEPT in names

    def _model(self, rows: Indices, terms: Sequence[str], intercept: bool) -> VectorModel:
        """The genetic model, with `terms` as the multipliers of a genotype that is always 1."""
        people, shared = self._people, [0] * intercept
        covariates, outcome = people.other_covariates(terms, rows), people.outcome[rows]
        if len(rows) <= len(terms) + covariates.shape[1]:
            raise InputError(f"It has too few complete rows ({len(rows)}) for its terms.")
        coding = Coding(people.matrix(terms, rows), np.zeros(len(terms), bool))
        if people.trait.model == "linear":
            return linear_vectors(covariates, outcome, coding, shared)
        if people.time is None:
            return logistic_vectors(covariates, outcome == 1, coding, shared)
        entry = None if people.entry is None else people.entry[rows]
        survival = (entry, people.strata_of(rows), people.trait.ties)
        return cox_vectors(covariates, people.time[rows], outcome == 1, coding, (), *survival)


def _fit(
    models: Sequence[VectorModel], rows: Sequence[Indices], common_variance: bool = False
) -> VectorFits:
    ones = [np.ones((1, len(own)), np.int8) for own in rows]
    return fit_vectors(models, ones, common_variance=common_variance)


def studies_from_rows(
    table: Table,
    *,
    study: str,
    outcome: str,
    effects: Names,
    reference: str | int | None = None,
    **settings: Any,
) -> RowStudies:
    """One row per person. `study`, `outcome` and `effects` name columns.

    An effect that is text, or is listed under `categorical`, has a term for each category but the
    first in alphabetical order; `reference` names another for the first effect. `settings` are as
    for a `Trait`: model, covariates, categorical, time, entry, strata, ties, case_values and
    control_values.
    """
    require_among("settings", list(settings), _SETTINGS)
    trait = Trait(**settings)
    return RowStudies(read_people(table, study, outcome, as_names(effects), trait, reference))
