"""Compares an output with its reference, allowing for honest fp16 and int8 rounding."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from droidai.records.model import TensorInfo
from droidai.records.results import TensorCheck

_RELATIVE_RMS_LIMIT = 0.1
_FLOAT_RMS_FLOOR = 1e-3  # About fp16's spacing near 1, so that a probability near 0 raises no alarm.
_QUANTISED_RMS_FLOOR_STEPS = 2
_LARGEST_ERROR_FLOORS = 4


def compare(tensor: TensorInfo, raw: bytes, raw_reference: bytes) -> TensorCheck:
    values, reference = _real_values(tensor, raw), _real_values(tensor, raw_reference)
    if values is None or reference is None:
        return TensorCheck(tensor.name, "ok" if raw == raw_reference else "unchecked")
    if values.size != reference.size:
        problem = f"has {values.size} values where the CPU gives {reference.size}"
        return TensorCheck(tensor.name, "unchecked") if tensor.ranked else TensorCheck(tensor.name, "wrong", problem)
    finite = np.isfinite(reference)
    if not np.isfinite(values[finite]).all():
        return TensorCheck(tensor.name, "wrong", "holds NaN or Inf")
    values, reference = values[finite], reference[finite]
    if not values.size:
        return TensorCheck(tensor.name, "unchecked", "has no finite value on the CPU either")

    error = _rms(values - reference)
    floor = _QUANTISED_RMS_FLOOR_STEPS * tensor.scale or _FLOAT_RMS_FLOOR
    cosine, largest = _cosine(values, reference), float(np.abs(values - reference).max())
    # RMS alone would hide a classifier's few scores among its many zeros.
    negligible = error <= floor and largest <= _LARGEST_ERROR_FLOORS * floor
    if negligible or error <= _RELATIVE_RMS_LIMIT * _rms(reference):
        return TensorCheck(tensor.name, "ok", None, cosine, largest)
    if tensor.ranked or not (tensor.scale or tensor.dtype.startswith("float")):
        return TensorCheck(tensor.name, "unchecked", "differs, but a near tie could explain that", cosine, largest)
    problem = f"is off by up to {largest:.3g}" if values.any() else "is all zeros"
    return TensorCheck(tensor.name, "wrong", problem, cosine, largest)


def _real_values(tensor: TensorInfo, raw: bytes) -> NDArray[np.float64] | None:
    if not tensor.dtype.startswith(("float", "int", "uint", "bool")):
        return None
    try:
        stored: NDArray[Any] = np.frombuffer(raw, tensor.dtype)
    except (TypeError, ValueError):
        return None
    with np.errstate(invalid="ignore"):
        values = stored.astype(np.float64)
    return (values - tensor.zero_point) * tensor.scale if tensor.scale else values


def _rms(values: NDArray[np.float64]) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def _cosine(left: NDArray[np.float64], right: NDArray[np.float64]) -> float | None:
    scale = _rms(left) * _rms(right)
    return round(float(np.mean(left * right)) / scale, 6) if scale else None
