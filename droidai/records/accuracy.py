"""What outputs are compared with, how closely they must agree, and what a search for the first wrong op found."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta, Struct

from droidai.records.model import OpKey, TensorInfo

_Share = Annotated[float, Meta(ge=0, le=1)]
_Size = Annotated[float, Meta(ge=0, le=1e300)]


class Tolerance(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Limits that replace the default one. Errors may be at most these, and agreements must be at least these."""

    relative_error: _Size | None = None
    max_abs_error: _Size | None = None
    cosine: Annotated[float, Meta(ge=-1, le=1)] | None = None
    psnr_db: _Size | None = None
    top_1: _Share | None = None
    top_5: _Share | None = None


@dataclass(frozen=True)
class Values:
    """One tensor's content."""

    tensor: TensorInfo
    raw: bytes
    noise: float = 0.0  # The RMS by which honest int8 rounding was seen to move it.


@dataclass(frozen=True)
class Reference:
    """What the host's CPU made of the same inputs."""

    outputs: tuple[Values, ...] = ()
    problem: str | None = None  # Why there are none.
    original_name: str | None = None  # These two are the float model's, in the order of the outputs.
    original_outputs: tuple[Values, ...] = ()


class Cut(Struct, frozen=True):
    """One run of a part of the model."""

    ops: int
    outcome: Literal["ok", "wrong", "failed"]


class Bisection(Struct, frozen=True):
    cuts: tuple[Cut, ...]
    culprit: OpKey | None = None
    saved_ops: int = 0  # Of the saved model; more than one if the op is right on its own.
    problem: str | None = None  # Why there is no culprit.
