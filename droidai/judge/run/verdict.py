"""Puts a job's result together."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from droidai.backends.reader import Reader
from droidai.engines.base import Engine, engines
from droidai.evidence.job import JobEvidence
from droidai.judge.advice import quiet_if_fine
from droidai.judge.run.conditions import condition_findings
from droidai.judge.run.culprit import with_culprit
from droidai.judge.run.fixes import with_fixes
from droidai.judge.run.generation import generation_cautions, text_findings, with_generation
from droidai.judge.run.latency import cpu_baseline, latency, peak_memory_mb, with_profile
from droidai.judge.run.outputs import check_outputs, output_cautions, output_findings
from droidai.judge.run.placed import narrowed, verdict_of, with_placement
from droidai.judge.run.precision import with_fp16_trial
from droidai.judge.run.reasons import explain, with_reasons
from droidai.judge.run.stop import diagnose_stop, unshaped_inputs
from droidai.logs.catalogue import quoted
from droidai.records.accuracy import Reference
from droidai.records.artifact import DISPATCH_OP
from droidai.records.events import RuntimeLoaded
from droidai.records.evidence import Job, JobRecord, Obstacle, PlannedJob, Role
from droidai.records.model import ModelSummary
from droidai.records.phone import Phone
from droidai.records.results import (
    Conditions,
    DeviceInfo,
    Finding,
    ModelInfo,
    Result,
    Verdict,
)

_UNFINISHED = Obstacle("The command ended before this job did.", "Run it again.")


def judge(
    planned: PlannedJob, model: ModelSummary, job: Job | None, reference: Reference | None = None, brief: bool = False
) -> Result:
    """A `brief` result is for comparing: it has no fixes, cautions, profile, accelerated ops or figures of the CPU."""
    phone = job.record.phone if job else Phone(planned.serial, planned.simulated)
    result = Result(
        device=DeviceInfo(
            serial=phone.serial,
            soc=phone.soc,
            simulated=phone.simulated,
            android=phone.android,
            api_level=phone.api_level or None,
            fingerprint=phone.fingerprint,
            product=phone.product,
            hardware_serial=phone.hardware_serial,
            soc_model=phone.soc_model,
        ),
        group=planned.terms.group if planned.terms else None,
        model=ModelInfo(planned.model_name, planned.model_sha256, model.signature),
        requested=planned.requested,
        verdict="unknown",
    )
    if job is None:
        return _not_run(result, _UNFINISHED)
    record, route = job.record, job.record.route
    evidence = route and JobEvidence(planned.id, model, record, route, job.processes, reference, planned.tolerance)
    engine = engines().get(route.engine) if route else None
    reader = evidence and (engine.reader(evidence) if engine else Reader(evidence))
    result = replace(
        result,
        engine=engine.name if engine else route.engine if route else None,
        candidates=record.candidates,
        pushed_bytes=record.pushed_bytes,
        options=record.options,
        runtime_sha256=record.runtime_sha256,
        drivers=(reader.drivers() if reader else {}) | {name: sha256[:12] for name, sha256 in record.libraries.items()},
        lost_attempts=record.lost_attempts,
    )
    if record.obstacle or not (route and reader and "timed" in job.processes):
        result = _not_run(result, record.obstacle or _UNFINISHED)
        return (
            replace(result, findings=(*result.findings, Finding(None, record.runtime_note)))
            if record.runtime_note
            else result
        )
    if not engine:
        return _not_run(result, Obstacle(f"It ran on {route.engine}, an engine that is new here.", "Upgrade droidai."))
    if not brief:
        result = replace(result, cpu_baseline=cpu_baseline(reader.evidence))
    if model.llm:
        return _judge_generation(result, reader.evidence, engine)
    result = with_culprit(_judge_run(result, reader, engine, brief), reader.evidence)
    if "fp16" in job.processes and not brief:
        trial = judge(planned, model, _in_fp16(job, reference), reference, brief=True)
        return with_fp16_trial(result, trial, reader.fp16_warning)
    return result


def _in_fp16(job: Job, reference: Reference | None) -> Job:
    """Make a job of the one process that ran with fp16 allowed."""
    roles: list[Role] = ["timed", "probe", "dataset"] if reference and reference.samples.names else ["timed", "probe"]
    on_cpu = {role: process for role, process in job.processes.items() if role.endswith("cpu")}
    record = JobRecord(job.record.phone, job.record.route, fp16=True)
    return Job(record, on_cpu | dict.fromkeys(roles, job.processes["fp16"]))


def _not_run(result: Result, obstacle: Obstacle) -> Result:
    verdict: Verdict = "skipped" if obstacle.skipped else "failed" if obstacle.refused else "unknown"
    finding = Finding(obstacle.cause, obstacle.message, obstacle.fix or None)
    finding = replace(finding, found=obstacle.found, required=obstacle.required)
    return _conclude(result, verdict, [finding])


def _conclude(result: Result, verdict: Verdict, findings: Sequence[Finding]) -> Result:
    causes = tuple(dict.fromkeys(finding.cause for finding in findings if finding.cause))
    return replace(result, verdict=verdict, causes=causes, findings=tuple(findings))


def _judge_run(result: Result, reader: Reader, engine: Engine, brief: bool) -> Result:
    evidence = reader.evidence
    route, runtime = evidence.route, evidence.timed.events.last(RuntimeLoaded)
    version = runtime and runtime.version
    result = replace(result, artifact=route.artifact, delegate=route.delegate, route=reader.route(), runtime=version)
    result = replace(result, gpu_api=reader.gpu_api())
    stop, notes = diagnose_stop(evidence, engine), [*reader.notes(), *_notes(evidence.record)]
    notes += _denials(evidence) if stop else []
    if stop and (stop.verdict == "unknown" or not evidence.probe):
        return _conclude(result, stop.verdict, [*stop.findings, *notes])
    placement, output = engine.read_placement(evidence), check_outputs(evidence)
    notes[:0] = () if stop else output_findings(evidence, output)
    if route.accelerator:
        placement = with_reasons(reader, placement)
    reader, placement = narrowed(reader, placement)
    evidence = reader.evidence
    result = replace(with_placement(result, evidence, placement, brief), output=output)
    result = _with_measures(result, evidence, engine, brief)
    if stop:
        return _conclude(result, stop.verdict, [*stop.findings, *notes])
    verdict = verdict_of(evidence, placement)
    if any(op.type == DISPATCH_OP for op in evidence.model.ops):  # With no source, the original ops cannot be counted.
        share = 1.0 if result.accelerated_share == 1 else None
        result = replace(result, delegated_nodes=None, total_nodes=None, accelerated_share=share)
    elif route.accelerator and "fixes" in engine.features and not brief:
        result, combined = with_fixes(reader, placement, replace(result, verdict=verdict))
        notes[:0] = combined
    if route.accelerator:
        notes[:0] = explain(reader, placement)
    elif evidence.delegate_failed:
        notes.insert(0, Finding(None, "The delegate could not be applied, so XNNPACK ran the model."))
    cautions = [] if brief else [*output_cautions(evidence, output), *_cautions(evidence, engine)]
    result = replace(result, cautions=tuple(each.evidence for each in cautions))
    notes += _denials(evidence) if verdict in ("cpu_fallback", "partial") else []
    return quiet_if_fine(_conclude(result, verdict, [*notes, *cautions]))


def _judge_generation(result: Result, evidence: JobEvidence, engine: Engine) -> Result:
    route, runtime = evidence.route, evidence.timed.events.last(RuntimeLoaded)
    result = replace(result, delegate=route.delegate, route=route.description, runtime=runtime and runtime.version)
    if stop := diagnose_stop(evidence, engine):
        return _conclude(result, stop.verdict, [*stop.findings, *_notes(evidence.record)])
    placement = engine.read_placement(evidence)
    result = with_generation(_with_measures(result, evidence, engine), evidence, placement)
    cautions = [*generation_cautions(result, evidence), *_cautions(evidence, engine)]
    findings = [*placement.findings, *text_findings(result, evidence), *_notes(evidence.record), *cautions]
    return _conclude(replace(result, cautions=tuple(each.evidence for each in cautions)), result.verdict, findings)


def _denials(evidence: JobEvidence) -> list[Finding]:
    return quoted(*evidence.log_matches("system.shell_denied")[:1])


def _cautions(evidence: JobEvidence, engine: Engine) -> Iterator[Finding]:
    if unshaped := unshaped_inputs(evidence):
        advice = "Give the size that the app uses, with --shape."
        yield Finding(None, f"No size was given for the dynamic dimensions of {unshaped}, so they ran as 1.", advice)
    for name in evidence.record.instrument_failed:
        yield Finding(None, f"droidai's own probe breaks this delegate: {name} failed twice, and not without it.")
    baseline, timing = evidence.processes.get("cpu"), evidence.record.timing
    sides = Counter(each.side for each in timing.rounds) if timing else Counter()
    if evidence.record.runtime_note:
        yield Finding(None, evidence.record.runtime_note, "Give --runtime the AAR that your app ships.")
    if baseline and (not baseline.succeeded or sides["cpu"] < sides["requested"]):
        yield Finding(None, "A run on this phone's CPU failed, so an app could not rely on falling back to it.")
    if timing:
        yield from condition_findings(timing, engine, evidence.processes.get("sustained"))


def _notes(record: JobRecord) -> Iterator[Finding]:
    if record.deviant:
        yield Finding(None, f"The trial did better than this. It happened later, in {record.deviant}.")
    if ignored := ", ".join(record.ignored_options):
        yield Finding(None, f"This route has no use for {ignored}, so that was not applied.")


def _with_measures(result: Result, evidence: JobEvidence, engine: Engine, brief: bool = False) -> Result:
    result = replace(result, latency_ms=latency(evidence, brief), peak_memory_mb=peak_memory_mb(evidence))
    if (timing := evidence.record.timing) and not brief:
        conditions = Conditions(timing.before, timing.after, timing.after_sustained, timing.waited_s, timing.cpus)
        return with_profile(replace(result, conditions=conditions), evidence, engine.read_times(evidence))
    return result
