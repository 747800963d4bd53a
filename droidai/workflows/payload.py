"""A model with its inputs and its reference outputs, ready to be staged."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from droidai.device.staging import Bundle
from droidai.model.read import Model
from droidai.model.summary import input_tensors
from droidai.records.accuracy import Reference, Tolerance
from droidai.records.files import HashedFile

_MODEL = "model.tflite"


def write_inputs(contents: Sequence[bytes], scratch: Path) -> list[Path]:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    paths = [folder / f"input-{index}.bin" for index in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    return paths


@dataclass(frozen=True, eq=False)
class Payload:
    model: Model  # Its summary is for this signature and these shapes.
    input_paths: Sequence[Path]
    reference: Callable[[], Reference] = Reference  # Waits for the host.
    tolerance: Tolerance = Tolerance()
    original: HashedFile | None = None

    @cached_property
    def weights(self) -> Bundle:
        return Bundle({_MODEL: self.model.file})

    @cached_property
    def inputs(self) -> Bundle:
        return Bundle({path.name: HashedFile(path) for path in self.input_paths})

    @property
    def title(self) -> str:
        signature = self.model.summary.signature
        return self.model.name if signature is None else f"{self.model.name} [{signature}]"

    @cached_property
    def key(self) -> str:
        """Equal for two payloads only if they ask the same question."""
        summary = self.model.summary
        files = [self.model.file, *self.inputs.files.values(), *filter(None, [self.original])]
        identity = [summary.signature, [tensor.shape for tensor in summary.inputs], [file.sha256 for file in files]]
        return hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:32]

    @property
    def settings(self) -> list[tuple[str, str]]:
        summary = self.model.summary
        settings = [("model", self.weights.path(_MODEL))]
        settings += [("input", self.inputs.path(name)) for name in self.inputs.files]
        for wanted, stored in zip(summary.inputs, input_tensors(self.model.graph, summary), strict=True):
            settings.append(("shape", "" if wanted.shape == stored.shape else ",".join(map(str, wanted.shape))))
        if summary.signature is not None:
            settings.append(("signature", summary.signature))
            settings += [("input_name", tensor.alias) for tensor in summary.inputs]
            settings += [("output_name", tensor.alias) for tensor in summary.outputs]
        return settings
