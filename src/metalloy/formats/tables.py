"""Result tables: tab-separated and bgzipped, with a tabix index and a JSON sidecar."""

import json
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import polars as pl

from metalloy import __version__
from metalloy.errors import InputError
from metalloy.formats import bgzf, tabix
from metalloy.formats.atomic import atomic_path
from metalloy.formats.table_text import MISSING, format_rows

FORMAT_VERSION = 1

# Rows are packed in pieces of a fixed size, so the bytes depend on neither batches nor threads.
_PIECE_ROWS = 16_384
_INDEX_SUFFIXES = (".tbi", ".csi")
_DTYPES = {"number": pl.Float64, "integer": pl.Int64, "boolean": pl.Boolean, "text": pl.String}
TEXT_COLUMNS = ("chromosome", "effect_allele", "other_allele", "marker", "cohort", "direction")


def sidecar_path(path: str | Path) -> Path:
    return Path(f"{path}.json")


def index_path(path: str | Path) -> Path:
    return Path(f"{path}.tbi")


class _Piece(NamedTuple):
    content: bytes | memoryview
    spans: list[tuple[str, tabix.Spans]]


class TableWriter:
    """Writes batches that arrive sorted by position. Nothing appears unless all of it does.

    A name that does not end in .gz gives plain text without an index.
    """

    def __init__(self, path: str | Path, threads: int = 1) -> None:
        self.path = Path(path)
        self.sidecar: dict[str, Any] = {}
        self.rows = 0
        self._threads = threads
        self._compressed = self.path.suffix in (".gz", ".bgz")
        self._columns: dict[str, str] = {}
        self._index: tabix.Index | None = None
        self._remainder: list[pl.DataFrame] = []
        self._pieces: deque[Future[_Piece]] = deque()

    def __enter__(self) -> "TableWriter":
        self._session = self._writing()
        return self._session.__enter__()

    def __exit__(self, *failure: Any) -> bool | None:
        return self._session.__exit__(*failure)

    def write(self, frame: pl.DataFrame) -> None:
        """Queue a batch. The first, which may be empty, gives the header."""
        if not self._columns:
            self._start(frame)
        if frame.columns != list(self._columns):
            raise ValueError(f"expected the columns {list(self._columns)}, not {frame.columns}")
        start = 0
        while start < frame.height:
            part = frame.slice(start, _PIECE_ROWS - self.rows % _PIECE_ROWS)
            self._remainder.append(part)
            start += part.height
            self.rows += part.height
            if self.rows % _PIECE_ROWS == 0:
                self._submit()

    @contextmanager
    def _writing(self) -> Iterator["TableWriter"]:
        # The stack unwinds in reverse, so the table appears last, once its companions are there.
        with ExitStack() as outputs:
            temporary = outputs.enter_context(atomic_path(self.path))
            with temporary.open("wb") as file, ThreadPoolExecutor(self._threads) as self._pool:
                self._file: IO[bytes] = file
                yield self
                self._finish()
            companions = self._companions()
            for path, content in companions.items():
                outputs.enter_context(atomic_path(path)).write_bytes(content)
            for stale in {Path(f"{self.path}{end}") for end in _INDEX_SUFFIXES} - set(companions):
                stale.unlink(missing_ok=True)

    def _start(self, frame: pl.DataFrame) -> None:
        self._columns = {name: _kind(dtype) for name, dtype in frame.schema.items()}
        if self._compressed and {"chromosome", "base_pair_location"} <= set(frame.columns):
            self._index = tabix.Index(frame.columns)
        header, _ = format_rows(pl.DataFrame({name: [name] for name in frame.columns}))
        self._file.writelines(bgzf.compress(header) if self._compressed else [header])

    def _submit(self) -> None:
        self._pieces.append(self._pool.submit(self._encode, self._remainder))
        self._remainder = []
        while self._pieces and (self._pieces[0].done() or len(self._pieces) > 4 * self._threads):
            self._store(self._pieces.popleft().result())

    def _encode(self, parts: list[pl.DataFrame]) -> _Piece:
        frame = pl.concat(parts, how="vertical_relaxed") if len(parts) > 1 else parts[0]
        text, row_starts = format_rows(frame)
        if not self._compressed:
            return _Piece(text, [])
        blocks = bgzf.compress(text)
        sizes = [len(block) for block in blocks]
        spans = list(tabix.find_spans(frame, row_starts, sizes)) if self._index else []
        return _Piece(b"".join(blocks), spans)

    def _store(self, piece: _Piece) -> None:
        if self._index:
            for chromosome, spans in piece.spans:
                self._index.add(chromosome, spans, self._file.tell())
        self._file.write(piece.content)

    def _finish(self) -> None:
        if not self._columns:
            raise ValueError("a table needs at least one batch, for its header")
        if self._remainder:
            self._submit()
        while self._pieces:
            self._store(self._pieces.popleft().result())
        if self._compressed:
            self._file.write(bgzf.END_MARKER)

    def _companions(self) -> dict[Path, bytes]:
        facts = {
            "format_version": FORMAT_VERSION,
            "metalloy_version": __version__,
            "rows": self.rows,
            "columns": self._columns,
        }
        # Facts come first in the file, and win over any that were copied from another sidecar.
        sidecar = json.dumps(facts | self.sidecar | facts, indent=2, default=_plain) + "\n"
        companions = {sidecar_path(self.path): sidecar.encode()}
        if self._index:
            suffix, content = self._index.encode()
            companions[Path(f"{self.path}{suffix}")] = content
        return companions


def _kind(dtype: pl.DataType) -> str:
    if dtype.is_float():
        return "number"
    if dtype.is_integer():
        return "integer"
    return "boolean" if dtype == pl.Boolean else "text"


def _plain(value: Any) -> Any:
    """A path by its name alone, since sidecars are shared; numpy values as Python's."""
    return value.name if isinstance(value, Path) else value.tolist()


def write_table(
    frame: pl.DataFrame,
    path: str | Path,
    sidecar: Mapping[str, Any] | None = None,
    threads: int = 1,
) -> None:
    with TableWriter(path, threads) as writer:
        writer.sidecar.update(sidecar or {})
        writer.write(frame)


def read_sidecar(path: str | Path) -> dict[str, Any]:
    """The sidecar of the table at `path`; empty if there is none, or it is another tool's."""
    source = sidecar_path(path)
    if not source.is_file():
        return {}
    try:
        sidecar = json.loads(source.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(
            f"{source}: cannot be read as JSON ({error}). Copy it again, or remove it."
        ) from error
    if not isinstance(sidecar, dict) or "metalloy_version" not in sidecar:
        return {}
    if sidecar.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{source}: format version {sidecar.get('format_version')} is unknown to metalloy "
            f"{__version__}, which reads up to version {FORMAT_VERSION}. Upgrade metalloy."
        )
    return sidecar


def scan_table(path: str | Path) -> pl.LazyFrame:
    """One of our tables. Without a sidecar, the types of columns are inferred from all rows."""
    try:
        bgzf.require_complete(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    kinds = read_sidecar(path).get("columns", {})
    options: dict[str, Any] = {"separator": "\t", "quote_char": None, "glob": False}
    try:
        names = pl.scan_csv(path, infer_schema=False, **options).collect_schema().names()
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path}: cannot be read ({error}). Copy or write it again.") from error
    if list(kinds) == names:
        options["schema"] = {name: _DTYPES[kind] for name, kind in kinds.items()}
    else:
        options["schema_overrides"] = {name: pl.String for name in TEXT_COLUMNS if name in names}
        options["infer_schema_length"] = None
    return pl.scan_csv(path, null_values=MISSING, **options)
