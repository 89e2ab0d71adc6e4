"""The lines of a small text file, and lists with one sample or variant a line."""

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from metalloy.errors import InputError
from metalloy.formats.bgzf import require_complete

_FIELD_BREAK = re.compile(r"[\s,;]+")


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")


def text_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, gzipped if its name says so."""
    require_file(path)
    require_complete(path)
    opener = gzip.open if path.suffix.lower() in (".gz", ".bgz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or .xlsx.') from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from error


def list_rows(path: Path) -> Iterator[list[str]]:
    """The fields of each line that is neither empty nor a comment. PLINK's header is kept."""
    for line in text_lines(path):
        line = line.strip()
        fields = line.split("\t") if "\t" in line else _FIELD_BREAK.split(line)
        fields = [bare for field in fields if (bare := field.strip('" '))]
        if fields and (not line.startswith("#") or fields[0].upper() in ("#FID", "#IID")):
            yield fields
