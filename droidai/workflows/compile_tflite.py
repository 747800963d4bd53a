"""Compiles a .tflite file for one SoC."""

import re
from pathlib import Path

from msgspec.structs import replace

from droidai.judge.compiled import failure, with_verdicts
from droidai.logs.compiler import custom_op_reason, reasons_by_output
from droidai.model.blobs import is_compiled, original_ops, steps_of
from droidai.model.read import read_graph
from droidai.model.schema import OP_CODES
from droidai.records.artifact import Compilation, CompiledOp
from droidai.records.errors import UsageError
from droidai.records.results import Finding, Partition
from droidai.toolchain.artifacts import target_of
from droidai.toolchain.litert_plugin import Plugin
from droidai.workflows.compile_order import CompileOrder, Product


def compile_tflite(order: CompileOrder, plugin: Plugin, result: Compilation, stem: Path) -> Product:
    graph, source = read_graph(order.model)
    if is_compiled(graph):
        raise UsageError("bad_model", f"{order.model} is compiled already.", "Give the model that it was made from.")
    output = stem.with_name(f"{stem.name}.tflite")
    command, outcome = plugin.compile(order.model, output, order.options, order.timeout_s)
    took_nothing = set(re.findall(r"Partitioned subgraph<\d+>, selected (\d+) ops", outcome.log)) == {"0"}
    made = outcome.exit_code == 0 and output.is_file() and output.stat().st_size > 0
    if not made and not took_nothing:
        return Product(failure(result, outcome.exit_code, outcome.log), outcome.log)

    compiled = read_graph(output)[0] if made else graph
    steps, reasons = steps_of(compiled), reasons_by_output(outcome.log)
    held = original_ops(source.ops, steps)
    if held is None:
        evidence = (
            "The model's tensors have no names of their own, so the compiler's choices cannot be traced to its ops."
        )
        result = replace(result, verdict="unknown", findings=(Finding(None, evidence, "Export it with tensor names."),))
    else:
        left = {op.key for step, ops in zip(steps, held, strict=True) if not step.is_blob for op in ops}
        custom = custom_op_reason(outcome.log)
        why = {
            op.key: reasons.get(op.names[0], None if op.type in OP_CODES else custom)
            for op in source.ops
            if op.key in left
        }
        ops = [CompiledOp(*op.key, op.type, op.key not in left, why.get(op.key)) for op in source.ops]
        partitions = [
            Partition(plugin.chip.soc, step.subgraph, len(own), tuple(op.index for op in own))
            for step, own in zip(steps, held, strict=True)
            if step.is_blob
        ]
        result = with_verdicts(result, ops, partitions, {op.key: op.compute for op in source.ops})
    if not is_compiled(compiled):
        return Product(result, outcome.log)
    return Product(result, outcome.log, command, [output.name], target_of(output, compiled, order.sdk))
