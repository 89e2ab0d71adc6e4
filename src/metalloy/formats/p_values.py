"""P-values as text, which unlike a float can be as small as 1e-8688."""

import polars as pl

_SMALLEST_PLAIN_EXPONENT = -4


def p_value_text(neg_log10_p: pl.Expr, digits: int) -> pl.Expr:
    """What C's %g would print with `digits` significant digits, were its range unlimited."""
    # The offset moves 9.9999 to the next power before it is rounded to 10.
    exponent = (-neg_log10_p + 10.0**-digits / 4.6051).floor()
    mantissa = pl.lit(10.0).pow(-neg_log10_p - exponent).round(digits - 1).clip(1.0)
    scale = pl.lit(10.0).pow((digits - 1 - exponent).clip(0, 22))
    plain = (mantissa * 10.0 ** (digits - 1)).round() / scale
    power = (-exponent).cast(pl.Int64, strict=False).cast(pl.String).str.zfill(2)
    return (
        pl.when(exponent < _SMALLEST_PLAIN_EXPONENT)
        .then(_shortest(mantissa) + "e-" + power)
        .otherwise(_shortest(plain.fill_nan(None)))
    )


def _shortest(number: pl.Expr) -> pl.Expr:
    return number.cast(pl.String).str.strip_suffix(".0")
