"""Genotypes for rows of the catalogue."""

import logging
import threading
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from metalloy.formats.genotypes.base import (
    MISSING,
    Calls,
    Decoded,
    Decoder,
    Flags,
    GenotypeFile,
    Indices,
    Inheritance,
    stacked,
)
from metalloy.formats.genotypes.ploidy import may_be_pseudoautosomal, settle_ploidy

log = logging.getLogger(__name__)


class Block(NamedTuple):
    """Arrays of (variants, samples), which the caller owns."""

    # Copies of the effect allele, 0 to 2 at any ploidy, negative if missing. int8 if all are whole.
    genotypes: Calls
    # None if every call is diploid.
    haploid: Flags | None


class Reader:
    """Reads chosen samples. Threads may share it: each keeps the file that it last read open."""

    def __init__(
        self,
        files: Sequence[GenotypeFile],
        members: Sequence[Indices],
        samples: Indices,
        sex: np.ndarray,
    ) -> None:
        self._files, self._members, self._samples, self._sex = files, members, samples, sex
        self._thread = threading.local()
        self._must_warn_of_sex = not sex.any()

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        self._thread = threading.local()  # files close with their decoders

    def read(self, rows: pl.DataFrame) -> Block:
        if rows.is_empty():
            return Block(np.empty((0, len(self._samples)), np.int8), None)
        files = rows["file"].to_numpy()
        edges = [0, *(np.flatnonzero(files[1:] != files[:-1]) + 1).tolist(), len(files)]
        decoded = stacked(
            [self._decoder(files[a])(rows.slice(a, b - a)) for a, b in pairwise(edges)]
        )
        haploid = settle_ploidy(rows, decoded, self._sex)
        if self._must_warn_of_sex and haploid is None:
            self._warn_if_on_x(rows)
        return Block(_narrowed(decoded.genotypes), haploid)

    def _warn_if_on_x(self, rows: pl.DataFrame) -> None:
        on_x = rows["inheritance"].to_numpy() == Inheritance.X
        if not all(map(may_be_pseudoautosomal, rows["base_pair_location"].to_numpy()[on_x])):
            self._must_warn_of_sex = False
            log.warning(
                "No sample's sex is known, so allele counts on X take everyone as diploid. "
                "Name a phenotype column as sex_column."
            )

    def _decoder(self, file: int) -> Decoder:
        thread = self._thread
        if getattr(thread, "file", None) != file:
            thread.decoder = _arranged(self._files[file], self._members[file], self._samples)
            thread.file = file
        return thread.decoder


def _arranged(file: GenotypeFile, members: Indices, samples: Indices) -> Decoder:
    """A decoder of `samples` in their order, whichever of them the file has and in any order."""
    column_of = np.full(max(members.max(), samples.max(initial=0)) + 1, -1)
    column_of[members] = np.arange(len(members))
    columns = column_of[samples]
    absent = columns < 0
    if len(columns) and not absent.any() and (np.diff(columns) > 0).all():
        return file.decoder(columns)
    # The file's first sample stands in for the absent ones, so there is always one to decode.
    needed, order = np.unique(np.append(np.maximum(columns, 0), 0), return_inverse=True)
    decode_needed = file.decoder(needed)

    def decode(rows: pl.DataFrame) -> Decoded:
        genotypes, haploid, unscaled = decode_needed(rows)
        genotypes = genotypes.take(order[:-1], axis=1)
        genotypes[:, absent] = MISSING
        haploid = None if haploid is None else haploid.take(order[:-1], axis=1) & ~absent
        return Decoded(genotypes, haploid, unscaled)

    return decode


def _narrowed(genotypes: Calls) -> Calls:
    """Hard calls as int8, whatever held them. The first variant usually shows dosages at once."""
    if genotypes.dtype == np.int8 or (genotypes[0] != genotypes[0].astype(np.int8)).any():
        return genotypes
    whole = genotypes.astype(np.int8)
    return whole if np.array_equal(whole, genotypes) else genotypes
