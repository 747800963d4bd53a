"""Limits the pushes through one adb server over all of a user's commands, such as shards and pytest's workers."""

import contextlib
import hashlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from droidai.device.adb import AdbServer
from droidai.device.address import address_text
from droidai.records.errors import UsageError
from droidai.records.files import cache_folder

_POLL_S = 0.05


@contextlib.contextmanager
def turn_among_commands(server: AdbServer) -> Iterator[None]:
    """The limit only spares the host, so a push goes ahead if it cannot get a turn."""
    turn = None
    with contextlib.suppress(OSError, UsageError):  # The cache folder may be read-only.
        turn = _await_turn(server)
    try:
        yield
    finally:
        if turn:
            turn.release()


def _await_turn(server: AdbServer) -> BaseFileLock | None:
    # A virtual rack's socket is in a new folder each time, and its locks would pile up.
    name = server.address.name if isinstance(server.address, Path) else address_text(server.address)
    stem = cache_folder("pushes") / hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
    turns = [FileLock(f"{stem}-{number}") for number in range(server.limits.pushes_per_host)]
    deadline = time.monotonic() + server.limits.wait_seconds
    while True:
        for turn in turns:
            with contextlib.suppress(Timeout):
                turn.acquire(blocking=False)
                return turn
        if time.monotonic() >= deadline:
            return None
        server.pause(_POLL_S)
