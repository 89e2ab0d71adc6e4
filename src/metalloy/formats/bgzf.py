"""Blocked gzip, as bgzip writes it. The GIL is free while a block is packed or unpacked."""

import struct
from pathlib import Path

from isal import isal_zlib

from metalloy.errors import InputError

BLOCK_TEXT = 0xFF00
HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
END_MARKER = HEADER + bytes.fromhex("1b0003000000000000000000")
GZIP_WINDOW = 31
InflateError: type[Exception] = isal_zlib.error  # type: ignore[assignment]  # mistyped in isal

_GZIP_HEADER_SIZE = 10
# Levels 1 and 2 are a fifth quicker, but now and then pack the same text into other bytes.
_LEVEL = 3


def starts_block(data: bytes | memoryview) -> bool:
    """Whether `data` starts with a block's header, whatever its time stamp and system."""
    return data[:4] == HEADER[:4] and data[10:16] == HEADER[10:]


def is_bgzf(path: str | Path) -> bool:
    with Path(path).open("rb") as file:
        return starts_block(file.read(len(HEADER)))


def require_complete(path: str | Path) -> None:
    """Refuse a bgzip file without its end marker. Cut between blocks, it is still valid gzip."""
    if not is_bgzf(path):
        return
    with Path(path).open("rb") as file:
        file.seek(max(0, file.seek(0, 2) - len(END_MARKER)))
        if file.read() != END_MARKER:
            raise InputError(
                f"{path}: the file is truncated (bgzip's end marker is missing). "
                "Copy or write it again."
            )


def compress(text: bytes | memoryview) -> list[bytes]:
    """One block for each `BLOCK_TEXT` bytes, without the end marker."""
    view = memoryview(text)
    blocks = []
    for start in range(0, len(view), BLOCK_TEXT):
        member = isal_zlib.compress(view[start : start + BLOCK_TEXT], _LEVEL, GZIP_WINDOW)
        body = memoryview(member)[_GZIP_HEADER_SIZE:]
        blocks.append(HEADER + struct.pack("<H", len(HEADER) + len(body) + 1) + body)
    return blocks
