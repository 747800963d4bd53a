"""The run folder: all the evidence of one command. docs/run-folder.md describes the format."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from droidai.records.accuracy import Reference
from droidai.records.errors import UsageError
from droidai.records.evidence import Job, JobRecord, PlannedJob, Role
from droidai.records.gate import SuiteRecord
from droidai.records.model import ModelSummary
from droidai.records.repair import RepairRecord
from droidai.records.results import DEFAULT_MIN_ACCELERATED, Result
from droidai.records.storage import DamagedError, read_json, write_json, write_whole, writing_folder
from droidai.records.stored_tensors import (
    TEXT_FILES,
    StoredProcess,
    load_process,
    load_reference,
    save_process,
    save_reference,
)

FORMAT = 1
_DEFAULT_PARENT = Path("droidai-runs")
Command = Literal["run", "doctor", "ops", "ci", "fix", "tune"]
# The first release stored the folders of `doctor` as those of `run`. The hashes of its two models tell them apart.
_FIRST_DOCTOR_MODELS = {
    ("tiny-float32.tflite", "3a4573ff3b823aee7b02cc3c619d3c1194e5b500ea0c21caea2697a7b2feafd5"),
    ("tiny-int8.tflite", "d8478fad6cbafc6f77e14d5f945f177b95016c41929149e4db683aff175160dc"),
}


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    droidai: str
    created: str
    min_accelerated: float
    command: Command = "run"
    suite: SuiteRecord | None = None
    jobs: tuple[PlannedJob, ...]


class _Version(Struct):
    format: int


class _StoredJob(Struct, frozen=True):
    job: JobRecord
    processes: dict[Role, StoredProcess]
    planned: PlannedJob | None = None  # A copy, for when the manifest is damaged.


class _Baseline(Struct, frozen=True):
    results: tuple[Result, ...]


def check_unused(path: Path, fix: str = "Give --out a new or empty folder.") -> None:
    with writing_folder(path):
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise UsageError("out_exists", f"{path} already holds something.", fix)


def reserve(path: Path | None) -> Path:
    with writing_folder(path or _DEFAULT_PARENT):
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
    return f"jobs/{job_id}/{role}/{TEXT_FILES[stream]}"


def repro_file(job_id: str, name: str) -> str:
    return f"jobs/{job_id}/repro/{name}"


class RunFolder:
    def __init__(self, path: Path, manifest: Manifest, damage: str | None = None) -> None:
        self.path = path
        self.manifest = manifest
        self.damage = damage  # Why the manifest had to be pieced together.

    @classmethod
    def create(cls, path: Path, manifest: Manifest, models: Mapping[str, ModelSummary]) -> "RunFolder":
        """Write the manifest and the models, in a folder that `reserve` made or that is being resumed."""
        with writing_folder(path):
            (path / "models").mkdir(exist_ok=True)
            (path / "jobs").mkdir(exist_ok=True)
            for key, model in models.items():
                write_whole(path / "models" / f"{key}.json", msgspec.json.encode(model))
            write_json(path / "run.json", manifest)
        return cls(path, manifest)

    @classmethod
    def open(cls, path: Path) -> "RunFolder":
        if path.name == "run.json" and path.is_file():
            path = path.parent
        try:
            check_format(path / "run.json")
            manifest = read_json(path / "run.json", Manifest)
            models = {(job.model_name, job.model_sha256) for job in manifest.jobs}
            if manifest.command == "run" and models == _FIRST_DOCTOR_MODELS:
                manifest = msgspec.structs.replace(manifest, command="doctor")
            return cls(path, manifest)
        except DamagedError as error:
            if jobs := tuple(_intact_plans(path)):
                stand_in = Manifest(droidai="", created="", min_accelerated=DEFAULT_MIN_ACCELERATED, jobs=jobs)
                return cls(path, stand_in, error.message)
            if (path / "run.json").is_file():
                raise
        fix = "Give the folder that `run` or `ci` named when it ended. For one of `watch`, use `diagnose`."
        raise UsageError("bad_run_folder", f"{path} is not a run folder: it has no run.json.", fix)

    def save_job(self, planned: PlannedJob, job: Job) -> None:
        """A job's folder gets its name last, so it is there whole or not at all."""
        draft = self.path / "jobs" / f".{planned.id}.draft"
        with writing_folder(self.path):
            draft.mkdir()
            stored = {role: save_process(draft / role, process) for role, process in job.processes.items()}
            for name, content in job.repro.items():
                (draft / "repro").mkdir(exist_ok=True)
                (draft / "repro" / name).write_bytes(content)
            (draft / "job.json").write_bytes(msgspec.json.encode(_StoredJob(job.record, stored, planned)))
            draft.rename(self.path / "jobs" / planned.id)

    def keep_only(self, job_ids: Collection[str]) -> None:
        with writing_folder(self.path):
            for folder in (self.path / "jobs").iterdir():
                if folder.name not in job_ids and folder.is_dir():
                    shutil.rmtree(folder)

    def copy_from(self, other: "RunFolder") -> None:
        """Copy another folder's jobs, and those of its models that this one lacks."""
        with writing_folder(self.path):
            for planned in other.manifest.jobs:
                key = planned.workload_key
                for parent, name in (("jobs", planned.id), ("models", key), ("models", f"{key}.json")):
                    source, target = other._child(parent, name), self._child(parent, name)
                    if source.exists() and not target.exists():
                        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target)

    def save_baseline(self, results: Sequence[Result]) -> None:
        with writing_folder(self.path):
            write_whole(self.path / "baseline.json", msgspec.json.encode(_Baseline(tuple(results))))

    def load_baseline(self) -> tuple[Result, ...]:
        return read_json(self.path / "baseline.json", _Baseline).results

    def save_repair(self, record: RepairRecord) -> None:
        with writing_folder(self.path):
            write_json(self.path / "repair.json", record)

    def load_repair(self) -> RepairRecord:
        check_format(self.path / "repair.json")
        return read_json(self.path / "repair.json", RepairRecord)

    def load_job(self, job_id: str, skip: Collection[Role] = ()) -> Job | None:
        """Return a job's evidence, or None if it never ended. A process in `skip` is left out if it ended well."""
        folder = f"{self.path}/jobs/{self._checked(job_id)}"  # Joining a Path takes as long as a read.
        if not os.path.isdir(folder):  # noqa: PTH112
            return None
        stored = read_json(f"{folder}/job.json", _StoredJob)
        processes = {
            role: load_process(f"{folder}/{role}", each)
            for role, each in stored.processes.items()
            if role not in skip or each.status.exit_code != 0
        }
        return Job(stored.job, processes)

    def load_model(self, key: str) -> ModelSummary:
        return read_json(self._child("models", f"{key}.json"), ModelSummary)

    def save_reference(self, key: str, reference: Reference) -> None:
        with writing_folder(self.path):
            save_reference(self.path / "models" / key, reference)

    def load_reference(self, key: str) -> Reference:
        return load_reference(self._child("models", key))

    def _child(self, parent: str, name: str) -> Path:
        return self.path / parent / self._checked(name)

    def _checked(self, name: str) -> str:
        if os.path.basename(name) != name or name in (".", ".."):  # noqa: PTH119
            raise DamagedError(self.path / "run.json", f"{name!r} points outside the folder")
        return name


def _new_default_path() -> Path:
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    _DEFAULT_PARENT.mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        path = _DEFAULT_PARENT / (stamp if attempt == 1 else f"{stamp}_{attempt}")
        with contextlib.suppress(FileExistsError):
            path.mkdir()
            break
    return path


def _intact_plans(path: Path) -> Iterator[PlannedJob]:
    for file in sorted(path.glob("jobs/[!.]*/job.json")):
        with contextlib.suppress(DamagedError):
            if planned := read_json(file, _StoredJob).planned:
                yield planned
