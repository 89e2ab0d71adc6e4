"""METAL's result table: its columns, its rounding and its order of alleles."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from metalloy.formats import bgzf
from metalloy.formats.chromosomes import chromosome_rank
from metalloy.formats.metal.plan import Analysis
from metalloy.formats.p_values import p_value_text

# Sorting a SNP's alleles on the strand that has an A amounts to this order on either strand.
_BASE_ORDER = {base: rank for rank, base in enumerate("ATCG")}
_SHORT_P_FROM_Z = 20
_BATCH_ROWS = 100_000


def columns(analysis: Analysis) -> list[tuple[str, pl.Expr]]:
    """Each header, and its text from a frame of results for the effect allele."""
    effect, other = pl.col("effect_allele"), pl.col("other_allele")
    ranks = (allele.replace_strict(_BASE_ORDER, default=None) for allele in (effect, other))
    turn = pl.coalesce(next(ranks) > next(ranks), effect > other, False)

    def either(kept: pl.Expr, turned: pl.Expr) -> pl.Expr:
        return pl.when(turn).then(turned).otherwise(kept)

    def frequency(name: str, opposite: str) -> pl.Expr:
        return _fixed(either(pl.col(name), 1 - pl.col(opposite)), 4)

    def signed(name: str, decimals: int) -> pl.Expr:
        return _fixed(either(pl.col(name), -pl.col(name)), decimals)

    def p_column(name: str, plain: str, logged: str) -> tuple[str, pl.Expr]:
        strength = pl.col(name)
        if analysis.log_p_value:
            return logged, _fixed(-strength, 2)
        short = pl.col("z").abs() >= _SHORT_P_FROM_Z if name == "neg_log10_p" else pl.lit(False)
        return plain, p_value_text(strength, pl.when(short).then(3).otherwise(4))

    # Where only letter case tells two alleles apart, as in d/D, it has to stay.
    same = effect.str.to_lowercase() == other.str.to_lowercase()
    first, second = (pl.when(same).then(a).otherwise(a.str.to_lowercase()) for a in (effect, other))
    direction = pl.col("direction")
    table = [
        ("MarkerName", pl.col("marker")),
        ("Allele1", either(first, second)),
        ("Allele2", either(second, first)),
    ]
    if analysis.track_positions:
        table[:0] = [
            ("Chromosome", pl.col("chromosome")),
            ("Position", pl.col("base_pair_location")),
        ]
    if analysis.average_frequency:
        table += [("Freq1", frequency("frequency", "frequency"))]
        table += [("FreqSE", _fixed(pl.col("frequency_sd"), 4))]
    if analysis.frequency_range:
        table += [("MinFreq", frequency("lowest", "highest"))]
        table += [("MaxFreq", frequency("highest", "lowest"))]
    if analysis.by_sample_size:
        table += [("Weight", _fixed(pl.col("weight"), 2)), ("Zscore", signed("z", 3))]
    else:
        table += [("Effect", signed("beta", analysis.effect_decimals))]
        table += [("StdErr", _fixed(pl.col("standard_error"), analysis.error_decimals))]
    if analysis.overlap:
        table += [("N", _fixed(pl.col("standard_error") ** -2, 2))]
    table += [
        p_column("neg_log10_p", "P-value", "log(P)"),
        ("Direction", either(direction, direction.str.replace_many(["+", "-"], ["-", "+"]))),
    ]
    if analysis.heterogeneity:
        table += [
            ("HetISq", _fixed(pl.col("i2"), 1)),
            ("HetChiSq", _fixed(pl.col("q"), 3)),
            ("HetDf", _fixed(pl.col("n_cohorts") - 1, 0)),
            p_column("q_neg_log10_p", "HetPVal", "logHetP"),
        ]
    for number, name in enumerate(analysis.custom_variables):
        total = pl.col(custom_column(number)).round_sig_figs(12)
        table += [(name, total.cast(pl.String).str.strip_suffix(".0"))]
    return table


def custom_column(number: int) -> str:
    """A name that cannot clash with ours, whatever the script calls the variable."""
    return f"custom_{number}"


def format_lines(results: pl.DataFrame, analysis: Analysis) -> pl.DataFrame:
    """Each result as a `line`, beside the columns to sort by."""
    cells = (text.cast(pl.String).fill_null("NA") for _, text in columns(analysis))
    keys = [pl.col("marker")]
    if analysis.track_positions:
        keys[:0] = [chromosome_rank(pl.col("chromosome")).alias("rank"), pl.col("chromosome")]
        keys.insert(2, pl.col("base_pair_location"))
    return results.lazy().select(*keys, line=pl.concat_str(cells, separator="\t")).collect()


def write_lines(parts: Sequence[pl.DataFrame], analysis: Analysis, path: Path) -> None:
    """Sorted by position if that is tracked, or else by marker."""
    with path.open("wb") as file:
        for text in _texts(pl.concat(parts), analysis):
            file.writelines(bgzf.compress(text) if path.suffix == ".gz" else [text])
        if path.suffix == ".gz":
            file.write(bgzf.END_MARKER)


def _texts(lines: pl.DataFrame, analysis: Analysis) -> Iterator[bytes]:
    yield ("\t".join(header for header, _ in columns(analysis)) + "\n").encode(errors="replace")
    for batch in lines.sort(lines.columns, nulls_last=True).select("line").iter_slices(_BATCH_ROWS):
        yield batch.write_csv(include_header=False, quote_style="never").encode()


def _fixed(number: pl.Expr, decimals: int) -> pl.Expr:
    """As C's %.Nf prints it, which polars does only when it writes a file."""

    def text(values: pl.Series) -> pl.Series:
        lines = values.to_frame().write_csv(
            float_precision=decimals, float_scientific=False, null_value="NA"
        )
        return pl.read_csv(lines.encode(), infer_schema=False).to_series()

    return number.map_batches(text, pl.String, is_elementwise=True)
