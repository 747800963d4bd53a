"""Gets libraries ready to be staged."""

import threading
from collections.abc import Sequence
from pathlib import Path

from droidai.device.staging import Bundle
from droidai.records.errors import UsageError, os_reason
from droidai.records.files import HashedFile
from droidai.toolchain.elf import Library


class LibraryBundler:
    """Hashes each library once, however many phones need it."""

    def __init__(self) -> None:
        self._hashed: dict[Path, HashedFile] = {}
        self._bundles: dict[tuple[Path, ...], Bundle] = {}
        self._lock = threading.Lock()

    def bundle(self, libraries: Sequence[Library]) -> Bundle:
        paths = tuple(library.path for library in libraries)
        with self._lock:
            if paths not in self._bundles:
                self._bundles[paths] = Bundle({library.name: self._hash(library.path) for library in libraries})
            return self._bundles[paths]

    def _hash(self, path: Path) -> HashedFile:
        if path not in self._hashed:
            try:
                self._hashed[path] = HashedFile(path)
            except OSError as error:
                raise UsageError("bad_library", f"Cannot read {path}: {os_reason(error)}.", "Check the file.") from None
        return self._hashed[path]
