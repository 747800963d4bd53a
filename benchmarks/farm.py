"""A suite on 32 virtual phones behind two adb servers, against the same suite on one."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import droidai
from benchmarks.goal import Goal
from benchmarks.process import seconds_and_megabytes
from droidai.formats.tflite.samples import tiny_model
from droidai.virtual.pool import virtual_pool

_COMPILATIONS = 4  # In one job of a suite, once a slow compile has made the other processes share a cache.
_DRIVER_S = 60
_PROFILE = (
    f'soc = "SM8450"\n[nnapi]\ndriver = "npu"\nfeature_level = 30\ncompile_ms = {_DRIVER_S * 1000 // _COMPILATIONS}\n'
)


def _run(scratch: Path, hosts: int, phones_per_host: int) -> tuple[float, float]:
    with ExitStack() as cleanup:
        racks = []
        for host in range(hosts):
            profiles = [scratch / f"phone-{hosts}-{host}-{number}.toml" for number in range(phones_per_host)]
            for profile in profiles:
                profile.write_text(_PROFILE)
            racks.append(cleanup.enter_context(virtual_pool(list(map(str, profiles)))))
        flags = [f"--adb={pool.server.address}" for pool in racks] + [f"--runtime={racks[0].runtime[0]}"]
        out = scratch / f"out-{hosts}"
        measured = seconds_and_megabytes(
            sys.executable, "-m", "droidai", "ci", scratch / "suite.toml", *flags, "--out", out
        )
    if len(droidai.report(out).results) != hosts * phones_per_host:
        raise RuntimeError("a phone did not run")
    return measured


def measure(scratch: Path) -> Iterator[Goal]:
    (scratch / "tiny.tflite").write_bytes(tiny_model("float32"))
    (scratch / "suite.toml").write_text('[[models]]\npath = "tiny.tflite"\ndelegates = "nnapi"\n')
    (one_s, _), (many_s, megabytes) = _run(scratch, 1, 1), _run(scratch, 2, 16)
    if not _DRIVER_S <= one_s <= _DRIVER_S * 1.2:
        raise RuntimeError(f"one job took {one_s:.0f} s, so it no longer compiles {_COMPILATIONS} times")
    yield Goal("32 phones / one phone", many_s / one_s, most=1.5, detail=f"{many_s:.1f} s / {one_s:.1f} s")
    yield Goal("the controller's peak memory, MB", megabytes, most=300)
