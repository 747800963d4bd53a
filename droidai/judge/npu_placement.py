"""Where the ops of a compiled model ran. Only a successful run counts: LiteRT claims an NPU that it lacks."""

import itertools

from droidai.judge.case import Case, most_telling
from droidai.judge.placement import Placement, Stretch
from droidai.model.blobs import Step, original_ops
from droidai.records.artifact import DISPATCH_OP
from droidai.records.events import NpuUse, OpOutput, PlanComplete
from droidai.records.results import CPU, Finding

PLUGIN_FAILURES = ("litert.plugin_erred", "litert.plugins_failed")


def read_npu_placement(case: Case) -> Placement:
    ops, events = case.model.ops, case.timed.events
    if case.route.engine == "net_run":
        return _as_compiled(case)
    if not events.last(PlanComplete):
        return _unknown(case, "LiteRT did not show the model's structure.")
    grouped = itertools.groupby(events.all(OpOutput), key=lambda each: (each.subgraph, each.op, each.compiled))
    steps = [Step(subgraph, is_blob, tuple(each.tensor for each in own)) for (subgraph, _, is_blob), own in grouped]
    metrics, has_blobs = events.last(NpuUse), any(step.is_blob for step in steps)

    if not case.route.artifact and (case.heard(*PLUGIN_FAILURES) or not has_blobs):
        return _on_the_cpu(case, refused=not has_blobs and bool(case.heard("litert.partitioned")))
    if metrics and not metrics.nodes:
        return _unknown(case, "LiteRT's delegation metrics show nothing on the NPU, although the model is compiled.")
    if not (case.route.artifact or metrics or case.heard("litert.plugins_applied")):
        return _unknown(case, "The model was cut up for the NPU, but nothing shows that its parts compiled.")
    held = original_ops(ops, steps)
    if held is None:
        return _without_names(case, steps)
    # An op that is in no step was dropped or fused by the compiler.
    placement = Placement(dict.fromkeys((op.key for op in ops), case.route.accelerator), from_plan=True)
    for step, own in zip(steps, held, strict=True):
        placement.stretches.append(Stretch(tuple(own), step.is_blob))
        placement.move(own, case.route.accelerator if step.is_blob else CPU)
    return placement


def counts_blobs(case: Case) -> bool:
    """With no source model at hand, the original ops cannot be counted."""
    return case.route.engine != "tflite" and any(op.type == DISPATCH_OP for op in case.model.ops)


def _as_compiled(case: Case) -> Placement:
    """A context binary runs wholly on the NPU or not at all, but it may be only a part of its source."""
    route, by_index = case.route, {op.index: op for op in case.model.ops}
    parts = [(indices, True) for indices in route.compiled_parts or [tuple(by_index)]]
    placement = Placement(dict.fromkeys((op.key for op in case.model.ops), route.accelerator), from_plan=True)
    for indices, delegated in sorted([*parts, *(((index,), False) for index in route.left_out)]):
        if own := tuple(by_index[index] for index in indices if index in by_index):
            placement.stretches.append(Stretch(own, delegated))
            placement.move(() if delegated else own, CPU, "unsupported_op")
    if route.left_out:
        evidence = "The binary is only a part of the model. These times are of one graph, with none of the CPU's ops."
        placement.findings.append(Finding(None, evidence))
    return placement


def _on_the_cpu(case: Case, refused: bool) -> Placement:
    ops = case.model.ops
    placement = Placement(dict.fromkeys((op.key for op in ops), CPU), [Stretch(ops, False)], from_plan=True)
    if not refused:
        signal = most_telling(each for each in case.heard() if each.match.rule.cause != "unsupported_op")
        cause = (signal and signal.match.rule.cause) or "compile_failed"
        placement.move((op for op in ops if not op.constant), CPU, cause)
        placement.findings += [signal.finding()] if signal else []
        placement.findings.append(Finding(cause, "Nothing was compiled for the NPU, and LiteRT went on with the CPU."))
    return placement


def _without_names(case: Case, steps: list[Step]) -> Placement:
    ops = case.model.ops
    if all(step.is_blob for step in steps):
        return Placement({op.key: case.route.accelerator for op in ops}, [Stretch(ops, True)], from_plan=True)
    placement = _unknown(case, "The names of the compiled model's tensors are not those of this source's.")
    placement.counted, placement.mixed = max(len(ops) - sum(not step.is_blob for step in steps), 0), True
    return placement


def _unknown(case: Case, why: str) -> Placement:
    return Placement(dict.fromkeys(op.key for op in case.model.ops), findings=[Finding(None, why)])
