"""What droidai and the process that runs models on the host tell each other, through one folder for each order."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from droidai.records.model import ModelSummary, TensorInfo

ORDER_FILE, ANSWER_FILE = "order.json", "answer.json"


class HostOrder(Struct, frozen=True):
    model: bytes  # Paths are bytes, since they need not be valid text.
    input_files: tuple[bytes, ...]
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    quantised: bool
    signature: str | None
    entry: int
    timeout_s: float
    shapes_only: bool  # Gives the shape of every tensor, and no outputs.

    @classmethod
    def of(
        cls, model: Path, summary: ModelSummary, inputs: Sequence[Path], timeout_s: float, shapes_only: bool
    ) -> "HostOrder":
        return cls(
            model=os.fsencode(model),
            input_files=tuple(map(os.fsencode, inputs)),
            inputs=summary.inputs,
            outputs=summary.outputs,
            quantised=any(op.dtype in ("int8", "uint8", "int16") for op in summary.ops),
            signature=summary.signature,
            entry=summary.entry,
            timeout_s=timeout_s,
            shapes_only=shapes_only,
        )


class HostAnswer(Struct, frozen=True):
    output_shapes: tuple[tuple[int, ...], ...] = ()
    output_noise: tuple[float, ...] = ()
    shapes: dict[int, tuple[int, ...]] = {}
    problem: str | None = None

    def save(self, folder: Path) -> None:
        draft = folder / f"{ANSWER_FILE}.draft"
        draft.write_bytes(msgspec.json.encode(self))
        draft.replace(folder / ANSWER_FILE)


def output_file(folder: Path, index: int) -> Path:
    return folder / f"output-{index}.bin"
