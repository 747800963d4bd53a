"""Runs models x delegates on every phone of a rack, writing each job to the run folder as it ends."""

import itertools
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial

from droidai.delegates.requests import Wish
from droidai.model.host import Host
from droidai.records.errors import UsageError
from droidai.records.evidence import Job, JobRecord
from droidai.records.phone import Phone
from droidai.records.progress import Progress
from droidai.records.results import DEFAULT_MIN_ACCELERATED
from droidai.records.run_folder import Command, RunFolder, check_unused, reserve
from droidai.toolchain.shelf import Shelf
from droidai.workflows.bench import Bench
from droidai.workflows.job import run_job
from droidai.workflows.ledger import Ledger
from droidai.workflows.payload import Payload
from droidai.workflows.rack import Rack
from droidai.workflows.task import Method, Task, needs_listing
from droidai.workflows.visit import Visit, obstacle_of
from droidai.workflows.workshop import Setup, Workshop

Worker = Callable[[Task], Job]


@dataclass(frozen=True, kw_only=True)
class Order:
    payloads: Callable[[Host], Sequence[Payload]]
    wishes: Callable[[Phone, Shelf], Sequence[Wish]]
    wishes_need_listing: bool = True  # They depend on what NNAPI lists.
    method: Method = Method(processes=0)
    min_accelerated: float = DEFAULT_MIN_ACCELERATED
    command: Command = "run"
    worker: Callable[[Bench, Sequence[Task]], Worker] = lambda bench, tasks: partial(run_job, bench)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. The folder holds the jobs that had ended."""

    def __init__(self, folder: RunFolder) -> None:
        super().__init__()
        self.folder = folder


def collect(order: Order, setup: Setup, open_rack: AbstractContextManager[Rack], progress: Progress) -> RunFolder:
    with ExitStack() as cleanup:
        workshop = Workshop(setup, cleanup, progress)
        payloads = order.payloads(workshop.host)
        if order.method.sustained_s and any(payload.is_context_binary for payload in payloads):
            raise UsageError("bad_usage", "qnn-net-run cannot do a --sustained run.", "Drop it, or raise --processes.")
        if setup.out:
            check_unused(setup.out)
        workshop.host.start()

        rack = workshop.open(open_rack, any(payload.runs_on_cpu for payload in payloads))
        visits = workshop.look_at_all(rack.select(setup.serials))
        if order.wishes_need_listing:
            rack.in_parallel(workshop.arrival.list_nnapi, visits)
        numbers = (f"{number:04}" for number in itertools.count(1))

        def tasks_of(visit: Visit) -> list[Task]:
            cells = itertools.product(payloads, order.wishes(visit.phone, workshop.sdk(visit)))
            return [
                Task(next(numbers), visit.phone.serial, visit.phone.simulated, *cell, order.method) for cell in cells
            ]

        shares = [(visit, tasks_of(visit)) for visit in visits]
        ledger = Ledger(
            reserve(setup.out), [task for _, tasks in shares for task in tasks], order.min_accelerated, order.command
        )

        def work_through(visit: Visit, tasks: Sequence[Task]) -> None:
            left = deque(tasks)
            if not visit.error:
                with visit.noting_errors(), workshop.bench(visit, needs_listing(tasks)) as bench:
                    worker = order.worker(bench, tasks)
                    while left and not visit.error:
                        ledger.save(left[0], worker(left[0]))
                        left.popleft()
            for task in left:
                ledger.save(
                    task, Job(JobRecord(visit.phone, obstacle=obstacle_of(visit.error) if visit.error else None))
                )
            progress.finished(visit.slot.name)

        steps: list[Callable[[], object]] = [ledger.open, *(partial(work_through, *share) for share in shares)]
        try:
            rack.in_parallel(lambda step: step(), steps)
        except KeyboardInterrupt:
            raise Interrupted(ledger.open()) from None
        return ledger.open()
