"""Staging a 500 MB model against `adb push` of the same file to the same virtual phone."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.goal import Goal
from droidai.device.adb import AdbServer, Link, adb_program
from droidai.device.session import Session, remove_files
from droidai.device.shell import HOME
from droidai.model.build import ModelBuilder
from droidai.model.schema import schema
from droidai.records.progress import Progress
from droidai.virtual.rack import virtual_rack
from droidai.virtual.requirements import ABI
from droidai.workflows.payload import Payload

_ROUNDS = 7
_WEIGHTS = (12_500, 10_000)  # 500 MB of float32.
_TIMEOUT_S = 600


def _write_large_model(path: Path) -> None:
    model = ModelBuilder()
    graph = model.main
    weights = graph.tensor(_WEIGHTS)
    graph.subgraph.tensors[weights].buffer = model.add_buffer(os.urandom(4 * _WEIGHTS[0] * _WEIGHTS[1]))
    sources, result = [graph.input([1, _WEIGHTS[1]]), weights, -1], graph.tensor([1, _WEIGHTS[0]])
    graph.output(graph.op("FULLY_CONNECTED", sources, [result], schema.FullyConnectedOptionsT()))
    path.write_bytes(model.to_bytes())


def _stage(model: Path, socket: Path) -> None:
    """In a process of its own, so that its peak memory is staging's alone."""
    server = AdbServer(socket)
    with Session(Link(server, server.attached()[0]), "phone", ABI, Progress()) as session:
        started = time.perf_counter()
        payload = Payload.prepare(model, None, model.parent)
        read = time.perf_counter()
        if session.stage([payload.weights]) < model.stat().st_size:
            raise RuntimeError("the model was on the phone already")
        ended = time.perf_counter()
    peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(read - started, ended - read, int(peak_kb) / 1000)


def measure(scratch: Path) -> Iterator[Goal]:
    model = scratch / "large.tflite"
    _write_large_model(model)
    rounds = []
    with virtual_rack(["snapdragon"]) as rack:
        link, socket = rack.select([])[0].link, str(rack.server.address)
        push = [str(adb_program()), "-L", f"localfilesystem:{socket}", "push", str(model), f"{HOME}/plain.tflite"]
        stage = [sys.executable, "-m", "benchmarks.staging", str(model), socket]
        for _ in range(_ROUNDS):
            started = time.perf_counter()
            subprocess.run(push, capture_output=True, check=True, timeout=_TIMEOUT_S)
            push_s = time.perf_counter() - started
            remove_files(link)
            ours = subprocess.run(stage, stdout=subprocess.PIPE, check=True, timeout=_TIMEOUT_S).stdout.split()
            remove_files(link)
            rounds.append((push_s, *map(float, ours)))
    push_s, read_s, send_s, _ = (statistics.median(column) for column in zip(*rounds, strict=True))
    detail = f"adb push {push_s:.2f} s; reading and hashing {read_s:.2f} s, sending {send_s:.2f} s"
    yield Goal("staging speed / adb push", push_s / (read_s + send_s), least=0.8, detail=detail)
    yield Goal("peak host memory while staging, MB", max(each[3] for each in rounds), most=200)


if __name__ == "__main__":
    _stage(Path(sys.argv[1]), Path(sys.argv[2]))
