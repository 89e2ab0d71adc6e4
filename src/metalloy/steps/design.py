"""From a cohort's complete rows to the arrays that a model takes."""

from collections.abc import Mapping
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from metalloy.errors import InputError
from metalloy.formats.phenotypes.values import Categories
from metalloy.models.base import Floats, Indices

MAX_COVARIATES = 500
# The share of a covariate's variance that the earlier ones must leave unexplained.
_COLLINEAR_BELOW = 1e-10
_BLOM_OFFSET = 3 / 8


class Design(NamedTuple):
    matrix: Floats
    names: list[str]
    dropped: dict[str, str]


def design(
    covariates: Mapping[str, Floats | Categories], rows: Indices, strata: Indices | None
) -> Design:
    """The `rows` of the covariates, less those that add nothing to the intercept or `strata`."""
    names: list[str] = []
    columns: list[np.ndarray] = []
    dropped = {}
    for name, values in covariates.items():
        expanded = _expand(name, values, rows)
        if not expanded:
            dropped[name] = "constant"
        names += expanded
        columns += expanded.values()
        if len(names) > MAX_COVARIATES:
            raise InputError(f"more than {MAX_COVARIATES} covariates and indicators. Use fewer.")
    independent = _independent(columns, strata)
    used = {names[place].partition("=")[0] for place in independent}
    for place in sorted(set(range(len(names))) - set(independent)):
        name = names[place].partition("=")[0]
        dropped[name] = "partly collinear" if name in used else "collinear"

    matrix = np.empty((len(rows), len(independent)))
    for target, place in enumerate(independent):
        matrix[:, target] = columns[place]
    return Design(matrix, [names[place] for place in independent], dropped)


def _expand(name: str, values: Floats | Categories, rows: Indices) -> dict[str, np.ndarray]:
    """A number as it is, and an indicator for each category but the first. Nothing if constant."""
    if not isinstance(values, Categories):
        column = values[rows]
        return {name: column} if np.ptp(column) else {}
    codes = values.codes[rows]
    present = np.unique(codes)
    if len(present) > min(MAX_COVARIATES, max(len(rows) // 2, 2)):
        raise InputError(
            f"the covariate {name} is read as {len(present)} categories, too many for {len(rows)} "
            "samples. If it is a quantity, write it as plain numbers; otherwise merge categories."
        )
    return {f"{name}={values.levels[int(code)]}": codes == code for code in present[1:]}


def _independent(columns: list[np.ndarray], strata: Indices | None) -> list[int]:
    """The places of the columns that the earlier ones do not explain."""
    if not columns:
        return []
    scaled = np.array(columns, dtype=np.float64)
    for column in scaled:
        column -= column.mean()
        column /= np.abs(column).max()
        column /= np.linalg.norm(column)
        if strata is not None:
            column -= (np.bincount(strata, column) / np.bincount(strata))[strata]
    unexplained = scaled @ scaled.T
    kept = []
    for place in range(len(columns)):
        if unexplained[place, place] > _COLLINEAR_BELOW:
            kept.append(place)
            row = unexplained[place]
            unexplained -= np.outer(row, row / row[place])
    return kept


def stratum_codes(columns: list[Floats]) -> Indices:
    """A number from 0 for each combination of the columns' values."""
    codes = np.zeros(len(columns[0]), dtype=np.intp)
    for column in columns:
        _, codes = np.unique(codes * (column.max() + 1) + column, return_inverse=True)
    return codes


def inverse_normal(values: Floats) -> Floats:
    """Blom's normal scores. Tied values share their mean rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    shares = (ranks - _BLOM_OFFSET) / (len(values) + 1 - 2 * _BLOM_OFFSET)
    return np.array(list(map(NormalDist().inv_cdf, shares.tolist())))[places]
