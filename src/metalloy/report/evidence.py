"""The cohorts' aligned estimates and row counts, in the shape that the checks use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metalloy.formats.chromosomes import sort_by_position
from metalloy.formats.variant_columns import VARIANT_COLUMNS

# The |z| of p = 1e-5.
STRONG_Z = 4.4
COMMON_MAF = 0.05
# Wald statistics are near normal once the smaller of cases and controls expect this many copies.
_FEWEST_EXPECTED_COPIES = 10
_REGION_GAP = 250_000
# More signals than these add time, and nothing to the evidence.
_MOST_REGIONS, _MOST_PER_REGION = 500, 10

Matrix = NDArray[np.float64]


@dataclass(frozen=True)
class CohortRecord:
    """What pooling did with one cohort's file. `source` is that file's sidecar, if it has one."""

    name: str
    rows: int
    pooled: int
    dropped: Mapping[str, int] = field(default_factory=dict)
    chromosomes: Mapping[str, int] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    source: Mapping[str, Any] = field(default_factory=dict)
    dialect: str | None = None
    mapping: Mapping[str, str] = field(default_factory=dict)
    linear_scale: bool = False
    # Whether it has a linear model's effects where others have log odds ratios.
    unconverted: bool = False
    # The lambda that genomic control has divided by.
    inflation: float = 1.0
    # Whether only its Z scores were pooled.
    by_sample_size: bool = False

    @property
    def all_settings(self) -> dict[str, Any]:
        reading = {"format": self.dialect, "columns read": self.mapping}
        fitting = {"fitted by metalloy": self.source["metalloy_version"]} if self.source else {}
        return reading | dict(self.settings) | fitting | self.source.get("settings", {})

    @property
    def model(self) -> str | None:
        return self.source.get("settings", {}).get("model")

    @property
    def trait(self) -> str | None:
        return self.source.get("settings", {}).get("trait")


class CohortResults:
    """Cohorts' results at `variants`. `results[column]` is (variants, cohorts), NaN if absent."""

    def __init__(self, rows: pl.LazyFrame, cohorts: Sequence[str], variants: pl.DataFrame) -> None:
        self.variants = variants.select(VARIANT_COLUMNS)
        self._rows = (
            rows.join(
                self.variants.lazy().with_row_index("row"), on=VARIANT_COLUMNS, nulls_equal=True
            )
            .with_columns(pl.col("cohort").cast(pl.Enum(cohorts)).to_physical())
            .drop(VARIANT_COLUMNS)
            .collect(engine="streaming")
        )
        self._cells = (self._rows["row"].to_numpy(), self._rows["cohort"].to_numpy())
        self._shape = (self.variants.height, len(cohorts))
        self._matrices: dict[str, Matrix] = {}

    def __getitem__(self, column: str) -> Matrix:
        if column not in self._matrices:
            matrix = self._matrices[column] = np.full(self._shape, np.nan)
            if column in self._rows.columns:
                matrix[self._cells] = self._rows[column].cast(pl.Float64).to_numpy()
        return self._matrices[column]

    @cached_property
    def minor_frequency(self) -> Matrix:
        """Where a cohort gives no frequency, that of the others."""
        own = self["effect_allele_frequency"]
        frequency = np.where(np.isnan(own), median(own, axis=1)[:, None], own)
        return np.minimum(frequency, 1 - frequency)

    @cached_property
    def effective_n(self) -> Matrix:
        return np.where(np.isnan(self["n_effective"]), self["n"], self["n_effective"])

    @cached_property
    def common(self) -> NDArray[np.bool_]:
        """Where a cohort has an estimate, and nothing says that the allele is rare there."""
        smaller_class = np.minimum(self["n_cases"], self["n"] - self["n_cases"])
        copies = 2 * self.minor_frequency * np.where(smaller_class > 0, smaller_class, self["n"])
        rare = (self.minor_frequency < COMMON_MAF) | (copies < _FEWEST_EXPECTED_COPIES)
        return np.isfinite(self["z"]) & ~rare

    @cached_property
    def null(self) -> NDArray[np.bool_]:
        """Where a variant is common, and the other cohorts see no strong signal."""
        z = np.nan_to_num(self["z"])
        given = z != 0
        others, count = z.sum(axis=1, keepdims=True) - z, given.sum(axis=1, keepdims=True) - given
        return self.common & (abs(others) <= STRONG_Z * np.sqrt(count))


@dataclass(frozen=True)
class Evidence:
    """All that the checks see."""

    cohorts: Sequence[CohortRecord]
    # Variants chosen without regard to their results.
    sample: CohortResults
    # The strongest variants of each region with a signal, and the number of each one's region.
    signals: CohortResults
    regions: NDArray[np.intp]
    overlap_corrected: bool = False

    @property
    def names(self) -> list[str]:
        return [cohort.name for cohort in self.cohorts]


def gather_evidence(
    rows: pl.LazyFrame, cohorts: Sequence[CohortRecord], overlap_corrected: bool = False
) -> Evidence:
    """`rows` holds one row for each variant and cohort, as `pool` stores them."""
    names = [cohort.name for cohort in cohorts]
    variants = _variants(rows)
    strongest = _strongest(variants)
    return Evidence(
        cohorts,
        sample=CohortResults(rows, names, variants.filter("sampled")),
        signals=CohortResults(rows, names, strongest),
        regions=strongest["region"].to_numpy(),
        overlap_corrected=overlap_corrected,
    )


def region_number(gap: int) -> pl.Expr:
    """Numbers the runs of sorted variants that lie within `gap` of the one before, from 1."""
    near = (pl.col("chromosome") == pl.col("chromosome").shift()) & (
        pl.col("base_pair_location").diff() <= gap
    )
    return (~near.fill_null(False)).cum_sum()


def median(values: Matrix, axis: int = 0) -> Matrix:
    """Of the values that are not NaN; NaN, without a warning, where there are none."""
    return np.ma.median(np.ma.masked_invalid(values), axis=axis).filled(np.nan)


def _variants(rows: pl.LazyFrame) -> pl.DataFrame:
    """By position. A variant is strong if it is so in one cohort, in all, or in all but one."""
    z = pl.col("z").cast(pl.Float64).fill_nan(None)
    # A reversed cohort would otherwise cancel the very signals that show it.
    but_one = pl.max_horizontal(z.sum() - z.min(), z.max() - z.sum())
    variants = rows.group_by(VARIANT_COLUMNS).agg(
        pl.col("sampled").any(),
        strength=(z**2).sum() - z.count(),
        strong=(z.abs().max() >= STRONG_Z)
        | (z.sum().abs() >= STRONG_Z * z.count().sqrt())
        | (but_one > STRONG_Z * (z.count().cast(pl.Float64) - 1).sqrt()),
    )
    return sort_by_position(variants.collect(engine="streaming"), *VARIANT_COLUMNS[2:])


def _strongest(variants: pl.DataFrame) -> pl.DataFrame:
    """The strongest variants of the strongest regions, ranked without regard to sign."""
    strong = variants.filter("strong")
    strength = pl.col("strength")
    return strong.with_columns(region=region_number(_REGION_GAP)).filter(
        strength.rank("ordinal", descending=True).over("region") <= _MOST_PER_REGION,
        strength.max().over("region").rank("dense", descending=True) <= _MOST_REGIONS,
    )
