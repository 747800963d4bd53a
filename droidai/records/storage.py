"""Reads and writes the files of a run folder, and names the one that is damaged."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from droidai.records.errors import UsageError, os_reason

_Record = TypeVar("_Record")
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_CHUNK_BYTES = 65_536


class DamagedError(UsageError):
    FIX = "Restore the file, or run again."

    def __init__(self, path: Path | str, reason: str) -> None:
        super().__init__("bad_run_folder", f"{path} cannot be read: {reason}.", self.FIX)


def read_whole(path: Path | str, size: int | None) -> bytes:
    content = b"" if size == 0 else _read(path, size)  # CI services drop empty files from their artifacts.
    if size not in (None, len(content)):
        raise DamagedError(path, f"it has {len(content)} bytes, not {size}")
    return content


def _read(path: Path | str, size: int | None = None) -> bytes:
    """Read a file in half the time of a file object, which counts when a farm's folder has 100,000 of them."""
    try:
        descriptor = os.open(path, _READ_FLAGS)
        try:
            chunks = []
            while chunk := os.read(descriptor, _CHUNK_BYTES):
                chunks.append(chunk)
                if len(chunk) == size != _CHUNK_BYTES:  # Asking once more would only find the end.
                    break
            return b"".join(chunks)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise DamagedError(path, os_reason(error)) from None


def write_whole(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except BaseException:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise


def read_json(path: Path | str, kind: type[_Record]) -> _Record:
    try:
        return msgspec.json.decode(_read(path), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DamagedError(path, str(error)) from None


def write_json(path: Path, record: Struct) -> None:
    write_whole(path, msgspec.json.format(msgspec.json.encode(record)) + b"\n")


@contextlib.contextmanager
def writing(what: str | Path, fix: str = "Give --out a folder that is writable and has room.") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        what = error.filename or what if isinstance(what, Path) else what
        raise UsageError("cannot_write", f"Cannot write {what}: {os_reason(error)}.", fix) from None


def writing_folder(path: Path) -> contextlib.AbstractContextManager[None]:
    return writing(f"the run folder {path}")
