"""The terms that a trait's settings give in each cohort."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from metalloy.errors import InputError
from metalloy.formats.vector_terms import ADDITIVE, DOMINANCE, SHARED, TIMES, Terms, merged
from metalloy.settings.terms import INTERCEPT
from metalloy.steps.vector.units import check_units

if TYPE_CHECKING:
    from metalloy.steps.analysis import Analysis


def terms_of(analysis: "Analysis") -> Terms:
    kinds = [ADDITIVE, DOMINANCE] if analysis.trait.genotypic else [ADDITIVE]
    products = [kind + TIMES + name for name in analysis.modifier_names for kind in kinds]
    return Terms((*kinds, *products, *(SHARED + name for name in shared_columns(analysis))))


def shared_columns(analysis: "Analysis") -> dict[str, int]:
    """The shared terms that the cohort has, and their places in [intercept, covariates]."""
    names = [INTERCEPT, *analysis.covariate_names]
    return {
        name: place
        for place, name in enumerate(names)
        if name in analysis.trait.shared or name.partition("=")[0] in analysis.trait.shared
    }


def check_terms(analyses: Sequence["Analysis"]) -> None:
    """Refuse terms that would not mean the same in all of a trait's cohorts."""
    traits: dict[str, list[Analysis]] = {}
    for analysis in analyses:
        shared = analysis.trait.shared
        for name, reason in analysis.dropped_covariates.items():
            # A dropped covariate's effect passes into the terms that it depends on.
            if INTERCEPT in shared or (reason != "constant" and shared_columns(analysis)):
                raise InputError(
                    f"{analysis}: the covariate {name} is {reason}, so its effect cannot be told "
                    "from the shared terms'. Drop it, drop `shared`, or leave this cohort out."
                )
        traits.setdefault(analysis.name, []).append(analysis)
    for cohorts in traits.values():
        merged({str(analysis): terms_of(analysis) for analysis in cohorts})
        check_units({str(analysis): analysis.units for analysis in cohorts})
