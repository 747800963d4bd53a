"""A run's list of jobs, and the folder that they are written to."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from droidai.delegates.requests import Wish
from droidai.records.evidence import Job, PlannedJob
from droidai.records.phone import Phone
from droidai.records.run_folder import Manifest, RunFolder, reserve
from droidai.workflows.payload import Payload


@dataclass(frozen=True)
class Task:
    id: str
    phone: Phone
    payload: Payload
    wish: Wish

    @property
    def planned(self) -> PlannedJob:
        phone, model = self.phone, self.payload.model
        return PlannedJob(self.id, phone.serial, phone.simulated, model.name, model.file.sha256, self.wish.text)


class Ledger:
    """The manifest names models by hash. It is written apart from the jobs, so that staging need not wait for it."""

    def __init__(self, out: Path | None, tasks: Sequence[Task], min_accelerated: float) -> None:
        self.path = reserve(out)
        self._tasks = tasks
        self._min_accelerated = min_accelerated
        self._folder: RunFolder | None = None
        self._lock = threading.Lock()

    def open(self) -> RunFolder:
        with self._lock:
            if self._folder is None:
                manifest = Manifest(
                    droidai=version("droidai"),
                    created=datetime.now(UTC).isoformat(timespec="seconds"),
                    min_accelerated=self._min_accelerated,
                    jobs=tuple(task.planned for task in self._tasks),
                )
                models = {task.payload.model.file.sha256: task.payload.model.summary for task in self._tasks}
                self._folder = RunFolder.create(self.path, manifest, models)
            return self._folder

    def save(self, task: Task, job: Job) -> None:
        self.open().save_job(task.id, job)
