"""The usual rewrite for an op that an accelerator will not take, and where else it might run."""

from collections.abc import Sequence

from droidai.judge.case import Case
from droidai.records.model import Op

_MOST_NAMED = 3
_FIRST_LEVEL_FOR_INT8 = 29
_REPLACEMENTS = {
    "BATCH_MATMUL": "use FULLY_CONNECTED in place of BATCH_MATMUL where one side is constant",
    "ELU": "use RELU in place of ELU, and fine-tune",
    "GELU": "build GELU from TANH, MUL and ADD",
    "HARD_SWISH": "build HARD_SWISH from RELU6, MUL and ADD",
    "LEAKY_RELU": "build LEAKY_RELU from RELU, MUL and ADD",
    "MIRROR_PAD": "use PAD in place of MIRROR_PAD",
    "PACK": "build PACK from RESHAPE and CONCATENATION",
    "PRELU": "build PRELU from RELU, MUL and ADD",
    "SQUARE": "write SQUARE as a MUL",
    "SQUARED_DIFFERENCE": "build SQUARED_DIFFERENCE from SUB and MUL",
    "TOPK_V2": "move TOPK_V2 out of the model, into the app",
    "TRANSPOSE_CONV": "use RESIZE_BILINEAR and CONV_2D in place of TRANSPOSE_CONV, and fine-tune",
    "UNPACK": "build UNPACK from STRIDED_SLICE",
}


def replacements_for(ops: Sequence[Op], driver_level: int | None) -> list[str]:
    if driver_level and driver_level < _FIRST_LEVEL_FOR_INT8 and any(op.dtype == "int8" for op in ops):
        return ["give this driver the float model, since its HAL has no signed int8"]
    types = dict.fromkeys(op.type for op in ops)
    return [_REPLACEMENTS[name] for name in types if name in _REPLACEMENTS][:_MOST_NAMED]


def use_another_delegate(case: Case) -> str | None:
    """Only those that this phone offers."""
    phone = case.phone
    offered = {"qnn": phone.soc_vendor == "qualcomm", "gpu": phone.has_gpu_driver}
    others = [name for name, exists in offered.items() if exists and not case.route.delegate.startswith(name)]
    return f"use --delegate {' or '.join(others)}" if others else None
