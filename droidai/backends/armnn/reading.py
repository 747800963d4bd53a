"""Maps the layers that Arm NN moved to the CPU back to the model's ops."""

from collections import Counter
from collections.abc import Sequence

from droidai.backends.armnn.log import ArmnnLog
from droidai.backends.reader import Reader
from droidai.evidence.job import JobEvidence
from droidai.evidence.placement import Placement
from droidai.logs.catalogue import Match, quoted
from droidai.records.events import Kernel
from droidai.records.model import Op
from droidai.records.results import CPU, Finding

_KERNEL = "TfLiteArmNnDelegate"
# Where one of Arm NN's layer types is not simply the op's name in another case.
_OPS_OF_LAYER = {
    "Activation": "RELU RELU6 RELU_N1_TO_1 LOGISTIC TANH ELU HARD_SWISH LEAKY_RELU GELU",
    "Addition": "ADD",
    "ArgMinMax": "ARG_MAX ARG_MIN",
    "Comparison": "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL",
    "Concat": "CONCATENATION",
    "Convolution2d": "CONV_2D",
    "Convolution3d": "CONV_3D",
    "DepthwiseConvolution2d": "DEPTHWISE_CONV_2D",
    "Division": "DIV",
    "ElementwiseBinary": "ADD SUB MUL DIV MAXIMUM MINIMUM POW SQUARED_DIFFERENCE",
    "ElementwiseUnary": "ABS CEIL EXP LOG NEG RSQRT SIN SQRT LOGICAL_NOT",
    "Multiplication": "MUL",
    "Pad": "PAD PADV2 MIRROR_PAD",
    "Pooling2d": "MAX_POOL_2D AVERAGE_POOL_2D L2_POOL_2D",
    "Reduce": "SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD",
    "Reshape": "RESHAPE SQUEEZE EXPAND_DIMS",
    "Resize": "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
    "Splitter": "SPLIT SPLIT_V UNPACK",
    "Stack": "PACK",
    "Subtraction": "SUB",
    "TransposeConvolution2d": "TRANSPOSE_CONV",
}


class _Armnn(Reader):
    @classmethod
    def recognises(cls, evidence: JobEvidence) -> bool:
        kernels = [kernel.name for kernel in evidence.probe.events.all(Kernel)] if evidence.probe else []
        claims = [
            match.fields.get("delegate") for match in evidence.log_matches("tflite.replacing", streams=["stderr"])
        ]
        return evidence.family == "armnn" or _KERNEL in (*kernels, *claims)

    def look_inside(self, placement: Placement) -> Placement:
        evidence = self.evidence
        if evidence.delegate_failed:
            return placement
        options, own_route = evidence.record.options, evidence.family == "armnn"
        asked = options.get("backends", evidence.route.delegate.partition(":")[2] if own_route else "CpuRef")
        log = ArmnnLog.read(evidence.log_matches(streams=("stderr", "stdout")), asked.split(","))
        if log.all_on_cpu:
            fact = f"Arm NN ran on {next(iter(log.started), 'no backend')}, which is the CPU."
            ending = Finding("no_accelerator", fact, None if log.dropped else "Put GpuAcc first.")
            on_cpu = placement.moved(evidence.model.ops, CPU, "no_accelerator").without_counts()
            return on_cpu.noting(*quoted(*log.dropped), ending)
        if len(log.started) > 1 and not own_route and "logging-severity" not in options:
            fact = "Arm NN was free to move layers to the CPU, and its log was off."
            advice = "Use --delegate armnn, which switches the log on."
            return placement.moved(placement.delegated_ops, None).noting(Finding(None, fact, advice))
        return _after_moves(_after_refusals(placement, evidence.model.ops, log.refused), log.moved)


def _after_refusals(placement: Placement, every_op: Sequence[Op], refused: Sequence[Match]) -> Placement:
    """An op that is delegated although a backend refused it went to the next one. The line may repeat for one op."""
    for name, match in {each.fields["op"]: each for each in refused}.items():
        of_type = [op for op in every_op if _is_layer(op.type, name)]
        if ops := [op for op in placement.delegated_ops if op in of_type or not of_type]:
            placement = placement.moved(ops, CPU if len(of_type) == 1 else None, "unsupported_op")
            placement = placement.as_mixed().noting(match.finding())
    return placement


def _after_moves(placement: Placement, moved: Sequence[Match]) -> Placement:
    """A line names a type of layer, not the layer itself, so it places ops only if all of that type were moved."""
    for layer, count in Counter(match.fields["op"] for match in moved).items():
        ops = [op for op in placement.delegated_ops if _is_layer(op.type, layer)]
        if ops and count >= len(ops):
            placement = placement.moved(ops, CPU, "unsupported_op")
        else:
            doubtful = [op for op in ops or placement.delegated_ops if placement.ran_on[op.key] != CPU]
            placement = placement.moved(doubtful, None).as_mixed()
        placement = placement.noting(next(each for each in moved if each.fields["op"] == layer).finding())
    return placement


def _is_layer(op_type: str, layer: str) -> bool:
    """Layers are named in the manner of both Convolution2d and DEPTHWISE_CONV2D."""
    plain = layer.replace("_", "").upper()
    members = next((ops for name, ops in _OPS_OF_LAYER.items() if name.upper() == plain), "")
    return op_type in members.split() or op_type.replace("_", "") == plain


READER = _Armnn
