"""Asks ONNX Runtime's own process to describe, run, quantise or compile a model."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from droidai.model.arrays import Array
from droidai.records.artifact import CompiledOp
from droidai.records.model import TensorInfo
from droidai.toolchain.vendor_process import Outcome, python_command, run_tool


class OnnxAnswer(Struct, frozen=True):
    problem: str | None = None
    inputs: tuple[TensorInfo, ...] = ()
    outputs: tuple[TensorInfo, ...] = ()
    data_files: tuple[str, ...] = ()
    ops: tuple[CompiledOp, ...] = ()
    partitions: tuple[tuple[int, ...], ...] = ()


@dataclass(frozen=True)
class OnnxReply:
    answer: OnnxAnswer
    outcome: Outcome
    runs: Mapping[str, list[list[Array]]]  # By who computed them: the outputs for each of a few samples.


def ask_onnx(
    action: str, model: Path, folder: Path, timeout_s: float, samples: Sequence[Sequence[Array]] = (), **more: Any
) -> OnnxReply:
    """The worker writes its products into `folder`."""
    with tempfile.TemporaryDirectory(prefix="droidai-") as name:
        exchange = Path(name)
        for number, sample in enumerate(samples):
            np.savez(exchange / f"sample-{number}.npz", *sample)
        (exchange / "order.json").write_bytes(msgspec.json.encode({"samples": len(samples), **more}))
        command = python_command("droidai.toolchain.onnx_worker", action, model.absolute(), exchange)
        outcome = run_tool(command, folder, timeout_s)
        if outcome.exit_code != 0:
            ending = f"gave no answer in {timeout_s:g} s" if outcome.exit_code is None else "crashed"
            return OnnxReply(OnnxAnswer(f"ONNX Runtime {ending}"), outcome, {})
        runs: dict[str, list[list[Array]]] = {}
        for file in sorted(exchange.glob("outputs-*.npz")):
            with np.load(file) as archive:
                runs.setdefault(file.stem.split("-")[1], []).append(
                    [archive[f"arr_{at}"] for at in range(len(archive))]
                )
        return OnnxReply(msgspec.json.decode((exchange / "answer.json").read_bytes(), type=OnnxAnswer), outcome, runs)
