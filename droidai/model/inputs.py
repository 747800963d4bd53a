"""A model's inputs as raw bytes: seeded ones, or the user's own."""

import math
import struct
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from droidai.records.errors import UsageError, os_reason
from droidai.records.model import TensorInfo

_LARGEST_BYTES = 2**31


def seeded_inputs(tensors: Sequence[TensorInfo]) -> list[bytes]:
    generator = np.random.default_rng(0)
    return [_seeded(tensor, generator) for tensor in tensors]


def _seeded(tensor: TensorInfo, generator: np.random.Generator) -> bytes:
    count = math.prod(tensor.shape)
    if count > _LARGEST_BYTES // 8:
        raise UsageError("bad_model", f"The input {_describe(tensor)} is too large to generate.", "Give --inputs.")
    if tensor.dtype == "string":  # TFLite's layout: a count, then the offset of each string and of the end.
        return struct.pack(f"<{count + 2}i", count, *[4 * (count + 2)] * (count + 1))
    dtype = _numpy_type(tensor)
    if dtype.kind in "fc":
        return generator.random(count, np.float32).astype(dtype).tobytes()
    if tensor.scale or dtype == np.uint8:
        limits = np.iinfo(np.int16 if dtype.itemsize > 2 else dtype.name)
        return generator.integers(limits.min, limits.max, count, endpoint=True).astype(dtype).tobytes()
    return generator.integers(0, 2, count).astype(dtype).tobytes()  # Valid as a token, an index or a mask.


def read_inputs(path: Path, tensors: Sequence[TensorInfo]) -> list[bytes]:
    """Reads an .npz by input name, or for a model with one input an .npy or its raw bytes."""
    try:
        with path.open("rb") as file:
            magic = file.read(6)
        if magic.startswith(b"PK") and zipfile.is_zipfile(path):
            with np.load(path, allow_pickle=False) as archive:
                return _from_archive(path, dict(archive), tensors)
        if len(tensors) != 1:
            raise _mismatch(path, "holds one array", tensors)
        if magic == b"\x93NUMPY":
            return [_checked(path, np.load(path, allow_pickle=False), tensors[0], tensors)]
        if path.stat().st_size != math.prod(tensors[0].shape) * _numpy_type(tensors[0]).itemsize:
            raise _mismatch(path, f"holds {path.stat().st_size} raw bytes", tensors)
        return [path.read_bytes()]
    except OSError as error:
        raise UsageError("bad_inputs", f"Cannot read {path}: {os_reason(error)}.", "Check the path.") from None
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        fix = "Save plain numeric arrays with numpy.save or numpy.savez."
        raise UsageError("bad_inputs", f"Cannot read {path}: {error}.", fix) from None


def _from_archive(path: Path, arrays: dict[str, NDArray[Any]], tensors: Sequence[TensorInfo]) -> list[bytes]:
    for names in ([tensor.name for tensor in tensors], [f"arr_{index}" for index in range(len(tensors))]):
        if set(names) == set(arrays):
            return [_checked(path, arrays[name], tensor, tensors) for name, tensor in zip(names, tensors, strict=True)]
    raise _mismatch(path, f"holds {', '.join(map(repr, arrays)) or 'nothing'}", tensors)


def _checked(path: Path, array: NDArray[Any], tensor: TensorInfo, tensors: Sequence[TensorInfo]) -> bytes:
    if not isinstance(array, np.ndarray):
        raise _mismatch(path, "holds a file that is no array", tensors)
    if array.shape != tensor.shape or array.dtype.name != tensor.dtype:
        raise _mismatch(path, f"holds {array.dtype.name} {list(array.shape)} for {tensor.name!r}", tensors)
    return array.astype(array.dtype.newbyteorder("<")).tobytes()


def _numpy_type(tensor: TensorInfo) -> np.dtype[Any]:
    try:
        return np.dtype(tensor.dtype)
    except TypeError:
        fix = "Export the model with float or integer inputs."
        raise UsageError("bad_model", f"droidai cannot fill the input {_describe(tensor)}.", fix) from None


def _mismatch(path: Path, found: str, tensors: Sequence[TensorInfo]) -> UsageError:
    expected = "; ".join(map(_describe, tensors)) or "no input"
    return UsageError(
        "bad_inputs",
        f"{path} {found}, but the model takes {expected}.",
        "Save arrays of those shapes and types, in an .npz under those names if there are several.",
    )


def _describe(tensor: TensorInfo) -> str:
    return f"{tensor.name!r} {tensor.dtype} {list(tensor.shape)}"
