"""The pooled vector effects beside the joint fit's."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from metalloy.formats.vector_terms import BETA, ERROR, TESTS, Terms, columns_to_pool


def common_columns(meta: Sequence[str], joint: Sequence[str]) -> list[str]:
    """The vector columns that both tables have, if they are of the same terms."""
    if set(Terms.in_columns(meta).names) != set(Terms.in_columns(joint).names):
        return []
    wanted = [*columns_to_pool(meta), *TESTS.values()]
    return [name for name in wanted if name in meta and name in joint]


def for_other_allele(table: pl.DataFrame) -> pl.DataFrame:
    """`table` with its vector estimates as they are once the alleles are swapped."""
    terms = Terms.in_columns(table.columns)
    if not terms.names:
        return table
    estimates = terms.estimates({x: table[x].to_numpy() for x in columns_to_pool(table.columns)})
    columns = terms.estimate_columns(*terms.swapped(*estimates))
    return table.with_columns(pl.Series(*column, nan_to_null=True) for column in columns.items())


def compared(columns: Sequence[str]) -> list[pl.Expr]:
    """For a table that has each of `columns` twice, as meta_NAME and joint_NAME."""
    expressions = []
    for term in Terms.in_columns(columns).names:
        betas, errors = _both(BETA + term), _both(ERROR + term)
        distance = ((betas[0] - betas[1]) / errors[1]).alias(f"distance_{term}")
        efficiency = ((errors[1] / errors[0]) ** 2).alias(f"relative_efficiency_{term}")
        expressions += [*betas, *errors, distance, efficiency]
    return expressions + [x for name in columns if name.endswith("p_value") for x in _both(name)]


def summarise_vectors(table: pl.LazyFrame, threshold: float) -> dict[str, Any]:
    """How each term and each test agree; empty without vector effects."""
    names = [name.removeprefix("meta_") for name in table.collect_schema().names()]
    terms = {
        term: _row(
            table,
            variants=pl.col(f"distance_{term}").count(),
            distance_95th=pl.col(f"distance_{term}").abs().quantile(0.95),
            relative_efficiency=pl.col(f"relative_efficiency_{term}").median(),
        )
        for term in Terms.in_columns(names).names
    }
    tests = {}
    for test, name in TESTS.items():
        if name in names:
            meta, joint = _both(name)
            hit, joint_hit = ((side >= threshold).fill_null(False) for side in (meta, joint))
            tests[test] = _row(
                table,
                log_p_correlation=pl.corr(meta, joint).fill_nan(None),
                log_p_difference_largest=(meta - joint).abs().max(),
                hits_of_both=(hit & joint_hit).sum(),
                hits_of_meta_only=(hit & ~joint_hit).sum(),
                hits_of_joint_only=(~hit & joint_hit).sum(),
            )
    return {"vector_terms": terms, "vector_tests": tests} if terms else {}


def describe_vectors(summary: dict[str, Any]) -> str:
    """Sentences to follow the description of the additive comparison."""
    efficiencies = [
        f"{row['relative_efficiency']:.4f} for {term}"
        for term, row in summary.get("vector_terms", {}).items()
        if row["variants"]
    ]
    if not efficiencies:
        return ""
    text = f" With all terms pooled together, the relative efficiency is {', '.join(efficiencies)}."
    for test, row in summary["vector_tests"].items():
        text += (
            f" Hits of the {test} test: {row['hits_of_both']:,} of both, "
            f"{row['hits_of_meta_only']:,} of the meta-analysis only, "
            f"{row['hits_of_joint_only']:,} of the joint fit only."
        )
    return text


def _both(name: str) -> tuple[pl.Expr, pl.Expr]:
    return pl.col(f"meta_{name}"), pl.col(f"joint_{name}")


def _row(table: pl.LazyFrame, **statistics: pl.Expr) -> dict[str, Any]:
    return table.select(**statistics).collect().row(0, named=True)
