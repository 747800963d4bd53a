"""`droidai ops` with Google's GPU delegate 2.16.1: whatever it does not take is down to a limit of its own."""

import pytest

import droidai

# The ops that it refuses, by what it prints. None of these depends on a size.
ON_BOTH = {
    "Operation is not supported": (
        "ARG_MAX ARG_MIN BATCH_TO_SPACE_ND CEIL EXPAND_DIMS FILL L2_NORMALIZATION L2_POOL_2D LOG_SOFTMAX LOGICAL_NOT "
        "LOCAL_RESPONSE_NORMALIZATION LOGICAL_OR REVERSE_V2 ROUND SPACE_TO_BATCH_ND SQUEEZE TOPK_V2"
    ),
    # It takes a comparison only if a CAST or a SELECT follows.
    "Not supported logical op case": "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL",
    "Max version supported: 1": "GATHER/int8 SELECT/int8",
}
ON_OPENGL = {
    "SPLIT: Operation is not supported": "SPLIT",
    "SPLIT_V: Operation is not supported": "SPLIT_V",
    "No shader implementation": "BATCH_MATMUL GATHER/float32 REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM TRANSPOSE UNPACK",
    "New object definition is not supported": "CAST LOGICAL_AND SELECT/float32",  # Its buffers hold only floats.
}
# Its kernel reads the first column of the condition for every column.
WRONG_ON_OPENCL = "SELECT/float32"
ONLY_ON_OPENGL = "FLOOR"  # The delegate turns to OpenGL for it.
# Each kernel takes up to a second to compile, so without --thorough only these run.
SOME = "ADD CONV_2D FLOOR GATHER LESS PACK SELECT SPLIT SQUEEZE UNPACK"


@pytest.mark.timeout(900)
def test_no_cell_is_blamed_on_a_shape(real_gpu, api, request):
    limits = ON_BOTH | ON_OPENGL if api == "opengl" else ON_BOTH
    messages = {name: message for message, names in limits.items() for name in names.split()}

    only = SOME.split() if not request.config.getoption("thorough") else []

    sweep = droidai.ops(ops=only, **real_gpu(api))

    surprises = {}
    for number, (cell, result) in enumerate(zip(sweep.cells, sweep.results, strict=True), 1):
        name, on_gpu = f"{cell.op}/{cell.dtype}", cell.delegate == "gpu"
        message = on_gpu and (messages.get(name) or messages.get(cell.op))
        if message:
            printed = (sweep.folder / f"jobs/{number:04}/timed/stderr.txt").read_text()
            fits = cell.status == "refused" and message in printed and "turned to OpenGL" not in cell.detail
        else:
            status = "wrong" if on_gpu and name == WRONG_ON_OPENCL else "taken"
            used = "opengl" if cell.op == ONLY_ON_OPENGL else api
            fits = (cell.status, result.gpu_api) == (status, used if on_gpu else None)
        if not fits:
            surprises[cell.delegate, cell.label, cell.dtype] = cell.status, cell.detail
    assert surprises == {}
    assert {cell.op for cell in sweep.cells} == set(only) if only else len(sweep.cells) == 2 * 170
