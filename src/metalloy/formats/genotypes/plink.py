"""PLINK's .bed and .pgen, through pgenlib."""

import os
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pgenlib
import polars as pl

from metalloy.errors import InputError
from metalloy.formats.genotypes.base import (
    SITE_SCHEMA,
    Decoded,
    Decoder,
    Indices,
    Options,
    damaged,
    describe,
)
from metalloy.formats.genotypes.columns import Columns
from metalloy.formats.genotypes.paths import companions, ending
from metalloy.formats.genotypes.pgen_header import read_header
from metalloy.formats.genotypes.samples import read_plink_samples

_NEEDED = ("CHROM", "POS", "ID", "REF", "ALT")
_BIM = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]


class PlinkFile:
    def __init__(self, path: Path, options: Options) -> None:
        self.path = path
        self._variant_file, sample_file = companions(path)
        self.samples = read_plink_samples(sample_file)
        self._header = read_header(path, self.samples.height, sample_file)
        self.decodes_floats = self._header.has_dosages

    def estimated_variants(self) -> int:
        return self._header.variants

    def sites(self, threads: int) -> Iterator[pl.DataFrame]:
        count = 0
        for batch in _variant_batches(self._variant_file):
            if (
                ending(self.path) == ".bed"
                and (multiple := batch["alternates"].str.contains(",")).any()
            ):
                raise InputError(
                    f"{self._variant_file}: variant {batch['marker'].filter(multiple)[0]} has "
                    "several ALT alleles, which a .bed cannot hold. Use the .pgen or the VCF."
                )
            unused = pl.lit(0, pl.Int64)
            sites = batch.with_columns(
                offset=pl.int_range(count, count + batch.height),
                size=unused,
                block=unused,
                fields=unused,
            )
            yield sites.select(*SITE_SCHEMA)
            count += batch.height
        if count != self._header.variants:
            raise InputError(
                f"{self.path} holds {self._header.variants} variants of {self.samples.height} "
                f"samples, but {self._variant_file.name} lists {count}. One is truncated, or the "
                "files do not belong together: copy them again."
            )

    def decoder(self, samples: Indices) -> Decoder:
        @cache
        def handle(multiallelic: bool) -> pgenlib.PgenReader:
            return pgenlib.PgenReader(
                os.fsencode(self.path),
                raw_sample_ct=self.samples.height,
                variant_ct=self._header.variants,
                sample_subset=None if len(samples) == len(self.samples) else samples.astype("u4"),
                allele_idx_offsets=self._allele_offsets if multiallelic else None,
            )

        def decode(rows: pl.DataFrame) -> Decoded:
            variants = rows["offset"].to_numpy().astype(np.uint32)
            alleles = rows["allele"].to_numpy()
            dosages = self._header.has_dosages
            genotypes = np.empty((len(rows), len(samples)), np.float32 if dosages else np.int8)
            try:
                file = handle(self._header.is_multiallelic)
                (file.read_dosages_list if dosages else file.read_list)(variants, genotypes)
                # That counted the first ALT. PLINK stores no dosages of the others.
                for row in np.flatnonzero(alleles > 1):
                    calls = np.empty(len(samples), np.int8)
                    handle(True).read(variants[row], calls, alleles[row])
                    genotypes[row] = calls
            except RuntimeError as error:
                place = f"at or after {describe(rows, 0)}"
                raise damaged(self.path, f"unreadable {place} ({error})") from error
            return Decoded(genotypes)

        return decode

    @cached_property
    def _allele_offsets(self) -> np.ndarray:
        """Worked out only for multiallelic data, since it takes the whole .pvar."""
        counts = [
            batch["alternates"].str.count_matches(",", literal=True).to_numpy() + 2
            for batch in self.sites(threads=1)
        ]
        return np.concatenate([[0], *counts]).cumsum().astype(np.uintp)


def _variant_batches(path: Path) -> Iterator[pl.DataFrame]:
    """The lines of a .bim or .pvar."""
    file = Columns(path)
    if file.first[0].startswith("#"):
        header = [name.lstrip("#").upper() for name in file.first]
        if wrong := [name for name in _NEEDED if header.count(name) != 1]:
            raise InputError(f"{path}: the header needs one {wrong[0]} column. Mend the header.")
        last = max(map(header.index, _NEEDED))
        names = [name if name in _NEEDED else str(at) for at, name in enumerate(header[: last + 1])]
        batches = file.batches(names, header_lines=1, more_allowed=True)
    else:
        batches = file.batches([name for name in _BIM if name != "CM" or len(file.first) != 5])
    for batch in batches:
        # Through a float, since R writes 100000 as 1e+05.
        number = batch["POS"].cast(pl.Float64, strict=False)
        position = number.cast(pl.Int64, strict=False)
        if (wrong_rows := (position != number).fill_null(True)).any():
            line, text = batch.filter(wrong_rows)["line", "POS"].row(0)
            raise InputError(f"{path}, line {line}: {text!r} is not a position. Mend the line.")
        yield batch.select(
            chromosome="CHROM",
            base_pair_location=position,
            marker="ID",
            other_allele="REF",
            alternates="ALT",
        )
