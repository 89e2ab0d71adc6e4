"""The reference genome: its bases, and the normal form of indels."""

import re
import threading
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.formats.chromosomes import normal_name
from metalloy.formats.summaries.cells import Column
from metalloy.formats.summaries.codes import (
    BASES,
    EFFECT_IS_REF,
    LAST_BASE,
    POSITION_BITS,
    UNPLACED,
    Reason,
)
from metalloy.formats.summaries.identity import allele_codes
from metalloy.formats.summaries.loci import MAX_POSITION, Chromosomes, Loci
from metalloy.formats.summaries.rows import Rows

_SEQUENCE = re.compile(f"[{BASES}]+")
_WINDOW_BITS = 16
_CODES = np.zeros(256, np.uint32)
_CODES[list(BASES.encode())] = np.arange(1, LAST_BASE + 1)


class Genome:
    """A FASTA, plain or bgzipped. Threads may share it."""

    def __init__(self, path: Path, chromosomes: Chromosomes) -> None:
        import pysam

        try:
            self._fasta = pysam.FastaFile(str(path))
        except (OSError, ValueError) as error:
            raise InputError(
                f"{path}: cannot be read as a reference genome ({error}). Give a FASTA, plain or "
                "bgzipped, with an index from `samtools faidx` or in a folder that can be written."
            ) from error
        self.path = path
        self._chromosomes = chromosomes
        self._contigs = {normal_name(name): name for name in self._fasta.references}
        self._lock = threading.Lock()
        # The text of each allele code that normalising has made.
        self.spellings: dict[int, str] = {}

    def close(self) -> None:
        self._fasta.close()

    def bases(self, loci: Loci) -> NDArray[np.uint32]:
        """The allele code of the base at each of the sorted `loci`; 0 where it is unknown."""
        codes = np.zeros(len(loci), np.uint32)
        placed = loci[: np.searchsorted(loci, UNPLACED)]
        edges = np.flatnonzero(np.diff(placed >> _WINDOW_BITS, prepend=-1, append=-1)).tolist()
        for start, stop in pairwise(edges):
            offsets = placed[start:stop] - placed[start]
            size = int(offsets[-1]) + 1
            window = self._fetch(int(placed[start]), size).ljust(size, "N")
            codes[start:stop] = _CODES[np.frombuffer(window.encode(), np.uint8)[offsets]]
        return codes

    def normalise(self, rows: Rows) -> None:
        """Trim and left-align the alleles of several bases, and find which of them is REF."""
        longer = (np.maximum(rows["effect"], rows["other"]) > LAST_BASE) & (rows["reason"] == 0)
        chosen = np.flatnonzero(longer & (rows["locus"] < UNPLACED))
        changed, pairs = [], []
        for row, (_, *given) in zip(chosen, rows.labels(chosen).iter_rows(), strict=True):
            effect, other = ((allele or "").upper() for allele in given)
            locus = int(rows["locus"][row])
            if not (_SEQUENCE.fullmatch(effect + other) and effect and other):
                continue
            if not (here := self._fetch(locus, max(len(effect), len(other)))):
                continue
            effect_fits, other_fits = here.startswith(effect), here.startswith(other)
            if not (effect_fits or other_fits):
                rows["reason"][row] = Reason.REFERENCE_MISMATCH
                continue
            if effect_fits != other_fits:
                rows["marks"][row] = int(rows["marks"][row]) & ~EFFECT_IS_REF | effect_fits
            rows["locus"][row], *pair = self._left_aligned(locus, effect, other)
            changed.append(row)
            pairs.append(pair)
        texts = [[pair[side] for pair in pairs] for side in (0, 1)]
        codes = allele_codes(*map(Column.of, texts))
        for name, side_codes, side_texts in zip(("effect", "other"), codes, texts, strict=True):
            rows[name][changed] = side_codes
            self.spellings.update(zip(side_codes.tolist(), side_texts, strict=True))

    def _left_aligned(self, locus: int, a: str, b: str) -> tuple[int, str, str]:
        while a[-1] == b[-1]:
            if min(len(a), len(b)) == 1:
                if locus & MAX_POSITION == 1:
                    break
                locus -= 1
                base = self._fetch(locus, 1)
                a, b = base + a, base + b
            a, b = a[:-1], b[:-1]
        while min(len(a), len(b)) > 1 and a[0] == b[0]:
            locus, a, b = locus + 1, a[1:], b[1:]
        return locus, a, b

    def _fetch(self, locus: int, size: int) -> str:
        """Shorter than `size` beyond the end of a chromosome, or on one that the file lacks."""
        contig = self._contigs.get(self._chromosomes.names[locus >> POSITION_BITS] or "")
        start = (locus & MAX_POSITION) - 1
        with self._lock:
            return self._fasta.fetch(contig, start, start + size).upper() if contig else ""
