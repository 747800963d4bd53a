"""How fast the run was, and whether its outputs match the CPU's."""

import numpy as np

from droidai.judge.case import Case
from droidai.model.compare import compare
from droidai.records.events import Loaded
from droidai.records.evidence import Process
from droidai.records.results import Finding, Latency, OutputCheck

_NS_PER_MS = 1e6


def latency(case: Case) -> Latency | None:
    events = case.timed.events
    samples, first, loaded = events.timings_ns("measure"), events.timings_ns("first"), events.last(Loaded)
    if not (case.timed.succeeded and samples and first and loaded):
        return None
    baseline = _baseline(case)
    cpu_samples = baseline.events.timings_ns("measure") if baseline else ()
    p50, p90, p99 = (_ms(value) for value in np.percentile(samples, (50, 90, 99)))
    cpu_p50 = _ms(float(np.median(cpu_samples))) if cpu_samples else None
    return Latency(p50, p90, p99, len(samples), _ms(loaded.ns), _ms(first[0]), cpu_p50)


def check_outputs(case: Case) -> OutputCheck:
    baseline, outputs = _baseline(case), case.timed.outputs
    if not baseline or not outputs or not len(outputs) == len(baseline.outputs) == len(case.model.outputs):
        return OutputCheck()
    checks = tuple(map(compare, case.model.outputs, outputs, baseline.outputs))
    statuses = {check.status for check in checks}
    return OutputCheck("wrong" if "wrong" in statuses else "ok" if statuses == {"ok"} else "unchecked", checks)


def output_findings(output: OutputCheck) -> list[Finding]:
    problems = "; ".join(f"{each.name!r} {each.problem}" for each in output.tensors if each.problem)
    if output.status == "wrong":
        advice = "Try real data with --inputs, and full precision if the delegate has fp16 on."
        return [Finding(None, f"Wrong output, compared with this phone's CPU: {problems}.", advice)]
    return [Finding(None, f"The output could not be checked: {problems}.")] if problems else []


def _baseline(case: Case) -> Process | None:
    process = case.job.processes.get("cpu")
    return process if process and process.succeeded else None


def _ms(ns: float) -> float:
    return round(float(ns) / _NS_PER_MS, 4)
