"""Our own parser, against Python's and on damaged text."""

import contextlib
import csv
import io
import math

import numpy as np
import pytest

from metalloy import InputError
from metalloy.formats.summaries.cells import Cells, Column
from metalloy.formats.summaries.line_kernels import PADDING
from tests.support.summaries import cohorts, run


def test_numbers_are_those_of_python():
    rng = np.random.default_rng(0)
    values = rng.normal(size=3000) * 10.0 ** rng.integers(-12, 12, 3000)
    short = [f"{v:{form}}" for v in values for form in (".6g", "+.3E", ".0f")]
    short += ["0", "-0.0", ".5", "5.", "1e5", "007", "12345678", "0.00000000000000000125"]
    assert Column.of(short).numbers()[0].tolist() == list(map(float, short))
    long = [
        *map(repr, values.tolist()),
        "1e-300",
        "4.9e-324",
        "1.7e308",
        "1e999",
        "1e-999",
        "0e999",
    ]
    np.testing.assert_allclose(Column.of(long).numbers()[0], list(map(float, long)), rtol=1e-15)


@pytest.mark.parametrize(
    "text", ["1.2.3", "1e", "1e+", "--1", "1 2", "0x1F", "<0.01", "5%", "1,5", "\uff11"]
)
def test_malformed_numbers_are_told_from_missing_ones(text):
    numbers, malformed = Column.of(["NA", "", ".", "-", "-nan", "#NUM!", text]).numbers()
    assert np.isnan(numbers).all()
    assert malformed == 6


def test_tiny_p_values_become_logs():
    numbers, _ = Column.of(["2.5e-8688", "1e-300"]).numbers(log_tiny=True)
    assert numbers.tolist() == pytest.approx([math.log(2.5) - 8688 * math.log(10), 1e-300])


@pytest.mark.parametrize("seed", range(30))
def test_cells_are_those_of_the_csv_module(seed):
    rng = np.random.default_rng(seed)
    separator, width = "\t,;"[seed % 3], int(rng.integers(2, 9))
    letters = list("abé019.-" + ", ;" * (seed % 2))
    rows = [
        [
            "x" * (column == 0) + "".join(rng.choice(letters, rng.integers(25))).strip()
            for column in range(width)
        ]
        for _ in range(40)
    ]
    text = io.StringIO()
    csv.writer(
        text, delimiter=separator, lineterminator="\r\n" if seed % 5 == 0 else "\n"
    ).writerows(rows)
    content = text.getvalue().encode()
    data = np.frombuffer(bytearray(content + b'"\t\n,' * PADDING), np.uint8)
    cells = Cells(data, len(content), separator, width)
    columns = [cells.column(index).map(str, object).tolist() for index in range(width)]
    assert list(map(list, zip(*columns, strict=True))) == rows


def test_damaged_text_is_refused_or_accounted_for(tmp_path):
    rng = np.random.default_rng(0)
    first, second = cohorts(2, variants=12)
    noise, pooled = list(b'\t\n\r "#,.-e09AT\0\xff'), 0
    for separator in "\t, " * 25:
        text = bytearray(second.write_csv(separator=separator).encode())
        for at in rng.integers(len(text), size=rng.integers(1, 6)):
            text[at : at + rng.integers(3)] = bytes(rng.choice(noise, rng.integers(3)).tolist())
        with contextlib.suppress(InputError):
            # `run` checks that each row is either pooled or in the audit.
            pooled += (
                run(tmp_path, first, bytes(text), each={"b": {"ragged": "skip"}}).meta.height > 0
            )
    assert pooled > 25
