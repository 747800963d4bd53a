"""The run folder: all the evidence of one command. docs/run-folder.md describes the format."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from droidai.records.errors import UsageError, os_reason
from droidai.records.evidence import Job, JobRecord, PlannedJob, Process, ProcessStatus, Role
from droidai.records.model import ModelSummary

FORMAT = 1
_DEFAULT_PARENT = Path("droidai-runs")
_TEXT_FILES = {"events_text": "events.jsonl", "stdout": "stdout.txt", "stderr": "stderr.txt", "logcat": "logcat.txt"}
_Record = TypeVar("_Record")


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    droidai: str
    created: str
    min_accelerated: float
    jobs: tuple[PlannedJob, ...]


class _Version(Struct):
    format: int


class _StoredProcess(Struct, frozen=True):
    status: ProcessStatus
    output_bytes: tuple[int, ...]


class _StoredJob(Struct, frozen=True):
    job: JobRecord
    processes: dict[Role, _StoredProcess]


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
            for sha256, model in models.items():
                (path / "models" / f"{sha256}.json").write_bytes(msgspec.json.encode(model))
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

    def load_model(self, sha256: str) -> ModelSummary:
        return read_json(self._child("models", f"{sha256}.json"), ModelSummary)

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
    outputs = tuple(_read(folder / f"output-{index}.bin") for index in range(len(stored.output_bytes)))
    for index, (output, size) in enumerate(zip(outputs, stored.output_bytes, strict=True)):
        if len(output) != size:
            raise DamagedError(folder / f"output-{index}.bin", f"it has {len(output)} bytes, not {size}")
    return Process(status=stored.status, outputs=outputs, **texts)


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
