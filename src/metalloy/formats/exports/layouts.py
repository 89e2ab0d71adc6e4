"""Each export format: the columns that it writes, and the rows that it cannot hold."""

from dataclasses import dataclass

import polars as pl

from metalloy.formats.chromosomes import CHROMOSOMES, chromosome_rank
from metalloy.formats.p_values import p_value_text
from metalloy.settings.export import Format

_EFFECT_ALLELE = pl.col("effect_allele").str.to_uppercase()
_OTHER_ALLELE = pl.col("other_allele").str.to_uppercase()
_FREQUENCY = pl.col("effect_allele_frequency")
_STRENGTH = pl.col("neg_log_10_p_value")
_N = pl.col("n").round().cast(pl.Int64, strict=False)
_RSID = pl.col("marker").str.extract(r"^(?i)(rs\d+)$").str.to_lowercase()
# LDSC drops a p-value that reads as 0, which would lose the strongest signals.
_READABLE_P = pl.lit(10.0).pow(-_STRENGTH.clip(0, 300))

# Without an ID, a variant gets the name that PLINK's --set-missing-var-ids @:#:$r:$a would give.
IDENTIFIER = pl.coalesce(
    pl.col("marker").str.extract(r"^(\S+)$").replace(".", None),
    pl.concat_str("chromosome", "base_pair_location", _OTHER_ALLELE, _EFFECT_ALLELE, separator=":"),
)


@dataclass(frozen=True)
class Layout:
    """`needs` maps the reason to leave a row out to the condition for keeping it."""

    columns: dict[str, pl.Expr]
    needs: dict[str, pl.Expr]
    suffixes: tuple[str, ...] = ()  # any, if empty
    keyed_by_id: bool = False


_ESTIMATE = {
    "no beta and standard error": pl.col("beta").is_finite() & (pl.col("standard_error") > 0)
}
_P_VALUE = {"no p-value": _STRENGTH.is_finite()}
_HAS_FREQUENCY = {"no allele frequency": _FREQUENCY.is_between(0, 1)}
_HAS_N = {"no sample size (give one with --n)": _N > 0}
_NAMED = {
    "no ID or position": pl.col("identifier").is_not_null(),
    "no other allele": _EFFECT_ALLELE.is_not_null() & _OTHER_ALLELE.is_not_null(),
    "ID shared with another variant": pl.col("unique"),
}

LAYOUTS: dict[Format, Layout] = {
    "gwas-ssf": Layout(
        columns={
            "chromosome": chromosome_rank(pl.col("chromosome")),
            "base_pair_location": pl.col("base_pair_location"),
            "effect_allele": _EFFECT_ALLELE,
            "other_allele": _OTHER_ALLELE,
            "beta": pl.col("beta"),
            "standard_error": pl.col("standard_error"),
            "effect_allele_frequency": _FREQUENCY,
            "p_value": p_value_text(_STRENGTH, digits=7),
            "rsid": _RSID,
            "n": _N,
        },
        needs={
            **_ESTIMATE,
            **_P_VALUE,
            "no position": pl.col("base_pair_location") > 0,
            "chromosome other than 1-22, X, Y and MT": pl.col("chromosome").is_in(CHROMOSOMES),
            "alleles that are not bases": (_EFFECT_ALLELE + "/" + _OTHER_ALLELE).str.contains(
                "^[ACGT]+/[ACGT]+$"
            ),
            **_HAS_FREQUENCY,
        },
        suffixes=(".tsv", ".tsv.gz"),
    ),
    "ldsc": Layout(
        columns={
            "SNP": pl.col("identifier"),
            "A1": _EFFECT_ALLELE,
            "A2": _OTHER_ALLELE,
            "Z": pl.col("z"),
            "N": _N,
            "P": _READABLE_P,
            "FRQ": _FREQUENCY,
        },
        needs={"no signed p-value": pl.col("z").is_finite(), **_HAS_N, **_NAMED},
        keyed_by_id=True,
    ),
    "cojo": Layout(
        columns={
            "SNP": pl.col("identifier"),
            "A1": _EFFECT_ALLELE,
            "A2": _OTHER_ALLELE,
            "freq": _FREQUENCY,
            "b": pl.col("beta"),
            "se": pl.col("standard_error"),
            "p": _READABLE_P,
            "N": _N,
        },
        needs={**_ESTIMATE, **_P_VALUE, **_HAS_FREQUENCY, **_HAS_N, **_NAMED},
        suffixes=(".ma", ".txt", ".tsv", ".cojo"),
        keyed_by_id=True,
    ),
}
