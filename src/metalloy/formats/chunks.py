"""A workflow job's share of several result tables, in one file with checksums."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from metalloy.errors import InputError
from metalloy.formats.atomic import atomic_path

# A trait and a cohort, or None for the trait's joint table.
TableKey = tuple[str, str | None]

_CONTENTS = "contents.json"


class DamagedChunk(InputError):
    def __init__(self, path: Path, cause: Exception) -> None:
        super().__init__(f"{path} is damaged or cut short ({cause}).")
        self.path = path


class ChunkTable:
    """Takes batches and a sidecar, as a `TableWriter` does."""

    def __init__(self, archive: zipfile.ZipFile, number: int) -> None:
        self._archive, self._number = archive, number
        self.members: list[str] = []
        self.sidecar: dict[str, Any] = {}

    def write(self, frame: pl.DataFrame) -> None:
        self.members.append(f"{self._number}/{len(self.members)}.arrow")
        content = frame.write_ipc(None, compression="lz4").getvalue()
        self._archive.writestr(zipfile.ZipInfo(self.members[-1]), content)


@contextmanager
def write_chunk(path: Path, keys: list[TableKey]) -> Iterator[list[ChunkTable]]:
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        tables = [ChunkTable(archive, number) for number in range(len(keys))]
        yield tables
        contents = [(key, t.members, t.sidecar) for key, t in zip(keys, tables, strict=True)]
        archive.writestr(zipfile.ZipInfo(_CONTENTS), json.dumps(contents))


class Chunk:
    """An open chunk. Any damage shows as `DamagedChunk`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._noticing_damage():
            self._archive = zipfile.ZipFile(path)
            contents = json.loads(self._archive.read(_CONTENTS))
        self._members = {tuple(key): members for key, members, _ in contents}
        self.sidecars: dict[TableKey, dict[str, Any]] = {
            tuple(key): sidecar for key, _, sidecar in contents
        }

    def batches(self, key: TableKey) -> Iterator[pl.DataFrame]:
        for member in self._members[key]:
            with self._noticing_damage():
                content = self._archive.read(member)
            yield pl.read_ipc(content)

    def close(self) -> None:
        self._archive.close()

    @contextmanager
    def _noticing_damage(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError, RuntimeError) as error:
            raise DamagedChunk(self.path, error) from error
