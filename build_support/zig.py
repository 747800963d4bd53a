"""Calls the clang and lld that the ziglang wheel carries."""

import subprocess
import sys
from importlib.resources import files
from pathlib import Path

WARNINGS = ("-Wall", "-Wextra", "-Wshadow", "-Wstrict-prototypes", "-Wvla", "-Werror")
C_FLAGS = ("-std=gnu11", "-O2", "-fPIC", *WARNINGS)
_TIMEOUT_S = 600  # The first call for a target also builds its C library stubs.


def zig(*arguments: str | Path, cwd: Path | None = None) -> None:
    command = [sys.executable, "-m", "ziglang", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=_TIMEOUT_S, check=False)
    if done.returncode:
        raise RuntimeError(f"The native build failed: {' '.join(command)}\n{done.stdout}{done.stderr}")


def compiler_headers() -> str:
    """The folder of stdint.h and the other headers that belong to the compiler, not to a C library."""
    return str(files("ziglang") / "lib" / "include")


def linux_cc(machine: str, output: Path, *arguments: str | Path) -> None:
    """Compile and link for Linux, against a glibc as old as the TFLite wheel's."""
    output.parent.mkdir(parents=True, exist_ok=True)
    zig("cc", "-target", f"{machine}-linux-gnu.2.27", *C_FLAGS, "-s", "-o", output, *arguments)
