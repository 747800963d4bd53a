import pytest

import droidai
from tests.logs.samples import BEST, LAYOUTS, NNAPI, PLAN, logcat, replacing
from tests.support import shared

WITH = "node(s) with delegate (TfLiteGpuDelegateV2) node, yielding"
REFERENCE = "nnapi-reference"
ONE_DEVICE = "ModelBuilder::partitionTheWork: only one best device:"
COMPILED = "finish: compilation finished successfully"


def steps(diagnosis):
    return [(step.device, step.count, *step.ops) for step in diagnosis.placement]


@pytest.mark.parametrize(
    ("line", "placement"),
    [
        (f"Replacing 31 {WITH} 1 partitions.", [("gpu", 31)]),
        (f"Replacing 20 {WITH} 3 partitions.", [("gpu", 20), ("cpu", None)]),
        (f"Replacing 20 out of 31 {WITH} 3 partitions for the whole graph.", [("gpu", 20), ("cpu", 11)]),
        (f"Replacing 20 out of 31 {WITH} 2 partitions for subgraph 0.", [("gpu", 20), ("cpu", 11)]),
        (f"Replacing 31 out of 31 {WITH} 1 partitions for subgraph 0 (main).", [("gpu", 31)]),
        (
            "TfLiteQnnDelegate delegate: 20 nodes delegated out of 31 nodes with 1 partitions.",
            [("qnn", 20), ("cpu", 11)],
        ),
    ],
)
def test_tflites_forms(save, line, placement):
    assert steps(droidai.diagnose(save(logcat([("tflite", line)]), "log.txt"))) == placement


@pytest.mark.parametrize(
    ("lines", "verdict", "placement"),
    [
        (
            [f"{BEST}(CONV_2D) = 0", f"{BEST}(ADD) = 0", f"{ONE_DEVICE} 0 = hvx"],
            "accelerated",
            [("hvx", 2, "CONV_2D", "ADD")],
        ),
        (
            [f"{BEST}(CONV_2D) = 0", f"{BEST}(ADD) = 1", "ExecutionStep#0 for hvx", "ExecutionStep#1 for CPU"],
            "partial",
            [("hvx", 1, "CONV_2D"), ("CPU", 1, "ADD")],
        ),
        (
            [f"{BEST}(CONV_2D) = 0 (qti-dsp)", f"{BEST}(ADD) = 1 (qti-gpu)"],
            "accelerated",
            [("qti-dsp", 1, "CONV_2D"), ("qti-gpu", 1, "ADD")],
        ),
        (
            [f"{BEST}(CONV_2D:0) = 1 ({REFERENCE})", f"{BEST}(ADD:1) = 1 ({REFERENCE})"],
            "cpu_fallback",
            [(REFERENCE, 2, "CONV_2D", "ADD")],
        ),
        (
            [f"{BEST}(CONV_2D:0) = 0 (npu)", f"{BEST}(WHILE:1) = -1 (NNAPI)"],
            "partial",
            [("npu", 1, "CONV_2D"), ("NNAPI", 1, "WHILE")],
        ),
        ([f"{ONE_DEVICE} 1 = CPU", "SIMPLE for CPU"], "cpu_fallback", [("CPU", 2)]),
        (["SIMPLE for qti-dsp"], "accelerated", [("qti-dsp", 2)]),
        (["Step#0: execute on npu", f"Step#1: execute on {REFERENCE}"], "partial", [("npu", None), (REFERENCE, None)]),
        (
            ["next: Step#0: execute on npu", f"next: Step#1: execute on {REFERENCE}"] * 3,
            "partial",
            [("npu", None), (REFERENCE, None)],
        ),
        (
            [f"ExecutionStep::finishSubModel, compilation on {name}" for name in ("npu", REFERENCE)],
            "partial",
            [("npu", None), (REFERENCE, None)],
        ),
        (
            [f"ExecutionStep::finishStepModel, compilation on {name}" for name in ("npu", REFERENCE)],
            "partial",
            [("npu", None), (REFERENCE, None)],
        ),
        ([f"ExecutionPlan::SimpleBody::{COMPILED} on google-edgetpu"], "accelerated", [("google-edgetpu", 2)]),
        ([f"ExecutionPlan::SimpleBody::{COMPILED} on {REFERENCE}"], "cpu_fallback", [(REFERENCE, 2)]),
        ([f"ExecutionPlan::CompoundBody::{COMPILED}"], "unknown", [("nnapi", 2)]),
    ],
)
def test_nnapis_forms(save, lines, verdict, placement):
    log = logcat([NNAPI, replacing(2, 2), *((PLAN, line) for line in lines)])

    diagnosis = droidai.diagnose(save(log, "log.txt"))

    assert (diagnosis.verdict, steps(diagnosis)) == (verdict, placement)


def test_a_real_partition_log_with_folded_lines():
    placement = droidai.diagnose(shared("logs/nnapi-qti-cdsp-crash-vlog/log.txt")).placement

    assert [(step.device, step.count, len(step.ops)) for step in placement] == [("qti-dsp", 262, 262)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_folded_ops_are_counted_in_every_layout(save, layout):
    folded = ("chatty", "uid=10123(com.example.app) identical 2 lines")
    placed = (PLAN, f"{BEST}(ADD) = 0 (npu)")
    log = logcat([NNAPI, replacing(4, 4), placed, folded, placed, ("other", "noise"), folded], layout=layout)

    assert steps(droidai.diagnose(save(log, "log.txt"))) == [("npu", 4, *["ADD"] * 4)]
