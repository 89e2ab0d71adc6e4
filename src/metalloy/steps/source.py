"""A genotype data set as the settings name it, and its catalogue of variants."""

import hashlib
import shutil
import tempfile
import weakref
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import polars as pl

from metalloy import __version__
from metalloy.formats.genotypes import GenotypeSet, open_genotypes, scan_catalogue, spill_catalogue
from metalloy.formats.genotypes.paths import genotype_paths, input_files
from metalloy.settings.analysis import Cohort


@dataclass(frozen=True)
class Source:
    """Cohorts with equal sources share one pass over the genotypes."""

    paths: tuple[Path, ...]
    field: Literal["auto", "GT", "DS", "GP"]
    ref_last: bool
    sample_file: Path | None

    @classmethod
    def of(cls, cohort: Cohort) -> "Source":
        paths = genotype_paths(cohort.genotypes)
        absolute = tuple(path.parent.resolve() / path.name for path in paths)
        sample_file = cohort.bgen_samples and cohort.bgen_samples.resolve()
        return cls(absolute, cohort.genotype_field, cohort.bgen_ref_last, sample_file)

    def __str__(self) -> str:
        more = len(self.paths) - 1
        return f"{self.paths[0]} (and {more} more)" if more else str(self.paths[0])

    @cached_property
    def data(self) -> GenotypeSet:
        return open_genotypes(self.paths, self.field, self.ref_last, self.sample_file)

    @property
    def files(self) -> list[Path]:
        """The genotype files with their variant and sample files."""
        return [*input_files(self.paths), *filter(None, [self.sample_file])]

    @cached_property
    def _stamps(self) -> list[tuple[str, int, int]]:
        states = ((path.name, path.stat()) for path in self.files)
        return [(name, state.st_size, state.st_mtime_ns) for name, state in states]

    def digest(self) -> str:
        """Changes with the files, the way they are read and the product, but not their folder."""
        facts = (__version__, self._stamps, self.field, self.ref_last)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]

    def catalogue(self, stored: Path | None = None, threads: int = 1) -> pl.LazyFrame:
        """The `stored` catalogue, or one that is made once and lasts as long as this object.

        On disk, its size costs no memory.
        """
        if not stored and not self._spilled:
            folder = Path(tempfile.mkdtemp(prefix="metalloy-"))
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            self._spilled.extend(spill_catalogue(self.data, folder, threads))
        return scan_catalogue(stored or self._spilled)

    @cached_property
    def _spilled(self) -> list[Path]:
        return []
