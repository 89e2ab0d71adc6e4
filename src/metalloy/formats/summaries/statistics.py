"""A batch's effects, errors, frequencies and sample sizes, from whatever its file has."""

import math
import re
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from metalloy.formats.summaries import plausibility
from metalloy.formats.summaries.table import Batch
from metalloy.models.base import Floats
from metalloy.models.tails import LN10, Z_OF_95_PER_CENT, z_from_neg_log10_p

# The reader gives a p-value below a float's range as its natural log, which is lower than this.
TINY_LOG = -600.0
_LEAST_FLOAT = -math.log10(5e-324)
_ROUNDED_ZERO = re.compile(r"0?[.,](00+)")


class Statistics:
    """Each is an array by row, on the file's own scale, with NaN where it is unknown."""

    def __init__(self, batch: Batch, effect_is_ref: NDArray[np.bool_]) -> None:
        self._batch, self._number = batch, batch.numbers
        self._settings = batch.table.settings
        self._effect_is_ref = effect_is_ref
        self.zero_p_values = 0

    @cached_property
    def beta(self) -> Floats:
        if not self._batch.has("odds_ratio"):
            return self._number("beta")
        return _first_known(self._number("beta"), np.log(self._number("odds_ratio")))

    @cached_property
    def stated_error(self) -> Floats:
        """The file's standard error, or that of its 95% confidence interval."""
        error = self._number("standard_error")
        if not (self._batch.has("ci_lower", "ci_upper") and np.isnan(error).any()):
            return error
        lower, upper = self._number("ci_lower"), self._number("ci_upper")
        # The limits are those of the ratio or of its log: whichever has the effect in the middle.
        off_ratio = np.abs(np.log(lower * upper) / 2 - self.beta)
        of_ratio = (lower > 0) & (off_ratio < np.abs((lower + upper) / 2 - self.beta))
        width = np.where(of_ratio, np.log(upper / lower), upper - lower)
        around = np.where(of_ratio, np.exp(self.beta), self.beta)
        width[(around < lower) | (around > upper)] = np.nan
        return _first_known(error, width / (2 * Z_OF_95_PER_CENT))

    def derived_error(self) -> Floats:
        """The standard error that the file's Z, or else its p-value, implies."""
        z = self._or_bound(_first_known(self._number("z"), self.z_of_p), sign=1.0)
        return np.abs(self.beta / z)

    def error_from_p(self) -> Floats:
        error = np.abs(self.beta / self.z_of_p)
        return np.where((error > 0) & (error < math.inf), error, self.stated_error)

    @cached_property
    def neg_log10_p(self) -> Floats:
        """NaN for a p-value of 0, which says only that it is small."""
        if self._batch.has("neg_log_10_p_value"):
            return np.abs(self._number("neg_log_10_p_value"))
        p = self._number("p_value")
        if is_absent(p):
            return p
        if p.min() > 0 and p.max() <= 1:
            return -np.log10(p)
        if self._batch.table.roles.get("sign", -1) == self._batch.table.roles.get("p_value"):
            p = np.where(np.abs(p) <= 1, np.abs(p), -np.abs(p))
        is_log = p < (0.0 if self._batch.table.dialect.may_log_p else TINY_LOG)
        return np.where(is_log, -p / LN10, np.where((p > 0) & (p <= 1), -np.log10(p), np.nan))

    @cached_property
    def z_of_p(self) -> Floats:
        plausibility.refuse_logs_as_p_values(self._batch)
        return z_from_neg_log10_p(self.neg_log10_p)

    @cached_property
    def z(self) -> Floats:
        """For sample-size weighting: from P and the effect's sign where possible, as in METAL."""
        stated = self._number("z")
        if self._batch.has("sign"):
            plausibility.refuse_several_signs(self._batch)
            letters = self._batch.column("sign").first_bytes()
            positive = np.isin(letters, list(b"+.0123456789"))
            sign = np.where(letters == ord("-"), -1.0, np.where(positive, 1.0, np.nan))
        else:
            sign = np.copysign(1.0, direction := _first_known(self._number("score"), self.beta))
            sign[~np.isfinite(direction)] = np.nan
        z = _first_known(sign * self.z_of_p, stated, self.beta / self.stated_error)
        return self._or_bound(z, sign)

    @cached_property
    def frequency(self) -> Floats:
        """Of the effect allele. A minor allele's frequency is never taken for it."""
        if self._batch.has("effect_allele_frequency"):
            frequency = self._number("effect_allele_frequency")
        elif self._batch.has("alt_frequency", "ref"):
            frequency = np.abs(self._effect_is_ref - self._number("alt_frequency"))
        elif self._batch.has("frequency_in_cases", "frequency_in_controls"):
            cases, controls = (self._number(f"frequency_in_{who}") for who in ("cases", "controls"))
            frequency = controls + (cases - controls) * self.n_cases / self.n
        elif self._batch.has("heterozygotes"):
            frequency = (
                self._number("heterozygotes") / 2 + self._number("effect_homozygotes")
            ) / self.n
        else:
            return self._number("effect_allele_frequency")
        plausibility.refuse_percentages(self._batch, frequency)
        return _within(frequency, 0.0, 1.0)

    @cached_property
    def maf(self) -> Floats:
        either = _first_known(self.frequency, _within(self._number("maf"), 0.0, 1.0))
        return np.minimum(either, 1 - either)

    @cached_property
    def mac(self) -> Floats:
        return _first_known(self._number("mac"), 2 * self.n * self.maf)

    @cached_property
    def n(self) -> Floats:
        table, n = self._batch.table, self._number("n")
        if self._batch.has("n_cases", "n_controls"):
            n = _first_known(n, self._number("n_cases") + self._number("n_controls"))
        if self._batch.has("heterozygotes"):
            genotypes = ("other_homozygotes", "heterozygotes", "effect_homozygotes")
            n = _first_known(n, np.sum([self._number(role) for role in genotypes], axis=0))
        n = _within(n, np.finfo(float).tiny, np.finfo(float).max)
        stated = self._settings.n or (table.cases or 0) + (table.controls or 0)
        return np.where(np.isnan(n), stated, n) if stated else n

    @cached_property
    def n_cases(self) -> Floats:
        table, cases = self._batch.table, self._number("n_cases")
        share = self._settings.case_fraction
        if share is None and table.cases and table.controls:
            share = table.cases / (table.cases + table.controls)
        if self._batch.has("n_cases"):
            cases = np.where((cases > 0) & ~(cases > self.n), cases, np.nan)
        return _first_known(cases, share * self.n) if share else cases

    @cached_property
    def n_effective(self) -> Floats:
        """Only where the file states it."""
        half = self._batch.has("half_n_effective")
        stated = 2 * self._number("half_n_effective") if half else self._number("n_effective")
        return _within(stated, np.finfo(float).tiny, np.finfo(float).max)

    def _or_bound(self, z: Floats, sign: Floats | float) -> Floats:
        """Where only a p-value of 0 is known, the least Z that gives it as it is written."""
        zero = np.flatnonzero(np.isnan(z) & (self._number("p_value") == 0))
        if not len(zero):
            return z
        self.zero_p_values += len(zero)
        cells = map(self._batch.column("p_value").text, zero.tolist())
        rounded = (_ROUNDED_ZERO.fullmatch(cell) for cell in cells)
        bounds = np.full(len(z), np.nan)
        bounds[zero] = [len(m[1]) + math.log10(2) if m else _LEAST_FLOAT for m in rounded]
        return _first_known(z, sign * z_from_neg_log10_p(bounds))


def is_absent(values: Floats) -> bool:
    """Whether this stands for a column that the file lacks, and takes no memory."""
    return values.strides == (0,)


def _first_known(first: Floats, *others: Floats) -> Floats:
    for other in others:
        if is_absent(first):
            first = other
        elif not is_absent(other):
            first = np.where(np.isnan(first), other, first)
    return first


def _within(values: Floats, lowest: float, highest: float) -> Floats:
    if is_absent(values) or (lowest <= values.min() and values.max() <= highest):
        return values
    return np.where((values >= lowest) & (values <= highest), values, np.nan)
