"""The complete rows of a table of individuals, as numbers and by study."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from metalloy.errors import InputError
from metalloy.formats.phenotypes.table import Phenotypes
from metalloy.formats.phenotypes.values import Categories
from metalloy.models.base import Floats, Indices
from metalloy.settings.analysis import Trait
from metalloy.settings.terms import INTERCEPT
from metalloy.steps.design import design, stratum_codes
from metalloy.steps.left_out import list_counts, sift
from metalloy.steps.studies.base import Table, columns_from, require_among
from metalloy.steps.variables import Variables, columns_of

log = logging.getLogger(__name__)

MAX_STUDIES = 10_000
_MAX_LEVELS = 50


@dataclass(frozen=True)
class People:
    """Arrays have an entry for each row of the table; `studies` hold the complete ones' places."""

    trait: Trait
    studies: dict[str, Indices]
    effects: list[str]
    variables: dict[str, Floats | Categories]  # the effects' and covariates' columns
    outcome: Floats
    time: Floats | None
    entry: Floats | None
    strata: list[Floats]

    def terms_of(self, argument: str, covariates: Sequence[str]) -> list[str]:
        """The terms that stand for `covariates`, which the caller gave as `argument`."""
        require_among(argument, covariates, self.trait.covariates)
        return [term for name in covariates for term in _terms(name, self.variables[name])]

    def matrix(self, terms: Sequence[str], rows: Indices) -> Floats:
        matrix = np.empty((len(rows), len(terms)))
        for column, term in zip(matrix.T, terms, strict=True):
            name, _, level = (term, "", "") if term in self.variables else term.partition("=")
            values = self.variables[name]
            if isinstance(values, Categories):
                column[:] = values.codes[rows] == values.levels.index(level)
            else:
                column[:] = values[rows]
        return matrix

    def other_covariates(self, terms: Sequence[str], rows: Indices) -> Floats:
        """One study's covariates that are not among `terms`: centred, and of full rank."""
        others = {
            name: self.variables[name]
            for name in self.trait.covariates
            if not set(_terms(name, self.variables[name])) & set(terms)
        }
        matrix = design(others, rows, self.strata_of(rows)).matrix
        return matrix - matrix.mean(axis=0)

    def strata_of(self, rows: Indices) -> Indices | None:
        return stratum_codes([codes[rows] for codes in self.strata]) if self.strata else None


def read_people(
    table: Table, study: str, outcome: str, effects: Sequence[str], trait: Trait, reference: object
) -> People:
    roles = [study, outcome, *effects, *trait.covariates]
    if not effects or len(set(roles)) < len(roles) or INTERCEPT in roles[2:]:
        raise InputError(
            "Name at least one column under `effects`, and give no column two roles. No effect or "
            f"covariate may be called {INTERCEPT}."
        )
    with_effects = replace(trait, covariates=(*effects, *trait.covariates))
    columns = columns_from(table, [study, *columns_of(outcome, with_effects)])
    source, labels = columns[study].source, columns[study].text
    # Only a condition on variants would need the genotypes or the sample IDs.
    without_ids = Phenotypes(source, pl.DataFrame(), columns)
    read = Variables(outcome, with_effects, without_ids, None)  # type: ignore[arg-type]
    reasons = {"missing_study": labels.is_null().to_numpy()} | read.reasons
    complete, left_out = sift(np.arange(len(labels)), reasons)
    counts = list_counts(left_out.items())
    if not len(complete):
        raise InputError(f"{source} has no complete row (left out: {counts}).")
    if left_out:
        log.warning("%s: rows left out: %s.", source, counts)

    groups = pl.DataFrame({"study": labels.gather(complete), "rows": complete})
    groups = groups.group_by("study", maintain_order=True).agg("rows")
    if len(groups) > MAX_STUDIES:
        raise columns[study].error(
            f"{len(groups)} studies, and the limit is {MAX_STUDIES}. Is this a column of people?"
        )
    variables = {name: _as_used(values, complete) for name, values in read.covariates.items()}
    if reference is not None:
        variables[effects[0]] = _with_reference(variables[effects[0]], str(reference))
    terms = []
    for name in effects:
        values = variables[name]
        distinct = len(values.levels) if isinstance(values, Categories) else None
        if distinct == 1 or (not isinstance(values, Categories) and not np.ptp(values[complete])):
            raise columns[name].error("it has one value in all complete rows, so it has no effect.")
        if distinct and distinct > _MAX_LEVELS:
            raise columns[name].error(
                f"it is read as {distinct} categories, and the limit is {_MAX_LEVELS}. If it is a "
                "quantity, write it as plain numbers."
            )
        terms += _terms(name, values)
    studies = {name: np.array(rows) for name, rows in zip(*groups, strict=True)}
    return People(
        trait, studies, terms, variables, read.outcome, read.time, read.entry, read.strata
    )


def _terms(name: str, values: Floats | Categories) -> list[str]:
    """A number is one term; each category but the first is one."""
    if isinstance(values, Categories):
        return [f"{name}={level}" for level in values.levels[1:]]
    return [name]


def _as_used(values: Floats | Categories, rows: Indices) -> Floats | Categories:
    """Without the categories that none of `rows` has."""
    if not isinstance(values, Categories):
        return values
    present = np.unique(values.codes[rows])
    levels = [values.levels[int(code)] for code in present]
    return Categories(np.searchsorted(present, values.codes).astype(np.float64), levels)


def _with_reference(values: Floats | Categories, reference: str) -> Categories:
    if not isinstance(values, Categories):
        raise InputError("`reference` needs a first effect that is text, or is in `categorical`.")
    require_among("reference", [reference.lower()], values.levels)
    first = values.levels.index(reference.lower())
    codes = np.where(values.codes == first, 0.0, values.codes + (values.codes < first))
    others = values.levels[:first] + values.levels[first + 1 :]
    return Categories(codes, [values.levels[first], *others])
