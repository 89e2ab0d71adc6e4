"""From cohorts and chosen variants to the table of random-effects fits."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.atomic import refuse_overwriting
from metalloy.formats.tables import write_table
from metalloy.formats.threads import map_in_order, one_blas_thread
from metalloy.formats.vector_terms import Terms
from metalloy.models.base import Floats
from metalloy.models.mixed.families import check_model, check_random_terms
from metalloy.settings import available_threads
from metalloy.settings.mixed import MixedSettings
from metalloy.settings.terms import INTERCEPT
from metalloy.steps.analysis import Analysis
from metalloy.steps.api import Genotypes, Phenotypes, protect_inputs, set_up
from metalloy.steps.lookup import read_variants
from metalloy.steps.mixed.cohorts import CohortRows, rows_of_cohorts
from metalloy.steps.mixed.fit import columns_for, fit_variant
from metalloy.steps.mixed.variants import choose_variants
from metalloy.steps.progress import Progress
from metalloy.steps.selection import read_wanted_variants
from metalloy.steps.vector.terms import terms_of

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_GENOTYPES_AT_A_TIME = 2**25


@one_blas_thread
def mixed(
    genotypes: Genotypes,
    phenotypes: Phenotypes,
    trait: str | Sequence[str],
    out: str | Path,
    *,
    meta: "str | Path | pd.DataFrame | None" = None,
    threads: int | None = None,
    **settings: Any,
) -> Path:
    """Fit the hits of `meta`, or a list of `variants`, with effects that vary between cohorts.

    The data are given as to `joint`. `settings` may also hold the fields of `MixedSettings`.
    """
    names = [field.name for field in dataclasses.fields(MixedSettings)]
    own = MixedSettings(**{name: settings.pop(name) for name in names if name in settings})
    analyses = set_up(genotypes, phenotypes, trait, **settings)
    protect_inputs([Path(out)], analyses, phenotypes, settings)
    fit_mixed_table(analyses, meta, Path(out), own, threads or available_threads())
    return Path(out)


def check_mixed(analyses: Sequence[Analysis], settings: MixedSettings) -> list[CohortRows]:
    """Refuse what cannot be fitted, without reading genotypes; return the cohorts' rows."""
    if len({analysis.name for analysis in analyses}) > 1:
        raise InputError("The random-effects joint fit takes one trait at a time. Name one.")
    cohorts = rows_of_cohorts(analyses, settings.random_covariates)
    check_model(analyses[0].trait.model)
    check_random_terms(1 + len(cohorts[0].coding.heterozygous) + cohorts[0].rows.random.shape[1])
    if len(analyses) < 2:
        raise InputError(
            f"{analyses[0].name}: the random-effects joint fit needs individual data from two or "
            "more cohorts. Set `cohort_column` (--cohort-column), or give each cohort's files."
        )
    if settings.variants:
        read_wanted_variants(settings.variants)
    return cohorts


def fit_mixed_table(
    analyses: Sequence[Analysis],
    meta: Any,
    out: Path,
    settings: MixedSettings,
    threads: int = 1,
    catalogues: Sequence[Path] = (),
) -> None:
    """Write the table for one trait's cohorts. `meta` is a path, a data frame or None."""
    refuse_overwriting([out], [meta, settings.variants])
    cohorts = check_mixed(analyses, settings)
    variants, left_out = choose_variants(analyses, meta, settings, catalogues)
    trait, terms = analyses[0].trait, Terms(terms_of(analyses[0]).genetic)
    if INTERCEPT in trait.shared:
        log.warning("%s: the intercept varies at random here, though `shared` names it.", out)
    fit = partial(fit_variant, cohorts, terms, trait.model, settings.method)
    columns, rows = columns_for(terms), []
    with Progress("Random-effects fits", len(variants)) as progress:
        for row in map_in_order(fit, _dosages(analyses, variants, catalogues), threads):
            rows.append([row.get(name) for name in columns])
            progress.advance(1)

    table = variants.hstack(pl.DataFrame(rows, schema=columns, orient="row"))
    statuses = Counter(table["status"])
    sidecar = {
        "settings": analyses[0].describe()["settings"] | dataclasses.asdict(settings),
        "cohorts": {each.cohort: {"samples": each.describe()["samples"]} for each in analyses},
        "variants": {"written": len(table), "left_out": +Counter(left_out), "status": statuses},
    }
    write_table(table, out, sidecar)
    counts = "".join(f", {count} {status}" for status, count in statuses.items())
    log.info("%s: %d variants%s.", out, len(table), counts)


def _dosages(
    analyses: Sequence[Analysis], variants: pl.DataFrame, catalogues: Sequence[Path]
) -> Iterator[tuple[Floats, ...]]:
    """For each variant, every cohort's dosages."""
    size = max(_GENOTYPES_AT_A_TIME // sum(analysis.n for analysis in analyses), 1)
    for batch in variants.iter_slices(size):
        yield from zip(*read_variants(analyses, batch, catalogues), strict=True)
