"""`droidai --help` against importing click alone."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.goal import Goal

_ROUNDS = 40


def seconds(*command: str | Path) -> float:
    started = time.perf_counter()
    # No timeout here: waiting with one polls, which would round these short times up.
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def measure(scratch: Path) -> Iterator[Goal]:
    droidai = Path(sys.executable).with_name("droidai")
    pairs = [(seconds(droidai, "--help"), seconds(sys.executable, "-c", "import click")) for _ in range(_ROUNDS)]
    ours, bare = (statistics.median(times) for times in zip(*pairs, strict=True))
    yield Goal("--help / import click", ours / bare, most=1.5, detail=f"{ours * 1e3:.0f} ms / {bare * 1e3:.0f} ms")
