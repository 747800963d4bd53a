"""Runs models x delegates on every phone of a rack, writing each job to the run folder as it ends."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from droidai.delegates.base import Site
from droidai.delegates.requests import Wish
from droidai.model.host import Host
from droidai.records.evidence import Job, JobRecord, Obstacle
from droidai.records.phone import Phone
from droidai.records.progress import Progress
from droidai.records.results import DEFAULT_MIN_ACCELERATED
from droidai.records.run_folder import Command, RunFolder, check_unused
from droidai.toolchain.runtime import Runtime
from droidai.toolchain.shelf import Shelf
from droidai.workflows.bench import Bench
from droidai.workflows.job import run_job
from droidai.workflows.ledger import Ledger
from droidai.workflows.libraries import LibraryBundler
from droidai.workflows.payload import Payload
from droidai.workflows.rack import Rack
from droidai.workflows.task import Method, Task
from droidai.workflows.visit import Arrival, Visit

_LEAST_HOST_TIMEOUT_S = 60.0
Worker = Callable[[Task], Job]


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What every command that runs models is told."""

    serials: Sequence[str]
    runtime: Sequence[Path]
    sdk: Sequence[Path]
    soc: str | None
    out: Path | None
    timeout_s: float


@dataclass(frozen=True, kw_only=True)
class Order:
    payloads: Callable[[Host], Sequence[Payload]]
    wishes: Callable[[Phone, Shelf], Sequence[Wish]]
    list_nnapi: bool = True
    method: Method = Method(processes=0)
    min_accelerated: float = DEFAULT_MIN_ACCELERATED
    command: Command = "run"
    worker: Callable[[Bench, Sequence[Task]], Worker] = lambda bench, tasks: partial(run_job, bench)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. The folder holds the jobs that had ended."""

    def __init__(self, folder: RunFolder) -> None:
        super().__init__()
        self.folder = folder


def open_host(cleanup: ExitStack, timeout_s: float) -> Host:
    scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="droidai-")))
    host = Host(scratch, max(timeout_s, _LEAST_HOST_TIMEOUT_S))
    cleanup.callback(host.close)
    return host


def collect(order: Order, setup: Setup, open_rack: AbstractContextManager[Rack], progress: Progress) -> RunFolder:
    with ExitStack() as cleanup:
        # Everything that the user gave is checked before a phone is touched.
        host = open_host(cleanup, setup.timeout_s)
        payloads = order.payloads(host)
        given_sdk, runtime = Shelf(setup.sdk, "--sdk"), Runtime(setup.runtime, progress)
        if setup.out:
            check_unused(setup.out)
        host.start()

        rack = cleanup.enter_context(open_rack)
        host.is_cancelled = lambda: rack.server.cancelled
        slots = rack.select(setup.serials)
        runtime = runtime if setup.runtime else Runtime(rack.runtime, progress)
        if any(slot.link.phone.state == "device" for slot in slots):
            runtime.fetch_core()
        arrival = Arrival(
            cleanup, progress, rack.simulated, setup.soc, order.list_nnapi, lambda abi: bool(runtime.core(abi))
        )
        visits = rack.in_parallel(arrival.visit, slots)

        sdks = {slot.name: given_sdk if setup.sdk else Shelf(rack.sdks.get(slot.name, ()), "--sdk") for slot in slots}
        wishes = [order.wishes(visit.phone, sdks[visit.slot.name]) for visit in visits]
        matrix = [
            (visit.phone, payload, wish)
            for visit, its_wishes in zip(visits, wishes, strict=True)
            for payload in payloads
            for wish in its_wishes
        ]
        tasks = [Task(f"{number:04}", *cell, order.method) for number, cell in enumerate(matrix, 1)]
        ledger, bundler = Ledger(setup.out, tasks, order.min_accelerated, order.command), LibraryBundler()

        def work_through(visit: Visit) -> None:
            site = Site(visit.phone, visit.abi, runtime, sdks[visit.slot.name])
            its_tasks = [task for task in tasks if task.phone is visit.phone]
            bench = visit.session and Bench(visit, visit.session, site, bundler, host, setup.timeout_s, progress)
            worker = order.worker(bench, its_tasks) if bench else None
            for task in its_tasks:
                ledger.save(task, worker(task) if worker and not visit.error else _not_reached(visit))
            progress.finished(visit.slot.name)

        steps: list[Callable[[], object]] = [ledger.open, *(partial(work_through, visit) for visit in visits)]
        try:
            rack.in_parallel(lambda step: step(), steps)
        except KeyboardInterrupt:
            raise Interrupted(ledger.open()) from None
        return ledger.open()


def _not_reached(visit: Visit) -> Job:
    obstacle = Obstacle(visit.error.message, visit.error.fix) if visit.error else None
    return Job(JobRecord(visit.phone, obstacle=obstacle))
