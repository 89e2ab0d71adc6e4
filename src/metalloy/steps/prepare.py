"""Reads and checks everything but the genotypes themselves, before any fit starts."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from metalloy.errors import InputError
from metalloy.formats.phenotypes.table import Phenotypes, read_phenotypes
from metalloy.models.base import Indices
from metalloy.settings.analysis import Cohort, Filters, Trait
from metalloy.steps.analysis import Analysis
from metalloy.steps.roster import Roster, rosters
from metalloy.steps.selection import Selection
from metalloy.steps.source import Source
from metalloy.steps.variables import Unusable, Variables, columns_of
from metalloy.steps.vector.terms import check_terms

log = logging.getLogger(__name__)

_MAX_NAME_BYTES = 200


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


def enrol(
    cohorts: Mapping[str, Cohort], columns: Mapping[str, Sequence[str]], every_column: bool = False
) -> Iterator[tuple[str, Source, Phenotypes, list[Roster]]]:
    """Join each entry of `cohorts` to its phenotype table, of which its `columns` are read."""
    shared = cache(lambda source: source)  # Equal sources become one object, opened once.
    names: dict[str, str] = {}
    # The cohort of each sample, for each genotype data set and each phenotype table.
    owners: dict[object, np.ndarray] = {}
    held = None
    for name, cohort in cohorts.items():
        source, given = shared(Source.of(cohort)), cohort.phenotypes
        files = frozenset(path.resolve() for path in source.paths)
        origin = given.resolve() if isinstance(given, Path) else id(given)
        wanted = [*columns[name], *filter(None, (cohort.cohort_column, cohort.sex_column))]
        if (request := (origin, wanted, cohort.sample_column)) != held:
            held = request
            table = read_phenotypes(given, wanted, cohort.sample_column, every_column)
        members = rosters(name, cohort, source, table)
        for roster in members:
            _claim_name(roster.name, names)
            for key, label, ids, rows in (
                (files, source, source.data.samples, roster.samples),
                (origin, table.source, table.ids, roster.rows),
            ):
                if key not in owners:
                    owners[key] = np.full(len(ids), "", object)
                _claim_samples(roster.name, rows, owners[key], ids["IID"], str(label))
        yield name, source, table, members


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


def check_file_name(kind: str, name: str) -> None:
    """Names of cohorts and traits become names of files, which must stay in their folder."""
    unsafe = not name or name.startswith(".") or "/" in name or "\\" in name
    if unsafe or not name.isprintable() or len(name.encode()) > _MAX_NAME_BYTES:
        raise InputError(
            f"The {kind} {name[:60]!r} cannot be part of a file name. Rename it: no slashes, "
            f"control characters or leading dot, and at most {_MAX_NAME_BYTES} bytes."
        )


def _claim_name(name: str, names: dict[str, str]) -> None:
    check_file_name("cohort", name)
    if name.casefold() in names:
        raise InputError(
            f"Two cohorts are named {names[name.casefold()]!r} and {name!r}. Spell them alike in "
            "one table if they are the same, and otherwise give them distinct names."
        )
    names[name.casefold()] = name


def _claim_samples(name: str, rows: Indices, owner: np.ndarray, ids: pl.Series, file: str) -> None:
    if len(taken := rows[owner[rows] != ""]):
        raise InputError(
            f"{len(taken)} samples of {file}, such as {ids[int(taken[0])]!r}, are in both "
            f"{owner[taken[0]]} and {name}, and would count twice. Keep each sample in one cohort. "
            "If cohorts use the same IDs for different people, give each its own files."
        )
    owner[rows] = name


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
        left_out = ", ".join(f"{count} {reason}" for reason, count in analysis.left_out.items())
        log.info("%s: %s%s.", analysis, counts, left_out and f"; left out: {left_out}")
        for name, reason in analysis.dropped_covariates.items():
            log.warning("%s: the covariate %s is %s, and is dropped.", analysis, name, reason)
        if cause := exposure(analysis):
            log.warning("%s Its summary file must not be shared.", cause)


def exposure(analysis: Analysis) -> str | None:
    """Why the analysis's summary file would give away a few people's genotypes, if it would."""
    # A higher `min_mac` is a filter for quality, and asks for no more privacy.
    if (fewest := _smallest_group(analysis)) >= min(analysis.filters.min_mac, Filters().min_mac):
        return None
    return (
        f"{analysis}: a group of cases, controls, events or an interaction's level has only "
        f"{fewest} samples, whose genotypes the scores reveal."
    )


def _smallest_group(analysis: Analysis) -> int:
    """The fewest samples over whom a column of the summary file sums the genotypes."""
    sizes = [analysis.n_cases or analysis.n]
    if analysis.trait.model == "logistic":
        sizes.append(analysis.n - sizes[0])
    if analysis.modifiers is not None:
        for column in analysis.modifiers.T:
            if len(counts := np.unique(column, return_counts=True)[1]) == 2:
                sizes.append(counts.min())
    return min(sizes)
