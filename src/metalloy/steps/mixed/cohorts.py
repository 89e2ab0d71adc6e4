"""Each cohort's data as the mixed model takes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from metalloy.errors import InputError
from metalloy.models.base import Floats
from metalloy.models.batches.design import Coding
from metalloy.models.mixed.design import StudyRows
from metalloy.settings.terms import INTERCEPT
from metalloy.steps.analysis import Analysis
from metalloy.steps.vector.fits import coding_of
from metalloy.steps.vector.terms import shared_columns


@dataclass(frozen=True)
class CohortRows:
    rows: StudyRows  # still without the variant
    coding: Coding

    def with_variant(self, dosages: Floats, effects: int) -> StudyRows:
        """The called samples' rows, with the first `effects` genetic terms as random terms."""
        counts = dosages[:, None]
        coded = np.where(self.coding.heterozygous[:effects], np.minimum(counts, 2 - counts), counts)
        random = np.hstack([coded * self.coding.multipliers[:, :effects], self.rows.random])
        rows = self.rows._replace(random=random).take(~np.isnan(dosages))
        # As with a cohort's own terms, the intercept is to be that of its average member.
        return rows._replace(shared=rows.shared - rows.shared.mean(axis=0))


def rows_of_cohorts(
    analyses: Sequence[Analysis], random_covariates: Sequence[str]
) -> list[CohortRows]:
    first = _random_columns(analyses[0], random_covariates)
    all_shared = list({name: None for each in analyses for name in _shared_covariates(each)})
    if both := [name for name in first if name in all_shared]:
        raise InputError(
            f"{analyses[0].name}: {both[0]} is in `random_covariates` (--random-covariates) and "
            "in `shared`. Its effect cannot both vary and be common: drop it from one of them."
        )
    cohorts = []
    for analysis in analyses:
        if (random := _random_columns(analysis, random_covariates)).keys() != first.keys():
            raise InputError(
                f"{analysis} has the random terms {', '.join(random)}, but {analyses[0]} has "
                f"{', '.join(first)}. Each of `random_covariates` needs the same levels in all."
            )
        shared, matrix = _shared_covariates(analysis), analysis.covariates
        rows = StudyRows(
            analysis.outcome,
            _columns(matrix, random, list(first)),
            _columns(matrix, shared, all_shared),
            own=np.delete(matrix, [*random.values(), *shared.values()], axis=1),
        )
        cohorts.append(CohortRows(rows, coding_of(analysis)))
    return cohorts


def _columns(matrix: Floats, places: Mapping[str, int], names: Sequence[str]) -> Floats:
    """A column for each of `names`; zeros for one that has no place in `matrix`."""
    columns = np.zeros((len(matrix), len(names)))
    for name, place in places.items():
        columns[:, names.index(name)] = matrix[:, place]
    return columns


def _shared_covariates(analysis: Analysis) -> dict[str, int]:
    return {name: at - 1 for name, at in shared_columns(analysis).items() if name != INTERCEPT}


def _random_columns(analysis: Analysis, covariates: Sequence[str]) -> dict[str, int]:
    """The places of the columns that stand for `covariates`."""
    found: dict[str, int] = {}
    for covariate in covariates:
        columns = {
            name: place
            for place, name in enumerate(analysis.covariate_names)
            if covariate.casefold() in (name.casefold(), name.casefold().partition("=")[0])
        }
        if not columns:
            reason = analysis.dropped_covariates.get(covariate, "not among its covariates")
            raise InputError(
                f"{analysis}: {covariate} is {reason}. `random_covariates` (--random-covariates) "
                "can name only covariates that every cohort is adjusted for."
            )
        found |= columns
    return found
