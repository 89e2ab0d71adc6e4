"""The names of summary files and of what pooling writes beside its result."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from metalloy.formats.patterns import PLACEHOLDER

_EXTENSIONS = re.compile(r"(\.(tsv|txt|csv|tbl))?(\.(gz|bgz|zst))?$", re.IGNORECASE)


def audit_path(meta: str | Path) -> Path:
    """meta.audit.tsv.gz for meta.tsv.gz."""
    name, stem = Path(meta).name, _stem(meta)
    return Path(meta).parent / f"{stem}.audit{name[len(stem) :]}"


def estimates_path(meta: str | Path) -> Path:
    """meta.estimates.parquet for meta.tsv.gz."""
    return Path(meta).with_name(f"{_stem(meta)}.estimates.parquet")


def cohort_names(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """Each file's name without extensions, with as much of its path as tells it from the others."""
    parts = [Path(os.path.abspath(path)).parts for path in paths]  # noqa: PTH100 (keeps links)
    names = [_stem(path).replace(PLACEHOLDER, "").strip("._-") or "cohort" for path in paths]
    for depth in range(1, max(map(len, parts), default=0)):
        counts = Counter(names)
        names = [
            "/".join(path[1:][-depth:]) if counts[name] > 1 else name
            for name, path in zip(names, parts, strict=True)
        ]
    return names


def _stem(path: str | os.PathLike[str]) -> str:
    return _EXTENSIONS.sub("", Path(path).name, count=1)
