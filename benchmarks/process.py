"""Times one command."""

import os
import subprocess
import time
from pathlib import Path


def seconds_and_megabytes(*command: str | Path, exit_code: int = 0) -> tuple[float, float]:
    """The memory is the peak of the largest of it and its children."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != exit_code:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6
