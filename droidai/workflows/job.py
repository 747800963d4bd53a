"""What one job runs, in order: a trial, and then either its timing or a look at why its output is wrong."""

import dataclasses

from droidai.delegates.requests import AUTO
from droidai.judge.outputs import differs_from_cpu
from droidai.records.evidence import Job
from droidai.workflows.auto import best_trial
from droidai.workflows.bench import Bench
from droidai.workflows.bisect import bisect
from droidai.workflows.dossier import Dossier
from droidai.workflows.measure import measure
from droidai.workflows.rig import Rig
from droidai.workflows.task import Method, Task
from droidai.workflows.trial import run_trial


def run_job(bench: Bench, task: Task) -> Job:
    trial = best_trial(bench, task) if task.wish.text == AUTO else run_trial(bench, task, task.wish.requests[0])
    if trial.rig:
        _follow_up(trial.rig, trial.dossier, task.method)
    return trial.dossier.finish()


def _follow_up(rig: Rig, dossier: Dossier, method: Method) -> None:
    result = dossier.trial_result
    if method.processes and dossier.processes["timed"].succeeded and not differs_from_cpu(result.output):
        with dossier.noting_obstacles():
            measure(rig, dossier, method)
        result = dossier.judged() if dossier.record.deviant else result
    if differs_from_cpu(result.output):
        with dossier.noting_obstacles():
            _retry_in_fp32(rig, dossier)
            if method.bisect:
                bisect(rig, dossier, result)


def _retry_in_fp32(rig: Rig, dossier: Dossier) -> None:
    options = rig.launch.to_fp32
    if options is None or not any(op.dtype == "float32" for op in rig.payload.model.summary.ops):
        return
    if not options:
        dossier.note(always_fp16=True)
        return
    request = dataclasses.replace(rig.request, options={**rig.request.options, **options})
    precise = Rig(rig.bench, rig.payload, request, rig.payload.plan(request, rig.bench.site))
    rig.bench.doing(f"trying {rig.title} in fp32")
    dossier.processes["fp32"] = precise.run(precise.on_accelerator, probe=1)
