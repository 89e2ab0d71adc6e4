"""What pgenlib does not tell about a .pgen: which kinds of record it has, and its true end."""

import struct
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from metalloy.errors import InputError
from metalloy.formats.genotypes.base import damaged

_MAGIC = b"\x6c\x1b"
_SAMPLE_MAJOR, _BED, _FIXED_CALLS = 0x00, 0x01, 0x02
_INDEXED = (0x10, 0x11)
_VARIANTS_PER_BLOCK = 1 << 16
_MULTIALLELIC_BIT, _DOSAGE_BITS = 0x08, 0x60


class Header(NamedTuple):
    variants: int
    has_dosages: bool = False
    is_multiallelic: bool = False


def read_header(path: Path, samples: int, sample_file: Path) -> Header:
    """Check a .bed or .pgen against its number of samples, and that none of it is cut off."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(12)
        if len(start) < 3 or start[:2] != _MAGIC:
            raise InputError(f"{path}: this is not a PLINK genotype file. Check the path.")
        mode = start[2]
        if mode == _SAMPLE_MAJOR:
            raise InputError(f"{path}: a sample-major .bed. Rewrite it with plink --make-bed.")
        if mode == _BED:
            variants, excess = divmod(size - 3, (samples + 3) // 4)
            if excess:
                raise InputError(
                    f"{path}: its size does not fit the {samples} samples of {sample_file.name}. "
                    "It is truncated, or the files do not belong together: copy them again."
                )
            return Header(variants)
        if len(start) < 12:
            raise damaged(path, "the header is incomplete")
        variants, stated, control = struct.unpack_from("<IIB", start, 3)
        if stated != samples:
            raise InputError(
                f"{path} has {stated} samples, but {sample_file.name} lists {samples}. "
                "Use the files that were written together."
            )
        if mode not in _INDEXED or control & 8:
            return Header(variants, mode != _FIXED_CALLS)
        if variants > size:
            raise damaged(path, f"it is too short for its {variants} variants")
        kinds, end = _read_index(path, file, variants, control)
    if end > size:
        raise damaged(path, f"it has {size} of its {end} bytes")
    return Header(variants, bool(kinds & _DOSAGE_BITS), bool(kinds & _MULTIALLELIC_BIT))


def _read_index(path: Path, file: IO[bytes], variants: int, control: int) -> tuple[int, int]:
    """The bits of all record types together, and where the last record ends."""

    def read(size: int) -> np.ndarray:
        if len(data := file.read(size)) < size:
            raise damaged(path, "the index of variants is incomplete")
        return np.frombuffer(data, np.uint8)

    starts = range(0, variants, _VARIANTS_PER_BLOCK)
    offsets = read(8 * len(starts)).view("<u8")
    wide_types, length_bytes, allele_bytes = control & 4, (control & 3) + 1, control >> 4 & 3
    kinds = end = 0
    for start, offset in zip(starts, offsets, strict=True):
        count = min(_VARIANTS_PER_BLOCK, variants - start)
        types = read(count if wide_types else (count + 1) // 2)
        bits = int(np.bitwise_or.reduce(types))
        kinds |= bits if wide_types else (bits | bits >> 4) & 0xF
        lengths = read(count * length_bytes)
        if start == starts[-1]:
            sums = lengths.reshape(count, length_bytes).sum(axis=0).tolist()
            end = int(offset) + sum(total << 8 * byte for byte, total in enumerate(sums))
        file.seek(count * allele_bytes + ((count + 7) // 8 if control >> 6 == 3 else 0), 1)
    return kinds, end
