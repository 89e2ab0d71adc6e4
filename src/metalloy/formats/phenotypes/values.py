"""What the cells of a phenotype column mean. Arrays hold NaN where the value is missing."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metalloy.formats.delimited import DECIMAL_COMMA, to_number
from metalloy.formats.phenotypes.table import Column

log = logging.getLogger(__name__)

Floats = NDArray[np.float64]

_MISSING_CODE = "-9"
_WITH_EXPONENT = r"^-?[0-9]([.,][0-9]+)?e[-+][0-9]+$"
_NUMERIC_MISSING_CODES = (-9, -99, -999, -9999)
# Each pair is (control, case).
_STATUS_CODINGS = (
    ("0", "1"),
    ("1", "2"),
    ("control", "case"),
    ("controls", "cases"),
    ("ctrl", "case"),
    ("false", "true"),
    ("f", "t"),
    ("no", "yes"),
    ("n", "y"),
    ("unaffected", "affected"),
    ("censored", "event"),
    ("alive", "dead"),
)
_SEXES = {"1": 1, "m": 1, "male": 1, "2": 2, "f": 2, "female": 2, "0": 0, "unknown": 0}


@dataclass(frozen=True)
class Categories:
    """`codes` are places in the sorted `levels`."""

    codes: Floats
    levels: list[str]


def numbers(column: Column, missing_codes: bool = True) -> Floats:
    """A quantitative column. With `missing_codes`, -9 and the like may stand for missing."""
    values = _checked_numbers(column, _parse(column), "Replace them with numbers or NA.")
    return _without_missing_codes(values, column) if missing_codes else values


def covariate(column: Column) -> Floats | Categories:
    """Numbers if most cells or most distinct values are, else categories."""
    parsed = _parse(column)
    if _is_mostly_words(column.text, parsed):
        if column.text.str.contains(r"^[-+]?\d[\d.,' ]*\d$").mean() > 0.5:  # type: ignore[operator]
            raise column.error(
                f"{column.examples(parsed.is_null())} look like numbers with grouped digits, or "
                "dates. Write plain numbers, or list the column under `categorical`."
            )
        return categories(column)
    advice = "Replace them with numbers or NA, or list the column under `categorical`."
    return _without_missing_codes(_checked_numbers(column, parsed, advice), column)


def _is_mostly_words(text: pl.Series, parsed: pl.Series) -> bool:
    """By distinct values too, or pack-years that are mostly "never" would pass for categories."""
    if parsed.null_count() == text.null_count():
        return False
    words, figures = text.filter(parsed.is_null()).drop_nulls(), parsed.filter(parsed != -9)
    return len(words) > len(figures) and words.n_unique() >= figures.n_unique()


def categories(column: Column) -> Categories:
    """A column of labels, in any letter case."""
    labels = _labels(column.text)
    codes = labels.rank("dense").cast(pl.Float64) - 1
    return Categories(codes.to_numpy(), labels.drop_nulls().unique().sort().to_list())


def status(column: Column, cases: Sequence[str] = (), controls: Sequence[str] = ()) -> Floats:
    """1 for a case or an event and 0 for a control. With both lists given, the rest are missing."""
    labels = _labels(column.text)
    seen = set(labels.drop_nulls().unique())
    if cases:
        case_labels, control_labels = (
            set(_labels(pl.Series(given, dtype=pl.String))) for given in (cases, controls)
        )
        if not seen & case_labels:
            raise column.error(
                f"no cell holds {' or '.join(cases)}, the `case_values`. Its values include "
                f"{column.examples(labels.is_not_null())}."
            )
        control_labels = control_labels or seen - case_labels
    else:
        case_labels, control_labels = _status_coding(column, labels, seen)
    meaning = dict.fromkeys(control_labels, 0.0) | dict.fromkeys(case_labels, 1.0)
    return labels.replace_strict(meaning, default=None, return_dtype=pl.Float64).to_numpy()


def sexes(column: Column) -> NDArray[np.int8]:
    """1 for male, 2 for female and 0 for unknown."""
    labels = _labels(column.text)
    if (strays := ~labels.is_in(list(_SEXES))).any():
        raise column.error(f"{column.examples(strays)} is not a sex. Use 1/2, M/F or male/female.")
    if (labels == "0").any() and not (labels == "2").any() and (labels == "1").any():
        raise column.error("0/1 does not say which sex is male. Use M/F, or 1 and 2 as PLINK does.")
    return labels.replace_strict(_SEXES, default=0, return_dtype=pl.Int8).fill_null(0).to_numpy()


def _status_coding(column: Column, labels: pl.Series, seen: set[str]) -> tuple[set[str], set[str]]:
    for control, case in _STATUS_CODINGS:
        if seen <= {control, case}:
            return {case}, {control}
    if seen == {"0", "1", "2"}:
        raise column.error(
            "the status mixes 0, 1 and 2. Say which is which with `case_values` and "
            "`control_values`; for PLINK's coding, where 0 is missing, give "
            "--case-values 2 --control-values 1."
        )
    raise column.error(
        f"{column.examples(labels.is_not_null() & labels.is_last_distinct())} "
        f"({len(seen)} distinct values) is not a known coding of status, such as 0/1, 1/2 or "
        "case/control. Name the values with `case_values` and `control_values` (--case-values, "
        "--control-values), or choose the linear model for a quantity."
    )


def _labels(text: pl.Series) -> pl.Series:
    """Lower-case text in which 1.0 and 1E+00 are 1, and -9 is missing."""
    given = text.drop_nulls().unique()
    label = pl.lit(given).str.normalize("NFKC").str.to_lowercase()
    figure = to_number(label, decimal_comma=True).cast(pl.String)
    label = pl.when(label.str.contains(_WITH_EXPONENT)).then(figure).otherwise(label)
    labels = pl.select(label.str.replace(r"^(-?\d+)[.,]0+$", "${1}").replace(_MISSING_CODE, None))
    return text.replace_strict(given, labels.to_series(), default=None, return_dtype=pl.String)


def _parse(column: Column) -> pl.Series:
    """Finite numbers, else null. A column has decimal commas if one cell surely has."""
    plain = column.text.cast(pl.Float64, strict=False)
    if plain.null_count() == column.text.null_count() and plain.is_finite().all():
        return plain
    text = pl.lit(column.text)
    if decimal_comma := bool(column.text.str.contains(DECIMAL_COMMA).any()):
        # Beside decimal commas, a point may separate thousands.
        text = pl.when(~text.str.contains(".", literal=True)).then(text)
    value = to_number(text.str.replace("\N{MINUS SIGN}", "-", literal=True), decimal_comma)
    return pl.select(pl.when(value.is_finite()).then(value)).to_series()


def _checked_numbers(column: Column, parsed: pl.Series, advice: str) -> Floats:
    if parsed.null_count() > column.text.null_count():
        strays = parsed.is_null() & column.text.is_not_null()
        count = strays.sum()
        found = (
            f"{count} cells are not plain numbers" if count > 1 else "a cell is not a plain number"
        )
        raise column.error(f"{found}: {column.examples(strays)}. {advice}")
    return parsed.to_numpy(writable=True)


def _without_missing_codes(values: Floats, column: Column) -> Floats:
    coded = np.isin(values, _NUMERIC_MISSING_CODES)
    others = values[~coded & ~np.isnan(values)]
    for code in np.unique(values[coded]):
        rows = values == code
        place = f"{column.source}, column {column.name}: {code:g} in {rows.sum()} rows"
        if _is_out_of_place(code, others):
            values[rows] = np.nan
            log.info("%s does not fit the other values, and is read as missing.", place)
        else:
            log.warning("%s is read as a number. If it means missing, write NA.", place)
    return values


def _is_out_of_place(code: float, others: Floats) -> bool:
    """Whether `code` is the only negative value, or over a standard deviation below the rest."""
    return not len(others) or bool(others.min() >= 0 or others.min() - code > others.std())
