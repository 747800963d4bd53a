"""Helpers that several test modules share."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import droidai
from droidai.formats.base import InputSpec
from droidai.formats.reference import ReferenceRunner
from droidai.formats.registry import load_workloads

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "fixtures"
HOSTILE = "</script><img src=x onerror=alert(1)> ]]> &amp; | `a` *b* [c](http://d) @e \x01\n# f"
DROIDAI = [sys.executable, "-m", "droidai"]


def thorough(*values):
    """One more case of a kind that a slow test already has, which only --thorough runs."""
    return pytest.param(*values, marks=pytest.mark.thorough)


def shared(relative):
    """Real models and device dumps that are kept beside the checkout, not in it."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is not here")
    return path


def cli(*arguments, env=None):
    done = subprocess.run(
        [*DROIDAI, *map(os.fspath, arguments)],
        capture_output=True,
        text=True,
        timeout=200,
        env={**os.environ, **(env or {})},
        check=False,
    )
    assert "Traceback" not in done.stderr
    assert "bug in droidai" not in done.stderr
    return done


def cli_json(*arguments, env=None):
    done = cli(*arguments, "--json", env=env)
    return done.returncode, json.loads(done.stdout)


def wait_until(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def processes_mentioning(text):
    """Command lines of the live processes that have this text in their arguments or environment."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            command = (process / "cmdline").read_bytes()
            if os.fsencode(text) in command + (process / "environ").read_bytes():
                found.append(command.replace(b"\0", b" ").decode(errors="replace"))
        except OSError:
            continue
    return found


def phone_root(pool, name):
    serial = next(serial for serial, each in pool.names.items() if each == name)
    return Path(serial.removeprefix("localfilesystem:")).parent


def judged_after_edit(folder, file, change):
    """The first job, had one of its processes printed otherwise. Its stored sizes would give the edit away."""
    job, (role, _) = folder / "jobs/0001", file.split("/")
    (job / file).write_text(change((job / file).read_text()))
    stored = json.loads((job / "job.json").read_text())
    stored["processes"][role]["text_bytes"] = []
    (job / "job.json").write_text(json.dumps(stored))
    return droidai.report(folder).results[0]


def reasons(result):
    """The op types on the CPU, by reason."""
    grouped = {}
    for op in result.ops:
        if op.reason:
            grouped.setdefault(op.reason, set()).add(op.type)
    return grouped


def findings_text(result):
    return " ".join(f"{finding.meaning or ''} {finding.evidence} {finding.advice or ''}" for finding in result.findings)


def nnapi_profile(level=31, api_level=34, extra="", driver="mtk-neuron", phone=""):
    return (
        f'soc = "MT6893"\napi_level = {api_level}\n[phone]\n{phone}\n'
        f'[nnapi]\ndriver = "{driver}"\nfeature_level = {level}\n{extra}\n'
    )


def workload_of(model, scratch):
    (workload,) = load_workloads([model], InputSpec(), ReferenceRunner(scratch, 60))
    return workload


def skip_without_fp16():
    """Stand-ins compute in fp16 only where this computer's CPU can."""
    if not {"avx2", "asimdhp"} & set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip("this CPU has no fp16 kernels")


def shell(link, command):
    """As another user of the phone would, with no lease."""
    with link.open(f"shell,v2,raw:{command}", "testing") as connection:
        while (header := connection.receive(5))[0] != 3:
            connection.receive(int.from_bytes(header[1:], "little"))


@contextlib.contextmanager
def started(*arguments, env=None):
    command, quiet = [*DROIDAI, *map(os.fspath, arguments)], subprocess.DEVNULL
    with subprocess.Popen(command, stdout=quiet, stderr=quiet, env={**os.environ, **(env or {})}) as process:
        try:
            yield process
        finally:
            process.kill()


def flags_for(pool):
    return [f"--adb={pool.server.address}", *(f"--runtime={path}" for path in pool.runtime)]
