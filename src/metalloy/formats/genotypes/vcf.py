"""VCF, plain or compressed."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from metalloy.errors import InputError
from metalloy.formats.genotypes.base import (
    Decoded,
    Decoder,
    Indices,
    Inheritance,
    Options,
    choosing,
    damaged,
    describe,
)
from metalloy.formats.genotypes.calls import Fault, bad_call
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
from metalloy.formats.genotypes.vcf_kernels import ABSENT, parse_lines

_FIXED = re.compile(
    rb"([^\t]+)\t(\d{1,18}|\d(?:\.\d+)?e\+0\d)\t([^\t]*)\t([^\t]+)\t([^\t]+)\t"
    rb"[^\t]*\t[^\t]*\t[^\t]*\t([^\t]+)\t"
)
# A record's `fields` packs the places in FORMAT of these, each plus one in 16 bits.
_KEYS = ("GT", "DS", "GP")
_SHIFTS = np.arange(len(_KEYS)) * 16
_MOST_KEYS = 1 << 15


class VcfFile:
    decodes_floats = True

    def __init__(self, path: Path, options: Options) -> None:
        self.path = path
        self._stream = open_stream(path)
        lines = []
        with self._stream.reading(), self._stream.open() as file:
            while line := file.readline(LARGEST_RECORD):
                lines.append(line)
                if line.strip() and not line.lstrip(b"\xef\xbb\xbf").startswith(b"##"):
                    break
        text = b"".join(lines)
        self._header = Header(path, text, options.field)
        self._header_size, self._header_lines = len(text), len(lines)
        self.samples = self._header.samples

    def sites(self, threads: int) -> Iterator[pl.DataFrame]:
        return walk(self._stream, self._header_size, self._parser(), threads)

    def _parser(self) -> Parse:
        line = self._header_lines
        layouts: dict[bytes, int] = {}

        def parse(text: bytes, start: int, is_last: bool) -> tuple[Record | None, int]:
            nonlocal line
            stop = text.find(b"\n", start)
            if unfinished := stop < 0:
                if not is_last:
                    return None, start
                stop = len(text)
            line, following = line + 1, stop + 1
            while stop > start and text[stop - 1] in b"\r\t ":
                stop -= 1
            if stop == start:
                return None, following
            if unfinished and text.count(b"\t", start, stop) < 8 + len(self.samples):
                raise damaged(self.path, f"line {line} stops short")
            if not (match := _FIXED.match(text, start, stop)):
                raise InputError(
                    f"{self.path}, line {line}: expected CHROM, a whole number as POS, seven more "
                    "columns and the samples, separated by tabs. Mend the line."
                )
            name, position, marker, ref, alt, keys = match.groups()
            if keys not in layouts:
                layouts[keys] = self._layout(keys, line)
            texts = b"\t".join((name, marker or b".", ref, alt)).decode(errors="replace")
            chromosome, *rest = texts.split("\t")
            site = (chromosome, int(float(position)), *rest)
            return Record(site, match.end(), stop, layouts[keys]), following

        return parse

    def estimated_variants(self) -> int:
        return estimate_records(self._stream, self._header_size, self._parser())

    def _layout(self, keys: bytes, line: int) -> int:
        names = keys.decode(errors="replace").split(":")[:_MOST_KEYS]
        used = {"GT", self._header.dosage_field(names)}.intersection(names)
        if not used:
            raise self._header.without_genotypes(f"line {line}")
        places = [names.index(key) if key in used else ABSENT for key in _KEYS]
        return int(np.sum((np.array(places) + 1) << _SHIFTS))

    def decoder(self, samples: Indices) -> Decoder:
        return choosing(self._decode, samples, len(self.samples))

    def _decode(self, rows: pl.DataFrame) -> Decoded:
        genotypes = np.empty((len(rows), len(self.samples)), np.float32)
        haploid = np.empty(genotypes.shape, bool)
        places = (rows["fields"].to_numpy()[:, None] >> _SHIFTS & 0xFFFF) - 1
        sizes, allele, alleles, inheritance = (
            rows[name].to_numpy() for name in ("size", "allele", "alleles", "inheritance")
        )
        lines = np.column_stack(
            [np.zeros_like(sizes), sizes, allele, alleles, places, inheritance >= Inheritance.X]
        )
        values = np.empty(min(int(alleles.max()) ** 2, sizes.max() + 2))
        for run, text, starts in fetch(self._stream, rows):
            lines[run, :2] += starts[:, None]
            out = genotypes[run], haploid[run]
            fault, line, sample = parse_lines(text, lines[run], values, *out)
            if fault != Fault.NONE:
                variant = describe(rows, run.start + line)
                raise bad_call(self.path, variant, self.samples["IID"][sample], fault)
        unscaled = (places[:, 0] == ABSENT) & (places[:, 1] != ABSENT)
        return Decoded(genotypes, haploid if haploid.any() else None, unscaled)
