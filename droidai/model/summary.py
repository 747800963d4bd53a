"""Reduces a model's graph to what judging needs."""

import dataclasses
from collections.abc import Iterator, Sequence

from droidai.model.cost import estimate_compute
from droidai.model.graph import Node, Subgraph, Tensor
from droidai.model.nnapi_levels import lowest_level
from droidai.records.model import ModelSummary, Op, TensorInfo

# Their kernels keep the result when the input is constant. Other ops on constants run on every inference.
_RUN_ONCE = ("DEQUANTIZE", "DENSIFY")
# Which input sets the shape of the output.
_SHAPE_INPUT = {
    "BROADCAST_TO": 1,
    "EXPAND_DIMS": 1,
    "FILL": 0,
    "MIRROR_PAD": 1,
    "PAD": 1,
    "PADV2": 1,
    "RESHAPE": 1,
    "RESIZE_BILINEAR": 1,
    "RESIZE_NEAREST_NEIGHBOR": 1,
    "SLICE": 2,
    "TILE": 1,
    "TOPK_V2": 1,
    "TRANSPOSE": 1,
    "TRANSPOSE_CONV": 0,
}
_RANKING_OPS = (
    *("ARG_MAX", "ARG_MIN", "TOPK_V2", "WHERE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"),
    "TFLite_Detection_PostProcess",
)


def summarise(subgraphs: Sequence[Subgraph]) -> ModelSummary:
    delegable = [index for index, subgraph in enumerate(subgraphs) if not subgraph.name.startswith("VALIDATION:")]
    nodes = [node for index in delegable for node in subgraphs[index].nodes]
    initialisers = {called for node in nodes if node.type == "CALL_ONCE" for called in node.called_subgraphs}
    ranked = _ranked_tensors(subgraphs[0])
    return ModelSummary(
        ops=tuple(op for index in delegable for op in _ops(index, subgraphs[index], index in initialisers)),
        subgraphs=tuple(delegable),
        inputs=tuple(_describe(tensor, ranked=False) for tensor in subgraphs[0].inputs),
        outputs=tuple(_describe(tensor, ranked=tensor.index in ranked) for tensor in subgraphs[0].outputs),
        fp16_weights=any(node.unpacks_fp16_weights for node in nodes),
        sparse_weights=any(node.type == "DENSIFY" for node in nodes),
    )


def _ops(subgraph_index: int, subgraph: Subgraph, runs_once: bool) -> Iterator[Op]:
    folded: set[int] = set()
    fp16_sources: dict[int, Tensor] = {}
    for index, node in enumerate(subgraph.nodes):
        constant = node.type in _RUN_ONCE and (node.input(0).constant or node.input(0).index in folded)
        if constant:
            folded.add(node.output.index)
        if node.unpacks_fp16_weights:
            fp16_sources[node.output.index] = node.input(0)
        constant = constant or runs_once or node.type == "CALL_ONCE"
        # The NNAPI delegate judges each op as if it read the fp16 weights directly.
        as_delegated = dataclasses.replace(node, inputs=tuple(fp16_sources.get(t.index, t) for t in node.inputs))
        yield Op(
            subgraph=subgraph_index,
            index=index,
            type=_type_name(node),
            dtype=node.output.dtype,
            compute=0 if constant else estimate_compute(node),
            inputs=tuple(tensor.index for tensor in node.inputs if tensor.index >= 0 and not tensor.constant),
            outputs=tuple(tensor.index for tensor in node.outputs),
            nnapi_level=lowest_level(as_delegated),
            constant=constant,
            runtime_shape=_has_runtime_shape(node),
            calls=node.called_subgraphs,
        )


def _type_name(node: Node) -> str:
    return node.custom_name if node.type == "CUSTOM" and node.custom_name else node.type


def _has_runtime_shape(node: Node) -> bool:
    if node.type not in _SHAPE_INPUT:
        return False
    shape = node.input(_SHAPE_INPUT[node.type])
    return shape.index >= 0 and not shape.constant


def _ranked_tensors(subgraph: Subgraph) -> set[int]:
    ranked: set[int] = set()
    for node in subgraph.nodes:
        if _type_name(node) in _RANKING_OPS or any(tensor.index in ranked for tensor in node.inputs):
            ranked.update(tensor.index for tensor in node.outputs)
    return ranked


def _describe(tensor: Tensor, ranked: bool) -> TensorInfo:
    scale = tensor.scale if 0 < tensor.scale < float("inf") else 0.0
    return TensorInfo(tensor.name, tensor.dtype, tensor.shape, scale, tensor.zero_point, ranked)
