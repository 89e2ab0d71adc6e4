"""BGEN 1.2 and 1.3."""

import logging
import os
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
import zstandard
from isal import isal_zlib

from metalloy.errors import InputError
from metalloy.formats.bgzf import InflateError
from metalloy.formats.genotypes.base import (
    SITES_PER_BATCH,
    Decoded,
    Decoder,
    Indices,
    Options,
    choosing,
    damaged,
    describe,
    site_frame,
)
from metalloy.formats.genotypes.bgen_kernels import PLOIDY_BITS, decode_any, decode_common
from metalloy.formats.genotypes.paths import companions
from metalloy.formats.genotypes.samples import named_samples, read_oxford_samples

log = logging.getLogger(__name__)

_MAGIC = (b"bgen", bytes(4))
_UNCOMPRESSED, _ZLIB, _ZSTD = range(3)
_LAYOUT = 2
# Samples, alleles, and the lowest and highest ploidy.
_BLOCK_START = struct.Struct("<IHBB")
_LARGEST_BLOCK = 1 << 30


class _Cursor:
    """Reads little-endian fields, and never past the end of the file."""

    def __init__(self, file: IO[bytes], at: int) -> None:
        self._file, self._size, self.at = file, os.fstat(file.fileno()).st_size, 0
        self.skip(at)

    def skip(self, size: int) -> None:
        self._file.seek(self._advance(size))

    def bytes(self, size: int) -> bytes:
        self._advance(size)
        return self._file.read(size)

    def integer(self, size: int) -> int:
        return int.from_bytes(self.bytes(size), "little")

    def text(self, length_size: int) -> str:
        return self.bytes(self.integer(length_size)).decode(errors="replace")

    def at_end(self) -> bool:
        return self.at == self._size

    def _advance(self, size: int) -> int:
        if not 0 <= size <= self._size - self.at:
            raise EOFError
        self.at += size
        return self.at


class BgenFile:
    decodes_floats = True

    def __init__(self, path: Path, options: Options) -> None:
        self.path = path
        self._ref_last = options.ref_last
        # BGEN does not say which allele is REF. PLINK 2 is known by its empty variant IDs.
        self._order_in_doubt = not options.ref_last
        try:
            with path.open("rb") as file:
                count, ids = self._read_header(_Cursor(file, 0))
        except EOFError:
            raise damaged(path, "the header is incomplete") from None
        sample_file = options.sample_file or next(iter(companions(path)), None)
        self.samples = _samples(path, sample_file, count, ids)

    def _read_header(self, cursor: _Cursor) -> tuple[int, list[str]]:
        offset, size, self._variants, samples = struct.unpack("<4I", cursor.bytes(16))
        if cursor.bytes(4) not in _MAGIC:
            raise InputError(f"{self.path}: this is not a BGEN file. Check the path.")
        cursor.skip(size - 20)
        flags = cursor.integer(4)
        self._first_variant, self._compression = offset + 4, flags & 3
        if flags >> 2 & 0xF != _LAYOUT or self._compression > _ZSTD:
            raise InputError(
                f"{self.path}: only BGEN 1.2 and 1.3 can be read, and this is another version. "
                "Convert it with qctool or plink2."
            )
        if not flags >> 31:
            return samples, []
        cursor.skip(4)
        if cursor.integer(4) != samples:
            raise damaged(self.path, "the header gives two numbers of samples")
        return samples, [cursor.text(2) for _ in range(samples)]

    def estimated_variants(self) -> int:
        return self._variants

    def sites(self, threads: int) -> Iterator[pl.DataFrame]:
        sites = []
        number = 0
        try:
            with self.path.open("rb", buffering=512) as file:
                cursor = _Cursor(file, self._first_variant)
                while number < self._variants:
                    sites.append(self._site(cursor))
                    number += 1
                    if len(sites) == SITES_PER_BATCH:
                        yield site_frame(sites)
                        sites = []
        except EOFError:
            place = f"variant {number + 1:,} of {self._variants:,}"
            raise damaged(self.path, f"{place} is incomplete") from None
        if not cursor.at_end():
            raise damaged(self.path, f"more follows the {number:,} variants that its header states")
        yield site_frame(sites)

    def _site(self, cursor: _Cursor) -> tuple:
        name, rsid, chromosome = cursor.text(2), cursor.text(2), cursor.text(2)
        if not name and self._order_in_doubt:
            self._order_in_doubt = False
            log.info(
                "%s looks written by PLINK 2, which puts REF last unless given ref-first. "
                "If it did, set `bgen_ref_last` (--bgen-ref-last), or effects are stated for REF.",
                self.path,
            )
        marker = rsid if rsid not in ("", ".") else name or "."
        position = cursor.integer(4)
        alleles = [cursor.text(4) for _ in range(cursor.integer(2))]
        size = cursor.integer(4)
        offset = cursor.at
        cursor.skip(size)
        if not chromosome or len(alleles) < 2 or "," in "".join(alleles):
            raise InputError(
                f"{self.path}: variant {marker} needs a chromosome, and two or more alleles "
                "without commas. Mend or remove it."
            )
        ref = alleles.pop(-1 if self._ref_last else 0)
        return chromosome, position, marker, ref, ",".join(alleles), offset, size, 0, 0

    def decoder(self, samples: Indices) -> Decoder:
        unpack = _unpacker(self._compression)

        def decode(rows: pl.DataFrame) -> Decoded:
            genotypes = np.empty((len(rows), len(self.samples)), np.float32)
            haploid = None
            records = rows["offset", "size", "allele", "alleles"].rows()
            with self.path.open("rb", buffering=0) as file:
                for row, (offset, size, allele, alleles) in enumerate(records):
                    try:
                        block = unpack(os.pread(file.fileno(), size, offset))
                        single = _decode(block, allele - self._ref_last, alleles, genotypes[row])
                    except _PolyploidError:
                        cause = f"{describe(rows, row)} has a ploidy above 2"
                        raise InputError(f"{self.path}: {cause}. Remove it.") from None
                    except (
                        ValueError,
                        struct.error,
                        InflateError,
                        zstandard.ZstdError,
                    ) as error:
                        cause = f"{describe(rows, row)} is unreadable ({error})"
                        raise damaged(self.path, cause) from error
                    if single is not None:
                        haploid = np.zeros(genotypes.shape, bool) if haploid is None else haploid
                        haploid[row] = single
            return Decoded(genotypes, haploid)

        return choosing(decode, samples, len(self.samples))


class _PolyploidError(Exception):
    pass


def _samples(path: Path, sample_file: Path | None, count: int, ids: list[str]) -> pl.DataFrame:
    if sample_file is None:
        if count and not ids:
            raise InputError(
                f"{path}: it holds no sample IDs. Put its sample file beside it as "
                f"{path.with_suffix('.sample').name}, or give that file as bgen_samples."
            )
        return named_samples(ids, path)
    samples = read_oxford_samples(sample_file)
    if len(samples) != count:
        raise InputError(
            f"{path} has {count} samples, but {sample_file} lists {len(samples)} below its two "
            "header lines. Use the sample file that came with it."
        )
    # IDs within the file are often anonymous, so only the same IDs in another order are an error.
    for listed in (samples["IID"], samples["FID"] + "_" + samples["IID"]):
        if listed.to_list() != ids and set(listed) == set(ids):
            raise InputError(
                f"{sample_file} lists the samples in another order than {path} holds them. "
                "Use the sample file that came with it, unsorted."
            )
    return samples


def _unpacker(compression: int) -> Callable[[bytes], bytes]:
    zstd = zstandard.ZstdDecompressor()

    def unpack(stored: bytes) -> bytes:
        if compression == _UNCOMPRESSED:
            return stored
        (size,), packed = struct.unpack_from("<I", stored), memoryview(stored)[4:]
        if size > _LARGEST_BLOCK:
            raise ValueError(f"larger than the limit of {_LARGEST_BLOCK:,} bytes")
        if compression == _ZLIB:
            # One byte to spare lets the end of the stream be seen without growing the buffer.
            block = isal_zlib.decompress(packed, bufsize=size + 1)
        elif zstandard.frame_content_size(packed) in (size, -1):
            block = zstd.decompress(packed, max_output_size=size)
        else:
            block = b""
        if len(block) != size:
            raise ValueError("not of its stated size")
        return block

    return unpack


def _decode(block: bytes, allele: int, alleles: int, out: np.ndarray) -> np.ndarray | None:
    """Fill `out` with the dosages of `allele`, and flag the haploid samples if there are any."""
    samples, stated_alleles, lowest, highest = _BLOCK_START.unpack_from(block)
    if (samples, stated_alleles) != (len(out), alleles):
        raise ValueError("wrong number of samples or alleles")
    ploidies = np.frombuffer(block, np.uint8, samples, _BLOCK_START.size)
    phased, bits = struct.unpack_from("BB", block, _BLOCK_START.size + samples)
    start = _BLOCK_START.size + samples + 2
    if phased > 1 or not 1 <= bits <= 32:
        raise ValueError("unknown encoding")
    haploid = None
    if lowest == highest == alleles == 2 and bits in (8, 16):
        _check_size(len(block) - start, 2 * samples * bits)
        data = np.frombuffer(block, np.uint8, offset=start)
        possible = decode_common(ploidies, data, bits, bool(phased), allele, out)
    else:
        ploidy = ploidies & PLOIDY_BITS
        if ploidy.max() > 2:
            raise _PolyploidError
        diploid_values = 2 * (alleles - 1) if phased else alleles * (alleles + 1) // 2 - 1
        singles, doubles = (int(np.count_nonzero(ploidy == each)) for each in (1, 2))
        _check_size(len(block) - start, (singles * (alleles - 1) + doubles * diploid_values) * bits)
        data = np.frombuffer(block + bytes(8), np.uint8, offset=start)
        possible = decode_any(ploidies, data, bits, bool(phased), allele, alleles, out)
        haploid = ploidy == 1 if singles else None
    if not possible:
        raise ValueError("probabilities sum to more than 1")
    return haploid


def _check_size(size: int, bits: int) -> None:
    if size != (bits + 7) // 8:
        raise ValueError("wrong number of probabilities")
