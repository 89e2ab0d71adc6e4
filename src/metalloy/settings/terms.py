"""The rules for a trait's `genotypic`, `interaction` and `shared`."""

from typing import Any

from metalloy.errors import InputError

# What `shared` takes besides covariates.
INTERCEPT, COMMON_VARIANCE = "intercept", "residual_variance"


def settle_terms(trait: Any) -> None:
    """Check a `Trait`'s terms, and make the covariates that they name part of its model."""
    keywords = {word: word for word in (INTERCEPT, COMMON_VARIANCE)}
    spelling = {name.casefold(): name for name in trait.covariates}
    for field, known in (("interaction", {}), ("shared", keywords)):
        names = (
            known.get(name.casefold()) or spelling.setdefault(name.casefold(), name)
            for name in getattr(trait, field)
        )
        object.__setattr__(trait, field, tuple(dict.fromkeys(names)))
    added = [name for name in spelling.values() if name not in trait.covariates]
    object.__setattr__(trait, "covariates", (*trait.covariates, *added))

    if trait.genotypic and trait.coding != "additive":
        raise InputError(
            f"A genotypic model needs all three genotypes. Drop `coding: {trait.coding}`."
        )
    if COMMON_VARIANCE in trait.shared and trait.model != "linear":
        raise InputError(f"Only a linear model has a {COMMON_VARIANCE}. Drop it from `shared`.")
    if INTERCEPT in trait.shared and trait.model == "cox":
        raise InputError(f"A Cox model has no {INTERCEPT}. Drop it from `shared`.")
    if INTERCEPT in trait.shared and trait.condition:
        raise InputError(
            f"With `condition`, the {INTERCEPT} depends on the allele that each cohort counts, so "
            "it cannot be shared. Drop one of them."
        )
