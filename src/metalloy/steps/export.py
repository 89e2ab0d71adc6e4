"""Write a result table for the GWAS Catalog, LDSC or GCTA-COJO."""

import logging
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.atomic import refuse_overwriting
from metalloy.formats.chromosomes import chromosome_rank, normal_chromosome, sort_by_position
from metalloy.formats.exports.layouts import IDENTIFIER, LAYOUTS, Layout
from metalloy.formats.exports.ssf_metadata import metadata_path, write_metadata
from metalloy.formats.results import header_of, reading, scan_result
from metalloy.formats.tables import TableWriter
from metalloy.formats.variant_columns import VARIANT_COLUMNS
from metalloy.formats.vector_terms import Terms
from metalloy.models.tails import normal_neg_log10_p, z_from_neg_log10_p
from metalloy.settings import available_threads
from metalloy.settings.export import ExportSettings
from metalloy.settings.keywords import with_keywords

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_BATCH_ROWS = 250_000
_CATALOG_ROWS = 100_000
_AUTOSOMES = set(range(1, 23))


def export(
    table: "str | Path | pd.DataFrame | pl.DataFrame",
    out: str | Path,
    *,
    threads: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Write `table`, a result of `pool`, `assoc` or `joint`, to `out` in another tool's format.

    `options` are the fields of `ExportSettings`. Returns the counts of rows written and left out.
    """
    out, settings = Path(out), with_keywords(ExportSettings, options)
    layout = LAYOUTS[settings.format]
    refuse_overwriting([out], [table])
    _check_suffix(out, settings, layout)
    results = _select(table, settings)
    with (
        TableWriter(out, threads or available_threads()) as writer,
        tempfile.TemporaryDirectory(prefix=".partial-", dir=out.parent) as scratch,
    ):
        # A parquet copy lets single columns and slices be read without the rest.
        copy = Path(scratch) / "results.parquet"
        with reading(table):
            results.sink_parquet(copy, compression="lz4")
        results = pl.scan_parquet(copy, glob=False)
        left_out: Counter[str] = Counter()
        for batch in _batches(results, layout):
            writer.write(_kept(batch, layout, left_out).select(**layout.columns))
        causes = ", ".join(f"{reason}: {count:,}" for reason, count in (+left_out).items())
        if not writer.rows:
            raise InputError(
                f"{out}: no row of the table can be written as {settings.format} "
                f"({causes or 'it has no rows'}). Supply what is missing, or use another --format."
            )
        counts = {"rows": writer.rows, "left_out": dict(+left_out)}
        writer.sidecar.update(counts, settings=vars(settings))
        facts = _facts(results)
        metadata_path(out).unlink(missing_ok=True)
    log.info(f"Wrote {writer.rows:,} variants to {out}." + (causes and f" Left out: {causes}."))
    if settings.format == "gwas-ssf":
        write_metadata(out, settings, facts["n"], facts["cases"])
        _warn_of_catalog_rules(writer.rows, set(facts["chromosomes"]), facts["n"], settings)
    return counts


def _check_suffix(out: Path, settings: ExportSettings, layout: Layout) -> None:
    if layout.suffixes and not out.name.endswith(layout.suffixes):
        raise InputError(
            f"{out}: the {settings.format} format needs a name that ends in "
            f"{' or '.join(layout.suffixes)}."
        )


def _select(table: Any, settings: ExportSettings) -> pl.LazyFrame:
    """The chosen estimate and sample size, under the headline names."""
    header = header_of(table)
    if len(terms := Terms.in_columns(header).genetic) > 1:
        log.warning(
            "The %s format holds one effect for each variant, so the additive model's is written. "
            "The estimates and tests of %s are left out.",
            *(settings.format, ", ".join(terms)),
        )
    optional = [name for name in ("n_cases", "z", "flags") if name in header]
    size = "n_effective" if settings.effective_n and "n_effective" in header else "n"
    prefix = "" if settings.estimate == "headline" else f"{settings.estimate}_"
    estimate = [f"{prefix}beta", f"{prefix}standard_error"]
    strength = f"{prefix}p_value" if prefix else "neg_log_10_p_value"
    wanted = [
        *VARIANT_COLUMNS,
        *estimate,
        strength,
        "effect_allele_frequency",
        "n",
        size,
        *optional,
    ]
    results = scan_result(table, list(dict.fromkeys(wanted)), "pool")

    beta, error = map(pl.col, estimate)
    neg_log10_p = pl.col(strength)
    if prefix:
        # These columns have no -log10 p of their own, and p reads as 0 below 1e-308.
        wald = (beta / error).map_batches(
            lambda z: pl.Series(normal_neg_log10_p(z)), pl.Float64, is_elementwise=True
        )
        neg_log10_p = pl.when(neg_log10_p > 1e-300).then(neg_log10_p.log10().abs()).otherwise(wald)
    cases = pl.col("n_cases") if "n_cases" in optional else pl.lit(None, pl.Float64)
    if "flags" in optional:
        # Cases counted in only some cohorts would turn the others' cases into controls.
        cases = pl.when(~pl.col("flags").fill_null("").str.contains("n_incomplete")).then(cases)
    n = pl.col(size)
    if settings.effective_n and size == "n":
        n = pl.when(cases < n).then(4 * cases * (1 - cases / n)).otherwise(n)
    return results.select(
        normal_chromosome(pl.col("chromosome")).alias("chromosome"),
        *VARIANT_COLUMNS[1:],
        "effect_allele_frequency",
        beta=beta,
        standard_error=error,
        neg_log_10_p_value=neg_log10_p,
        n=pl.coalesce(n, pl.lit(settings.n, pl.Float64)),
        total=pl.coalesce("n", pl.lit(settings.n, pl.Float64)),
        n_cases=cases,
        sign=(pl.coalesce(beta, "z") if "z" in optional else beta).sign(),
    )


def _batches(results: pl.LazyFrame, layout: Layout) -> Iterator[pl.DataFrame]:
    """In order of position, with the further columns that the layouts read."""
    place = chromosome_rank(pl.col("chromosome")).cast(pl.Int64) * 2**40
    places = results.select(place + pl.col("base_pair_location")).collect().to_series()
    if not places.drop_nulls().is_sorted():
        results = sort_by_position(results).collect().lazy()
    if layout.keyed_by_id:
        results = results.with_columns(identifier=IDENTIFIER)
        hashes = results.select(pl.col("identifier").hash()).collect(engine="streaming")
        unique = hashes.to_series().is_unique()
    for start in range(0, len(places), _BATCH_ROWS):
        batch = results.slice(start, _BATCH_ROWS).collect()
        if layout.keyed_by_id:
            size = pl.Series(z_from_neg_log10_p(batch["neg_log_10_p_value"]))
            batch = batch.with_columns(
                unique=unique.slice(start, _BATCH_ROWS), z=batch["sign"] * size
            )
        yield batch


def _kept(batch: pl.DataFrame, layout: Layout, left_out: Counter[str]) -> pl.DataFrame:
    for reason, need in layout.needs.items():
        before, batch = batch.height, batch.filter(need)
        left_out[reason] += before - batch.height
    return batch


def _facts(results: pl.LazyFrame) -> dict[str, Any]:
    """The study's size is that of its best-covered variant."""
    return (
        results.select(
            n=pl.col("total").max().round().cast(pl.Int64, strict=False),
            cases=pl.col("n_cases")
            .filter(pl.col("total") == pl.col("total").max())
            .max()
            .round()
            .cast(pl.Int64, strict=False),
            chromosomes=chromosome_rank(pl.col("chromosome").unique()).implode(),
        )
        .collect()
        .row(0, named=True)
    )


def _warn_of_catalog_rules(
    rows: int, chromosomes: set[int], n: int | None, settings: ExportSettings
) -> None:
    if rows < _CATALOG_ROWS or _AUTOSOMES - chromosomes:
        log.warning(
            f"The GWAS Catalog's validator expects {_CATALOG_ROWS:,} variants and 22 autosomes. "
            f"This table has {rows:,} and {len(_AUTOSOMES & chromosomes)}."
        )
    facts = {
        "--trait": settings.trait,
        "--ancestry": settings.ancestry,
        "--genotyping-technology": settings.genotyping_technology,
        "--n": n,
    }
    if unreported := [option for option, value in facts.items() if not value]:
        log.warning(f"Before you submit the table, complete its metadata: {', '.join(unreported)}.")
