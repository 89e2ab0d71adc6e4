"""File names with a place for the chromosome."""

import glob
import logging
import os
import re
from pathlib import Path

from metalloy.errors import InputError

log = logging.getLogger(__name__)

PLACEHOLDER = "{chrom}"
_CHROMOSOME = r"(?i:(?:chr)?(?:(?P<number>\d+)|[XYZW]|XY|MT?|PAR[12]))"


def expand_pattern(location: str | os.PathLike[str]) -> list[Path]:
    """The files that a name with {chrom} stands for, in order; any other name stands for itself."""
    entry = os.fspath(location)
    if PLACEHOLDER not in entry:
        return [Path(entry)]
    first, *rest = pieces = os.path.normpath(entry).split(PLACEHOLDER)
    pattern = f"{re.escape(first)}(?P<name>{_CHROMOSOME})" + "(?P=name)".join(map(re.escape, rest))
    candidates = glob.glob("*".join(map(glob.escape, pieces)))  # noqa: PTH207 (may be absolute)
    found = [match for name in sorted(candidates) if (match := re.fullmatch(pattern, name))]
    if not found:
        raise InputError(
            f"{entry}: no file matches. {PLACEHOLDER} stands for a chromosome's name, such as 1 "
            "or X. Check the path."
        )
    numbers = {int(match["number"]) for match in found if match["number"]} & set(range(1, 23))
    if numbers and (gaps := sorted(set(range(min(numbers), max(numbers))) - numbers)):
        log.warning("%s: no file for chromosome %s", entry, ", ".join(map(str, gaps)))
    found.sort(key=lambda match: (not match["number"], int(match["number"] or 0)))
    return [Path(match.string) for match in found]
