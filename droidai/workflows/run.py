"""Runs models x delegates on every phone of a rack, writing each job to the run folder as it ends."""

import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from droidai.delegates.base import Site, UnavailableError
from droidai.delegates.requests import AUTO, BACKENDS, Wish
from droidai.records.evidence import Job, JobRecord, Obstacle
from droidai.records.phone import Phone
from droidai.records.progress import Progress
from droidai.records.run_folder import RunFolder, check_unused
from droidai.toolchain.runtime import Runtime
from droidai.toolchain.shelf import Shelf
from droidai.workflows.auto import run_best
from droidai.workflows.job import Bench
from droidai.workflows.ledger import Ledger, Task
from droidai.workflows.payload import LibraryBundler, Payload
from droidai.workflows.rack import Rack
from droidai.workflows.visit import Arrival, Visit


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
        paths = list(dict.fromkeys(order.models))
        uses = Counter(path.name for path in paths)
        payloads = [Payload.prepare(path, order.inputs, scratch, full_name=uses[path.name] > 1) for path in paths]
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

        sdks = {slot.name: given_sdk if order.sdk else Shelf(rack.sdks.get(slot.name, ()), "--sdk") for slot in slots}
        matrix = [
            (visit.phone, payload, wish)
            for visit in visits
            for payload in payloads
            for wish in order.wishes(visit.phone, sdks[visit.slot.name])
        ]
        tasks = [Task(f"{number:04}", *cell) for number, cell in enumerate(matrix, 1)]
        ledger, bundler = Ledger(order.out, tasks, order.min_accelerated), LibraryBundler()

        def work_through(visit: Visit) -> None:
            site = Site(visit.phone, visit.abi, runtime, sdks[visit.slot.name])
            bench = visit.session and Bench(visit, visit.session, site, bundler, order.timeout_s, progress)
            for task in (each for each in tasks if each.phone is visit.phone):
                ledger.save(task, _run_task(bench, task) if bench and not visit.error else _not_reached(visit))
            progress.finished(visit.slot.name)

        steps: list[Callable[[], object]] = [ledger.open, *(partial(work_through, visit) for visit in visits)]
        try:
            rack.in_parallel(lambda step: step(), steps)
        except KeyboardInterrupt:
            raise Interrupted(ledger.open()) from None
        return ledger.open()


def _run_task(bench: Bench, task: Task) -> Job:
    if task.wish.text == AUTO:
        return run_best(bench, task)
    request = task.wish.requests[0]
    try:
        launch = BACKENDS[request.family].plan(request, bench.site)
    except UnavailableError as error:
        return bench.not_run(error.obstacle)
    return bench.run(task.payload, request, launch)


def _not_reached(visit: Visit) -> Job:
    obstacle = Obstacle(visit.error.message, visit.error.fix) if visit.error else None
    return Job(JobRecord(visit.phone, obstacle=obstacle))
