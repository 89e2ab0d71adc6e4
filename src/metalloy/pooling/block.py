"""A block of aligned variants, as (variants, cohorts) arrays."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metalloy.formats.summaries import codes
from metalloy.formats.summaries.codes import Reason
from metalloy.formats.summaries.loci import Chromosomes
from metalloy.formats.summaries.rows import NO_MARKER, SCORES, Rows
from metalloy.jit import kernel
from metalloy.models.base import Floats
from metalloy.pooling.fixed import effective_n
from metalloy.pooling.match_kernel import FIRST, SECOND, SOURCE, Array
from metalloy.pooling.matching import Oriented
from metalloy.pooling.relations import COMPLEMENTED

# Under a swap of alleles, x becomes offset + factor * x.
_ON_SWAP = dict.fromkeys(("beta", "z", "score", "score_k3"), (0.0, -1.0)) | {
    "effect_allele_frequency": (1.0, -1.0)
}
# Genomic control multiplies by this power of lambda.
_ON_CONTROL = {"standard_error": 0.5, "z": -0.5} | dict.fromkeys(SCORES, -1.0)
_LETTERS = pl.Series([None, *codes.BASES], dtype=pl.String)
_REASONS = pl.Series([reason.name.lower() if reason else "other_strand" for reason in Reason])


@dataclass
class Context:
    """What the blocks of one meta-analysis share."""

    names: list[str]
    chromosomes: Chromosomes
    # The numeric columns that any cohort has.
    columns: Collection[str] = ()
    # Each cohort's lambda, if genomic control is applied.
    inflation: Floats | None = None
    # The text of normalised alleles, by code.
    spellings: Mapping[int, str] = field(default_factory=dict)


class _Values:
    def __init__(self, compute: Callable[[str], Floats]) -> None:
        self._compute = compute

    def __getitem__(self, name: str) -> Floats:
        return self._compute(name)


class Block:
    """`values[name]` is a column of the files, for the variants' effect alleles and after genomic
    control, with NaN where a cohort lacks the variant. `slots` says from which row, or is -1.
    """

    def __init__(
        self, rows: Rows, order: NDArray[np.int64], oriented: Oriented, context: Context
    ) -> None:
        self.rows, self.context, self.flags = rows, context, oriented.flags
        self._order, self._oriented = order, oriented
        cohorts = len(context.names)
        self.slots = np.ascontiguousarray(oriented.slots[:, :cohorts])
        self.swapped = np.ascontiguousarray(oriented.swapped[:, :cohorts])
        self._values: dict[str, Floats] = {}

    def __len__(self) -> int:
        return len(self.slots)

    @property
    def values(self) -> _Values:
        return _Values(self._controlled)

    @cached_property
    def loci(self) -> NDArray[np.int64]:
        return self.rows["locus"].take(self._oriented.anchors)

    def has(self, name: str) -> bool:
        return name in self.context.columns

    def as_given(self, name: str, chosen: NDArray[np.intp] | slice = slice(None)) -> Floats:
        """Like `values`, but before genomic control and only for the `chosen` variants."""
        return self._gather(name, self.slots[chosen], self.swapped[chosen])

    def z(self) -> Floats:
        return (
            self.values["z"]
            if self.has("z")
            else self.values["beta"] / self.values["standard_error"]
        )

    @cached_property
    def effective_n(self) -> Floats:
        n = self.values["n"]
        if self.has("n_cases"):
            n = effective_n(n, self.values["n_cases"])
        if self.has("n_effective"):
            n = np.where(np.isnan(stated := self.values["n_effective"]), n, stated)
        return n

    def separated(self, chosen: NDArray[np.intp] | slice = slice(None)) -> NDArray[np.bool_]:
        """Where a cohort's estimate is Firth's, since the likelihood has no peak."""
        slots = self.slots[chosen]
        return (self.rows["marks"].take(slots) & codes.SEPARATED != 0) & (slots >= 0)

    def reference_frequency(self) -> Floats | None:
        """From the table of reference frequencies, if there is one."""
        slots, swapped = self._oriented.slots, self._oriented.swapped
        if slots.shape == self.slots.shape:
            return None
        last = (np.ascontiguousarray(array[:, -1:]) for array in (slots, swapped))
        return self._gather("effect_allele_frequency", *last)[:, 0]

    def variants(self) -> pl.DataFrame:
        """The columns that name each variant, and `direction`."""
        anchors, variants = self._oriented.anchors, self._oriented.variants
        loci = self.rows["place"].take(anchors) if self.has("place") else self.loci
        return pl.DataFrame(
            {
                **self.context.chromosomes.places(loci),
                "effect_allele": self._spell(variants[:, FIRST]),
                "other_allele": self._spell(variants[:, SECOND]),
                "marker": self._markers(),
                "direction": self._directions(),
            }
        )

    def counts(self) -> list[tuple[int, str, str, int]]:
        """Rows by cohort: pooled by chromosome, and dropped or strand_flipped by reason."""
        counts = []
        if not self.audit.is_empty():
            index = pl.col("cohort").cast(pl.Enum(self.context.names)).to_physical()
            counts = (
                self.audit.group_by(index, "action", "reason", maintain_order=True).len().rows()
            )
        chromosomes = np.where(self.loci < codes.UNPLACED, self.loci >> codes.POSITION_BITS, 0)
        starts = np.flatnonzero(np.diff(chromosomes, prepend=-1))
        for start, stop in pairwise([*starts, len(self)]):
            name = self.context.chromosomes.names[chromosomes[start]] or "NA"
            sums = np.ones(stop - start, np.float32) @ (self.slots[start:stop] >= 0)
            counts += [(k, "pooled", name, int(count)) for k, count in enumerate(sums) if count]
        return counts

    @cached_property
    def audit(self) -> pl.DataFrame:
        """The cohorts' rows that were dropped or moved to the other strand."""
        rows = self.rows
        turned = (rows["relation"] & COMPLEMENTED != 0) ^ (rows["marks"] & codes.MINUS_STRAND != 0)
        notable = (turned | (rows["reason"] != 0)) & (rows["cohort"] < len(self.context.names))
        noted = self._order[notable.take(self._order)]
        reasons = self.rows["reason"][noted]
        loci = self.rows["place" if self.has("place") else "locus"][noted]
        labels = self.rows.labels(noted)
        return pl.DataFrame(
            {
                **self.context.chromosomes.places(loci),
                "effect_allele": labels["effect_allele"],
                "other_allele": labels["other_allele"],
                "marker": labels["marker"],
                "cohort": pl.Series(self.context.names).gather(self.rows["cohort"][noted]),
                "action": pl.Series(["strand_flipped", "dropped"]).gather(np.sign(reasons)),
                "reason": _REASONS.gather(reasons),
            }
        )

    def _controlled(self, name: str) -> Floats:
        if name not in self._values:
            self._values[name] = values = self.as_given(name)
            if self.context.inflation is not None and name in _ON_CONTROL:
                values *= self.context.inflation ** _ON_CONTROL[name]
        return self._values[name]

    def _gather(self, name: str, slots: Array, swapped: Array) -> Floats:
        if not self.has(name):
            return np.full(slots.shape, np.nan)
        out = np.empty(slots.shape)
        flat = (array.reshape(-1) for array in (slots, swapped, out))
        _gather(np.asarray(self.rows[name], np.float64), *_ON_SWAP.get(name, (0.0, 1.0)), *flat)
        return out

    def _spell(self, alleles: NDArray[np.int64]) -> pl.Series:
        """Allele codes as text. Those other than single bases are in the row that showed them."""
        longer = np.flatnonzero(alleles > codes.LAST_BASE)
        letters = _LETTERS.gather(alleles * (alleles <= codes.LAST_BASE))
        if not len(longer):
            return letters
        sources = self._oriented.variants[longer, SOURCE]
        _, effect, other = self.rows.labels(sources).get_columns()
        text = effect.zip_with(pl.Series(self.rows["effect"][sources] == alleles[longer]), other)
        differ = effect.str.to_uppercase().ne_missing(other.str.to_uppercase())
        text = text.str.to_uppercase().zip_with(differ, text)
        if spellings := self.context.spellings:
            normal = pl.Series(
                [spellings.get(code) for code in alleles[longer].tolist()], dtype=pl.String
            )
            text = normal.zip_with(normal.is_not_null(), text)
        return letters.scatter(longer, text)

    def _markers(self) -> pl.Series:
        """The first cohort's ID for each variant, passing over those that give none."""
        markers = self.rows.labels(self._oriented.anchors)["marker"]
        lacking = np.flatnonzero(markers.fill_null("").is_in(NO_MARKER).to_numpy())
        for k in range(1, self.slots.shape[1] if len(lacking) else 0):
            offered = lacking[self.slots[lacking, k] >= 0]
            others = self.rows.labels(self.slots[offered, k])["marker"]
            named = ~others.fill_null("").is_in(NO_MARKER)
            markers = markers.scatter(offered[named.to_numpy()], others.filter(named))
            lacking = np.setdiff1d(lacking, offered[named.to_numpy()], assume_unique=True)
            if not len(lacking):
                break
        return markers

    def _directions(self) -> pl.Series:
        effect = self.values["z" if self.has("z") else "beta"]
        if self.has("score"):
            effect = np.where(np.isnan(effect), self.values["score"], effect)
        letters = np.empty(effect.shape, np.uint8)
        _signs(effect.reshape(-1), letters.reshape(-1))
        return pl.Series(letters.view(f"S{effect.shape[1]}")[:, 0], dtype=pl.Binary).cast(pl.String)


@kernel(allocates=False)
def _gather(
    values: Floats, offset: float, factor: float, slots: Array, swapped: Array, out: Floats
) -> None:
    for i in range(len(slots)):
        value = values[np.uint64(max(slots[i], 0))]
        value = offset + factor * value if swapped[i] else value
        out[i] = value if slots[i] >= 0 else np.nan


@kernel(allocates=False)
def _signs(effect: Floats, letters: Array) -> None:
    for i in range(len(effect)):
        zero_or_absent = ord("0") if effect[i] == 0.0 else ord("?")
        letters[i] = (
            ord("+") if effect[i] > 0.0 else ord("-") if effect[i] < 0.0 else zero_or_absent
        )
