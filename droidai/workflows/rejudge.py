"""Judges a run folder. `run` and `report` both end here, so they cannot disagree."""

from functools import cache

from msgspec.structs import replace

from droidai.judge.verdict import judge
from droidai.records.accuracy import Tolerance
from droidai.records.evidence import Job, JobRecord, Obstacle, PlannedJob
from droidai.records.model import ModelSummary
from droidai.records.phone import Phone
from droidai.records.results import Result
from droidai.records.run_folder import DamagedError, RunFolder

_NO_MODEL = ModelSummary((), (), (), (), fp16_weights=False, sparse_weights=False)


def judge_folder(folder: RunFolder, tolerance: Tolerance | None = None) -> tuple[Result, ...]:
    load_model, load_reference = cache(folder.load_model), cache(folder.load_reference)

    def judge_one(planned: PlannedJob) -> Result:
        planned = replace(planned, tolerance=tolerance or planned.tolerance)
        try:
            job = folder.load_job(planned.id)
            reference = (
                load_reference(planned.workload) if planned.workload and job and "timed" in job.processes else None
            )
            return judge(planned, load_model(planned.workload_key), job, reference)
        except DamagedError as error:
            record = JobRecord(Phone(planned.serial, planned.simulated), obstacle=Obstacle(error.message, error.fix))
            return judge(planned, _NO_MODEL, Job(record))

    return tuple(map(judge_one, folder.manifest.jobs))
