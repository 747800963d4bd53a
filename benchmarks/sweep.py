"""How long `ops` takes on one virtual phone, from a cold start to the judged matrix."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from benchmarks.goal import Goal

_GOAL_MODELS = 120


def measure(scratch: Path) -> Iterator[Goal]:
    for name, flags in (("NNAPI", ["--delegate", "nnapi"]), ("all 4 accelerators", [])):
        command = [sys.executable, "-m", "droidai", "ops", "--virtual", "snapdragon", *flags, "--json"]
        started = time.perf_counter()
        done = subprocess.run([*command, "--out", scratch / name], capture_output=True, check=True, timeout=600)
        elapsed = time.perf_counter() - started
        cells = msgspec.json.decode(done.stdout)["cells"]
        models = sum(cell["delegate"] == "cpu" and cell["status"] == "taken" for cell in cells)
        if models < _GOAL_MODELS:
            raise RuntimeError(f"only {models} models passed on the CPU")
        yield Goal(f"a sweep of the CPU and {name}, s", elapsed, most=30, detail=f"{models} models, {len(cells)} cells")
