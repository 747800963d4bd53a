"""`--delegate auto`: tries what the phone offers, in order, until one accelerator runs the whole model rightly."""

from msgspec.structs import replace

from droidai.delegates.base import Launch, Request, Site, UnavailableError, on_cpu_instead
from droidai.delegates.requests import AUTO, BACKENDS
from droidai.judge.verdict import judge
from droidai.records.evidence import Job
from droidai.records.results import Candidate, Result
from droidai.workflows.job import Bench
from droidai.workflows.ledger import Task

_VERDICT_RANK = {"accelerated": 3, "partial": 2, "cpu_fallback": 1}


def run_best(bench: Bench, task: Task) -> Job:
    payload, requests = task.payload, task.wish.requests
    outcomes: dict[str, str] = {}
    tried: dict[str, tuple[Job, Result]] = {}
    for request in requests:
        if any(_is_ideal(result) for _, result in tried.values()):
            outcomes[request.text] = "Not tried, as an earlier one took the whole model."
            continue
        try:
            launch = _offered(request, bench.site)
        except UnavailableError as error:
            outcomes[request.text] = error.obstacle.message
            continue
        job = bench.run(payload, request, launch)
        if bench.visit.error:
            return job
        result = judge(task.planned, payload.model.summary, job)
        tried[request.text] = job, result
        outcomes[request.text] = _outcome(result)

    chosen = max(tried, key=lambda text: _merit(tried[text][1]), default=None)
    if chosen:
        job, pushed = tried[chosen][0], sum(each.record.pushed_bytes for each, _ in tried.values())
    else:
        job = bench.run(payload, requests[0], on_cpu_instead(AUTO, "The phone offers no accelerator to try."))
        pushed = job.record.pushed_bytes
    candidates = tuple(Candidate(text, text == chosen, outcome) for text, outcome in outcomes.items())
    return Job(replace(job.record, candidates=candidates, pushed_bytes=pushed), job.processes)


def _offered(request: Request, site: Site) -> Launch:
    if request.family == "nnapi" and not site.phone.nnapi_drivers:
        raise UnavailableError("NNAPI has no accelerator on this phone.", "")
    if request.family == "gpu" and not site.phone.has_gpu_driver:
        raise UnavailableError("The phone has neither OpenCL nor OpenGL ES.", "")
    launch = BACKENDS[request.family].plan(request, site)
    if launch.route.absent:
        raise UnavailableError(launch.route.absent, "")
    return launch


def _is_ideal(result: Result) -> bool:
    return result.verdict == "accelerated" and result.output.status != "wrong"


def _merit(result: Result) -> tuple[int, float, bool]:
    rank = 0 if result.output.status == "wrong" else _VERDICT_RANK.get(result.verdict, 0)
    return rank, result.accelerated_share or 0, result.verdict != "unknown"


def _outcome(result: Result) -> str:
    causes = f" ({', '.join(result.causes)})" if result.causes else ""
    if result.output.status == "wrong":
        return "Its output was wrong."
    if result.verdict == "unknown":
        return result.findings[0].evidence if result.findings else "The evidence did not settle it."
    if result.verdict == "failed":
        return f"It failed{causes}."
    return f"It took {result.accelerated_share or 0:.0%} of the compute{causes}."
