"""Reads a .tflite file, and refuses one that is not whole. Weights stay on disk."""

import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from droidai.model.graph import ABSENT, Node, Subgraph, Tensor
from droidai.model.schema import DTYPE_NAMES, IDENTIFIER, OP_NAMES, schema
from droidai.model.summary import summarise
from droidai.records.errors import UsageError, os_reason
from droidai.records.files import HashedFile, printable
from droidai.records.model import ModelSummary

_LOOKALIKES = {
    b"version https://git-lfs": ("a Git LFS pointer", "Run `git lfs pull`."),
    b"PK\x03\x04": ("a zip archive", "Unpack it, and give the .tflite file inside."),
    b"<": ("a web page", "Download the raw file again."),
}
_PARSE_ERRORS = (struct.error, IndexError, ValueError, TypeError, AttributeError, OverflowError, AssertionError)


@dataclass(frozen=True)
class Model:
    name: str
    file: HashedFile
    summary: ModelSummary


class _StrictMap(mmap.mmap):
    """The flatbuffers library slices strings out of the file, and a slice past the end would pass unnoticed."""

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice) and index.stop >= len(self):  # A string's closing NUL has to be there too.
            raise IndexError("a string ends past the end of the file")
        return super().__getitem__(index)


def read_model(path: Path) -> Model:
    try:
        _check_header(path)
        file = HashedFile(path)
        with path.open("rb") as opened:
            content = _StrictMap(opened.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise _bad_model(path, f"cannot be read: {os_reason(error)}", "Check the path.") from None
    try:
        summary = summarise(_read_subgraphs(content))
    except _PARSE_ERRORS:
        raise _bad_model(path, "is truncated or damaged", "Copy or export the model again.") from None
    if not summary.ops:
        raise _bad_model(path, "has no ops", "Export the model again.")
    return Model(printable(path.name), file, summary)


def _bad_model(path: Path, problem: str, fix: str) -> UsageError:
    return UsageError("bad_model", f"The model {path} {problem}.", fix)


def _check_header(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise _bad_model(path, "is not a regular file", "Give a .tflite file.")
    with path.open("rb") as file:
        header = file.read(32)
    if not header:
        raise _bad_model(path, "is empty", "Copy or export the model again.")
    if header[4:8] == IDENTIFIER:
        return
    for prefix, (kind, fix) in _LOOKALIKES.items():
        if header.startswith(prefix):
            raise _bad_model(path, f"is {kind}, not a TFLite model", fix)
    raise _bad_model(path, "is not a TFLite model", "Convert it to .tflite with LiteRT's converter.")


def _read_subgraphs(content: mmap.mmap) -> list[Subgraph]:
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    buffers = [_buffer_data(buffer, content) for buffer in model.buffers or ()]
    subgraphs = []
    for subgraph in model.subgraphs:
        tensors = [_tensor(index, tensor, buffers) for index, tensor in enumerate(subgraph.tensors or ())]
        nodes = tuple(_node(op, model.operatorCodes, tensors) for op in subgraph.operators or ())
        name = _text(subgraph.name)
        subgraphs.append(Subgraph(name, nodes, _pick(tensors, subgraph.inputs), _pick(tensors, subgraph.outputs)))
    return subgraphs


def _buffer_data(buffer: Any, content: mmap.mmap) -> NDArray[np.uint8] | None:
    if buffer.offset > 1:  # Models over 2 GB keep their weights after the flatbuffer.
        return np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
    data: NDArray[np.uint8] | None = buffer.data
    return data if data is not None and len(data) else None


def _tensor(index: int, tensor: Any, buffers: list[NDArray[np.uint8] | None]) -> Tensor:
    quantization = tensor.quantization or schema.QuantizationParametersT()
    shape = _numbers(tensor.shape)
    if any(size < 0 for size in shape):
        raise ValueError("a negative dimension")
    return Tensor(
        index=index,
        name=_text(tensor.name),
        dtype=DTYPE_NAMES.get(tensor.type, f"type{tensor.type}"),
        shape=shape,
        scales=_numbers(quantization.scale),
        zero_point=next(iter(_numbers(quantization.zeroPoint)), 0),
        data=buffers[tensor.buffer] if tensor.buffer else None,
        sparse=tensor.sparsity is not None,
    )


def _node(op: Any, codes: list[Any], tensors: list[Tensor]) -> Node:
    code = codes[op.opcodeIndex]
    number = max(code.builtinCode, code.deprecatedBuiltinCode)  # Older files have only the one-byte field.
    options = op.builtinOptions or op.builtinOptions2
    return Node(
        type=OP_NAMES.get(number, f"BUILTIN_{number}"),
        version=code.version,
        inputs=_pick(tensors, op.inputs),
        outputs=_pick(tensors, op.outputs),
        options={name: _plain(value) for name, value in vars(options).items()} if options else {},
        custom_name=_text(code.customCode) or None,
    )


def _pick(tensors: list[Tensor], indices: Any) -> tuple[Tensor, ...]:
    return tuple(ABSENT if index < 0 else tensors[index] for index in _numbers(indices))


def _numbers(vector: Any) -> tuple[Any, ...]:
    return () if vector is None else tuple(vector.tolist())


def _plain(value: Any) -> Any:
    return _numbers(value) if isinstance(value, np.ndarray) else value


def _text(value: bytes | str | None) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value or ""
