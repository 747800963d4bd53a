"""The process that runs models on the host. Its arguments are folders, each with an order."""

import contextlib
import faulthandler
import importlib
import os
import sys
import time
from pathlib import Path
from typing import Any

import msgspec

from droidai.model.arrays import Array, from_raw, to_raw
from droidai.model.host_orders import ORDER_FILE, HostAnswer, HostOrder, output_file
from droidai.model.noise import rounding_noise
from droidai.records.files import printable

_LONGEST_TIMEOUT_S = 1e6
_NOISE_BUDGET_S = 15.0


def main(folders: list[str]) -> None:
    with contextlib.suppress(ImportError):
        resource = importlib.import_module("resource")
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for folder in map(Path, folders):
        order = msgspec.json.decode((folder / ORDER_FILE).read_bytes(), type=HostOrder)
        # Exits with 1, even from inside a kernel that never returns, and even if droidai has been killed.
        faulthandler.dump_traceback_later(min(order.timeout_s, _LONGEST_TIMEOUT_S), exit=True)
        try:
            answer = _answer(order, folder)
        except Exception as error:
            answer = HostAnswer(problem=printable(" ".join(str(error).split()).rstrip(".")) or type(error).__name__)
        answer.save(folder)


def _answer(order: HostOrder, folder: Path) -> HostAnswer:
    deadline = time.monotonic() + min(_NOISE_BUDGET_S, order.timeout_s / 4)
    interpreter = _load(order)
    files = (Path(os.fsdecode(file)) for file in order.input_files)
    inputs = [from_raw(tensor, file.read_bytes()) for tensor, file in zip(order.inputs, files, strict=True)]
    outputs = _invoke(interpreter, order, inputs)
    if order.shapes_only:
        details = interpreter.get_tensor_details(order.entry)
        return HostAnswer(shapes={each["index"]: tuple(each["shape"].tolist()) for each in details})
    for index, output in enumerate(outputs):
        output_file(folder, index).write_bytes(to_raw(output))
    noise = [0.0] * len(outputs)
    if order.quantised:
        # Each run gets a new interpreter, since a model may keep state.
        noise = rounding_noise(lambda arrays: _invoke(_load(order), order, arrays), order, inputs, outputs, deadline)
    return HostAnswer(tuple(output.shape for output in outputs), tuple(noise))


def _load(order: HostOrder) -> Any:
    try:
        library = importlib.import_module("ai_edge_litert.interpreter")
    except ImportError:
        library = importlib.import_module("tflite_runtime.interpreter")
    # XNNPACK leaves the shapes inside its partitions as the file has them.
    kinds = library.OpResolverType
    resolver = kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES if order.shapes_only else kinds.AUTO
    if order.model.isascii():
        return library.Interpreter(order.model.decode(), experimental_op_resolver_type=resolver)
    content = Path(os.fsdecode(order.model)).read_bytes()  # The interpreter cannot open every name.
    return library.Interpreter(model_content=content, experimental_op_resolver_type=resolver)


def _invoke(interpreter: Any, order: HostOrder, inputs: list[Array]) -> list[Array]:
    if order.signature is not None:
        named = {tensor.alias: array for tensor, array in zip(order.inputs, inputs, strict=True)}
        outputs = interpreter.get_signature_runner(order.signature)(**named)
        return [outputs[tensor.alias] for tensor in order.outputs]
    slots = interpreter.get_input_details()
    for slot, array in zip(slots, inputs, strict=True):
        if tuple(slot["shape"]) != array.shape:
            interpreter.resize_tensor_input(slot["index"], array.shape)
    interpreter.allocate_tensors()
    for slot, array in zip(slots, inputs, strict=True):
        interpreter.set_tensor(slot["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(slot["index"]) for slot in interpreter.get_output_details()]


if __name__ == "__main__":
    main(sys.argv[1:])
