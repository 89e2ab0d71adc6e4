"""Which variants to fit: the hits, or those on a list."""

import logging
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from metalloy.errors import InputError
from metalloy.formats.chromosomes import sort_by_position
from metalloy.formats.results import header_of, reading, scan_result
from metalloy.formats.variant_columns import VARIANT_COLUMNS
from metalloy.formats.vector_terms import TESTS
from metalloy.pooling.align import align
from metalloy.settings.mixed import MixedSettings
from metalloy.steps.analysis import Analysis, by_source
from metalloy.steps.selection import is_named, read_wanted_variants

log = logging.getLogger(__name__)

_STRENGTH = "neg_log_10_p_value"


def choose_variants(
    analyses: Sequence[Analysis], meta: Any, settings: MixedSettings, catalogues: Sequence[Path]
) -> tuple[pl.DataFrame, dict[str, int]]:
    """The variants by position, and the count of those left out by reason.

    They have the effect alleles of `meta`, if that is given.
    """
    if settings.variants is None:
        return _hits(meta, settings)
    names = list(dict.fromkeys(read_wanted_variants(settings.variants)))
    if meta is None:
        found, place = _from_genotypes(analyses, is_named(names), catalogues), "the genotypes"
    else:
        with reading(meta):
            found = scan_result(meta, VARIANT_COLUMNS, "pool").filter(is_named(names)).collect()
        place = "the meta-analysis"
    if found.is_empty():
        raise InputError(
            f"{settings.variants}: none of its names, such as {names[0]!r}, is in {place}. "
            "Give IDs, CHR:POS or CHR:POS:REF:ALT."
        )
    by_id = set(found["marker"])
    absent = [n for n in names if n not in by_id and found.filter(is_named([n])).is_empty()]
    if absent:
        log.warning(
            "%s: %d names are not in %s: %s.",
            *(settings.variants, len(absent), place, ", ".join(absent[:5])),
        )
    return sort_by_position(found), {"not_found": len(absent)}


def _hits(meta: Any, settings: MixedSettings) -> tuple[pl.DataFrame, dict[str, int]]:
    if meta is None:
        raise InputError(
            "No variants are chosen. Give `meta` (--meta) to fit its hits, or a list of "
            "`variants` (--variants)."
        )
    with reading(meta):
        # A hit of any test counts, and ranks by its strongest.
        tests = [_STRENGTH, *(name for name in header_of(meta) if name in TESTS.values())]
        table = scan_result(meta, (*VARIANT_COLUMNS, *tests), "pool")
        table = table.select(*VARIANT_COLUMNS, pl.max_horizontal(tests))
        hits = table.filter(pl.col(_STRENGTH) >= settings.threshold).collect()
    strongest = hits.sort(_STRENGTH, descending=True, maintain_order=True).head(settings.max_hits)
    if len(strongest) < len(hits):
        log.warning(
            "Only the %d strongest of %d hits are fitted. Raise `max_hits` (--max-hits) for more.",
            *(len(strongest), len(hits)),
        )
    left_out = {"beyond_max_hits": len(hits) - len(strongest)}
    return sort_by_position(strongest.drop(_STRENGTH)), left_out


def _from_genotypes(
    analyses: Sequence[Analysis], named: pl.Expr, catalogues: Sequence[Path]
) -> pl.DataFrame:
    """Each named variant once, as the first data set that has it gives it."""
    frames = [
        source.catalogue(stored).filter(named).select(VARIANT_COLUMNS).collect()
        for source, stored in zip_longest(by_source(analyses), catalogues)
    ]
    if not any(map(len, frames)):
        return frames[0]
    rows = align(frames).rows
    first = np.argmax(rows >= 0, axis=1)
    return pl.concat(frame[rows[first == k, k]] for k, frame in enumerate(frames))
