"""The run folder: all the evidence of one command. docs/run-folder.md describes the format."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from droidai.records.accuracy import Reference, Values
from droidai.records.errors import UsageError, os_reason
from droidai.records.evidence import Job, JobRecord, PlannedJob, Process, ProcessStatus, Role
from droidai.records.model import ModelSummary, TensorInfo

FORMAT = 1
_DEFAULT_PARENT = Path("droidai-runs")
_TEXT_FILES = {"events_text": "events.jsonl", "stdout": "stdout.txt", "stderr": "stderr.txt", "logcat": "logcat.txt"}
Command = Literal["run", "ops"]
_Record = TypeVar("_Record")


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    droidai: str
    created: str
    min_accelerated: float
    command: Command = "run"
    jobs: tuple[PlannedJob, ...]


class _Version(Struct):
    format: int


class _StoredProcess(Struct, frozen=True):
    status: ProcessStatus
    output_bytes: tuple[int, ...]


class _StoredJob(Struct, frozen=True):
    job: JobRecord
    processes: dict[Role, _StoredProcess]


class _StoredValues(Struct, frozen=True):
    tensor: TensorInfo
    size: int
    noise: float = 0.0


class _StoredReference(Struct, frozen=True):
    outputs: tuple[_StoredValues, ...]
    problem: str | None
    original_name: str | None
    original_outputs: tuple[_StoredValues, ...]


class DamagedError(UsageError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__("bad_run_folder", f"{path} cannot be read: {reason}.", "Restore the file, or run again.")


def check_unused(path: Path) -> None:
    with writing(path):
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise UsageError("out_exists", f"{path} already holds something.", "Give --out a new or empty folder.")


def reserve(path: Path | None) -> Path:
    with writing(path or _DEFAULT_PARENT):
        path = path or _new_default_path()
        check_unused(path)
        path.mkdir(parents=True, exist_ok=True)
    return path


def check_format(manifest: Path) -> None:
    found = read_json(manifest, _Version).format
    if found != FORMAT:
        message = f"{manifest.parent} has format {found}, and this droidai reads format {FORMAT}."
        raise UsageError("newer_format", message, "Upgrade droidai.")


def log_file(job_id: str, role: Role, stream: str) -> str:
    """Where a process's stdout, stderr or logcat is, relative to the run folder."""
    return f"jobs/{job_id}/{role}/{_TEXT_FILES[stream]}"


def repro_file(job_id: str, name: str) -> str:
    return f"jobs/{job_id}/repro/{name}"


class RunFolder:
    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path = path
        self.manifest = manifest

    @classmethod
    def create(cls, path: Path, manifest: Manifest, models: Mapping[str, ModelSummary]) -> "RunFolder":
        """In a folder that `reserve` made."""
        with writing(path):
            (path / "models").mkdir()
            (path / "jobs").mkdir()
            for key, model in models.items():
                (path / "models" / f"{key}.json").write_bytes(msgspec.json.encode(model))
            write_json(path / "run.json", manifest)
        return cls(path, manifest)

    @classmethod
    def open(cls, path: Path) -> "RunFolder":
        if path.name == "run.json" and path.is_file():
            path = path.parent
        if not (path / "run.json").is_file():
            raise UsageError(
                "bad_run_folder",
                f"{path} is not a run folder: it has no run.json.",
                "Give the folder that `droidai run` named when it ended. For one of `watch`, use `diagnose`.",
            )
        check_format(path / "run.json")
        return cls(path, read_json(path / "run.json", Manifest))

    def save_job(self, job_id: str, job: Job) -> None:
        """A job's folder gets its name last, so it is there whole or not at all."""
        draft = self.path / "jobs" / f".{job_id}.draft"
        with writing(self.path):
            draft.mkdir()
            for role, process in job.processes.items():
                (draft / role).mkdir()
                for attribute, name in _TEXT_FILES.items():
                    (draft / role / name).write_bytes(getattr(process, attribute).encode())
                for index, output in enumerate(process.outputs):
                    (draft / role / f"output-{index}.bin").write_bytes(output)
            for name, content in job.repro.items():
                (draft / "repro").mkdir(exist_ok=True)
                (draft / "repro" / name).write_bytes(content)
            stored = {
                role: _StoredProcess(each.status, tuple(map(len, each.outputs))) for role, each in job.processes.items()
            }
            write_json(draft / "job.json", _StoredJob(job.record, stored))
            draft.rename(self.path / "jobs" / job_id)

    def load_job(self, job_id: str) -> Job | None:
        """None if the job never ended."""
        folder = self._child("jobs", job_id)
        if not folder.is_dir():
            return None
        stored = read_json(folder / "job.json", _StoredJob)
        return Job(stored.job, {role: _load_process(folder / role, each) for role, each in stored.processes.items()})

    def load_model(self, key: str) -> ModelSummary:
        return read_json(self._child("models", f"{key}.json"), ModelSummary)

    def save_reference(self, key: str, reference: Reference) -> None:
        folder = self.path / "models" / key
        with writing(self.path):
            folder.mkdir(exist_ok=True)
            outputs = _save_values(folder, "output", reference.outputs)
            originals = _save_values(folder, "original", reference.original_outputs)
            stored = _StoredReference(outputs, reference.problem, reference.original_name, originals)
            write_json(folder / "reference.json", stored)

    def load_reference(self, key: str) -> Reference:
        folder = self._child("models", key)
        stored = read_json(folder / "reference.json", _StoredReference)
        outputs = _load_values(folder, "output", stored.outputs)
        originals = _load_values(folder, "original", stored.original_outputs)
        return Reference(outputs, stored.problem, stored.original_name, originals)

    def _child(self, parent: str, name: str) -> Path:
        if Path(name).name != name or name == "..":
            raise DamagedError(self.path / "run.json", f"{name!r} points outside the folder")
        return self.path / parent / name


def _new_default_path() -> Path:
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    _DEFAULT_PARENT.mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        path = _DEFAULT_PARENT / (stamp if attempt == 1 else f"{stamp}_{attempt}")
        with contextlib.suppress(FileExistsError):
            path.mkdir()
            break
    return path


def _load_process(folder: Path, stored: _StoredProcess) -> Process:
    texts = {attribute: _read(folder / name).decode(errors="replace") for attribute, name in _TEXT_FILES.items()}
    outputs = (_read_whole(folder / f"output-{index}.bin", size) for index, size in enumerate(stored.output_bytes))
    return Process(status=stored.status, outputs=tuple(outputs), **texts)


def _save_values(folder: Path, stem: str, tensors: Sequence[Values]) -> tuple[_StoredValues, ...]:
    for index, values in enumerate(tensors):
        (folder / f"{stem}-{index}.bin").write_bytes(values.raw)
    return tuple(_StoredValues(values.tensor, len(values.raw), values.noise) for values in tensors)


def _load_values(folder: Path, stem: str, stored: Sequence[_StoredValues]) -> tuple[Values, ...]:
    return tuple(
        Values(each.tensor, _read_whole(folder / f"{stem}-{index}.bin", each.size), each.noise)
        for index, each in enumerate(stored)
    )


def _read_whole(path: Path, size: int) -> bytes:
    content = _read(path)
    if len(content) != size:
        raise DamagedError(path, f"it has {len(content)} bytes, not {size}")
    return content


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DamagedError(path, os_reason(error)) from None


def read_json(path: Path, kind: type[_Record]) -> _Record:
    try:
        return msgspec.json.decode(_read(path), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DamagedError(path, str(error)) from None


def write_json(path: Path, record: Struct) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(
            "cannot_write",
            f"Cannot write the run folder {path}: {os_reason(error)}.",
            "Give --out a folder that is writable and has room.",
        ) from None
