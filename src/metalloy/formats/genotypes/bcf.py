"""BCF 2, compressed or not."""

import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from metalloy.errors import InputError
from metalloy.formats.genotypes.base import (
    MISSING,
    Decoded,
    Decoder,
    Indices,
    Inheritance,
    Options,
    choosing,
    damaged,
    describe,
)
from metalloy.formats.genotypes.bcf_kernels import decode_calls, decode_dosages
from metalloy.formats.genotypes.calls import UNSTATED, Fault, bad_call
from metalloy.formats.genotypes.records import (
    LARGEST_RECORD,
    Parse,
    Record,
    estimate_records,
    fetch,
    walk,
)
from metalloy.formats.genotypes.streams import open_stream
from metalloy.formats.genotypes.vcf_header import Header

_MAGIC = b"BCF\x02"
_START = struct.Struct("<4sxI")
_LENGTHS = struct.Struct("<II")
# Chromosome, position from 0, alleles, and samples with the number of FORMAT fields on top.
_FIXED = struct.Struct("<ii10xHI")
_INTEGERS = {1: struct.Struct("<b"), 2: struct.Struct("<h"), 3: struct.Struct("<i")}
_DTYPES = {0: "u1", 1: "i1", 2: "<i2", 3: "<i4", 5: "<f4", 7: "u1"}
_LONG_VECTOR = 15
_MALFORMED = (struct.error, LookupError, ValueError)

Bytes = bytes | memoryview


class BcfFile:
    decodes_floats = True

    def __init__(self, path: Path, options: Options) -> None:
        self.path = path
        self._stream = open_stream(path)
        with self._stream.reading(), self._stream.open() as file:
            magic, size = _START.unpack(file.read(_START.size).ljust(_START.size))
            if magic != _MAGIC:
                raise InputError(f"{path}: this is not BCF. If it is VCF, name it .vcf or .vcf.gz.")
            text = file.read(min(size, LARGEST_RECORD))
        if len(text) < size:
            raise damaged(path, "the header is incomplete")
        self._header = Header(path, text, options.field)
        self._header_size = _START.size + size
        self._chromosomes = self._header.numbered("contig")
        self._keys = self._header.numbered("FILTER", "INFO", "FORMAT", reserved=["PASS"])
        self.samples = self._header.samples

    def sites(self, threads: int) -> Iterator[pl.DataFrame]:
        return walk(self._stream, self._header_size, self._parser(), threads)

    def _parser(self) -> Parse:
        count = 0

        def parse(data: bytes, at: int, is_last: bool) -> tuple[Record | None, int]:
            nonlocal count
            start = at + _LENGTHS.size
            shared, own = _LENGTHS.unpack_from(data, at) if start <= len(data) else (0, 0)
            middle, stop = start + shared, start + shared + own
            if stop > len(data):
                if is_last:
                    raise damaged(self.path, f"record {count + 1} stops short")
                return None, at
            count += 1
            try:
                site, fields = self._site(data[start:middle])
            except _MALFORMED as error:
                raise damaged(self.path, f"record {count} is malformed") from error
            return Record(site, middle, stop, fields), stop

        return parse

    def estimated_variants(self) -> int:
        return estimate_records(self._stream, self._header_size, self._parser())

    def _site(self, shared: bytes) -> tuple[tuple, int]:
        chromosome, position, alleles, counts = _FIXED.unpack_from(shared)
        if counts & 0xFFFFFF != len(self.samples) or position < -1:
            raise ValueError("not the header's samples, or no position")
        texts, at = [], _FIXED.size
        for _ in range(alleles + 1):
            _, length, at = _vector(shared, at)
            if at + length > len(shared):
                raise ValueError("text past the end")
            texts.append(shared[at : at + length].rstrip(b"\0").decode(errors="replace") or ".")
            at += length
        marker, ref, *alternates = texts
        site = (
            self._chromosomes[chromosome],
            position + 1,
            marker,
            ref,
            ",".join(alternates) or ".",
        )
        return site, counts >> 24

    def decoder(self, samples: Indices) -> Decoder:
        return choosing(self._decode, samples, len(self.samples))

    def _decode(self, rows: pl.DataFrame) -> Decoded:
        genotypes = np.empty((len(rows), len(self.samples)), np.float32)
        ploidies = np.empty(genotypes.shape, np.int8)
        unscaled = np.empty(len(rows), bool)
        records = rows["size", "fields", "allele", "alleles", "inheritance"].rows()
        for run, data, starts in fetch(self._stream, rows):
            for row, start in enumerate(starts.tolist(), run.start):
                size, count, allele, alleles, inheritance = records[row]
                try:
                    fields = self._fields(data.data[start : start + size], count)
                except _MALFORMED as error:
                    raise damaged(self.path, f"{describe(rows, row)} is malformed") from error
                name = self._header.dosage_field(list(fields))
                if not name and "GT" not in fields:
                    raise self._header.without_genotypes(describe(rows, row))
                unscaled[row] = name == "DS" and "GT" not in fields
                out = genotypes[row], ploidies[row]
                sex_chromosome = inheritance >= Inheritance.X
                fault, sample = _calls(fields.get("GT"), allele, alleles, sex_chromosome, *out)
                if name and fault == Fault.NONE:
                    fault, sample = _dosages(fields[name], name == "GP", allele, alleles, *out)
                if fault != Fault.NONE:
                    variant = describe(rows, row)
                    raise bad_call(self.path, variant, self.samples["IID"][sample], fault)
        haploid = ploidies == 1
        return Decoded(genotypes, haploid if haploid.any() else None, unscaled)

    def _fields(self, data: memoryview, count: int) -> dict[str, np.ndarray]:
        """Each FORMAT field that has values, as (samples, values)."""
        fields, at, samples = {}, 0, len(self.samples)
        for _ in range(count):
            key, at = _integer(data, at)
            kind, length, at = _vector(data, at)
            values = np.frombuffer(data, _DTYPES[kind], samples * length, at)
            if length:
                fields[self._keys[key]] = values.reshape(samples, length)
            at += values.nbytes
        return fields


def _calls(
    codes: np.ndarray | None,
    allele: int,
    alleles: int,
    sex_chromosome: bool,
    out: np.ndarray,
    ploidies: np.ndarray,
) -> tuple[Fault, int]:
    if codes is None:
        out[:], ploidies[:] = MISSING, UNSTATED
        return Fault.NONE, 0
    if codes.dtype.kind != "i":
        return Fault.CALL, 0
    if codes.shape[1] > 2 and (polyploid := codes[:, 2] >= 0).any():
        return Fault.POLYPLOID, int(polyploid.argmax())
    if codes.shape[1] == 1:
        codes = np.pad(codes, ((0, 0), (0, 1)), constant_values=-1)
    pairs = codes[:, :2].astype(np.int32, order="C")
    return decode_calls(pairs, allele, alleles, sex_chromosome, out, ploidies)


def _dosages(
    values: np.ndarray,
    are_probabilities: bool,
    allele: int,
    alleles: int,
    out: np.ndarray,
    ploidies: np.ndarray,
) -> tuple[Fault, int]:
    if values.dtype.kind == "u":
        return Fault.NUMBER, 0
    if values.dtype.kind == "i":
        values = np.where(values < np.iinfo(values.dtype).min + 2, np.nan, values)
    aligned = values.astype(np.float32)
    return decode_dosages(aligned, are_probabilities, allele, alleles, out, ploidies)


def _integer(data: Bytes, at: int) -> tuple[int, int]:
    layout = _INTEGERS[data[at] & 0xF]
    return layout.unpack_from(data, at + 1)[0], at + 1 + layout.size


def _vector(data: Bytes, at: int) -> tuple[int, int, int]:
    """A vector's type and length, and where its values start."""
    length, kind = divmod(data[at], 16)
    at += 1
    if length == _LONG_VECTOR:
        length, at = _integer(data, at)
    if length < 0:
        raise ValueError("a negative length")
    return kind, length, at
