"""Joins each cohort to its files, and refuses names and samples that two cohorts share."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from metalloy.errors import InputError
from metalloy.formats.phenotypes.table import Phenotypes, read_phenotypes
from metalloy.models.base import Indices
from metalloy.settings.analysis import Cohort
from metalloy.steps.roster import Roster, rosters
from metalloy.steps.source import Source

_MAX_NAME_BYTES = 200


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
