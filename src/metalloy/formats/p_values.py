"""P-values as text, which unlike a float can be as small as 1e-8688."""

import polars as pl

_LEADING_ZEROS = {1: "0.", 2: "0.0", 3: "0.00", 4: "0.000"}
_TEN = pl.lit(10.0)


def p_value_text(neg_log10_p: pl.Expr, digits: int | pl.Expr) -> pl.Expr:
    """What C's %g would print with `digits` significant digits, were its range unlimited."""
    unit = _TEN.pow(digits - 1)
    # The offset moves 9.9999 to the next power before it is rounded to 10.
    exponent = (-neg_log10_p - (1 - 0.05 / unit).log10()).floor()
    whole = (_TEN.pow(-neg_log10_p - exponent) * unit).round().clip(unit)
    figures = whole.cast(pl.Int64, strict=False).cast(pl.String).str.strip_chars_end("0")
    power = (-exponent).cast(pl.Int64, strict=False)
    mantissa = (figures.str.head(1) + "." + figures.str.slice(1)).str.strip_suffix(".")
    return (
        pl.when(power > len(_LEADING_ZEROS))
        .then(mantissa + "e-" + power.cast(pl.String).str.zfill(2))
        .when(power > 0)
        .then(power.replace_strict(_LEADING_ZEROS, default=None) + figures)
        .otherwise(mantissa)
    )
