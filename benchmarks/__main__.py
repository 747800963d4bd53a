"""Runs the named benchmarks, or all of them. Exits 1 if a goal is missed."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

NAMES = ("startup", "traffic", "staging", "timing", "diagnosis")


def main() -> int:
    missed = False
    for name in sys.argv[1:] or NAMES:
        if name not in NAMES:
            sys.exit(f"Choose from {', '.join(NAMES)}.")
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["DROIDAI_CACHE_DIR"] = f"{scratch}/cache"
            for goal in importlib.import_module(f"benchmarks.{name}").measure(Path(scratch)):
                print(goal, flush=True)
                missed |= not goal.met
    return int(missed)


sys.exit(main())
