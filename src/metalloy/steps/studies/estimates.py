"""Studies known only by their estimates."""

import logging
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from metalloy.errors import InputError
from metalloy.formats.phenotypes.table import Column
from metalloy.formats.phenotypes.values import numbers
from metalloy.models.base import Floats
from metalloy.models.mixed.design import Estimates
from metalloy.models.roots import diagonals_of, roots_of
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

log = logging.getLogger(__name__)


class EstimateStudies(Studies):
    def __init__(self, names: Sequence[str], effects: Sequence[str], estimates: Estimates) -> None:
        super().__init__(names, effects)
        self._given = estimates

    def _estimates(self, nuisance: Sequence[str]) -> tuple[list[str], Estimates]:
        require_among("nuisance", nuisance, ())
        return self.effects, self._given


def studies_from_estimates(
    table: Table,
    estimates: Names = "beta",
    *,
    variances: Names = (),
    standard_errors: Names = (),
    covariances: Mapping[tuple[str, str], str] | None = None,
    study: str | None = None,
) -> EstimateStudies:
    """One row per study. The arguments name its columns; give `variances` or `standard_errors`.

    Several `estimates` form a vector effect. `covariances` then names a column for each pair of
    them, and a study may leave empty those that it lacks.
    """
    effects = as_names(estimates)
    spreads = [
        name
        for given in (variances, standard_errors)
        for name in ([given] if isinstance(given, str) else given)
    ]
    if len(spreads) != len(effects) or bool(variances) == bool(standard_errors):
        raise InputError(
            f"Give either `variances` or `standard_errors`: a column for each of {effects}."
        )
    pairs = _covariance_columns(effects, covariances or {})
    columns = columns_from(table, [*effects, *spreads, *pairs.values(), *filter(None, [study])])
    names = study_names(columns, study)

    beta = np.column_stack([numbers(columns[name], missing_codes=False) for name in effects])
    known = np.isfinite(beta)
    covariance = np.zeros((*beta.shape, len(effects)))
    for i, name in enumerate(spreads):
        values = numbers(columns[name], missing_codes=False)
        require((values > 0) | ~known[:, i], columns[name], "Give each estimate a positive value.")
        covariance[:, i, i] = values if variances else values**2
    for (i, j), name in pairs.items():
        values = numbers(columns[name], missing_codes=False)
        advice = "Give the covariance, or 0 if the two estimates are independent."
        require(np.isfinite(values) | ~known[:, i] | ~known[:, j], columns[name], advice)
        covariance[:, i, j] = covariance[:, j, i] = values
    covariance[~(known[:, :, None] & known[:, None, :])] = np.nan
    if pairs:
        _require_definite(covariance, known, columns[next(iter(pairs.values()))])
    if empty := [name for name, has in zip(names, known, strict=True) if not has.any()]:
        log.warning("These studies have no estimate, and are left out: %s.", ", ".join(empty))
    return EstimateStudies(names, effects, Estimates(beta, covariance))


def _covariance_columns(
    effects: Sequence[str], given: Mapping[tuple[str, str], str]
) -> dict[tuple[int, int], str]:
    require_among("covariances", [name for pair in given for name in pair], effects)
    columns = {}
    for (i, first), (j, second) in combinations(enumerate(effects), 2):
        if (name := given.get((first, second), given.get((second, first)))) is None:
            raise InputError(
                f"The covariance of {first} and {second} is not given. Name its column, as in "
                f"covariances={{({first!r}, {second!r}): 'covariance'}}."
            )
        columns[i, j] = name
    return columns


def _require_definite(covariance: Floats, known: np.ndarray, column: Column) -> None:
    definite = (diagonals_of(roots_of(np.nan_to_num(covariance))) > 0) == known
    advice = (
        "The covariances there are too large for the variances. Check that none is a correlation."
    )
    require(definite.all(axis=1), column, advice)
