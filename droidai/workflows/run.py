"""Runs models x delegates on every phone of a rack, writing each job to the run folder as it ends."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from droidai.delegates.base import Site, UnavailableError
from droidai.delegates.requests import AUTO, BACKENDS, Wish
from droidai.records.evidence import Job, JobRecord, Obstacle, PlannedJob
from droidai.records.phone import Phone
from droidai.records.progress import Progress
from droidai.records.run_folder import Manifest, RunFolder, check_unused, now
from droidai.toolchain.runtime import Runtime
from droidai.toolchain.shelf import Shelf
from droidai.workflows.auto import run_best
from droidai.workflows.job import Bench
from droidai.workflows.payload import LibraryBundler, Payload
from droidai.workflows.rack import Rack
from droidai.workflows.visit import Arrival, Visit

_Task = tuple[PlannedJob, Payload, Wish]


@dataclass(frozen=True, kw_only=True)
class Order:
    models: Sequence[Path]
    wishes: Callable[[Phone, Shelf], Sequence[Wish]]
    list_nnapi: bool
    serials: Sequence[str]
    runtime: Sequence[Path]
    sdk: Sequence[Path]
    soc: str | None
    inputs: Path | None
    out: Path | None
    timeout_s: float
    min_accelerated: float


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. The folder holds the jobs that had ended."""

    def __init__(self, folder: RunFolder) -> None:
        super().__init__()
        self.folder = folder


def collect(order: Order, open_rack: AbstractContextManager[Rack], progress: Progress) -> RunFolder:
    with ExitStack() as cleanup:
        # Everything that the user gave is checked before a phone is touched.
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="droidai-")))
        payloads = [Payload.prepare(path, order.inputs, scratch) for path in dict.fromkeys(order.models)]
        given_sdk, runtime = Shelf(order.sdk, "--sdk"), Runtime(order.runtime, progress)
        if order.out:
            check_unused(order.out)

        rack = cleanup.enter_context(open_rack)
        slots = rack.select(order.serials)
        runtime = runtime if order.runtime else Runtime(rack.runtime, progress)
        if any(slot.link.phone.state == "device" for slot in slots):
            runtime.fetch_core()
        arrival = Arrival(
            cleanup, progress, rack.simulated, order.soc, order.list_nnapi, lambda abi: bool(runtime.core(abi))
        )
        visits = rack.in_parallel(arrival.visit, slots)

        sdks = [given_sdk if order.sdk else Shelf(rack.sdks.get(slot.name, ()), "--sdk") for slot in slots]
        tasks = _plan(
            visits, payloads, [order.wishes(visit.phone, sdk) for visit, sdk in zip(visits, sdks, strict=True)]
        )
        manifest = Manifest(
            droidai=version("droidai"),
            created=now(),
            min_accelerated=order.min_accelerated,
            jobs=tuple(planned for of_phone in tasks for planned, _, _ in of_phone),
        )
        folder = RunFolder.create(order.out, manifest, (payload.model.summary for payload in payloads))
        bundler = LibraryBundler()

        def work_through(index: int) -> None:
            visit = visits[index]
            site = Site(visit.phone, visit.abi, runtime, sdks[index])
            bench = visit.session and Bench(visit, visit.session, site, bundler, order.timeout_s, progress)
            for task in tasks[index]:
                folder.save_job(
                    task[0].id, _run_task(bench, task) if bench and not visit.error else _not_reached(visit)
                )
            progress.finished(visit.slot.name)

        try:
            rack.in_parallel(work_through, range(len(visits)))
        except KeyboardInterrupt:
            raise Interrupted(folder) from None
        return folder


def _plan(visits: Sequence[Visit], payloads: Sequence[Payload], wishes: Sequence[Sequence[Wish]]) -> list[list[_Task]]:
    tasks: list[list[_Task]] = [[] for _ in visits]
    count = 0
    for visit, of_phone, wanted in zip(visits, tasks, wishes, strict=True):
        for payload in payloads:
            for wish in wanted:
                count += 1
                model, phone = payload.model, visit.phone
                planned = PlannedJob(
                    f"{count:04}", phone.serial, phone.simulated, model.name, model.file.sha256, wish.text
                )
                of_phone.append((planned, payload, wish))
    return tasks


def _run_task(bench: Bench, task: _Task) -> Job:
    planned, payload, wish = task
    if wish.text == AUTO:
        return run_best(bench, planned, payload, wish.requests)
    request = wish.requests[0]
    try:
        launch = BACKENDS[request.family].plan(request, bench.site)
    except UnavailableError as error:
        return bench.not_run(error.obstacle)
    return bench.run(payload, request, launch)


def _not_reached(visit: Visit) -> Job:
    obstacle = Obstacle(visit.error.message, visit.error.fix) if visit.error else None
    return Job(JobRecord(visit.phone, obstacle=obstacle))
