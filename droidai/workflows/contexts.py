"""Payloads for QNN context binaries: one for each graph, checked against the ONNX source where there is one."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from droidai.model.arrays import Array, convert, to_raw
from droidai.model.graph import Graph
from droidai.model.host import Host
from droidai.model.inputs import describe_all, read_inputs, seeded_inputs
from droidai.model.read import Model
from droidai.records.accuracy import Reference, Values
from droidai.records.artifact import DISPATCH_OP, Artifact, CompiledGraph
from droidai.records.errors import UsageError, suggest
from droidai.records.files import HashedFile
from droidai.records.model import ModelSummary, Op, TensorInfo
from droidai.toolchain.host_tools import require_onnx
from droidai.toolchain.onnx_tools import ask_onnx
from droidai.workflows.compile_onnx import describe_onnx, values_of
from droidai.workflows.feed import Feed
from droidai.workflows.payload import Payload, write_inputs

_NO_GRAPH = Graph((), (), None, ())
_NO_SOURCE = "no ONNX model of this graph is at hand; give one as --reference"


def context_payloads(
    artifacts: Sequence[Artifact], source: Path | None, feed: Feed, host: Host, name: str | None
) -> list[Payload]:
    first = artifacts[0]
    if feed.shapes:
        raise UsageError("bad_shape", f"{first.name} is compiled, so its shapes are fixed.", "Drop --shape.")
    is_whole = first.manifest is None or first.manifest.result.verdict == "accelerated"
    name = name or (first.manifest.source.name if first.manifest and is_whole else first.name)
    payloads = []
    for graph in _chosen_graphs(first, feed):
        summary = _summary(first, graph, is_whole)
        arrays = read_inputs(feed.inputs, graph.inputs) if feed.inputs else seeded_inputs(graph.inputs)
        usable = source if is_whole or source == feed.original else None
        reference = _reference(first, usable, graph, arrays, host) if usable else Reference(problem=_NO_SOURCE)
        payloads.append(
            Payload(
                Model(name, first.file, _NO_GRAPH, summary),
                write_inputs(list(map(to_raw, arrays)), host.scratch),
                partial(lambda known: known, reference),
                feed.tolerance,
                HashedFile(usable) if usable else None,
                artifacts,
                runs_on_cpu=False,
            )
        )
    return payloads


def _chosen_graphs(artifact: Artifact, feed: Feed) -> Sequence[CompiledGraph]:
    offered = {graph.name: graph for graph in artifact.target.graphs}
    for name in feed.signatures:
        if name not in offered:
            raise UsageError("bad_signature", f"{artifact.name} has no graph {name!r}.", suggest(name, offered))
    if len(offered) > 1 and not feed.signatures and (feed.inputs or feed.original):
        message = (
            f"{artifact.name} has the graphs {', '.join(offered)}, and --inputs or --reference does not say which."
        )
        raise UsageError("bad_signature", message, "Add --signature GRAPH.")
    chosen = [offered[name] for name in dict.fromkeys(feed.signatures or offered)]
    if odd := [tensor.name for graph in chosen for tensor in graph.inputs if re.search(r"\s|:=|^[#%]", tensor.name)]:
        raise UsageError(
            "bad_model", f"qnn-net-run cannot be given an input named {odd[0]!r}.", "Rename it in the source."
        )
    return chosen


def _summary(artifact: Artifact, graph: CompiledGraph, is_whole: bool) -> ModelSummary:
    """Only a manifest knows the original ops."""
    several, manifest = len(artifact.target.graphs) > 1, artifact.manifest
    types = [(op.index, op.type) for op in manifest.result.ops] if manifest and is_whole else [(0, DISPATCH_OP)]
    ops = tuple(Op(0, index, name, "float32", 1, (), (), None) for index, name in types)
    return ModelSummary(ops, (0,), graph.inputs, graph.outputs, False, False, signature=graph.name if several else None)


def _reference(
    artifact: Artifact, source: Path, graph: CompiledGraph, arrays: Sequence[Array], host: Host
) -> Reference:
    require_onnx()
    model = describe_onnx(source, host.scratch, host.timeout_s)
    inputs = [graph.inputs.index(each) for each in _namesakes(model.inputs, graph.inputs, "inputs")]
    sample = [convert(arrays[at], graph.inputs[at], like) for at, like in zip(inputs, model.inputs, strict=True)]
    order = [model.outputs.index(each) for each in _namesakes(graph.outputs, model.outputs, "outputs")]

    def outputs_of(path: Path) -> list[Array]:
        reply = ask_onnx("run", path, host.scratch, host.timeout_s, [sample])
        if reply.answer.problem:
            message = f"This computer cannot run the source {path}: {reply.answer.problem}."
            raise UsageError("bad_reference", message, "Give --reference the ONNX model that this was compiled from.")
        return [reply.runs["cpu"][0][at] for at in order]

    floats = outputs_of(source)
    expected = values_of([model.outputs[at] for at in order], floats)
    name = artifact.manifest.quantised_model if artifact.manifest else None
    if name and (quantised := artifact.file.path.with_name(Path(name).name)).is_file():
        # What quantising costs on a CPU is no fault of the NPU's.
        noise = (
            float(np.sqrt(np.mean(np.square(a - b.astype(float)))))
            for a, b in zip(outputs_of(quantised), floats, strict=True)
        )
        expected = [Values(each.tensor, each.raw, rms) for each, rms in zip(expected, noise, strict=True)]
    return Reference(tuple(expected))


def _namesakes(tensors: Sequence[TensorInfo], others: Sequence[TensorInfo], kind: str) -> list[TensorInfo]:
    """Qualcomm's converters replace the punctuation in a name."""

    def key(tensor: TensorInfo) -> str:
        return re.sub(r"\W+", "_", tensor.name).strip("_")

    by_name = {key(each): each for each in others}
    found = [by_name.get(key(tensor)) for tensor in tensors]
    for tensor, other in zip(tensors, found, strict=True):
        if other is None or (tensor.shape != other.shape and not (tensor.dynamic_axes or other.dynamic_axes)):
            both = f"{describe_all(tensors)}, and {describe_all(others)}"
            message = f"The {kind} of the binary and of its source differ: {both}."
            raise UsageError("bad_reference", message, "Give --reference a model with the binary's names and layout.")
    return [each for each in found if each]
