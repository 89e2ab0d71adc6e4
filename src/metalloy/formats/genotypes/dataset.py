"""One or several genotype files as one data set."""

import logging
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from metalloy.errors import InputError
from metalloy.formats.chromosomes import sort_by_position
from metalloy.formats.genotypes.base import GenotypeFile, Indices, Options
from metalloy.formats.genotypes.paths import FORMATS, Location, ending, genotype_paths
from metalloy.formats.genotypes.reader import Reader
from metalloy.formats.genotypes.sites import catalogue_rows

log = logging.getLogger(__name__)

FIELDS = ("auto", "GT", "DS", "GP")


class GenotypeSet:
    """`samples` has FID, IID and sex. A sample that one file lacks is missing at its variants."""

    def __init__(self, files: Sequence[GenotypeFile]) -> None:
        self.files = files
        self.samples = files[0].samples
        # For each file, the row in `samples` of each of its own.
        self._members: list[Indices] = []
        everyone = np.arange(self.samples.height)
        for file in files:
            same = file.samples.equals(files[0].samples)
            self._members.append(everyone if same else self._admit(file))
            if same:
                file.samples = files[0].samples  # one copy serves all chromosomes

    def estimated_variants(self) -> int:
        """The number of sites, for planning: exact, except in a large VCF or BCF."""
        return sum(file.estimated_variants() for file in self.files)

    def batches(self, threads: int = 1) -> Iterator[pl.DataFrame]:
        """The catalogue in file order."""
        found = False
        for number, file in enumerate(self.files):
            for sites in file.sites(threads):
                if (rows := catalogue_rows(sites, number, file.path)).height:
                    found = True
                    yield rows
        if not found:
            raise InputError(f"{self.files[0].path}: there are no variants. Check the file.")

    def catalogue(self, threads: int = 1) -> pl.DataFrame:
        """One row per ALT allele, sorted by position, in memory. See also `write_catalogue`."""
        return sort_by_position(pl.concat(self.batches(threads)))

    def reader(self, samples: ArrayLike | None = None, sex: ArrayLike | None = None) -> Reader:
        """A reader of these rows of `self.samples`. Their `sex`, where known, beats the file's."""
        chosen = np.arange(len(self.samples)) if samples is None else np.asarray(samples, np.intp)
        known = self.samples["sex"].to_numpy()[chosen]
        if sex is not None:
            known = np.where(np.asarray(sex) > 0, sex, known)
        return Reader(self.files, self._members, chosen, known)

    def _admit(self, file: GenotypeFile) -> Indices:
        """Find the file's samples by ID, and add those that are new."""
        both = (self.samples, file.samples)
        unique = all(samples["IID"].n_unique() == samples.height for samples in both)
        keys = ["IID"] if unique else ["FID", "IID"]
        known = self.samples.select(keys).with_row_index("row")
        found = file.samples.join(known, keys, "left", nulls_equal=True, maintain_order="left")
        rows = found["row"].cast(pl.Int64).fill_null(-1).to_numpy().copy()
        new = rows < 0
        if new.all():
            raise InputError(
                f"{file.path} (with {file.samples['IID'][0]}) shares no sample with "
                f"{self.files[0].path} (with {self.samples['IID'][0]}). A list of genotype files "
                "divides the variants; list files of other samples as cohorts of their own."
            )
        if new.any() or len(rows) < len(self.samples):
            log.warning(
                "%s: only %d of its %d samples are among the %d of the files before it; "
                "a sample counts as missing in a file that lacks it",
                *(file.path, np.count_nonzero(~new), len(rows), len(self.samples)),
            )
        rows[new] = len(self.samples) + np.arange(np.count_nonzero(new))
        self.samples = pl.concat([self.samples, file.samples.filter(new)])
        sex = self.samples["sex"].to_numpy().copy()
        sex[rows] = np.where(sex[rows] > 0, sex[rows], file.samples["sex"])
        self.samples = self.samples.with_columns(sex=sex)
        return rows


def open_genotypes(
    location: Location,
    field: str = "auto",
    ref_last: bool = False,
    sample_file: str | Path | None = None,
) -> GenotypeSet:
    """Read the headers and samples of a file, a pattern with {chrom}, or a list of either.

    `field` chooses among GT, DS and GP in VCF and BCF. `ref_last` and `sample_file` are for BGEN.
    """
    if field not in FIELDS:
        raise InputError(f"The genotype field {field!r} is unknown. Use {', '.join(FIELDS)}.")
    options = Options(field, ref_last, Path(sample_file) if sample_file else None)
    return GenotypeSet([_open(path, options) for path in genotype_paths(location)])


def _open(path: Path, options: Options) -> GenotypeFile:
    # Imported on demand, so that a command loads only the format that it reads.
    module, name = FORMATS[ending(path)]
    try:
        return getattr(import_module(f"{__package__}.{module}"), name)(path, options)
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: cannot be read ({error.strerror}). "
            "Check the path and its permissions."
        ) from error
