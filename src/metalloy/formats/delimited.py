"""The header row, separator and decimal mark of a table that a user saved."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from metalloy.errors import InputError

# In order of preference; None stands for runs of blanks.
_SEPARATORS = ("\t", ";", ",", "|", None)
_BLANK_SEPARATED = re.compile(r'"([^"]*)"|(\S+)')
# Leaves out 1,234, whose comma may separate thousands.
DECIMAL_COMMA = r"^[-+]?(0?,\d+|\d+,(\d{1,2}|\d{4,})|\d{4,},\d+|\d+,\d+[eE][-+]?\d+)$"


@dataclass(frozen=True)
class Layout:
    """How to read a table. `header_row` counts lines from 0."""

    header_row: int
    separator: str | None
    columns: list[str]
    decimal_comma: bool


def find_layout(lines: Sequence[str], source: str, known: Collection[str] = ()) -> Layout:
    """The layout that explains the first `lines` best. `known` names mark the header."""
    keys = set(map(column_key, known))
    candidates = []
    for separator in _SEPARATORS:
        rows = [_split_line(line, separator) for line in lines]
        header_row = find_header(rows, known)
        if header_row is not None:
            columns = rows[header_row]
            body = [row for row in rows[header_row + 1 :] if any(row)]
            commas = any(re.match(DECIMAL_COMMA, cell) for row in body for cell in row)
            fit = sum(has_width(row, len(columns)) for row in body) / max(len(body), 1)
            named = len(keys.intersection(map(column_key, columns)))
            # Splitting "Effect allele" at its blank finds one more name, but fits no row.
            merit = (named > 0 and fit > 0.5, named, round(fit, 1))
            candidates.append((merit, Layout(header_row, separator, columns, commas)))
            if merit == (len(keys), 1):
                break
    if not candidates:
        cause = "has no header of two or more columns" if "".join(lines).strip() else "is empty"
        raise InputError(
            f"{source} {cause}. It should be a table with a header line, separated by tabs, "
            "commas, semicolons or spaces."
        )
    return max(candidates, key=lambda candidate: candidate[0])[1]


def find_header(rows: Sequence[Sequence[str]], known: Collection[str] = ()) -> int | None:
    """The first row with the most `known` names, passing over titles and empty rows."""
    filled = [sum(map(bool, row)) for row in rows]
    widths = sorted(count for count in filled if count)
    if not widths:
        return None
    typical = widths[len(widths) // 2]
    keys = set(map(column_key, known))
    merits = {}
    for number, (row, count) in enumerate(zip(rows, filled, strict=True)):
        if count > 1:
            merits[number] = (len(keys.intersection(map(column_key, row))), count >= typical)
            if merits[number] == (len(keys), True):
                break
    return max(merits, key=merits.__getitem__, default=None)


def split_rows(lines: Iterable[str], separator: str | None) -> Iterator[list[str]]:
    """The cells of each row, without their quotes."""
    if separator is None:
        return map(_split_at_blanks, lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def has_width(row: Sequence[str], width: int) -> bool:
    """Whether `row` has `width` cells, and at most empty ones after them."""
    return len(row) >= width and not "".join(row[width:]).strip()


def column_key(name: str) -> str:
    """What a column's name is matched by: PLINK's leading # and letter case do not count."""
    return name.strip().lstrip("#").strip().casefold()


def to_number(text: pl.Expr, decimal_comma: bool) -> pl.Expr:
    """Text as numbers; null where it is not one."""
    if decimal_comma:
        text = text.str.replace(",", ".", literal=True)
    return text.str.strip_chars().cast(pl.Float64, strict=False)


def _split_line(line: str, separator: str | None) -> list[str]:
    try:
        cells = next(split_rows([line.rstrip("\r\n")], separator), [])
    except csv.Error:  # A wide line is one overlong cell under the wrong separator.
        return []
    return [cell.strip() for cell in cells]


def _split_at_blanks(line: str) -> list[str]:
    if '"' not in line:
        return line.split()
    return [quoted or bare for quoted, bare in _BLANK_SEPARATED.findall(line)]
