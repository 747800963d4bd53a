"""Judges a run folder. `run`, `ci` and `report` all end here, so they cannot disagree."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from droidai.judge.advice import without_disproved
from droidai.judge.choices import choices_of
from droidai.judge.doctor import as_checkup
from droidai.judge.experiments import as_repair, as_tuning
from droidai.judge.gate.changes import compare_runs
from droidai.judge.gate.checks import covers, excused, gated, waives
from droidai.judge.policy import exit_code
from droidai.judge.run.verdict import judge
from droidai.judge.sweep import Cell, as_sweep, cells_of, is_whole
from droidai.records.accuracy import Tolerance
from droidai.records.evidence import Job, JobRecord, Obstacle, PlannedJob, Role
from droidai.records.gate import Expectations, SuiteRecord
from droidai.records.model import ModelSummary
from droidai.records.phone import Phone
from droidai.records.repair import Repair
from droidai.records.results import Change, Choice, Result
from droidai.records.run_folder import RunFolder
from droidai.records.storage import DamagedError
from droidai.toolchain.helper import Calls, Failure

_NO_MODEL = ModelSummary((), (), (), (), fp16_weights=False, sparse_weights=False)
_DETAILS: tuple[Role, ...] = ("devices", "profile", "fp16")  # Nothing in a brief result comes of these.
_LEAST_SHARE = 400  # Fewer are judged before a helper has started.
_MOST_PROCESSES = 8
_HELPER_TIMEOUT_S = 600


@dataclass(frozen=True)
class Judgement:
    results: tuple[Result, ...]
    changes: tuple[Change, ...]
    problems: tuple[str, ...]  # Of the run as a whole. Any of them rules out a pass.
    warnings: tuple[str, ...]
    exit_code: int
    reported: Sequence[Result]  # With the statuses that the exit code follows, which differ for some commands.
    cells: tuple[Cell, ...]
    choices: tuple[Choice, ...]
    repairs: tuple[Repair, ...]

    @property
    def final_results(self) -> Sequence[Result]:
        """The results to compare with another run's. Those of `fix` leave out what it tried on the way."""
        return [each for repair in self.repairs for each in repair.after if isinstance(each, Result)] or self.results


def judge_folder(
    folder: RunFolder, min_accelerated: float | None = None, tolerance: Tolerance | None = None
) -> Judgement:
    manifest, suite = folder.manifest, folder.manifest.suite
    plans = [replace(planned, tolerance=tolerance or planned.tolerance) for planned in manifest.jobs]
    results, problems = without_disproved(judge_jobs(folder, plans)), list(gaps_in(folder))
    warnings = list(suite.warnings if suite else ())
    changes: Sequence[Sequence[Change]] = [()] * len(results)
    removed: Sequence[Change] = ()
    # What one shard lacks, another may have.
    is_shard = suite is not None and suite.is_shard
    if suite and suite.has_baseline:
        try:
            comparison = compare_runs(folder.load_baseline(), results, suite.thresholds)
            changes, removed = comparison.by_result, () if is_shard else comparison.removed
            warnings += comparison.gaps
            if results and not comparison.compared:
                (warnings if is_shard else problems).append("No result could be compared with the baseline.")
        except DamagedError as error:
            problems.append(error.message)

    def gate(planned: PlannedJob, result: Result, its_changes: Sequence[Change]) -> Result:
        expect = planned.terms.expect if planned.terms else Expectations()
        shares = (min_accelerated, expect.min_accelerated, manifest.min_accelerated)
        expect = replace(expect, min_accelerated=next(share for share in shares if share is not None))
        if not suite:
            is_the_user_s = manifest.command in ("run", "fix", "tune")
            return gated(result, expect, is_the_user_s and planned.tolerance != Tolerance())
        return gated(result, expect, planned.tolerance != Tolerance(), its_changes, suite.waivers, _day_of(folder))

    judged = tuple(map(gate, plans, results, changes))
    if suite and not is_shard:
        warnings += [*_idle_waivers(suite, judged), *_run_nowhere(judged)]
    cells = cells_of(judged) if manifest.command == "ops" else ()
    reported = list(as_sweep(judged) if cells else as_checkup(judged) if manifest.command == "doctor" else judged)
    choices = choices_of(judged, manifest.command == "tune") if manifest.command in ("run", "ci", "tune") else ()
    repairs: tuple[Repair, ...] = ()
    if manifest.command == "tune":
        reported = list(as_tuning(judged, choices))
    elif manifest.command == "fix":
        repairs, reported = as_repair(folder, judged, problems)
    code = exit_code((each.status for each in reported), not problems and is_whole(cells), may_be_empty=is_shard)
    every_change = (
        *(excused(each, result) for result, own in zip(judged, changes, strict=True) for each in own),
        *removed,
    )
    return Judgement(judged, every_change, tuple(problems), tuple(warnings), code, reported, cells, choices, repairs)


def _day_of(folder: RunFolder) -> date:
    """Return the day of the run. Waivers expire by it, so that a report gives the same answer whenever it is made."""
    try:
        return date.fromisoformat(folder.manifest.created[:10])
    except ValueError:
        return date.max


def gaps_in(folder: RunFolder) -> Iterator[str]:
    suite = folder.manifest.suite
    if folder.damage:
        yield f"{folder.damage} These are the jobs that are intact; there may have been more."
    if suite and suite.merged and (absent := sorted(set(range(1, suite.shard_count + 1)) - set(suite.shards))):
        yield f"Missing from the merge: shard {', '.join(map(str, absent))} of {suite.shard_count}."


def _idle_waivers(suite: SuiteRecord, results: Sequence[Result]) -> Iterator[str]:
    unmet = [(result, check) for result in results for check in result.checks]
    for waiver in suite.waivers:
        # A job with no answer may still need it.
        relevant = (result for result, check in unmet if waives(waiver, check) or check.status == "no_answer")
        if not any(covers(waiver, result) for result in relevant):
            yield f"A waiver covers no failure, and can go: {waiver.reason}"


def _run_nowhere(results: Sequence[Result]) -> Iterator[str]:
    ran = {(each.model.name, each.requested) for each in results if each.verdict != "skipped"}
    for model, delegate in dict.fromkeys((each.model.name, each.requested) for each in results):
        if (model, delegate) not in ran:
            yield f"Nothing was checked for {model} with {delegate}: it was skipped on every phone."


def judge_jobs(folder: RunFolder, plans: Sequence[PlannedJob]) -> list[Result]:
    count = max(min(os.cpu_count() or 1, _MOST_PROCESSES, len(plans) // _LEAST_SHARE), 1)
    shares = [plans[len(plans) * part // count : len(plans) * (part + 1) // count] for part in range(count)]
    with ExitStack() as cleanup:
        calls = [(f"{__name__}:_judge_packed", (folder.path, share)) for share in shares[1:]]
        helpers = [Calls([call], _HELPER_TIMEOUT_S) for call in calls]
        for helper in helpers:
            cleanup.callback(helper.cancel)
        results = judge_jobs_here(folder, shares[0])
        for share, (answer,) in zip(shares[1:], map(Calls.answers, helpers), strict=True):
            # A helper's failure is met again here, where it is told in the usual way.
            failed = isinstance(answer, Failure)
            results += judge_jobs_here(folder, share) if failed else msgspec.msgpack.decode(answer, type=list[Result])
        return results


def _judge_packed(path: Path, plans: Sequence[PlannedJob]) -> bytes:
    """Judge a share of the jobs in a helper. The answer is MessagePack, which is several times as fast as pickle."""
    return msgspec.msgpack.encode(judge_jobs_here(RunFolder.open(path), plans))


def judge_jobs_here(folder: RunFolder, plans: Sequence[PlannedJob], brief: bool = False) -> list[Result]:
    load_model, load_reference = cache(folder.load_model), cache(folder.load_reference)

    def judge_one(planned: PlannedJob) -> Result:
        try:
            job = folder.load_job(planned.id, _DETAILS if brief else ())
            ran = planned.workload and job and "timed" in job.processes
            model, reference = load_model(planned.workload_key), load_reference(planned.workload) if ran else None
            return judge(planned, model, job, reference, brief)
        except DamagedError as error:
            record = JobRecord(Phone(planned.serial, planned.simulated), obstacle=Obstacle(error.message, error.fix))
            return judge(planned, _NO_MODEL, Job(record))

    return list(map(judge_one, plans))
