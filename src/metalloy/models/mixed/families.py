"""The mixed models by name."""

from collections.abc import Sequence

from metalloy.errors import InputError
from metalloy.models.mixed.design import Design, Estimates, StudyRows
from metalloy.models.mixed.linear import fit_each_linear, fit_linear_mixed
from metalloy.models.mixed.logistic import (
    fit_each_logistic,
    fit_logistic_mixed,
    without_certain_rows,
)
from metalloy.models.mixed.normal import MixedFits

# The search has the square of this many unknowns.
MAX_RANDOM_TERMS = 12


def check_model(model: str) -> None:
    if model not in ("linear", "logistic"):
        raise InputError(
            f"There is no random-effects joint fit for the {model} model, only for linear and "
            "logistic. Pool the estimates with random effects instead."
        )


def check_random_terms(n_random: int) -> None:
    if n_random > MAX_RANDOM_TERMS:
        raise InputError(
            f"{n_random} terms would vary at random, counting the intercept and every effect; the "
            f"limit is {MAX_RANDOM_TERMS}. Choose fewer random covariates or interactions."
        )


def lay_out(studies: Sequence[StudyRows], model: str) -> Design:
    if model == "logistic":
        studies = [without_certain_rows(study) for study in studies]
    return Design.of(studies)


def fit_mixed(design: Design, model: str, restricted: bool = False) -> MixedFits:
    """The joint fit. Only the linear model has a `restricted` likelihood."""
    return fit_linear_mixed(design, restricted) if model == "linear" else fit_logistic_mixed(design)


def fit_each(design: Design, model: str) -> Estimates:
    return fit_each_linear(design) if model == "linear" else fit_each_logistic(design)
