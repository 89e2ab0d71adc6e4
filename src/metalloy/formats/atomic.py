"""Output files that appear whole or not at all, and never in place of an input."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from metalloy.errors import InputError

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield an empty hidden file with the same suffix, which replaces `path` if all goes well."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".partial-{os.urandom(4).hex()}-{target.name}")
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"{path}: this is a folder or a device. Give the name of a file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(exist_ok=False)
    except OSError as error:
        raise _unwritable(path, error) from error
    try:
        yield temporary
        temporary.replace(target)
    except OSError as error:
        # The caller may also have been reading, and those errors are not about this file.
        if error.errno in _NO_ROOM or error.filename == str(temporary):
            raise _unwritable(path, error) from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


def refuse_overwriting(outs: Iterable[Path], inputs: Iterable[object]) -> None:
    """Those of `inputs` that are not paths, such as data frames or None, are passed over."""
    read = {Path(given).resolve() for given in inputs if isinstance(given, str | os.PathLike)}
    for out in outs:
        if out.resolve() in read:
            raise InputError(f"{out} is also an input. Choose another name for `out` (--out).")


def _unwritable(path: str | Path, error: OSError) -> InputError:
    if error.errno == errno.EMFILE:
        return InputError(
            f"{path}: too many files are open. Raise `ulimit -n`, or use the workflow."
        )
    fix = "Free some space, or write" if error.errno in _NO_ROOM else "Write"
    return InputError(f"{path}: cannot be written ({error.strerror}). {fix} to another folder.")
