"""Runs a vendor's tool, which may crash, hang or flood its output, in a process of its own."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

_KEPT_BYTES = 32 << 20
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Outcome:
    exit_code: int | None  # None: it ran out of time.
    log: str


def run_tool(command: Sequence[str], folder: Path, timeout_s: float, libraries: Sequence[Path] = ()) -> Outcome:
    environment = dict(os.environ)
    if libraries:
        inherited = filter(None, [environment.get("LD_LIBRARY_PATH")])
        environment["LD_LIBRARY_PATH"] = os.pathsep.join([*map(str, libraries), *inherited])
    with tempfile.TemporaryFile() as log:
        try:
            code = subprocess.run(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                timeout=timeout_s,
                check=False,
                preexec_fn=_dying_with_us(),
            ).returncode
        except subprocess.TimeoutExpired:
            code = None
        size = log.seek(0, os.SEEK_END)
        log.seek(0)
        # Refusals come first, and the reason for a failure last.
        text = log.read(_KEPT_BYTES // 2)
        log.seek(max(size - _KEPT_BYTES // 2, len(text)))
        return Outcome(code, (text + log.read()).decode(errors="replace"))


def python_command(module: str, *arguments: object) -> list[str]:
    """-P: a file in the working folder must not be taken for a module."""
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def _dying_with_us() -> Callable[[], object] | None:
    """Or a killed droidai would leave a compiler behind, with no time limit."""
    return partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signal.SIGKILL)) if sys.platform == "linux" else None
