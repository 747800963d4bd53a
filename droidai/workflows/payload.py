"""Gets models, their inputs and libraries ready to be staged."""

import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from droidai.device.staging import Bundle
from droidai.model.inputs import read_inputs, seeded_inputs
from droidai.model.read import Model, read_model
from droidai.records.errors import UsageError, os_reason
from droidai.records.files import HashedFile, printable
from droidai.toolchain.elf import Library


@dataclass(frozen=True)
class Payload:
    model: Model
    weights: Bundle
    inputs: Bundle

    @classmethod
    def prepare(cls, path: Path, inputs_path: Path | None, scratch: Path, full_name: bool = False) -> "Payload":
        model = read_model(path)
        if full_name:
            model = replace(model, name=printable(str(path)))
        tensors = model.summary.inputs
        folder, files = Path(tempfile.mkdtemp(dir=scratch)), {}
        for index, content in enumerate(read_inputs(inputs_path, tensors) if inputs_path else seeded_inputs(tensors)):
            file = folder / f"input-{index}.bin"
            file.write_bytes(content)
            files[file.name] = HashedFile(file)
        return cls(model, Bundle({"model.tflite": model.file}), Bundle(files))

    @property
    def settings(self) -> list[tuple[str, str]]:
        inputs = [("input", self.inputs.path(name)) for name in self.inputs.files]
        return [("model", self.weights.path("model.tflite")), *inputs]


class LibraryBundler:
    """Hashes each library once, however many phones need it."""

    def __init__(self) -> None:
        self._hashed: dict[Path, HashedFile] = {}
        self._lock = threading.Lock()

    def bundle(self, libraries: Sequence[Library]) -> Bundle:
        with self._lock:
            for library in libraries:
                if library.path not in self._hashed:
                    try:
                        self._hashed[library.path] = HashedFile(library.path)
                    except OSError as error:
                        message = f"Cannot read {library.path}: {os_reason(error)}."
                        raise UsageError("bad_library", message, "Check the file.") from None
        return Bundle({library.name: self._hashed[library.path] for library in libraries})
