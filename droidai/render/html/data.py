"""What the report's script draws from. Whatever many results share is stored once."""

from collections.abc import Hashable, Mapping
from typing import Any

import msgspec

from droidai.backends.registry import spelled_out
from droidai.judge.metrics import METRICS
from droidai.judge.statistics import interval
from droidai.records.model import ModelSummary
from droidai.records.results import CPU, OpResult, Result
from droidai.render.llm import text_lines
from droidai.render.report_data import ReportData
from droidai.render.results import ran_on
from droidai.render.words import candidate_lines, cautions_of, check_text, sample_lines, slower_text

_MOST_TENSORS, _MOST_FIXES = 32, 10
_DRAWN = ("p50", "p90", "p99", "samples", "interval", "process_p50s", "range", "histogram", "throttled", "sustained")
_TOLD_OF_AN_LLM = (
    "prefill_tokens",
    "decode_tokens",
    "cpu_prefill_tokens_per_s",
    "cpu_decode_tokens_per_s",
    "sustained",
)


class _Pool(dict[Hashable, int]):
    def number(self, item: Hashable) -> int:
        return self.setdefault(item, len(self))


def page_data(report: ReportData, models: Mapping[str, ModelSummary]) -> str:
    phones, shared, graphs = _Pool(), _Pool(), _Pool()
    results: list[dict[str, Any]] = [
        _result(result, shared)
        | {"id": job.id, "phone": phones.number(result.device), "graph": graphs.number(job.workload_key)}
        for job, result in zip(report.manifest.jobs, report.results, strict=True)
    ]
    measured = {name for result in results for name in result["figures"]}
    page = {
        "results": results,
        "optionsVary": report.manifest.command == "tune",
        "winner": _winner(report),
        "phones": list(phones),
        "shared": list(shared),
        "graphs": [_graph(models[key]) if key in models else [] for key in map(str, graphs)],
        "metrics": [
            {"name": each.name, "label": each.label, "unit": each.unit} for each in METRICS if each.name in measured
        ],
    }
    return msgspec.json.encode(page).decode()


def _winner(report: ReportData) -> int | None:
    """Return the position of a result that `tune` chose. Its full timing comes after its trial."""
    won = [(each.model, each.delegate, each.options) for each in report.choices if report.manifest.command == "tune"]
    ways = ((each.model, each.delegate, _options(each)) for each in report.results if won)
    return max((at for at, way in enumerate(ways) if way in won), default=None)


def _options(result: Result) -> dict[str, str]:
    return spelled_out((result.delegate or result.requested).partition(":")[0], result.options)


def _result(result: Result, shared: _Pool) -> dict[str, Any]:
    latency, output, cpu = result.latency_ms, result.output, result.cpu_baseline
    cpu_p50 = (latency and latency.cpu_p50) or (cpu and cpu.p50)
    against = [(f"{output.reference} CPU", output.tensors)]
    against += [(output.original.name, output.original.tensors)] if output.original else []
    tensors = sorted(((name, each) for name, own in against for each in own), key=lambda each: each[1].status == "ok")
    return {
        "model": result.model.title,
        "requested": result.requested,
        "options": " ".join(f"{name}={value}" for name, value in _options(result).items()),
        "group": result.group,
        "route": result.route,
        "status": result.status,
        "verdict": result.verdict,
        "causes": result.causes,
        "share": result.accelerated_share,
        "ranOn": ran_on(result),
        "partitions": [[each.count, each.ms] for each in result.partitions],
        "output": output.status,
        "tensors": shared.number(tuple(tensors[:_MOST_TENSORS])),
        "culprit": output.culprit and [output.culprit.subgraph, output.culprit.index],
        "checks": [[check.status, check_text(check)] for check in result.checks],
        "findings": shared.number(tuple(msgspec.structs.replace(each, file=None) for each in result.findings)),
        "files": [each.file for each in result.findings],
        "cautions": cautions_of(result),
        "isSlower": bool(slower_text(result)),
        "candidates": list(candidate_lines(result)),
        "samples": [*sample_lines(output, with_worst=False), *text_lines(result)],
        "added": [f"{kind} on {step.device or '?'}" for step in result.added_ops for kind in step.ops],
        "generation": result.generation and {name: getattr(result.generation, name) for name in _TOLD_OF_AN_LLM},
        "worst": output.dataset.worst if output.dataset else (),
        "fixes": result.fixes[:_MOST_FIXES],
        "lost": result.lost_attempts,
        "places": shared.number(tuple(map(_place, result.ops))),
        "opTimes": {at: op.ms for at, op in enumerate(result.ops) if op.ms is not None},
        "latency": latency and {name: getattr(latency, name) for name in _DRAWN},
        "cpu": cpu_p50 and {"p50": cpu_p50, "interval": cpu and interval(cpu_p50, cpu.process_p50s)},
        "figures": {each.name: value for each in METRICS if (value := each.of(result)) is not None},
        "intervals": {each.name: ends for each in METRICS if (ends := each.interval_of(result))},
    }


def _place(op: OpResult) -> str:
    """Say where an op ran and why, or nothing for an op that was simply accelerated."""
    return "?" if op.ran_on is None else op.reason or CPU if op.ran_on == CPU else ""


def _graph(model: ModelSummary) -> list[list[object]]:
    """List each op's subgraph, index, type and compute, and the positions of the ops that it reads from."""
    ops = model.reachable_ops
    writers = {(op.subgraph, tensor): at for at, op in enumerate(ops) for tensor in op.outputs if not op.constant}
    feeders = ({writers[op.subgraph, each] for each in op.inputs if (op.subgraph, each) in writers} for op in ops)
    return [[op.subgraph, op.index, op.type, op.compute, sorted(own)] for op, own in zip(ops, feeders, strict=True)]
