"""One trait's variables, read once for all the cohorts of a phenotype table."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.formats.phenotypes import values
from metalloy.formats.phenotypes.table import Phenotypes
from metalloy.formats.phenotypes.values import Categories
from metalloy.models.base import Floats
from metalloy.settings.analysis import Filters, Trait
from metalloy.steps.analysis import Analysis
from metalloy.steps.design import design, inverse_normal, stratum_codes
from metalloy.steps.left_out import list_counts, sift
from metalloy.steps.roster import Roster
from metalloy.steps.selection import is_named
from metalloy.steps.source import Source
from metalloy.steps.vector.units import units_of


class Unusable(Exception):
    """A cohort's samples can tell nothing about a trait. The message completes "it has ..."."""


def columns_of(name: str, trait: Trait) -> list[str]:
    """The phenotype columns that the trait called `name` needs."""
    outcomes = [trait.column or name, *filter(None, (trait.time,))]
    for column in outcomes:
        if column.casefold() in map(str.casefold, trait.covariates):
            raise InputError(f"{column} is both the outcome and a covariate of {name}. Drop one.")
    return [*outcomes, *filter(None, (trait.entry,)), *trait.strata, *trait.covariates]


class Variables:
    """Arrays have an entry for each row of the table.

    Codings are judged from the whole table, so a cohort with only 1s is not misread.
    """

    def __init__(self, name: str, trait: Trait, table: Phenotypes, source: Source) -> None:
        self.name, self.trait, self.table, self.source = name, trait, table, source
        column = table.columns[trait.column or name]
        if trait.model == "linear":
            self.outcome = values.numbers(column)
        else:
            self.outcome = values.status(column, trait.case_values, trait.control_values)
        self.covariates: dict[str, Floats | Categories] = {}
        for covariate in trait.covariates:
            read = values.categories if covariate in trait.categorical else values.covariate
            self.covariates[covariate] = read(table.columns[covariate])
        self.time = values.numbers(table.columns[trait.time]) if trait.time else None
        self.entry = values.numbers(table.columns[trait.entry]) if trait.entry else None
        self.strata = [values.categories(table.columns[column]).codes for column in trait.strata]
        self.conditions = _condition_rows(trait, source) if trait.condition else None
        self.reasons = self._reasons_to_leave_out()

    def _reasons_to_leave_out(self) -> dict[str, NDArray[np.bool_]]:
        reasons = {"missing_trait": np.isnan(self.outcome)}
        if self.trait.time and self.time is not None:
            reasons["missing_time"] = np.isnan(self.time)
            if self.entry is not None:
                reasons["missing_entry"] = np.isnan(self.entry)
                reasons["no_time_at_risk"] = self.entry >= self.time
            elif (negative := self.time < 0).any():
                column = self.table.columns[self.trait.time]
                examples = column.examples(pl.Series(negative))
                raise column.error(f"negative times: {examples}. Mend them, or write NA.")
        for name, codes in zip(self.trait.strata, self.strata, strict=True):
            reasons[f"missing_{name}"] = np.isnan(codes)
        for name, column_values in self.covariates.items():
            numbers = (
                column_values.codes if isinstance(column_values, Categories) else column_values
            )
            reasons[f"missing_{name}"] = reasons.get(f"missing_{name}", False) | np.isnan(numbers)
        return reasons

    def analysis(self, roster: Roster, filters: Filters) -> Analysis:
        """The trait's complete cases in one cohort."""
        conditions = self._condition_dosages(roster)
        reasons = dict(self.reasons)
        if conditions:
            reasons["missing_condition_call"] = np.isnan(sum(conditions.values()))
        rows, left_out = sift(roster.rows, reasons)
        left_out = roster.left_out | left_out
        outcome = self.outcome[rows]
        self._require_variation(outcome, left_out)

        strata = stratum_codes([codes[rows] for codes in self.strata]) if self.strata else None
        try:
            matrix, names, dropped = design(self.covariates | conditions, rows, strata)
        except InputError as error:
            raise InputError(f"{self.table.source}, cohort {roster.name}: {error}") from error
        if len(rows) <= len(names) + 2:
            raise Unusable(f"only {len(rows)} complete samples for {len(names)} covariates")
        modifiers = design(
            {name: self.covariates[name] for name in self.trait.interaction}, rows, None
        )
        for name, reason in modifiers.dropped.items():
            raise Unusable(f"no interaction with {name} to estimate, as that is {reason} there")
        in_terms = {*self.trait.interaction, *self.trait.shared}
        complete = np.isin(roster.rows, rows)
        return Analysis(
            cohort=roster.name,
            name=self.name,
            trait=self.trait,
            filters=filters,
            source=self.source,
            samples=roster.samples[complete],
            sex=roster.sex[complete],
            covariates=matrix,
            covariate_names=names,
            dropped_covariates=dropped,
            outcome=inverse_normal(outcome) if self.trait.inverse_normal else outcome,
            left_out=left_out,
            in_genotypes=len(self.source.data.samples),
            without_cohort=roster.without_cohort,
            time=None if self.time is None else self.time[rows],
            entry=None if self.entry is None else self.entry[rows],
            strata=strata,
            modifiers=modifiers.matrix if modifiers.names else None,
            modifier_names=modifiers.names,
            units=units_of({k: v for k, v in self.covariates.items() if k in in_terms}, rows),
        )

    def _require_variation(self, outcome: Floats, left_out: dict[str, int]) -> None:
        if not len(outcome):
            counts = list_counts(left_out.items())
            raise Unusable(f"no complete sample (left out: {counts})")
        among = f"among its {len(outcome)} complete samples"
        if self.trait.model == "linear":
            if not np.ptp(outcome):
                raise Unusable(f"a single value {among}")
        elif not outcome.any():
            raise Unusable(f"no {'events' if self.trait.model == 'cox' else 'cases'} {among}")
        elif self.trait.model == "logistic" and outcome.all():
            raise Unusable(f"no controls {among}")

    def _condition_dosages(self, roster: Roster) -> dict[str, Floats]:
        if self.conditions is None or not len(roster.samples):
            return {}
        with self.source.data.reader(roster.samples, roster.sex) as reader:
            genotypes = reader.read(self.conditions).genotypes
        dosages = np.full((len(genotypes), len(self.outcome)), np.nan)
        dosages[:, roster.rows] = np.where(genotypes < 0, np.nan, genotypes)
        return dict(zip(self.conditions["name"], dosages, strict=True))


def _condition_rows(trait: Trait, source: Source) -> pl.DataFrame:
    """The catalogue's rows of the variants to adjust for: every ALT of a site that is named."""
    rows = source.catalogue().filter(is_named(trait.condition)).collect()
    for name in trait.condition:
        sites = rows.filter(is_named([name])).n_unique(["chromosome", "base_pair_location"])
        if sites != 1:
            raise InputError(
                f"`condition` names {name}, which matches {sites} sites in {source}. Give the ID "
                "of one variant in the genotypes, or CHR:POS:REF:ALT."
            )
    parts = ("chromosome", "base_pair_location", "other_allele", "effect_allele")
    return rows.with_columns(name=pl.concat_str(*parts, separator=":"))
