"""What one compilation is asked to do, and what it makes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from droidai.records.accuracy import Tolerance
from droidai.records.artifact import Compilation, Target


@dataclass(frozen=True, kw_only=True)
class CompileOrder:
    model: Path
    options: Mapping[str, str]  # precision, vtcm_mb, optimization and quantize, where given.
    calibration: Sequence[Path]
    shapes: Mapping[str, tuple[int, ...]]
    tolerance: Tolerance
    sdk: Sequence[Path]
    out: Path
    timeout_s: float

    @property
    def is_onnx(self) -> bool:
        return self.model.suffix.lower() == ".onnx"


@dataclass(frozen=True)
class Product:
    result: Compilation
    log: str
    command: Sequence[str] = ()
    files: Sequence[str] = ()  # In the work folder, with the artifact first. None for a failure.
    target: Target | None = None
    quantised_model: str | None = None
    data_files: Mapping[str, str] = field(default_factory=dict)
