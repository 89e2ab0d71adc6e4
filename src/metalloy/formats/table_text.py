"""A frame as tab-separated text."""

import io
from itertools import compress

import numpy as np
import polars as pl

from metalloy.formats.table_kernels import NUMBER_WIDTH, SLACK, write_rows

MISSING = "NA"
# These columns keep every digit: their covariances may be nearly singular, and are inverted later.
_EXACT = "vector_"


def format_rows(frame: pl.DataFrame) -> tuple[memoryview, np.ndarray]:
    """The text of the rows, and the offset of each with the end of the last."""
    columns = frame.get_columns()
    is_number = np.array([x.dtype.is_float() and not x.name.startswith(_EXACT) for x in columns])
    floats = list(compress(columns, is_number))
    others = [x.fill_nan(None) if x.dtype.is_float() else x for x in compress(columns, ~is_number)]
    numbers = np.empty((len(floats), frame.height))
    for row, column in zip(numbers, floats, strict=True):
        row[:] = column.to_numpy()
    text = _cells(pl.DataFrame(others))
    out = np.empty(len(text) + numbers.size * NUMBER_WIDTH, np.uint8)
    starts = np.empty(frame.height + 1, np.int64)
    write_rows(numbers, text, is_number, out, starts)
    return out.data[: starts[-1]], starts


def _cells(frame: pl.DataFrame) -> np.ndarray:
    """Every cell followed by a tab. Tabs and line ends within a cell become spaces."""
    text = _join(frame)
    breaks = np.count_nonzero((text >= ord("\t")) & (text <= ord("\r")))
    if breaks != frame.height * frame.width:
        text = _join(frame.select(pl.all().cast(pl.String).str.replace_all("[\t-\r]", " ")))
    return text


def _join(frame: pl.DataFrame) -> np.ndarray:
    buffer = io.BytesIO()
    if frame.width:
        frame.write_csv(
            buffer,
            include_header=False,
            separator="\t",
            line_terminator="\t",
            null_value=MISSING,
            quote_style="never",
        )
    buffer.write(bytes(SLACK))
    return np.frombuffer(buffer.getbuffer(), np.uint8)
