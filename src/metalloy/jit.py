"""How kernels are compiled, and the compile cache that concurrent jobs share.

numba's own cache takes no lock, and misses edits to a function called from another file. Ours has
a folder per CPU type and per digest of the source involved, and a lock per kernel, so jobs that
start together compile each kernel once.
"""

import fcntl
import hashlib
import os
import pickle
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

# Its type stubs know neither all options nor its config.
_numba: Any = numba
_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from metalloy\.?([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# Enough to vectorise sums, while NaN and infinity keep their meaning.
_REORDERING = {"reassoc", "contract", "nsz", "arcp"}


def kernel(
    function: Any = None, *, reorder: bool = False, inline: bool = False, allocates: bool = True
) -> Any:
    """Compile `function` to machine code that releases the GIL.

    `reorder` lets the compiler reorder floating-point sums, which it needs to vectorise them.
    `inline` merges a small helper into its callers' loops.
    `allocates=False`, for a kernel that makes and returns no array, saves counting references to
    its arrays, which is slow when threads share them.
    """
    if function is None:
        return partial(kernel, reorder=reorder, inline=inline, allocates=allocates)
    dispatcher = _numba.njit(
        function,
        nogil=True,
        error_model="numpy",
        fastmath=_REORDERING if reorder else False,
        forceinline=inline,
        no_cfunc_wrapper=True,
        _nrt=allocates,
    )
    source = Path(function.__code__.co_filename)
    if not inline and source.is_relative_to(_PACKAGE):
        _cache_under_lock(dispatcher, _cache_folder(source))
    return dispatcher


class _Locator(caching.InTreeCacheLocator):
    """Finds a kernel by its source text alone, wherever the package is installed."""

    def get_cache_path(self) -> str:
        return str(_cache_folder(Path(self._py_file)))


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = [_Locator]  # noqa: RUF012


class _Cache(caching.FunctionCache):
    """A cut cache file or a full disk costs a compilation, not the job."""

    _impl_class = _Storage

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first import its whole compiler, 0.15 s that machine code does not need.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except (EOFError, pickle.UnpicklingError):
            self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def _cache_under_lock(dispatcher: Any, folder: Path) -> None:
    dispatcher._cache = _Cache(dispatcher.py_func)
    load_or_compile: Callable[[Any], Any] = dispatcher.compile

    def compile_alone(signature: Any) -> Any:
        # numba's lock comes first, or two threads could each wait for the other's.
        with global_compiler_lock, (folder / f"{dispatcher.__name__}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return load_or_compile(signature)

    dispatcher.compile = compile_alone


@cache
def _cache_folder(source: Path) -> Path:
    digest = hashlib.sha256()
    for path in sorted(_with_imports(source, set())):
        digest.update(path.read_bytes())
    folder = _cache_root() / f"{source.stem}-{digest.hexdigest()[:16]}"
    folder.mkdir(exist_ok=True)
    return folder


def _with_imports(source: Path, found: set[Path]) -> set[Path]:
    """`source` and the modules of this package that it imports, directly or not."""
    if source not in found and source.is_file():
        found.add(source)
        for module, names in _IMPORT.findall(source.read_text(encoding="utf-8")):
            parent = _PACKAGE.joinpath(*module.split("."))
            for path in (parent, *(parent / name for name in re.findall(r"\w+", names))):
                _with_imports(path.with_suffix(".py"), found)
    return found


def user_cache() -> Path:
    """The user's folder for caches, which may not be writable."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser())


@cache
def _cache_root() -> Path:
    """A folder for this CPU type, in the first place that can be written and locked."""
    cpu = _numba.config.CPU_NAME or llvm.get_host_cpu_name()
    features = _numba.config.CPU_FEATURES, llvm.get_host_cpu_features().flatten()
    target = f"{cpu}-{hashlib.sha256(f'{features}{numba.__version__}'.encode()).hexdigest()[:8]}"
    for place in filter(None, (os.environ.get("METALLOY_CACHE"), str(user_cache() / "metalloy"))):
        root = Path(place) / target
        try:
            root.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=root) as probe:
                fcntl.flock(probe, fcntl.LOCK_EX)
        except OSError:
            continue
        return root
    return Path(_private_cache().name)


@cache
def _private_cache() -> tempfile.TemporaryDirectory[str]:
    """Lives, and is removed, with this process."""
    return tempfile.TemporaryDirectory(prefix="metalloy-")
