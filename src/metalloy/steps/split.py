"""Divides one data set into a folder for each cohort."""

import logging
from pathlib import Path
from typing import Any

import polars as pl

from metalloy.errors import InputError
from metalloy.formats import genotypes as genotype_files
from metalloy.formats.atomic import atomic_path, refuse_overwriting
from metalloy.formats.genotypes.paths import Location
from metalloy.formats.phenotypes.table import Phenotypes
from metalloy.formats.sheets import write_sheet
from metalloy.models.base import Indices
from metalloy.settings import available_threads
from metalloy.settings.analysis import Cohort
from metalloy.settings.keywords import divide
from metalloy.steps.api import PhenotypeTable, cohorts_of
from metalloy.steps.enrolment import enrol
from metalloy.steps.roster import Roster

log = logging.getLogger(__name__)


def split(
    genotypes: Location,
    phenotypes: PhenotypeTable,
    cohort_column: str,
    out: str | Path,
    *,
    write_genotypes: bool = False,
    threads: int | None = None,
    **settings: Any,
) -> dict[str, Path]:
    """Write `out`/COHORT/phenotypes.tsv and, on request, genotypes.pgen. Returns the folders.

    `out`/cohorts.tsv, written last, counts the samples. `settings` are fields of `Cohort`.
    """
    [of_cohort] = divide(settings | {"cohort_column": cohort_column}, Cohort)
    cohorts = cohorts_of(genotypes, phenotypes, of_cohort)
    [(_, source, table, members)] = enrol(cohorts, dict.fromkeys(cohorts, ()), every_column=True)
    folders = {roster.name: Path(out) / roster.name for roster in members if len(roster.samples)}
    counts = Path(out) / "cohorts.tsv"
    tables = [folder / "phenotypes.tsv" for folder in folders.values()]
    suffixes = (".pgen", ".pvar", ".psam") if write_genotypes else ()
    file_sets = [folder / f"genotypes{end}" for folder in folders.values() for end in suffixes]
    inputs = [table.source, *source.files, settings.get("keep"), settings.get("remove")]
    refuse_overwriting([counts, *tables, *file_sets], inputs)
    if not folders:
        raise InputError(f"{table.source}: no genotyped sample has a {cohort_column}. Check it.")

    filled = [roster for roster in members if roster.name in folders]
    if write_genotypes:
        samples: dict[str | Path, Indices] = {
            folders[roster.name] / "genotypes": roster.samples for roster in filled
        }
        genotype_files.write_genotypes(source.data, samples, threads or available_threads())
    cells = _cells(table)
    for roster, path in zip(filled, tables, strict=True):
        with atomic_path(path) as temporary:
            cells[roster.rows].write_csv(temporary, separator="\t", null_value="NA")
    write_sheet(_counts(members), counts)
    for roster in members:
        level = logging.INFO if roster.name in folders else logging.WARNING
        log.log(level, "%s: %d samples.", roster.name, len(roster.samples))
    return folders


def _cells(table: Phenotypes) -> pl.DataFrame:
    ids = table.ids if table.ids["FID"].count() else table.ids.drop("FID")
    columns = {name: column.text for name, column in table.columns.items() if name not in ids}
    return ids.with_columns(**columns)


def _counts(members: list[Roster]) -> pl.DataFrame:
    rows = [{"cohort": each.name, "samples": len(each.samples)} | each.left_out for each in members]
    return pl.DataFrame(rows, infer_schema_length=None).fill_null(0)
