"""A user's table of the correlations between cohorts that share samples."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from metalloy.errors import InputError
from metalloy.formats.delimited import find_layout, split_rows
from metalloy.models.base import Floats

_SHAPE = "Give a square table with the cohorts' names as its header, and 1 on its diagonal."


def read_correlations(path: Path, names: Sequence[str]) -> Floats:
    """The matrix for `names`, in their order. Rows may start with their cohort's name."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. {_SHAPE}")
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    layout = find_layout(lines, str(path), names)
    body = split_rows(lines[layout.header_row + 1 :], layout.separator)
    rows = [cells for row in body if (cells := [cell.strip() for cell in row if cell.strip()])]
    columns = [name for name in layout.columns if name][-len(rows) :]
    if missing := [name for name in names if name not in columns]:
        raise InputError(f"{path}: there is no row and column for {', '.join(missing)}. {_SHAPE}")
    if all(len(row) == len(columns) + 1 for row in rows):
        by_name = {name: cells for name, *cells in rows}
        rows = [by_name.get(name, []) for name in columns]
    try:
        matrix = np.array([[float(cell.replace(",", ".")) for cell in row] for row in rows])
    except ValueError as error:
        raise InputError(f"{path}: a row is incomplete or not all numbers. {_SHAPE}") from error
    square = matrix.shape == (len(columns), len(columns))
    if not (
        square and np.allclose(matrix, matrix.T, atol=1e-6) and np.allclose(matrix.diagonal(), 1)
    ):
        raise InputError(f"{path}: this is not a symmetric matrix of correlations. {_SHAPE}")
    order = [columns.index(name) for name in names]
    return matrix[np.ix_(order, order)]
