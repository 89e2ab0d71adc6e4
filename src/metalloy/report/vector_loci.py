"""The loci of the vector model's tests, which the additive test can miss altogether."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from metalloy.formats.vector_terms import BETA, ERROR, TESTS, Terms
from metalloy.report.findings import counted
from metalloy.report.genome import Genome, read_genome
from metalloy.report.loci import leads_of

_COHORTS = "vector_n_cohorts"


@dataclass(frozen=True)
class VectorLoci:
    """One test's results. `table` has a row for each locus, the strongest first."""

    test: str
    terms: list[str]  # those that it tests
    genome: Genome
    table: pl.DataFrame

    @property
    def column(self) -> str:
        return TESTS[self.test]

    def __str__(self) -> str:
        hits, loci = self.genome.hits.height, self.table.height
        return (
            f"The {self.test} test has {counted(hits, 'hit')} in {counted(loci, 'locus', 'loci')}."
        )


def vector_columns(header: Sequence[str]) -> list[str]:
    """What the report shows of a meta-analysis's vector model; nothing if it has one effect."""
    terms = Terms.in_columns(header)
    if len(terms.genetic) < 2:
        return []
    estimates = [prefix + name for name in terms.genetic for prefix in (BETA, ERROR)]
    return [*(TESTS[test] for test in terms.tests), *estimates, _COHORTS]


def find_vector_loci(
    meta: pl.LazyFrame, threshold: float, gap: int, numbered: int
) -> list[VectorLoci]:
    """For each test in `meta`, which has `vector_columns`. Numbers go on from `numbered`."""
    terms, found = Terms.in_columns(meta.collect_schema().names()), []
    for test, places in terms.tests.items():
        genome = read_genome(meta, threshold, TESTS[test])
        table = leads_of(genome.hits, gap, TESTS[test]).with_columns(pl.col("locus") + numbered)
        found.append(VectorLoci(test, [terms.genetic[i] for i in places], genome, table))
        numbered += table.height
    return found


def all_loci(additive: pl.DataFrame, vectors: Sequence[VectorLoci]) -> pl.DataFrame:
    """One table for all tests. If there are several, `test` says which one found each locus."""
    if not vectors:
        return additive
    tables = {"additive": additive} | {loci.test: loci.table for loci in vectors}
    named = [table.with_columns(test=pl.lit(test)) for test, table in tables.items()]
    return pl.concat(named, how="diagonal").select("locus", "test", pl.exclude("locus", "test"))
