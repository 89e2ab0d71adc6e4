"""The vector columns of a meta-analysis, where cohorts' files have them."""

import logging

import numpy as np
import polars as pl

from metalloy.errors import InputError
from metalloy.formats.vector_terms import (
    ADDITIVE,
    RESIDUAL_VARIANCE,
    Terms,
    columns_to_pool,
    merged,
)
from metalloy.pooling.block import Block
from metalloy.pooling.vector import pool_vectors
from metalloy.steps.alignment import AlignedStudy
from metalloy.steps.vector.units import check_units

log = logging.getLogger(__name__)


class VectorPooling:
    """`inflation` is the lambda of genomic control after pooling."""

    def __init__(self, study: AlignedStudy, inflation: float) -> None:
        headers = {cohort.name: cohort.readers[0].table.headers for cohort in study.cohorts}
        for name, own in headers.items():
            _require_all_or_none(name, own)
        having = {name: own for name, own in headers.items() if Terms.in_columns(own).names}
        self._terms = merged({name: Terms.in_columns(own) for name, own in having.items()})
        self._columns = {column for own in having.values() for column in columns_to_pool(own)}
        if not all(RESIDUAL_VARIANCE in own for own in having.values()):
            self._columns.discard(RESIDUAL_VARIANCE)
        self._scales = np.array([cohort.readers[0].effect_factor for cohort in study.cohorts])
        self._inflations = np.array([cohort.inflation for cohort in study.cohorts]), inflation
        if having:
            self._check(study, having)

    def columns(self, block: Block) -> list[pl.Series]:
        if not self._columns:
            return []
        columns = {name: block.values[name].T for name in self._columns}
        pooled = pool_vectors(
            self._terms, columns, block.swapped.T, self._scales, *self._inflations
        )
        return [pl.Series(name, values) for name, values in pooled.items()]

    def _check(self, study: AlignedStudy, having: dict[str, list[str]]) -> None:
        for cohort in study.cohorts:
            terms = Terms.in_columns(having.get(cohort.name, ())).names
            if cohort.summary.settings.flip and not all(x.startswith(ADDITIVE) for x in terms):
                raise InputError(
                    f"{cohort.name}: `flip` cannot mend the terms {', '.join(terms)}, which change "
                    "in one way if the alleles were reversed and in another if the trait was. Mend "
                    "the cohort's data and fit it again, or leave it out with `exclude`."
                )
        sidecars = {cohort.name: cohort.facts()["source"] or {} for cohort in study.cohorts}
        check_units({name: sidecars[name].get("units", {}) for name in having})
        if study.correlation is not None:
            log.warning("Vector effects cannot be corrected for shared samples, and are left out.")
            self._columns = set()
            return
        if lacking := [cohort.name for cohort in study.cohorts if cohort.name not in having]:
            log.warning(
                "The vector columns leave out %s, whose files lack them.", ", ".join(lacking)
            )


def _require_all_or_none(cohort: str, headers: list[str]) -> None:
    """With some of its vector columns gone, a cohort would count in one test and not in another."""
    terms = Terms.in_columns(headers)
    if not terms.names:
        terms = Terms.in_columns(header.lower() for header in headers)
    if absent := [name for name in terms.required_columns() if name not in headers]:
        raise InputError(
            f"{cohort}: the file has vector columns, but none named {', '.join(absent[:5])}. Give "
            "it as `metalloy assoc` wrote it, with every column and in the same letter case."
        )
