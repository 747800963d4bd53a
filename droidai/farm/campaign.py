"""Carries out a suite, from the first look at the rack to the last job."""

import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass

from droidai.farm.board import Board, Ticket
from droidai.farm.folder import earlier_run, finished_jobs, lock
from droidai.farm.plan import Seat, Shard, plan_line, prepare_payloads, seats_of, tasks_of
from droidai.farm.roster import Roster
from droidai.farm.suite import Suite
from droidai.farm.worker import Shift, Worker
from droidai.records.evidence import Job, JobRecord, Obstacle
from droidai.records.gate import PlanLine, SuiteRecord
from droidai.records.phone import Phone
from droidai.records.progress import Progress
from droidai.records.results import DEFAULT_MIN_ACCELERATED, Result
from droidai.records.run_folder import RunFolder, check_unused, reserve
from droidai.workflows.ledger import Ledger
from droidai.workflows.rack import Rack
from droidai.workflows.run import Interrupted
from droidai.workflows.task import Task, needs_listing
from droidai.workflows.workshop import Setup, Workshop

_RECONNECT_S = 120.0  # A reboot takes about a minute.
_SURVEY_EVERY_S = 1.0


@dataclass(frozen=True)
class Campaign:
    suite: Suite
    shard: Shard
    setup: Setup
    open_rack: AbstractContextManager[Rack]
    progress: Progress

    def plan(self) -> tuple[list[PlanLine], Sequence[str]]:
        """With its warnings. It only reads from the phones."""
        with ExitStack() as cleanup:
            workshop, entries = Workshop(self.setup, cleanup, self.progress), self.shard.share_of(self.suite.entries)
            payloads = prepare_payloads(self.suite, entries, workshop.host)
            rack, roster = workshop.open(self.open_rack, fetch_runtime=False), Roster(workshop)
            roster.survey()
            seated = tasks_of(entries, payloads, self._seats(roster), rack.simulated)
            return [plan_line(task, seat) for task, seat in seated], _warnings(roster)

    def run(self, resume: bool = False, baseline: Sequence[Result] | None = None) -> RunFolder:
        out = self.setup.out
        with ExitStack() as cleanup:
            workshop, entries = Workshop(self.setup, cleanup, self.progress), self.shard.share_of(self.suite.entries)
            payloads = prepare_payloads(self.suite, entries, workshop.host)
            earlier = self._claim(resume, cleanup)
            before = earlier.manifest.suite if earlier else None
            workshop.host.start()

            rack = workshop.open(self.open_rack, any(each.runs_on_cpu for own in payloads.values() for each in own))
            roster = Roster(workshop, before.phones if before else ())
            # No one can plug a virtual phone in again.
            reconnect_s = self.suite.table.farm.reconnect_seconds
            reconnect_s = reconnect_s if reconnect_s is not None else 0 if rack.simulated else _RECONNECT_S
            seated = tasks_of(entries, payloads, self._await_phones(rack, roster, reconnect_s), rack.simulated)
            tasks = [task for task, _ in seated]
            finished = finished_jobs(earlier, tasks) if earlier else set()
            if not (resume and out):
                out = reserve(out)
                lock(out, cleanup)

            record = self._record(roster, baseline is not None or bool(before and before.has_baseline))
            ledger = Ledger(out, tasks, DEFAULT_MIN_ACCELERATED, "ci", record)
            folder = ledger.open()
            folder.keep_only(finished)
            if baseline is not None:
                asked = {(task.payload.model.name, task.wish.text) for task in tasks}
                folder.save_baseline([each for each in baseline if (each.model.name, each.requested) in asked])
            tickets = _tickets([(task, seat) for task, seat in seated if task.id not in finished], ledger)
            board = Board(tickets, self.suite.table.farm.retries)
            shift = Shift(workshop, roster, board, ledger, needs_listing(tasks), reconnect_s)
            try:
                rack.in_parallel(lambda position: Worker(shift, position).work(), range(len(roster.members)))
            except KeyboardInterrupt:
                raise Interrupted(folder) from None
            return folder

    def _claim(self, resume: bool, cleanup: ExitStack) -> RunFolder | None:
        out = self.setup.out
        if out and resume:
            earlier_run(out, self.suite, self.shard)  # So that no lock file is left in someone else's folder.
            lock(out, cleanup)
            return earlier_run(out, self.suite, self.shard)
        if out:
            check_unused(out, "Give --out a new or empty folder, or add --resume to go on with that run.")
        return None

    def _seats(self, roster: Roster) -> Mapping[str, Sequence[Seat]]:
        used = dict.fromkeys(entry.group for entry in self.shard.share_of(self.suite.entries))
        return {name: seats_of(name, self.suite.groups[name], roster.census) for name in used}

    def _await_phones(self, rack: Rack, roster: Roster, limit_s: float) -> Mapping[str, Sequence[Seat]]:
        deadline, told = time.monotonic() + limit_s, None
        while True:
            roster.survey()
            if not roster.members and len(roster.unanswered) >= len(rack.servers) and not rack.networked:
                raise roster.unanswered[0]
            seats = self._seats(roster)
            vacancy = next((seat.vacancy for each in seats.values() for seat in each if seat.vacancy), None)
            if not vacancy or time.monotonic() >= deadline:
                self.progress.finished("rack")
                return seats
            if vacancy != told:
                told = vacancy
                self.progress.doing("rack", f"waiting up to {limit_s:g} s. {vacancy}")
            rack.server.pause(_SURVEY_EVERY_S)

    def _record(self, roster: Roster, has_baseline: bool) -> SuiteRecord:
        return SuiteRecord(
            name=self.suite.name,
            sha256=self.suite.sha256,
            shards=(self.shard.number,),
            shard_count=self.shard.count,
            phones=tuple(roster.members),
            waivers=self.suite.table.waivers,
            thresholds=self.suite.table.regression,
            has_baseline=has_baseline,
            warnings=_warnings(roster),
        )


def _tickets(seated: Sequence[tuple[Task, Seat]], ledger: Ledger) -> list[Ticket]:
    for task, seat in seated:
        if seat.vacancy:
            obstacle = Obstacle(seat.vacancy, "Attach what is missing, then add --resume.", passing=True)
            ledger.save(task, Job(JobRecord(Phone(task.serial, task.simulated), obstacle=obstacle)))
    return [Ticket(task, set(seat.candidates)) for task, seat in seated if not seat.vacancy]


def _warnings(roster: Roster) -> tuple[str, ...]:
    unready = (f"{name} was left out. {problem}" for name, problem in roster.unready.items())
    return (*unready, *(error.message for error in roster.unanswered))
