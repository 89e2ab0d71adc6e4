"""Reads and checks everything but the genotypes themselves, before any fit starts."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, product
from typing import NamedTuple

from metalloy.errors import InputError
from metalloy.settings.analysis import Cohort, Filters, Trait
from metalloy.steps.analysis import Analysis
from metalloy.steps.enrolment import check_file_name, enrol
from metalloy.steps.left_out import list_counts
from metalloy.steps.privacy import exposure
from metalloy.steps.selection import Selection
from metalloy.steps.variables import Unusable, Variables, columns_of
from metalloy.steps.vector.terms import check_terms

log = logging.getLogger(__name__)


class LeftOut(NamedTuple):
    cohort: str
    trait: str
    reason: str


@dataclass
class Study:
    """Analyses come in the order of the cohorts, and within each in the order of the traits."""

    analyses: list[Analysis] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)


def prepare(
    cohorts: Mapping[str, Cohort], traits: Mapping[str, Trait], filters: Filters | None = None
) -> Study:
    """Set up each trait in each cohort. A cohort that cannot inform on a trait is left out."""
    filters = filters or Filters()
    Selection(filters)  # Reads the variant lists, and so checks them.
    study = Study()
    measured = {name: _traits_of(name, cohort, traits) for name, cohort in cohorts.items()}
    columns = {name: _columns(cohorts[name], own) for name, own in measured.items()}
    for name, trait in traits.items():
        check_file_name("trait", name)
        named = {*trait.covariates, *trait.strata, *chain(*columns.values())}
        if unused := [column for column in trait.categorical if column not in named]:
            raise InputError(
                f"{unused[0]} is `categorical`, but not among the covariates of {name}. List it "
                "under `covariates` (--covariates) too."
            )
    for name, source, table, members in enrol(cohorts, columns):
        variables_of = cache(partial(Variables, table=table, source=source))
        for roster, (key, trait) in product(members, measured[name].items()):
            variables = variables_of(key, cohorts[name].adapt(key, trait, roster.name))
            try:
                study.analyses.append(variables.analysis(roster, filters))
            except Unusable as reason:
                study.left_out.append(LeftOut(roster.name, key, str(reason)))
    check_terms(study.analyses)
    _report(study)
    return study


def _traits_of(name: str, cohort: Cohort, traits: Mapping[str, Trait]) -> dict[str, Trait]:
    named = list(cohort.traits)
    for covariates in (cohort.covariates, *cohort.member_covariates.values()):
        named += covariates if isinstance(covariates, Mapping) else ()
    if unknown := [trait for trait in named if trait not in traits]:
        raise InputError(
            f"The cohort {name} names the trait {unknown[0]}, but the traits are "
            f"{', '.join(traits)}. Mend the name, or add the trait."
        )
    return {key: trait for key, trait in traits.items() if key in (cohort.traits or traits)}


def _columns(cohort: Cohort, traits: Mapping[str, Trait]) -> list[str]:
    versions = product(traits.items(), ["", *cohort.member_covariates])
    return [
        column
        for (name, trait), member in versions
        for column in columns_of(name, cohort.adapt(name, trait, member))
    ]


def _report(study: Study) -> None:
    analysed = {analysis.name for analysis in study.analyses}
    for cohort, trait, reason in study.left_out:
        if trait not in analysed:
            raise InputError(
                f"{trait} cannot be analysed in any cohort: {cohort} has {reason}. Check the "
                "trait's column, its coding and the covariates."
            )
        log.warning("%s in %s is left out: the cohort has %s.", trait, cohort, reason)
    for analysis in study.analyses:
        counts = f"{analysis.n} samples"
        if analysis.trait.model == "logistic":
            counts += f", {analysis.n_cases} cases and {(~analysis.cases).sum()} controls"
        elif analysis.trait.model == "cox":
            counts += f", {analysis.n_cases} events"
        left_out = list_counts(analysis.left_out.items())
        log.info("%s: %s%s.", analysis, counts, left_out and f"; left out: {left_out}")
        for name, reason in analysis.dropped_covariates.items():
            log.warning("%s: the covariate %s is %s, and is dropped.", analysis, name, reason)
        if cause := exposure(analysis):
            log.warning("%s Its summary file must not be shared.", cause)
