"""Host files, identified by their content."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from droidai.records.errors import UsageError, os_reason

NATIVE = Path(__file__).resolve().parent.parent / "_native"  # What the package's build compiled.


def cache_folder(name: str) -> Path:
    folder = Path(os.environ.get("DROIDAI_CACHE_DIR") or platformdirs.user_cache_dir("droidai")).absolute() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            "cannot_write",
            f"Cannot create the cache folder {folder}: {os_reason(error)}.",
            "Set DROIDAI_CACHE_DIR to a writable folder.",
        ) from None
    return folder


def printable(name: str) -> str:
    """A file name or argument as valid Unicode, whatever bytes the system allowed in it."""
    return name.encode(errors="replace").decode()


@dataclass(frozen=True)
class HashedFile:
    path: Path
    sha256: str
    size: int
    _stamp: tuple[int, ...]

    @classmethod
    def of(cls, path: Path) -> "HashedFile":
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            return cls(path, hashlib.file_digest(file, "sha256").hexdigest(), status.st_size, _stamp_of(status))

    def check_unchanged(self) -> None:
        """Other content under this hash would be run, stale, by every later command."""
        try:
            with self.path.open("rb") as file:
                unchanged = _stamp_of(os.fstat(file.fileno())) == self._stamp
        except OSError:
            unchanged = False
        if not unchanged:
            raise UsageError(
                "file_changed",
                f"{self.path} changed while droidai was using it.",
                "Wait until it is fully written, then run again.",
            )


def _stamp_of(status: os.stat_result) -> tuple[int, ...]:
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
