"""The meta-analysis beside the joint fit: the table, and its summary."""

from itertools import pairwise
from typing import Any

import polars as pl

from metalloy.formats.variant_columns import IDENTITY
from metalloy.models.tails import normal_neg_log10_p
from metalloy.report import vector_comparison as vectors

# Variants without a position are told apart by their ID.
_KEY = (*IDENTITY, "unplaced_id")
_COMPARED = ("beta", "standard_error", "p_value", "neg_log_10_p_value", "n")
_SHARED = (*IDENTITY, "marker", "effect_allele_frequency", *_COMPARED)
META_COLUMNS = (*_SHARED, "ivw_beta", "ivw_standard_error", "score_p_value")
JOINT_COLUMNS = (*_SHARED, "status")

# Each method's prefix in the table. The plain score test has no estimate.
METHODS = {"curve": "meta", "inverse variance": "ivw", "plain score": "score"}
_COUNT_EDGES = (20, 100, 400, 2000, 10_000)
COUNT_BINS = (
    f"<{_COUNT_EDGES[0]}",
    *(f"{low}-{high - 1}" for low, high in pairwise(_COUNT_EDGES)),
    f"{_COUNT_EDGES[-1]}+",
)
_LISTED_HITS = 100


def side_by_side(meta: pl.DataFrame, joint: pl.DataFrame) -> pl.DataFrame:
    """One row for each variant of either table, on the meta-analysis's effect allele."""
    unplaced_id = pl.when(pl.col("base_pair_location").is_null()).then("marker")
    meta, joint = (side.with_columns(unplaced_id=unplaced_id) for side in (meta, joint))
    both = _prefixed(meta, "meta").join(
        _prefixed(_oriented(joint, meta), "joint"),
        on=_KEY,
        how="full",
        nulls_equal=True,
        coalesce=True,
        maintain_order="left_right",
    )
    frequency = pl.coalesce("joint_effect_allele_frequency", "meta_effect_allele_frequency")
    minor = pl.min_horizontal(frequency, 1 - frequency)
    ivw_z = (both["ivw_beta"] / both["ivw_standard_error"]).to_numpy()
    return both.select(
        *IDENTITY,
        pl.coalesce("meta_marker", "joint_marker").alias("marker"),
        frequency.alias("effect_allele_frequency"),
        (2 * minor * pl.coalesce("joint_n", "meta_n")).round(2).alias("mac"),
        *(f"{side}_{name}" for name in _COMPARED for side in ("meta", "joint")),
        *(
            (pl.col(f"meta_{name}") - pl.col(f"joint_{name}")).alias(f"{name}_difference")
            for name in ("beta", "standard_error", "neg_log_10_p_value")
        ),
        _distance("meta").alias("distance"),
        _efficiency("meta").alias("relative_efficiency"),
        "ivw_beta",
        "ivw_standard_error",
        pl.Series("ivw_neg_log_10_p_value", normal_neg_log10_p(ivw_z), nan_to_null=True),
        pl.when(pl.col("score_p_value") > 0)
        .then(pl.col("score_p_value").log10().abs())
        .alias("score_neg_log_10_p_value"),
        pl.col("status").alias("joint_status"),
        *vectors.compared(_vector_columns(meta)),
    )


def summarise(table: pl.LazyFrame, threshold: float) -> dict[str, Any]:
    """How well the two agree, overall and for each method by minor allele count.

    `threshold` is the -log10 p of a hit.
    """
    meta, joint = pl.col("meta_neg_log_10_p_value"), pl.col("joint_neg_log_10_p_value")
    counts = table.select(
        variants=pl.len(),
        tested_by_both=(meta.is_not_null() & joint.is_not_null()).sum(),
        tested_by_meta_only=(meta.is_not_null() & joint.is_null()).sum(),
        tested_by_joint_only=(meta.is_null() & joint.is_not_null()).sum(),
        joint_samples=pl.col("joint_n").max().cast(pl.Int64),
        with_other_samples=(pl.col("meta_n") != pl.col("joint_n")).sum(),
    )
    lone_hits = (
        table.filter(_is_hit("meta", threshold) != _is_hit("joint", threshold))
        .select(*IDENTITY, "marker", meta, joint)
        .sort(pl.max_horizontal(meta, joint), descending=True, maintain_order=True)
        .head(_LISTED_HITS)
    )
    return {
        **counts.collect().row(0, named=True),
        "agreement": [row for name in METHODS for row in _agreement(table, name, threshold)],
        "hits_of_one_only": lone_hits.collect().to_dicts(),
        **vectors.summarise_vectors(table, threshold),
    }


def describe(summary: dict[str, Any]) -> str:
    """The summary in a few sentences."""
    overall = summary["agreement"][0]
    text = (
        f"The meta-analysis and the joint fit both tested {summary['tested_by_both']:,} variants."
    )
    if summary["joint_samples"]:
        text += f" The joint fit has up to {summary['joint_samples']:,} samples."
    if overall["log_p_correlation"] is not None:
        text += (
            f" Their -log10 p have a correlation of {overall['log_p_correlation']:.6f} and differ "
            f"by at most {overall['log_p_difference_largest']:.2g}."
        )
    if overall["relative_efficiency"] is not None:
        text += f" The median relative efficiency is {overall['relative_efficiency']:.4f}."
    text += (
        f" Hits: {overall['hits_of_both']:,} of both, {overall['hits_of_method_only']:,} of the "
        f"meta-analysis only, {overall['hits_of_joint_only']:,} of the joint fit only."
    )
    if summary["with_other_samples"]:
        text += (
            f" At {summary['with_other_samples']:,} variants they used different samples, as when "
            "a cohort has sent only summaries, so differences are to be expected there."
        )
    return text + vectors.describe_vectors(summary)


def _agreement(table: pl.LazyFrame, method: str, threshold: float) -> list[dict[str, Any]]:
    """One method against the joint fit: over all variants, then in each bin of allele count."""
    prefix = METHODS[method]
    ours, joint = pl.col(f"{prefix}_neg_log_10_p_value"), pl.col("joint_neg_log_10_p_value")
    nothing = pl.col("mac") * None
    terms = table.select(
        ours,
        joint,
        count_bin=pl.sum_horizontal(pl.col("mac") >= edge for edge in _COUNT_EDGES).cast(pl.UInt8),
        distance=(nothing if prefix == "score" else _distance(prefix).abs()).cast(pl.Float32),
        efficiency=(nothing if prefix == "score" else _efficiency(prefix)).cast(pl.Float32),
    ).collect(engine="streaming")
    hit, joint_hit = _is_hit(prefix, threshold), _is_hit("joint", threshold)
    difference = (ours - joint).abs()
    statistics = {
        "variants": difference.count(),
        "log_p_correlation": pl.corr(ours, joint).fill_nan(None),
        "log_p_difference_95th": difference.quantile(0.95),
        "log_p_difference_largest": difference.max(),
        "distance_95th": pl.col("distance").quantile(0.95),
        "distance_largest": pl.col("distance").max(),
        "relative_efficiency": pl.col("efficiency").median(),
        "hits_of_both": (hit & joint_hit).sum(),
        "hits_of_method_only": (hit & ~joint_hit).sum(),
        "hits_of_joint_only": (~hit & joint_hit).sum(),
    }
    groups = {"all": terms} | {
        COUNT_BINS[index]: terms.lazy().filter(count_bin=index)
        for index in terms["count_bin"].unique().sort()
    }
    return [
        {"method": method, "mac": label}
        | group.lazy().select(**statistics).collect().row(0, named=True)
        for label, group in groups.items()
    ]


def _oriented(joint: pl.DataFrame, meta: pl.DataFrame) -> pl.DataFrame:
    """`joint`, with alleles swapped where the meta-analysis has them the other way round.

    Exact matches come first, since TG/T and T/TG at one position can be two variants.
    """
    unmatched = _absent(meta.select(_KEY), joint)
    if unmatched.is_empty():
        return joint
    swap = {"effect_allele": "other_allele", "other_allele": "effect_allele"}
    reversed_ = _absent(unmatched.rename(swap), meta)
    swapped = (
        joint.join(reversed_, on=_KEY, how="semi", nulls_equal=True)
        .rename(swap)
        .pipe(vectors.for_other_allele)
        .with_columns(
            -pl.col("beta"), effect_allele_frequency=1 - pl.col("effect_allele_frequency")
        )
    )
    return pl.concat([_absent(joint, reversed_), swapped], how="diagonal")


def _absent(table: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    return table.join(other, on=_KEY, how="anti", nulls_equal=True)


def _prefixed(table: pl.DataFrame, side: str) -> pl.DataFrame:
    names = (*_SHARED, *_vector_columns(table))
    return table.rename({name: f"{side}_{name}" for name in names if name not in IDENTITY})


def _vector_columns(table: pl.DataFrame) -> list[str]:
    return vectors.common_columns(table.columns, table.columns)


def _distance(prefix: str) -> pl.Expr:
    """From the joint estimate, in its standard errors."""
    return (pl.col(f"{prefix}_beta") - pl.col("joint_beta")) / pl.col("joint_standard_error")


def _efficiency(prefix: str) -> pl.Expr:
    """Lin and Zeng's ratio: the joint fit's variance over that from summaries."""
    return (pl.col("joint_standard_error") / pl.col(f"{prefix}_standard_error")) ** 2


def _is_hit(prefix: str, threshold: float) -> pl.Expr:
    return (pl.col(f"{prefix}_neg_log_10_p_value") >= threshold).fill_null(False)
