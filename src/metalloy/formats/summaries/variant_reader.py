"""A table's variants as `Rows`: their loci, alleles and IDs."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.formats.summaries import codes, identity
from metalloy.formats.summaries.cells import join_columns
from metalloy.formats.summaries.codes import Reason
from metalloy.formats.summaries.fasta import Genome
from metalloy.formats.summaries.loci import Chromosomes, marker_loci
from metalloy.formats.summaries.rows import NO_MARKER, Rows
from metalloy.formats.summaries.statistics import Statistics, is_absent
from metalloy.formats.summaries.table import Batch, SummaryTable

Mask = NDArray[np.bool_]


class VariantReader:
    """Reads a table's variants and allele frequencies."""

    def __init__(
        self,
        table: SummaryTable,
        chromosomes: Chromosomes,
        genome: Genome | None = None,
        by_marker: bool = False,
    ) -> None:
        self.table = table
        self._chromosomes, self._genome, self._by_marker = chromosomes, genome, by_marker
        self._numbered_bases = False
        placed = {"chromosome", "base_pair_location"} <= table.roles.keys() and not by_marker
        if not placed and "marker" not in table.roles:
            raise table.lacks("a chromosome and a position, or a variant ID", "marker")

    def __iter__(self) -> Iterator[Rows]:
        for batch in self.table.batches():
            with np.errstate(all="ignore"):
                rows = self._read(batch)
            yield rows

    def _read(self, batch: Batch) -> Rows:
        effect, other, other_column, effect_is_ref = identity.read_alleles(batch)
        text, ends = join_columns(
            identity.read_markers(batch), batch.column("effect_allele"), other_column
        )
        columns = {
            "locus": identity.read_loci(batch, self._chromosomes),
            "effect": effect,
            "other": other,
            "marks": effect_is_ref * np.uint8(codes.EFFECT_IS_REF),
            "reason": np.zeros(batch.rows, np.uint8),
            "text_end": ends,
        }
        rows = Rows(columns, text)
        if batch.ragged is not None:
            drop(rows, batch.ragged, Reason.RAGGED_ROW)
        self._add_numbers(rows, batch, Statistics(batch, effect_is_ref))
        self._settle_alleles(rows, batch)
        self._place(rows)
        if self._genome:
            self._genome.normalise(rows)
        return rows

    def _add_numbers(self, rows: Rows, batch: Batch, statistics: Statistics) -> None:
        if is_absent(statistics.frequency):
            raise InputError(
                f"{self.table.label}: there is no column of allele frequencies. Give a table with "
                "CHROM, POS, REF, ALT and ALT_FREQS, or with CHR, POS, EA, NEA and EAF."
            )
        rows.columns["effect_allele_frequency"] = statistics.frequency

    def _settle_alleles(self, rows: Rows, batch: Batch) -> None:
        effect, other = rows["effect"], rows["other"]
        drop(rows, identity.are_invalid(effect, other), Reason.INVALID_ALLELES)
        if max(effect.max(), other.max()) > codes.LAST_BASE:
            several = (effect == codes.SEVERAL_ALLELES) | (other == codes.SEVERAL_ALLELES)
            drop(rows, several, Reason.MULTIALLELIC)
            self._numbered_bases |= identity.has_numbered_bases(effect, other)
            if self._numbered_bases:
                identity.digits_to_bases(effect, other)
        if batch.has("strand"):
            minus = batch.column("strand").first_bytes() == ord("-")
            minus &= np.maximum(effect, other) <= codes.LAST_BASE
            rows["marks"][minus] |= codes.MINUS_STRAND
            for alleles in (effect, other):
                turned = minus & (alleles != codes.NO_ALLELE)
                alleles[turned] = codes.COMPLEMENT - alleles[turned]

    def _place(self, rows: Rows) -> None:
        """Give rows without a position the one in their ID, or else a stand-in from their ID."""
        if self._by_marker:
            rows.columns["place"], rows.columns["locus"] = (
                rows["locus"],
                np.zeros_like(rows["locus"]),
            )
        lost = np.flatnonzero(rows["locus"] == 0)
        if not len(lost):
            return
        markers = rows.labels(lost)["marker"].fill_null("")
        loci = marker_loci(markers)
        if not self._by_marker:
            spelt = self._chromosomes.in_markers(markers)
            loci = np.where(spelt > 0, spelt, loci)
        nameless = markers.is_in(NO_MARKER).to_numpy()
        # Spread out, so that they do not all land in one partition.
        rows["locus"][lost] = np.where(nameless, codes.UNPLACED + lost, loci)
        drop(rows, np.isin(np.arange(len(rows)), lost[nameless]), Reason.NO_POSITION_OR_MARKER)


def drop(rows: Rows, which: Mask, reason: Reason) -> None:
    """A row keeps the first reason that it gets."""
    if which.any():
        rows["reason"][which & (rows["reason"] == 0)] = reason
