"""A summary table as `Rows`, each usable or marked with the reason why it is not."""

import re

import numpy as np

from metalloy.errors import InputError
from metalloy.formats.summaries import codes
from metalloy.formats.summaries.codes import Reason
from metalloy.formats.summaries.fasta import Genome
from metalloy.formats.summaries.line_kernels import PADDING
from metalloy.formats.summaries.loci import Chromosomes
from metalloy.formats.summaries.mapping import column_index
from metalloy.formats.summaries.plausibility import refuse_mislabelled_effects
from metalloy.formats.summaries.rows import SCORES, Rows
from metalloy.formats.summaries.statistics import TINY_LOG, Statistics, is_absent
from metalloy.formats.summaries.table import Batch, SummaryTable
from metalloy.formats.summaries.tally import Tally
from metalloy.formats.summaries.variant_reader import Mask, VariantReader, drop
from metalloy.formats.vector_terms import columns_to_pool
from metalloy.models.base import Floats
from metalloy.settings.pool import COMPARISONS, PoolSettings, RowFilter, assignments, parse_filter

# The power of the effect's unit in each column.
_UNIT_POWERS = {"beta": 1, "score": -1, "score_variance": -2, "score_k3": -3, "score_k4": -4}
# Squares and inverses of anything smaller stay within a float's range.
_HUGE = 1e100

_THRESHOLDS = {
    "maf": Reason.LOW_MAF,
    "mac": Reason.LOW_MAC,
    "info": Reason.LOW_INFO,
    "n": Reason.LOW_N,
}


class SummaryReader(VariantReader):
    """Reads a cohort's results too, flipped and rescaled as its settings say."""

    def __init__(
        self,
        table: SummaryTable,
        pooling: PoolSettings,
        chromosomes: Chromosomes,
        genome: Genome | None = None,
        by_marker: bool = False,
    ) -> None:
        super().__init__(table, chromosomes, genome, by_marker)
        self._pooling, self._settings = pooling, table.settings
        self._filters = [parse_filter(text) for text in self._settings.filters]
        self._extra = assignments(self._settings.extra)
        self._extra |= {header: header for header in columns_to_pool(table.headers)}
        for header in (*self._extra.values(), *(rule.column for rule in self._filters)):
            column_index(header, table.headers, table.label)
        _require_statistics(table, pooling)
        self.tally = Tally(exact=pooling.genomic_control in ("cohorts", "both"))
        # A sum over the rows, so it is the same however the file is packed or sorted.
        self.checksum: int | None = None
        self.coding = "additive"
        self.shows_cases = False
        # Whether the file has no standard errors; None until it has shown an effect.
        self.derives_errors: bool | None = None
        self.unfiltered: set[str] = set()

    @property
    def converts_scale(self) -> bool:
        linear = self._settings.linear_scale or self.table.is_linear
        return linear and self._settings.case_fraction is not None

    @property
    def effect_factor(self) -> float:
        """What the file's effects are multiplied by."""
        factor, share = self._settings.rescale, self._settings.case_fraction
        if self.converts_scale and share:
            factor /= share * (1 - share)
        return -factor if self._settings.flip else factor

    def _add_numbers(self, rows: Rows, batch: Batch, statistics: Statistics) -> None:
        self._drop_other_rows(rows, batch)
        by_size = self._pooling.scheme == "sample_size"
        if self.checksum is None:
            refuse_mislabelled_effects(batch)
            self.shows_cases = bool(
                np.any(np.fmax(batch.numbers("odds_ratio"), statistics.n_cases) > 0)
            )
        numbers = {"z": statistics.z} if by_size else self._estimates(rows, batch, statistics)
        self.checksum = ((self.checksum or 0) + _checksum(rows, numbers)) % 2**64
        if by_size:
            drop(rows, ~(np.abs(statistics.z) < _HUGE), Reason.MISSING_Z)
            drop(rows, np.isnan(np.fmax(statistics.n, statistics.n_effective)), Reason.MISSING_N)
        self._apply_filters(rows, batch, statistics)
        self.tally.zero_p_values += statistics.zero_p_values
        self.tally.add(numbers, statistics.neg_log10_p, rows["reason"] == Reason.NONE)
        numbers = self._rescaled(numbers) | {
            "effect_allele_frequency": statistics.frequency,
            "n": statistics.n,
            "n_cases": statistics.n_cases,
            "n_effective": statistics.n_effective,
        }
        for name, header in self._extra.items():
            numbers[name] = batch.numbers_in(column_index(header, self.table.headers, ""))
        rows.columns |= {name: values for name, values in numbers.items() if not is_absent(values)}
        # Only diagnostics read these.
        for name, values in (
            ("neg_log_10_p_value", statistics.neg_log10_p),
            ("info", batch.numbers("info")),
        ):
            if not is_absent(values):
                rows.columns[name] = values.astype(np.float32)

    def _drop_other_rows(self, rows: Rows, batch: Batch) -> None:
        if batch.has("test"):
            wanted = self._settings.test.casefold()
            tests = batch.column("test")
            drop(rows, tests.map(lambda test: test.casefold() != wanted, bool), Reason.OTHER_TEST)
            self.tally.tests.add(tests.text(0))
        if batch.has("status") and (failed := self.table.dialect.failed):
            status = batch.column("status")
            drop(
                rows,
                status.map(lambda text: re.fullmatch(failed, text) is not None, bool),
                Reason.FAILED_FIT,
            )
        if batch.has("coding"):
            self.coding = batch.column("coding").text(0)

    def _estimates(self, rows: Rows, batch: Batch, statistics: Statistics) -> dict[str, Floats]:
        beta, error = statistics.beta, statistics.stated_error
        has_effect = np.abs(beta) < _HUGE
        if self.derives_errors is None and (shown := has_effect & (rows["reason"] == 0)).any():
            self.derives_errors = bool(np.isnan(error[shown]).all())
        if self._settings.se_from_p:
            error = statistics.error_from_p()
        elif self.derives_errors:
            error = np.where(np.isnan(error), statistics.derived_error(), error)
        has_error = (error > 1 / _HUGE) & (error < _HUGE)
        scored: Mask | bool = False
        numbers = {"beta": beta, "standard_error": error}
        if batch.has(*SCORES) and not (self._pooling.correlated or self._settings.se_from_p):
            scores = {name: batch.numbers(name) for name in SCORES}
            known = np.isfinite(np.sum(list(scores.values()), axis=0)) & (
                scores["score_variance"] > 0
            )
            # A linear model's score is no curve, and cannot stand in for its estimate.
            scored = known & ((scores["score_k3"] != 0) | (scores["score_k4"] != 0))
            numbers = _masked(numbers, has_effect & has_error) | _masked(scores, known)
            separated = batch.column("status").map("firth".__eq__, bool)
            rows["marks"][separated] |= codes.SEPARATED
        drop(rows, ~(has_effect | scored), Reason.MISSING_EFFECT)
        drop(rows, ~(has_effect & has_error | scored), Reason.INVALID_STANDARD_ERROR)
        return numbers

    def _apply_filters(self, rows: Rows, batch: Batch, statistics: Statistics) -> None:
        for rule in self._filters:
            drop(rows, ~_passes(rule, batch), Reason.FILTERED)
        for name, reason in _THRESHOLDS.items():
            if lowest := getattr(self._pooling, f"min_{name}"):
                values = batch.numbers("info") if name == "info" else getattr(statistics, name)
                # The allowance keeps 1 - 0.99 from failing a threshold of 0.01, and the like.
                drop(rows, values < lowest * (1 - 1e-9), reason)
                if np.isnan(values[rows["reason"] == 0]).any():
                    self.unfiltered.add(f"min_{name}")

    def _rescaled(self, numbers: dict[str, Floats]) -> dict[str, Floats]:
        factors = {name: self.effect_factor**power for name, power in _UNIT_POWERS.items()}
        factors |= {
            "standard_error": abs(self.effect_factor),
            "z": -1.0 if self._settings.flip else 1.0,
        }
        return {name: x if factors[name] == 1 else x * factors[name] for name, x in numbers.items()}


def _checksum(rows: Rows, numbers: dict[str, Floats]) -> int:
    """Of the rows' effects, errors and labels, in any order. Sums wrap around."""
    effect, *error = (np.ascontiguousarray(x).view(np.uint64) for x in list(numbers.values())[:2])
    # The shift keeps the signs from cancelling in pairs.
    of_numbers = int(((effect >> 20) * rows["effect"]).sum()) + sum(int(x.sum()) for x in error)
    return of_numbers + (int(rows.text[:-PADDING].sum(dtype=np.uint8)) << 56)


def _masked(numbers: dict[str, Floats], valid: Mask) -> dict[str, Floats]:
    return numbers if valid.all() else {k: np.where(valid, x, np.nan) for k, x in numbers.items()}


def _passes(rule: RowFilter, batch: Batch) -> Mask:
    """Numbers are compared as numbers, and a missing one passes only !=. Text ignores case."""
    index = column_index(rule.column, batch.table.headers, batch.table.label)
    cells = batch.cells.column(index)
    if rule.comparison == "in":
        allowed = {word.strip().casefold() for word in rule.value.strip("()").split(",")}
        return cells.map(lambda text: text.casefold() in allowed, bool)
    compare = COMPARISONS[rule.comparison]
    if rule.limit is None:
        return cells.map(lambda text: compare(text.casefold(), rule.value.casefold()), bool)
    if index == batch.table.roles.get("p_value"):
        p = batch.numbers("p_value")
        return compare(np.where(p < TINY_LOG, np.finfo(float).tiny, p), rule.limit)
    return compare(batch.numbers_in(index), rule.limit)


def _require_statistics(table: SummaryTable, pooling: PoolSettings) -> None:
    has = table.roles.keys()
    effect = has & {"beta", "odds_ratio"}
    p = has & {"p_value", "neg_log_10_p_value"}
    error = "standard_error" in has or {"ci_lower", "ci_upper"} <= has
    z = "z" in has or (effect and error) or (p and (effect or "sign" in has))
    n = has & {"n", "n_effective", "half_n_effective", "n_controls", "heterozygotes"}
    if not z and effect:
        raise table.lacks("a standard error, a confidence interval, Z or P", "standard_error")
    if not z:
        raise table.lacks("an effect size, Z or a signed P, so nothing to pool", "beta")
    if pooling.scheme == "standard_error" and not effect:
        raise InputError(
            f"{table.label}: there are test statistics but no effect sizes. "
            "Weight all files by sample size, with --scheme sample_size (`scheme`)."
        )
    if pooling.scheme == "sample_size" and not (n or table.settings.n or table.controls):
        raise InputError(
            f"{table.label}: weighting by sample size needs one, and there is no such column. "
            "Give it with --n COHORT=N (`n`), or name its column with --columns n=HEADER."
        )
    if table.settings.se_from_p and not p:
        raise table.lacks("the p-value that `se_from_p` needs", "p_value")
