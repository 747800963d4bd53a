"""Each rewrite against the real interpreter, over seeded shapes, options and types."""

import math
import struct
from dataclasses import dataclass

import numpy as np
import pytest

from droidai.formats.tflite.read import read_graph
from droidai.formats.tflite.repair.catalogue import REWRITES
from droidai.formats.tflite.repair.plan import Edit
from droidai.formats.tflite.schema import DTYPE_CODES, schema
from tests.repair.kit import Model, assert_same, dynamic, edited, interface, types_of

SEEDS = range(6)
FLOAT, SIGNED, ALL = ("float32",), ("float32", "int8"), ("float32", "int8", "uint8")


def unary(name, options=lambda m: None):
    def build(m):
        shape, span = m.shape(0 if m.dtype == "float32" else 1), m.span()
        result = m.result(shape, (span[0] * m.pick(0.1, 0.5), span[1]))
        m.op(name, [m.input(shape, span)], result, options=options(m))

    return build


def broadcast_to(m, shape):
    return [m.pick(size, 1) for size in shape[m.random.integers(len(shape)) :]]


def prelu(m):
    shape = m.shape(2)
    alpha = m.pick(m.weights, m.weights, m.input)(m.pick(shape[-1:], broadcast_to(m, shape)), (-0.5, 1.5))
    m.op("PRELU", [m.input(shape), alpha], m.result(shape))


def clamp(m):
    shape, name = m.shape(), m.pick("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
    m.op(name, [m.input(shape)], m.result(shape, (-1, m.pick(1, 7))))


def bound(m):
    shape = m.shape()
    operands = [m.input(shape), m.main.constant(m.pick(0, 1, 6, -2.5, 1e-12), "float32")]
    m.op(m.pick("MAXIMUM", "MINIMUM"), operands[:: m.pick(1, -1)], m.result(shape))


def binary(name, options=None, span=None):
    def build(m):
        shape = m.shape()
        operands = [m.input(shape), m.pick(m.input, m.weights)(broadcast_to(m, shape))]
        m.op(name, operands[:: m.pick(1, -1)], m.result(shape, span), options=options and options(m.pick(0, 1, 3)))

    return build


def div(m):
    shape = m.shape()
    divisor = m.weights(broadcast_to(m, shape), m.pick((0.1, 9), (-9, -0.1)))
    m.op("DIV", [m.input(shape), divisor], m.result(shape), options=schema.DivOptionsT(m.pick(0, 1, 2)))


def power(m):
    shape, exponent = m.shape(), m.pick(None, 2, 3, 4)
    operands = [m.input(shape), *([m.main.constant(exponent, "float32")] if exponent else [])]
    m.op("POW" if exponent else "SQUARE", operands, m.result(shape))


def add_n(m):
    shape = m.shape()
    m.op("ADD_N", [m.input(shape) for _ in range(m.pick(2, 3, 5))], m.result(shape))


def reduction(*names, same_grid=False):
    def build(m):
        shape, span, keep = m.pick(m.shape(4, 4), m.shape(2, 5)), m.span(), m.pick(True, False)
        first = m.random.integers(len(shape))
        axes = m.pick([1, 2], [2, 1]) if len(shape) == 4 and m.pick(0, 1) else [first, first + 1][: m.pick(1, 2)]
        axes = [axis for axis in axes if axis < len(shape)]
        keep = keep or len(axes) == len(shape)
        reduced = [1 if axis in axes else size for axis, size in enumerate(shape) if keep or axis not in axes]
        operands = [m.input(shape, span), m.integers([axis - m.pick(0, len(shape)) for axis in axes])]
        result = m.result(reduced, span if same_grid else (span[0] / 4, span[1] / 5))
        m.op(m.pick(*names), operands, result, options=schema.ReducerOptionsT(keep))

    return build


def batch_matmul(m, span=(-1, 1), hybrid=False):
    *batch, rows, depth = m.shape(2, 3 if hybrid else 4)  # TFLite's hybrid kernel is wrong with two batch axes.
    units, turn_x, turn_y = m.pick(1, 3, 8), m.pick(False, True), m.pick(False, True)
    shape = [*[1] * m.random.integers(len(batch) + 1), *[depth, units][:: -1 if turn_y else 1]]
    if hybrid or (m.dtype == "int8" and span == (-1, 1)):
        weights = m.main.constant(m.random.integers(-127, 128, shape), "int8", [1 / 127])
    else:
        weights = m.weights(shape, span)
    x = m.input([*batch, *[rows, depth][:: -1 if turn_x else 1]])
    result = m.result([*batch, rows, units], (-12, 11))
    m.op("BATCH_MATMUL", [x, weights], result, options=schema.BatchMatMulOptionsT(turn_x, turn_y))


def fully_connected(m):
    (*batch, depth), units, keep = m.shape(2), 4, m.pick(True, False)
    values = m.random.integers(-127, 128, (units, depth))
    if m.dtype == "int8":
        weights = m.main.constant(values, "int8", m.pick([0.01], [0.01, 0.002, 0.005, 0.003]))
    else:
        values = np.where(values % 3, values / 127, 0)
        weights = m.sparse(values) if m.pick(0, 1) else m.main.constant(values, "float32")
    bias = m.weights([units]) if keep and m.dtype == "float32" else -1
    options = schema.FullyConnectedOptionsT(fusedActivationFunction=m.pick(0, 1), keepNumDims=keep)
    result = m.result([*batch, units] if keep else [math.prod(batch), units])
    m.op("FULLY_CONNECTED", [m.input([*batch, depth]), weights, bias], result, options=options, version=8)


def reshape(m):
    shape, span, name = m.shape(1, 3), m.span(), m.pick("EXPAND_DIMS", "SQUEEZE", "TRANSPOSE")
    axis = int(m.random.integers(len(shape) + 1))
    longer = [*shape[:axis], 1, *shape[axis:]]
    if name == "EXPAND_DIMS":
        m.op(name, [m.input(shape, span), m.integers(axis)], m.result(longer, span))
    elif name == "SQUEEZE":
        m.op(name, [m.input(longer, span)], m.result(shape, span), options=schema.SqueezeOptionsT([axis]))
    else:
        order = [axis, *(each for each in range(len(longer)) if each != axis)]
        m.op(name, [m.input(longer, span), m.integers(order)], m.result([1, *shape], span))


def pack(m):
    shape, span, count = m.shape(0, 3), m.span(), m.pick(1, 2, 3)
    axis = int(m.random.integers(len(shape) + 1))
    options = schema.PackOptionsT(count, axis - m.pick(0, len(shape) + 1))
    result = m.result([*shape[:axis], count, *shape[axis:]], span)
    m.op("PACK", [m.input(shape, span) for _ in range(count)], result, options=options)


def along_an_axis(m, least=1):
    shape = m.shape(least)
    axis = int(m.random.integers(len(shape)))
    return shape, m.span(), axis, axis - m.pick(0, len(shape))


def unpack(m):
    shape, span, axis, spelled = along_an_axis(m, 2)
    results = [m.result(shape[:axis] + shape[axis + 1 :], span) for _ in range(shape[axis])]
    m.op("UNPACK", [m.input(shape, span)], *results, options=schema.UnpackOptionsT(shape[axis], spelled))


def split(m):
    shape, span, axis, spelled = along_an_axis(m)
    sizes = m.pick([2, 2], [3, 3, 3], [1, 4], [2, 1, 3])
    results = [m.result([*shape[:axis], size, *shape[axis + 1 :]], span) for size in sizes]
    x = m.input([*shape[:axis], sum(sizes), *shape[axis + 1 :]], span)
    if len(set(sizes)) == 1:
        m.op("SPLIT", [m.integers(spelled), x], *results, options=schema.SplitOptionsT(len(sizes)))
    else:
        operands = [x, m.integers([m.pick(sizes[0], -1), *sizes[1:]]), m.integers(spelled)]
        m.op("SPLIT_V", operands, *results, options=schema.SplitVOptionsT(len(sizes)))


def gather(m):
    shape, span, axis, spelled = along_an_axis(m, 2)
    kept = m.pick([], [1])
    index = m.integers(np.full(kept, m.random.integers(shape[axis])), m.pick("int32", "int64"))
    result = m.result([*shape[:axis], *kept, *shape[axis + 1 :]], span)
    m.op("GATHER", [m.input(shape, span), index], result, options=schema.GatherOptionsT(spelled))


def slice_(m):
    shape, span, dtype = m.shape(), m.span(), m.pick("int32", "int64")
    begin = m.random.integers(shape)
    sizes = m.random.integers(shape - begin) + 1
    spelled = np.where(begin + sizes == shape, -1, sizes)
    m.op("SLICE", [m.input(shape, span), m.integers(begin, dtype), m.integers(spelled, dtype)], m.result(sizes, span))


def pad(m, name="PADV2", dtype="int32"):
    shape, span = m.shape(), m.span()
    border, (scales, zero_point) = m.random.integers(0, 3, (len(shape), 2)), m.grid(span)
    value = [m.main.constant([zero_point], m.dtype, scales, zero_point)] if name == "PADV2" else []
    m.op(name, [m.input(shape, span), m.integers(border, dtype), *value], m.result(shape + border.sum(1), span))


def lookup(m):
    shape, span, name = [size + 1 for size in m.shape(2)], m.span(), m.pick("GATHER", "GATHER_ND")
    index = m.main.input([3, 2], "int64") if m.pick(0, 1) else m.integers([[1, 0], [1, 1], [0, 1]], "int64")
    result = m.result([3, 2, *shape[1:]] if name == "GATHER" else [3, *shape[2:]], span)
    m.op(name, [m.input(shape, span), index], result, options=schema.GatherOptionsT() if name == "GATHER" else None)


def search(m):
    shape, _, axis, spelled = along_an_axis(m, 2)
    name, options = m.pick(("ARG_MAX", schema.ArgMaxOptionsT), ("ARG_MIN", schema.ArgMinOptionsT))
    m.main.output(result := m.main.tensor(shape[:axis] + shape[axis + 1 :], "int64"))
    operands = [m.input(shape), m.integers(spelled, m.pick("int32", "int64"))]
    m.op(name, operands, result, options=options(DTYPE_CODES["int64"]))


def transpose_conv_bias(m):
    (batch, height, width, depth), units, same = m.shape(4, 4), m.pick(1, 3), m.pick(True, False)
    down, across = m.pick(1, 2), m.pick(1, 2, 3)
    kernel = [down + m.pick(0, 1, 2), across + m.pick(0, 1)]
    size = [height * down, width * across] if same else np.add([(height - 1) * down, (width - 1) * across], kernel)
    operands = [m.input([batch, height, width, depth]), m.weights([units, *kernel, depth]), m.weights([units])]
    m.op("Convolution2DTransposeBias", operands, m.result([batch, *size, units]))
    m.main.subgraph.operators[0].customOptions = list(struct.pack("<3i", 1 if same else 2, across, down))


@dataclass
class Case:
    rewrite: str
    build: object
    dtypes: tuple = ALL
    level: int = 27  # The highest NNAPI level that its float ops may need.
    steps: int = 1
    tolerance: float = 1e-5
    avoid: tuple = ()


CASES = [
    Case("prelu", prelu),
    Case("prelu", prelu, FLOAT, avoid=("RELU",)),
    Case("leaky_relu", unary("LEAKY_RELU", lambda m: schema.LeakyReluOptionsT(m.pick(0, 0.01, 0.2, 0.5, 1.5, -0.3)))),
    Case("abs", unary("ABS"), SIGNED),
    Case("clamp", clamp),
    Case("bound", bound, FLOAT),
    Case("hard_swish", unary("HARD_SWISH"), steps=2),
    Case("gelu", unary("GELU", lambda m: schema.GeluOptionsT(True)), steps=2),
    Case("gelu", unary("GELU", lambda m: schema.GeluOptionsT(False)), steps=2, tolerance=5e-4),
    Case("elu", unary("ELU"), FLOAT, 28),
    Case("elu", unary("ELU"), FLOAT, 29, avoid=("DIV",)),
    Case("neg", unary("NEG"), FLOAT),
    Case("sub", binary("SUB", schema.SubOptionsT)),
    Case("div", div, FLOAT),
    Case("power", power, FLOAT),
    Case("squared_difference", binary("SQUARED_DIFFERENCE", span=(0, 60)), SIGNED, steps=3),
    Case("add_n", add_n, FLOAT),
    Case("average_pool", reduction("MEAN", same_grid=True)),
    Case("average_pool", reduction("SUM"), FLOAT),
    Case("average_pool", reduction("MEAN", "SUM"), FLOAT, avoid=("AVERAGE_POOL_2D",)),
    Case("depthwise_sum", reduction("MEAN", "SUM"), ALL[1:]),
    Case("depthwise_sum", reduction("MEAN"), ALL[1:], steps=4, avoid=("DEPTHWISE_CONV_2D",)),
    Case("max_pool", reduction("REDUCE_MAX", "REDUCE_MIN", same_grid=True), steps=0),
    Case("batch_matmul", batch_matmul, SIGNED, 28),
    Case("batch_matmul", batch_matmul, SIGNED, 28, avoid=("FULLY_CONNECTED",)),
    Case("batch_matmul", lambda m: batch_matmul(m, (-0.3, 1)), ("int8",), steps=2),
    Case("batch_matmul", lambda m: batch_matmul(m, hybrid=True), FLOAT, 28, tolerance=0.15),
    Case("fully_connected", fully_connected, SIGNED),
    Case("reshape", reshape, steps=0, tolerance=0),
    Case("pack", pack, steps=0, tolerance=0),
    Case("unpack", unpack, level=28, steps=0, tolerance=0),
    Case("split", split, level=28, steps=0, tolerance=0),
    Case("split", split, level=29, steps=0, tolerance=0, avoid=("STRIDED_SLICE",)),
    Case("gather", gather, level=28, steps=0, tolerance=0),
    Case("slice", slice_, level=28, steps=0, tolerance=0),
    Case("pad", pad, level=28, steps=0, tolerance=0),
    Case("int32_indices", lambda m: pad(m, "PAD", "int64"), level=28, steps=0, tolerance=0),
    Case("int32_indices", lookup, level=None, steps=0, tolerance=0),
    Case("int32_indices", search, level=None, steps=0, tolerance=0),
    Case("transpose_conv_bias", transpose_conv_bias, FLOAT, 29),
]


def test_every_rewrite_has_a_case():
    assert {case.rewrite for case in CASES} == {rewrite.name for rewrite in REWRITES}


@pytest.mark.parametrize(
    ("case", "dtype"),
    [pytest.param(case, dtype, id=f"{case.rewrite}-{dtype}") for case in CASES for dtype in case.dtypes],
)
def test_a_rewrite_keeps_the_results(tmp_path, request, case, dtype):
    for seed in SEEDS if request.config.getoption("thorough") else SEEDS[:2]:
        case.build(model := Model(dtype, seed))
        source, target, report = edited(tmp_path, model, Edit([(0, 0)], avoid=case.avoid))

        assert [(each.rewrite, each.problem) for each in report.outcomes] == [(case.rewrite, None)], seed
        assert interface(target) == interface(source)
        is_custom = case.rewrite == "transpose_conv_bias"
        assert_same(source, target, case.tolerance if dtype == "float32" else case.steps, xnnpack=is_custom)
        assert not set(types_of(target)) & set(case.avoid)
        if report.outcomes[0].exact and dtype != "float32":
            assert report.outcomes[0].error == 0
        (graph, summary), before = read_graph(target), read_graph(source)[0].subgraphs[0].nodes[0]
        if case.rewrite == "int32_indices":
            (node,) = (each for each in graph.subgraphs[0].nodes if each.type != "CAST")
            assert "int64" not in {each.dtype for each in node.inputs + node.outputs}
        if case.level and 0 < before.input(0).rank <= 4:
            highest = case.level if dtype == "float32" else 29
            assert all(op.nnapi_level and op.nnapi_level <= highest for op in summary.ops), seed


def test_only_the_tanh_form_of_gelu_is_called_exact(tmp_path):
    outcomes = []
    for approximate in (True, False):
        unary("GELU", lambda m, approximate=approximate: schema.GeluOptionsT(approximate))(model := Model())
        outcomes += edited(tmp_path, model)[2].outcomes

    assert [each.exact for each in outcomes] == [True, False]
    assert outcomes[0].error < 1e-6 < outcomes[1].error < 1e-3


def test_casts_that_undo_each_other_go(tmp_path):
    m = Model()
    picks = m.main.tensor([1, 4], "int64")
    m.op("ARG_MAX", [m.input([1, 4, 6]), m.integers(2)], picks, options=schema.ArgMaxOptionsT(DTYPE_CODES["int64"]))
    m.op("GATHER", [m.weights([6, 3]), picks], m.result([1, 4, 3]), options=schema.GatherOptionsT())
    m.main.output(m.op("CAST", [picks], m.main.tensor([1, 4])))
    source, target, report = edited(tmp_path, m)

    assert types_of(target) == ["ARG_MAX", "GATHER", "CAST"]
    assert "int64" not in {each.dtype for each in read_graph(target)[0].subgraphs[0].tensors}
    assert report.origins == {(0, op): (0, op) for op in range(3)}
    assert_same(source, target)


def test_a_dynamic_batch_stays_dynamic(tmp_path):
    m = Model()
    x, active, pooled = m.input([1, 4, 4, 6]), m.main.tensor([1, 4, 4, 6]), m.main.tensor([1, 6])
    m.op("HARD_SWISH", [x], active)
    m.op("MEAN", [active, m.integers([1, 2])], pooled, options=schema.ReducerOptionsT())
    halves = [m.result([1, 3]), m.result([1, 3])]
    m.op("SPLIT", [m.integers(1), pooled], *halves, options=schema.SplitOptionsT(2))
    dynamic(m.main, x, active, pooled, *halves)
    source, target, report = edited(tmp_path, m)

    assert [each.problem for each in report.outcomes] == [None] * 3
    assert interface(target) == interface(source)
    assert_same(source, target, 1e-5, shapes=[[5, 4, 4, 6]])


def test_a_window_of_dynamic_size_needs_the_shapes_fixed(tmp_path):
    m = Model()
    m.op("MEAN", [x := m.input([1, 1, 1, 6]), m.integers([1, 2])], m.result([1, 6]), options=schema.ReducerOptionsT())
    dynamic(m.main, x, axes=(1, 2))

    (refused,) = edited(tmp_path, m)[2].outcomes
    assert refused.problem.endswith("Fix the shapes first.")
    source, target, _ = edited(tmp_path, m, Edit([(0, 0)], shapes={0: {x: (1, 5, 7, 6)}}))
    assert types_of(target) == ["AVERAGE_POOL_2D", "RESHAPE"]
    assert_same(source, target, 1e-5, shapes=[[1, 5, 7, 6]])
