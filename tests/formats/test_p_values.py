import numpy as np
import polars as pl
import pytest

from metalloy.formats.p_values import p_value_text


def as_text(neg_log10_p, digits):
    return (
        pl.DataFrame({"x": neg_log10_p}).select(p_value_text(pl.col("x"), digits))[:, 0].to_list()
    )


@pytest.mark.parametrize("digits", [3, 4, 7])
def test_matches_c_formatting(digits):
    borders = [1, 0.1, 0.99996, 0.99994, 9.9996e-5, 9.9994e-5, 1e-4, 1e-5, 9.99999999e-9, 5e-8]
    drawn = 10 ** -np.random.default_rng(1).exponential(5, 2000)
    values = np.concatenate([borders, drawn, [1.234e-300]])
    assert as_text(-np.log10(values), digits) == [f"{p:.{digits}g}" for p in values]


def test_reaches_beyond_floats_and_keeps_gaps():
    assert as_text([8688.0, 1000 - np.log10(2.5), None, np.nan], 4) == [
        "1e-8688",
        "2.5e-1000",
        None,
        None,
    ]
