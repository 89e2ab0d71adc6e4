"""How to pool (`PoolSettings`), and how to read each cohort's files (`SummarySettings`)."""

import math
import operator
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from metalloy.errors import InputError
from metalloy.settings import normalise, setting

Tau2Method = Literal["dl", "reml", "ml", "pm"]

COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
FILTER = re.compile(rf"\s*(.+?)\s*({'|'.join(COMPARISONS)}|\sin\s)\s*(.+?)\s*", re.IGNORECASE)


@dataclass(frozen=True)
class PoolSettings:
    """The methods and thresholds of one meta-analysis."""

    scheme: Literal["standard_error", "sample_size"] = setting(
        "standard_error", "Pool effects by their standard errors, or Z scores by sample size."
    )
    tau2: Tau2Method = setting(
        "dl", "Random effects: DerSimonian-Laird, REML, maximum likelihood or Paule-Mandel."
    )
    hartung_knapp: bool = setting(False, "Random effects: Hartung-Knapp's error and t test.")
    re2: bool = setting(False, "Add Han and Eskin's test of any effect, common or not.")
    genomic_control: Literal["none", "cohorts", "pooled", "both"] = setting(
        "none", "Correct for inflation in each cohort, after pooling, or both."
    )
    leave_one_out: bool = setting(False, "Add the pooled result without each cohort in turn.")
    overlap: bool = setting(False, "Correct for shared samples, as estimated from null variants.")
    correlations: Path | None = setting(
        None, "Correct for shared samples by this table of the cohorts' correlations."
    )
    min_maf: float = setting(0.0, "Drop a cohort's rows with a lower minor allele frequency.")
    min_mac: float = setting(0.0, "Drop a cohort's rows with a lower minor allele count.")
    min_info: float = setting(0.0, "Drop a cohort's rows with a lower imputation quality.")
    min_n: float = setting(0.0, "Drop a cohort's rows with fewer samples.")
    min_cohorts: int = setting(1, "Drop variants that fewer cohorts have.")
    reference: Path | None = setting(
        None, "A FASTA of the genome, to fix strands and REF/ALT and to normalise indels."
    )
    frequencies: Path | None = setting(
        None, "A table of reference allele frequencies, on the forward strand."
    )
    check_builds: bool = setting(True, "Refuse files that seem to be on different genome builds.")

    def __post_init__(self) -> None:
        normalise(self)
        _require_within(self, 0, 0.5, "min_maf")
        _require_within(self, 0, 1, "min_info")
        _require_within(self, 0, math.inf, "min_mac", "min_n")
        _require_within(self, 1, math.inf, "min_cohorts")
        if self.overlap and self.correlations:
            raise InputError("`overlap` estimates what `correlations` gives. Drop one of them.")
        random = self.tau2 != "dl" or self.hartung_knapp or self.re2
        if random and self.correlated:
            raise InputError(
                "With shared samples, random effects come by DerSimonian-Laird only. "
                "Drop `tau2`, `hartung_knapp` and `re2`."
            )
        if random and self.scheme == "sample_size":
            raise InputError(
                "Random effects need standard errors, which the sample_size scheme does not use. "
                "Drop `scheme`, or `tau2`, `hartung_knapp` and `re2`."
            )

    @property
    def correlated(self) -> bool:
        return self.overlap or self.correlations is not None


@dataclass(frozen=True)
class SummarySettings:
    """What one cohort's summary files need beyond their header."""

    flip: bool = setting(False, "Reverse the sign of the cohort's effects.")
    rescale: float = setting(1.0, "Multiply effects and standard errors by this.")
    exclude: bool = setting(False, "Leave the cohort out.")
    n: float | None = setting(None, "The sample size, where the file gives none.")
    case_fraction: float | None = setting(
        None, "The share of cases, for the effective N and to convert linear-scale effects."
    )
    linear_scale: bool = setting(
        False, "The file holds a linear model's effects on a 0/1 trait. Needs the case fraction."
    )
    group: str | None = setting(None, "The subgroup, such as an ancestry or a sex.")
    se_from_p: bool = setting(False, "Derive standard errors from the effects and p-values.")
    inflation: float | None = setting(None, "Apply genomic control with this lambda.")
    test: str = setting("ADD", "The rows to use, where the file has a TEST column.")
    dialect: str | None = setting(None, "The tool that wrote the file; `none` to map every column.")
    columns: tuple[str, ...] = setting((), "A column's meaning, as ROLE=HEADER; ROLE= to unset.")
    filters: tuple[str, ...] = setting((), "Keep only such rows: `RSQ > 0.3`, `TYPE in a,b`.")
    separator: Literal["tab", "comma", "semicolon", "blanks"] | None = setting(
        None, "What separates columns, if it is not to be detected."
    )
    ragged: Literal["error", "pad", "skip"] = setting(
        "error", "What to do with a row of more or fewer cells than the header."
    )
    # Further numeric columns to carry through the alignment, as NAME=HEADER.
    extra: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        normalise(self)
        for name in ("rescale", "n", "inflation"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"`{name}` is {value:g}. Give a number above 0.")
        if self.case_fraction is not None and not 0 < self.case_fraction < 1:
            raise InputError(
                f"`case_fraction` is {self.case_fraction:g}. Give a number between 0 and 1."
            )
        if self.linear_scale and self.case_fraction is None:
            raise InputError("`linear_scale` needs `case_fraction` too.")
        assignments(self.columns + self.extra)
        for text in self.filters:
            parse_filter(text)


class RowFilter(NamedTuple):
    """A condition on a column. `comparison` is a key of COMPARISONS, or `in`."""

    column: str
    comparison: str
    value: str

    @property
    def limit(self) -> float | None:
        """The value, if it is a number."""
        try:
            return float(self.value)
        except ValueError:
            return None


def parse_filter(text: str) -> RowFilter:
    if not (match := FILTER.fullmatch(text)):
        raise InputError(f"{text!r} is not a filter. Write it as `RSQ > 0.3` or `TYPE in a,b`.")
    rule = RowFilter(match[1], match[2].strip().lower(), match[3])
    if rule.comparison in ("<", "<=", ">", ">=") and rule.limit is None:
        raise InputError(f"The filter {text!r} needs a number, such as 0.3, for {rule.value}.")
    return rule


def assignments(texts: tuple[str, ...]) -> dict[str, str]:
    """NAME=HEADER texts as a mapping, in which the last of a name wins."""
    for text in texts:
        if "=" not in text:
            raise InputError(f"{text!r} does not map a column. Write it as beta=MY_BETA.")
    pairs = (text.split("=", 1) for text in texts)
    return {name.strip(): header.strip() for name, header in pairs}


def _require_within(settings: Any, lowest: float, highest: float, *names: str) -> None:
    for name in names:
        if not lowest <= (value := getattr(settings, name)) <= highest:
            limit = f"from {lowest} to {highest}" if highest < math.inf else f"of {lowest} or more"
            raise InputError(f"`{name}` is {value:g}. Give a number {limit}.")


@dataclass(frozen=True)
class Summary:
    """One cohort: a file or DataFrame, or several that split it, as by chromosome."""

    name: str
    sources: tuple[Any, ...]
    settings: SummarySettings = SummarySettings()

    def __post_init__(self) -> None:
        sources = self.sources if isinstance(self.sources, tuple | list) else [self.sources]
        object.__setattr__(self, "sources", tuple(sources))
        if not self.sources:
            raise InputError(f"The cohort {self.name} has no summary file.")


def subgroups(cohorts: Sequence[Summary]) -> dict[str, list[int]]:
    """By group, the places of its members among the cohorts that are not excluded."""
    cohorts = [cohort for cohort in cohorts if not cohort.settings.exclude]
    groups = defaultdict(list)
    for k, cohort in enumerate(cohorts):
        if cohort.settings.group:
            groups[cohort.settings.group].append(k)
    if groups and (outside := [c.name for c in cohorts if not c.settings.group]):
        raise InputError(
            f"Some cohorts are in a group, but not {', '.join(outside)}. "
            "Give each one a group, with --group COHORT=NAME (`group`)."
        )
    return dict(groups)
