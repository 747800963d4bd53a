"""Compiles an .onnx file to a QNN context binary, quantising it first if asked to."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from droidai.judge.compiled import failure, with_fatal_refusals, with_verdicts
from droidai.judge.outputs import overall_status
from droidai.logs.compiler import reasons_by_index
from droidai.model.arrays import Array, to_raw
from droidai.model.compare import QUANTISATION_LIMIT, compare
from droidai.model.inputs import describe_all, read_samples, with_shapes
from droidai.records.accuracy import Values
from droidai.records.artifact import Compilation, live_ops
from droidai.records.errors import UsageError
from droidai.records.files import HashedFile
from droidai.records.model import TensorInfo
from droidai.records.results import Finding, OutputCheck, Partition, TensorCheck
from droidai.toolchain.artifacts import target_of
from droidai.toolchain.chips import Chip
from droidai.toolchain.onnx_tools import OnnxAnswer, OnnxReply, ask_onnx
from droidai.workflows.compile_order import CompileOrder, Product

_PROVIDER_OPTIONS = {"vtcm_mb": "vtcm_mb", "optimization": "htp_graph_finalization_optimization_mode"}
_PRECISIONS = {"fp16": {"enable_htp_fp16_precision": "1"}, "bf16": {"htp_bf16_enable": "1"}}


def describe_onnx(model: Path, folder: Path, timeout_s: float) -> OnnxAnswer:
    answer = ask_onnx("describe", model, folder, timeout_s).answer
    if answer.problem:
        message = f"{model} is not a whole ONNX model: {answer.problem}."
        raise UsageError("bad_model", message, "Copy or export the model again.")
    return answer


def compile_onnx(order: CompileOrder, chip: Chip, backend: Path, result: Compilation, stem: Path) -> Product:
    model = describe_onnx(order.model, stem.parent, order.timeout_s)
    inputs = _fixed_inputs(order, model.inputs)
    samples = [sample for path in order.calibration for sample in read_samples(path, inputs)]
    quantised = f"{stem.name}.qdq.onnx" if "quantize" in order.options else None
    options = {
        "backend_path": str(backend),
        "soc_model": str(chip.qnn_id),
        "htp_arch": str(chip.hexagon),
        "offload_graph_io_quantization": "0",  # Or the binary would be only a part of a quantised model.
        **_PRECISIONS[order.options.get("precision", "fp16")],
        **{_PROVIDER_OPTIONS[name]: value for name, value in order.options.items() if name in _PROVIDER_OPTIONS},
    }
    wrapper, binary = f"{stem.name}.onnx", stem.with_name(f"{stem.name}_qnn.bin")
    reply = ask_onnx(
        "compile",
        order.model,
        stem.parent,
        order.timeout_s,
        samples,
        shapes=[tensor.shape for tensor in inputs],
        wrapper=wrapper,
        quantise=order.options.get("quantize"),
        quantised_model=quantised,
        provider_options=options,
    )
    answer, log = reply.answer, reply.outcome.log
    # A backend that cannot start gives everything to the CPU, and refuses nothing.
    if answer.problem or not (binary.is_file() or any(op.reason for op in answer.ops)):
        return Product(with_fatal_refusals(failure(result, reply.outcome.exit_code, log, answer.problem), log), log)
    result = _judged(result, chip, reply)
    if not binary.is_file():
        return Product(result, log)
    target = target_of(binary, None, order.sdk)
    if target.hexagon not in (None, chip.hexagon):
        return Product(failure(result, 1, log, f"It built for Hexagon v{target.hexagon}, not v{chip.hexagon}"), log)
    if quantised:
        result = _with_accuracy(result, order, model.outputs, reply)
    command = ["onnxruntime", "QNNExecutionProvider", *(f"{name}={value}" for name, value in options.items())]
    data_files = {name: HashedFile(order.model.parent / name).sha256 for name in model.data_files}
    files = [binary.name, wrapper, *filter(None, [quantised])]
    return Product(result, log, command, files, target, quantised, data_files)


def _fixed_inputs(order: CompileOrder, tensors: Sequence[TensorInfo]) -> list[TensorInfo]:
    if unknown := order.shapes.keys() - {"", *(tensor.name for tensor in tensors)}:
        message = f"--shape names {', '.join(map(repr, sorted(unknown)))}, but the model takes {describe_all(tensors)}."
        raise UsageError("bad_shape", message, "Use one of those names.")
    shaped = with_shapes(tensors, order.shapes)
    if dynamic := [tensor for tensor in shaped if tensor.dynamic_axes]:
        message = f"An NPU needs fixed shapes, and the model takes {describe_all(dynamic)}."
        raise UsageError("bad_shape", message, "Give each one with --shape NAME=1,3,224,224.")
    return shaped


def _judged(result: Compilation, chip: Chip, reply: OnnxReply) -> Compilation:
    answer, details = reply.answer, reasons_by_index(reply.outcome.log)
    ops = [op if op.taken else replace(op, reason=details.get(op.index, op.reason)) for op in answer.ops]
    partitions = [Partition(chip.soc, 0, len(indices), indices) for indices in answer.partitions]
    return with_verdicts(result, ops, partitions, dict.fromkeys(live_ops(ops, partitions), 1))


def _with_accuracy(
    result: Compilation, order: CompileOrder, outputs: Sequence[TensorInfo], reply: OnnxReply
) -> Compilation:
    by_sample = (
        [
            compare(*pair, order.tolerance, QUANTISATION_LIMIT)
            for pair in zip(values_of(outputs, found), values_of(outputs, expected), strict=True)
        ]
        for found, expected in zip(reply.runs["simulator"], reply.runs["cpu"], strict=True)
    )
    checks = tuple(max(of_one_output, key=_badness) for of_one_output in zip(*by_sample, strict=True))
    output = OutputCheck(overall_status(checks), checks, "host")
    problems = "; ".join(f"{check.name!r} {check.problem}" for check in checks if check.status == "wrong")
    advice = "Calibrate on more real data, try --quantize int16, or set your own limit with --tolerance."
    wrong = (
        [Finding(None, f"On the simulator it is too far from the float model: {problems}.", advice)] if problems else []
    )
    return replace(result, output=output, findings=(*result.findings, *wrong))


def _badness(check: TensorCheck) -> tuple[bool, bool, float]:
    return check.status == "wrong", check.status == "unchecked", check.relative_error or 0


def values_of(tensors: Sequence[TensorInfo], arrays: Sequence[Array]) -> list[Values]:
    return [
        Values(replace(tensor, shape=array.shape), to_raw(array)) for tensor, array in zip(tensors, arrays, strict=True)
    ]
