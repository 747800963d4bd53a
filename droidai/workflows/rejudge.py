"""Judges a run folder. `run` and `report` both end here, so they cannot disagree."""

from functools import cache

from droidai.judge.verdict import judge
from droidai.records.evidence import Job, JobRecord, Obstacle, PlannedJob
from droidai.records.model import ModelSummary
from droidai.records.phone import Phone
from droidai.records.results import Result
from droidai.records.run_folder import DamagedError, RunFolder

_NO_MODEL = ModelSummary((), (), (), (), fp16_weights=False, sparse_weights=False)


def judge_folder(folder: RunFolder) -> tuple[Result, ...]:
    load_model = cache(folder.load_model)

    def judge_one(planned: PlannedJob) -> Result:
        try:
            return judge(planned, load_model(planned.model_sha256), folder.load_job(planned.id))
        except DamagedError as error:
            record = JobRecord(Phone(planned.serial, planned.simulated), obstacle=Obstacle(error.message, error.fix))
            return judge(planned, _NO_MODEL, Job(record))

    return tuple(map(judge_one, folder.manifest.jobs))
