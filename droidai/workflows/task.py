"""What one job is to do."""

from collections.abc import Iterable
from dataclasses import dataclass

from droidai.delegates.requests import AUTO, Wish
from droidai.records.evidence import PlannedJob
from droidai.records.gate import Terms
from droidai.workflows.payload import Payload

DEFAULT_PROCESSES = 6
DEFAULT_COOL_DOWN_S = 120.0


@dataclass(frozen=True, kw_only=True)
class Method:
    processes: int = DEFAULT_PROCESSES  # With 0 there is only the trial, whose timing is rough.
    cool_down_s: float = DEFAULT_COOL_DOWN_S
    big_cores: bool = False
    sustained_s: float = 0.0
    bisect: bool = False


@dataclass(frozen=True)
class Task:
    id: str
    serial: str
    simulated: bool
    payload: Payload
    wish: Wish
    method: Method
    terms: Terms | None = None  # From a suite.

    @property
    def planned(self) -> PlannedJob:
        payload = self.payload
        return PlannedJob(
            id=self.id,
            serial=self.serial,
            simulated=self.simulated,
            model_name=payload.model.name,
            model_sha256=payload.model.file.sha256,
            requested=self.wish.text,
            workload=payload.key,
            tolerance=payload.tolerance,
            terms=self.terms,
        )


def needs_listing(tasks: Iterable[Task]) -> bool:
    asking = (task for task in tasks if not (task.payload.artifacts and task.wish.text == AUTO))
    return any(request.family in ("nnapi", "neuron") for task in asking for request in task.wish.requests)
