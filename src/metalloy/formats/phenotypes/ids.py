"""Matching sample IDs as text. Frames of IDs have the columns FID (or nulls) and IID."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.formats.delimited import column_key
from metalloy.formats.phenotypes.text import list_rows

_IID = pl.col("IID")
_BOTH = pl.concat_str("FID", "IID", separator="\t")
# How PLINK folds two IDs into a VCF's one: FID_IID, with the IID or 0 for want of an FID.
_FOLDED = [pl.concat_str(first, "IID", separator="_") for first in ("FID", "IID", pl.lit("0"))]


def match_ids(samples: pl.DataFrame, others: pl.DataFrame) -> NDArray[np.int64]:
    """For each of `samples`, its row in `others` or -1, by the rule that matches the most."""
    best = np.full(len(samples), -1, dtype=np.int64)
    for own, other in _rules(samples, others):
        keys = samples.select(key=own)
        rows = others.select(key=other).with_row_index("row").filter(pl.col("key").is_unique())
        joined = keys.join(rows, on="key", how="left", maintain_order="left")
        found = joined.select(
            pl.when(pl.col("key").is_unique()).then(pl.col("row").cast(pl.Int64)).fill_null(-1)
        )
        matches = found.to_series().to_numpy()
        if (matches >= 0).sum() > (best >= 0).sum():
            best = matches
        if (best >= 0).sum() == min(len(samples), len(others)):
            break
    return best


def _rules(samples: pl.DataFrame, others: pl.DataFrame) -> Iterator[tuple[pl.Expr, pl.Expr]]:
    yield (_BOTH, _BOTH) if _has_families(samples) and _has_families(others) else (_IID, _IID)
    yield _BOTH, _BOTH
    for folded in _FOLDED:
        yield _IID, folded
        yield folded, _IID


def _has_families(ids: pl.DataFrame) -> bool:
    """Whether FID says anything that IID does not."""
    return bool((~ids["FID"].is_in(["", "0", "NA"]) & (ids["FID"] != ids["IID"])).any())


def show_ids(ids: pl.DataFrame) -> str:
    """The first few IDs, for a message."""
    shown = pl.concat_str("FID", "IID", separator=" ") if _has_families(ids) else _IID
    return ", ".join(map(repr, ids.head(3).select(shown).to_series()))


def read_sample_list(path: Path) -> pl.DataFrame:
    """The IDs in a file with IID, or FID IID and any further fields, on each line.

    Under a header that starts with IID, further fields may follow that too.
    """
    rows = list(list_rows(path))
    iid_first = bool(rows) and column_key(rows[0][0]) == "iid"
    families = [None if iid_first or len(row) == 1 else row[0] for row in rows]
    own = [row[family is not None] for row, family in zip(rows, families, strict=True)]
    ids = pl.DataFrame({"FID": families, "IID": own}, {"FID": pl.String, "IID": pl.String})
    if 0 < ids["FID"].null_count() < len(ids):
        raise InputError(f"{path} mixes lines of IID with lines of FID IID. Use one form.")
    return ids.filter(~_IID.str.contains("(?i)^#?IID$")).unique(maintain_order=True)
