"""Small summary files, and pooling them with a check that every row is accounted for."""

from typing import NamedTuple

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal
from scipy.stats import norm

from metalloy import Summary, SummarySettings, pool
from metalloy.formats.summaries.paths import audit_path
from metalloy.formats.tables import scan_table

HEADER = "SNP CHR BP EA NEA EAF N BETA SE P"
COMPLEMENTS = dict(zip("ACGT", "TGCA", strict=True))
IS_PALINDROME = pl.col("EA") == pl.col("NEA").replace(COMPLEMENTS)


class Pooled(NamedTuple):
    meta: pl.DataFrame
    audit: pl.DataFrame
    facts: dict

    def reasons(self):
        return dict(self.audit.select("marker", "reason").iter_rows())

    def row(self, marker):
        return self.meta.row(by_predicate=pl.col("marker") == marker, named=True)


def cohorts(count=3, variants=120, seed=0, absent=0.1, maf=0.35):
    """Frames with the columns of HEADER, for the same SNPs, a third of them A/T or C/G."""
    rng = np.random.default_rng(seed)
    index, first = np.arange(variants), rng.integers(4, size=variants)
    letters = np.array(list("ACGT"))
    sites = pl.DataFrame(
        {
            "SNP": [f"rs{i + 1}" for i in index],
            "CHR": np.array(["1", "2", "10", "X"])[4 * index // variants],
            "BP": 100_000 * (index + 1),
            "EA": letters[first],
            "NEA": letters[(first + rng.integers(1, 4, variants)) % 4],
            "EAF": np.abs(rng.integers(2, size=variants) - rng.uniform(0.05, maf, variants)).round(
                3
            ),
        }
    )
    frames = []
    for _ in range(count):
        n, z = int(rng.integers(1000, 9000)), rng.normal(size=variants)
        error = ((2 * n * sites["EAF"] * (1 - sites["EAF"])) ** -0.5).to_numpy().round(6)
        beta = (z * error).round(6)
        frame = sites.with_columns(N=n, BETA=beta, SE=error, P=2 * norm.sf(np.abs(beta / error)))
        frames.append(frame.filter(rng.random(variants) >= absent))
    return frames


def swapped(frame, where=True):
    changes = {"EA": pl.col("NEA"), "NEA": pl.col("EA"), "BETA": -pl.col("BETA")}
    return _changed(frame, where, changes | {"EAF": 1 - pl.col("EAF")})


def complemented(frame, where=True):
    return _changed(frame, where, {n: pl.col(n).replace(COMPLEMENTS) for n in ("EA", "NEA")})


def _changed(frame, where, changes):
    where = pl.Series(where) if isinstance(where, np.ndarray) else where
    return frame.with_columns(
        **{name: pl.when(where).then(new).otherwise(name) for name, new in changes.items()}
    )


def table(*rows, header=HEADER):
    """The text of a file, from lines with their cells separated by blanks."""
    return "".join("\t".join(line.split()) + "\n" for line in (header, *rows))


def run(folder, *files, each=None, threads=1, **options):
    """Pool frames, texts, bytes or paths as the cohorts a, b, ...; `each` has their settings."""
    summaries = []
    for name, file in zip("abcdefghijkl", files, strict=False):
        if isinstance(file, pl.DataFrame):
            file = file.write_csv(separator="\t", null_value="NA")
        if isinstance(file, str | bytes):
            (folder / name).write_bytes(file.encode() if isinstance(file, str) else file)
            file = folder / name
        summaries.append(Summary(name, file, SummarySettings(**(each or {}).get(name, {}))))
    out = folder / "meta.tsv.gz"
    facts = pool(summaries, out, threads=threads, **options)
    meta, audit = scan_table(out).collect(), scan_table(audit_path(out)).collect()
    for k, cohort in enumerate(facts["cohorts"]):
        pooled = (meta["direction"].str.slice(k, 1) != "?").sum()
        dropped = audit.filter(cohort=cohort["name"], action="dropped")
        assert cohort["pooled"] == pooled
        assert cohort["dropped"] == dict(dropped["reason"].value_counts().iter_rows())
        assert cohort["rows"] == pooled + dropped.height
    return Pooled(meta, audit, facts)


def assert_same(first, second, ignore=("flags",)):
    assert_frame_equal(first.drop(ignore), second.drop(ignore), rel_tol=1e-6, abs_tol=1e-9)
