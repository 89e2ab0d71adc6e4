"""Each cohort's files, read into the store."""

import dataclasses
import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from metalloy.errors import InputError
from metalloy.formats.patterns import expand_pattern
from metalloy.formats.summaries.codes import INTENDED, Reason
from metalloy.formats.summaries.dialects import GENERIC
from metalloy.formats.summaries.mapping import header_key
from metalloy.formats.summaries.reader import SummaryReader
from metalloy.formats.summaries.rows import Rows
from metalloy.formats.summaries.store import RowStore, Run
from metalloy.formats.summaries.table import SummaryTable
from metalloy.formats.tables import read_sidecar
from metalloy.pooling.inflation import genomic_lambda
from metalloy.pooling.relations import Strand
from metalloy.settings.pool import Summary
from metalloy.steps.left_out import list_counts

log = logging.getLogger(__name__)

_NOTABLE_DISAGREEMENT = 0.01


@dataclass
class PooledCohort:
    """What became of one cohort. The counts from `strand_flipped` on are those of the last pass."""

    summary: Summary
    readers: list[SummaryReader]
    rows: int = 0
    genomic_lambda: float = float("nan")
    # The lambda that its statistics are divided by.
    inflation: float = 1.0
    # Whether it has a linear model's effects where others have log odds ratios.
    unconverted: bool = False
    strand: Strand = Strand.SAME
    strand_flipped: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    chromosomes: Counter[str] = field(default_factory=Counter)

    @property
    def name(self) -> str:
        return self.summary.name

    @property
    def pooled(self) -> int:
        return self.chromosomes.total()

    @property
    def p_disagreement(self) -> float | None:
        """The share of rows whose P is not that of beta / SE."""
        checked = sum(reader.tally.checked for reader in self.readers)
        return sum(r.tally.disagreeing for r in self.readers) / checked if checked else None

    def read(self, index: int, store: RowStore) -> list[Run]:
        reasons = np.zeros(len(Reason), np.int64)

        def batches() -> Iterator[Rows]:
            for reader in self.readers:
                for rows in reader:
                    noted = rows["reason"][rows["reason"] != Reason.NONE]
                    reasons[:] += np.bincount(noted, minlength=len(Reason))
                    self.rows += len(rows)
                    yield rows

        runs = list(store.sorted_runs(index, batches()))
        if reasons.sum() == self.rows:
            self._explain_no_rows(reasons)
        self.genomic_lambda = genomic_lambda(
            np.concatenate([z for reader in self.readers for z in reader.tally.release_z()])
        )
        return runs

    def note(self, action: str, detail: str, count: int) -> None:
        """Add one of a block's counts."""
        if action == "strand_flipped":
            self.strand_flipped += count
        else:
            (self.dropped if action == "dropped" else self.chromosomes)[detail] += count

    def announce(self) -> None:
        """Log how the files are read."""
        shown = []
        for table in (reader.table for reader in self.readers):
            mapping = table.mapping()
            if mapping in shown:
                continue
            shown.append(mapping)
            pairs = ", ".join(f"{role}={header}" for role, header in mapping.items())
            known = f" as {table.dialect.name}" if table.dialect.signature else ""
            log.info("%s: read%s with %s.", table.label, known, pairs)
            effect = mapping["effect_allele"]
            bare = header_key(effect) in ("a1", "al1", "allele1", "allele_1", "alt")
            if bare and table.dialect is GENERIC and not table.settings.columns:
                log.warning(
                    "%s: taking %s as the effect allele. If it is not, set "
                    "--columns effect_allele=HEADER --columns other_allele=HEADER (`columns`).",
                    *(table.label, effect),
                )

    def remark(self) -> None:
        """Log what reading has shown."""
        settings = self.summary.settings
        if any(reader.derives_errors for reader in self.readers) and not settings.se_from_p:
            log.info("%s: there are no standard errors, so they come from Z or P.", self.name)
        if any(reader.converts_scale for reader in self.readers):
            log.info("%s: linear-scale effects are converted to log odds ratios.", self.name)
        if (self.p_disagreement or 0) > _NOTABLE_DISAGREEMENT:
            log.warning(
                "%s: P disagrees with beta / SE in %.1f%% of rows, as it does after Firth or "
                "saddlepoint corrections. --se-from-p (`se_from_p`) would follow P.",
                *(self.name, 100 * (self.p_disagreement or 0)),
            )
        if zeros := sum(reader.tally.zero_p_values for reader in self.readers):
            log.warning(
                "%s: %d rows have P = 0 and nothing more exact, so their Z is only a lower bound.",
                *(self.name, zeros),
            )
        for name in sorted(set().union(*(reader.unfiltered for reader in self.readers))):
            log.warning("%s: rows that lack the value for `%s` pass that filter.", self.name, name)

    def facts(self) -> dict[str, Any]:
        """For the sidecar."""
        first = self.readers[0].table
        paths = [reader.table.source.path for reader in self.readers]
        return {
            "name": self.name,
            "files": [path.name for path in paths if path],
            "dialect": first.dialect.name,
            "mapping": first.mapping(),
            "settings": dataclasses.asdict(self.summary.settings),
            "linear_scale": self.readers[0].converts_scale,
            "unconverted": self.unconverted,
            "strand": self.strand.name.lower(),
            "rows": self.rows,
            "pooled": self.pooled,
            "dropped": dict(self.dropped),
            "strand_flipped": self.strand_flipped,
            "chromosomes": dict(self.chromosomes),
            "lambda": None if np.isnan(self.genomic_lambda) else self.genomic_lambda,
            "inflation": self.inflation,
            "p_disagreement": self.p_disagreement,
            "source": (read_sidecar(paths[0]) if paths[0] else None) or None,
        }

    def _explain_no_rows(self, reasons: np.ndarray) -> None:
        counts = {r.name.lower(): int(reasons[r]) for r in Reason if reasons[r]}
        listed = list_counts(counts.items())
        if counts.keys() & INTENDED - {"other_test"}:
            log.warning("%s: no row passes the filters (%s).", self.name, listed)
            return
        table = self.readers[0].table
        fix = "Check the columns used (--columns), or leave the file out."
        if counts.keys() == {"other_test"}:
            tests = ", ".join(sorted(self.readers[0].tally.tests))
            fix = f"TEST is never {table.settings.test}. Choose {tests} or another with --test."
        raise InputError(f"{table.label}: there is nothing to pool ({listed}). {fix}")


def open_tables(summary: Summary) -> list[SummaryTable]:
    sources: list[Any] = []
    for source in summary.sources:
        sources += expand_pattern(source) if isinstance(source, str | os.PathLike) else [source]
    return [SummaryTable(source, summary.name, summary.settings) for source in sources]


def refuse_repeats(cohorts: Sequence[PooledCohort]) -> None:
    """Refuse one file under two names: by its path before it is read, and by its rows after."""
    seen: dict[object, str] = {}
    for reader in (reader for cohort in cohorts for reader in cohort.readers):
        table = reader.table
        path = table.source.path.resolve() if table.source.path else id(reader)
        # With filters or a TEST to choose, two cohorts may be different rows of one file.
        content = reader.checksum or (path, table.settings.columns)
        key = (content, table.settings.test, table.settings.filters)
        if key in seen:
            raise InputError(
                f"{seen[key]} and {table.label} are the same file, whose samples would count "
                "twice. Give it once."
            )
        seen[key] = table.label


def common_coding(cohorts: Sequence[PooledCohort]) -> str:
    codings = {reader.coding: cohort.name for cohort in cohorts for reader in cohort.readers}
    if len(codings) > 1:
        listed = " and ".join(f"{coding} in {name}" for coding, name in codings.items())
        raise InputError(f"The genotypes' coding is {listed}. Pool files of one coding only.")
    return next(iter(codings))


def note_linear_scales(cohorts: Sequence[PooledCohort]) -> None:
    """A linear model's file among those of a binary trait is on another scale."""
    readers = [cohort.readers[0] for cohort in cohorts]
    if not any(r.shows_cases and (r.converts_scale or not r.table.is_linear) for r in readers):
        return
    for cohort, reader in zip(cohorts, readers, strict=True):
        mended = reader.converts_scale or cohort.summary.settings.rescale != 1
        if reader.table.is_linear and not mended:
            cohort.unconverted = True
            log.warning(
                "%s: these are a linear model's effects, but other files are of a binary "
                "trait. Convert them with --case-fraction %s=SHARE (`case_fraction`).",
                *(cohort.name, cohort.name),
            )
