"""Logs that look like a pass and are not, and the other way round."""

import pytest

import droidai
from tests.logs.samples import BEST, NNAPI, ON_GPU, PLAN, logcat, replacing

XNNPACK = ("tflite", "Created TensorFlow Lite XNNPACK delegate for CPU.")
ONNX_CLAIM = (
    "onnxruntime",
    "Number of partitions supported by QNN EP: 1, number of nodes in the graph: 9, number of nodes supported by QNN: 9",
)
NOT_APPLIED = "Though GPU delegate is explicitly applied, the model graph will not be executed by the delegate."


def placed_on(provider):
    return "onnxruntime", f"All nodes placed on [{provider}ExecutionProvider]. Number of nodes: 9"


@pytest.mark.parametrize(
    ("entries", "loads"),
    [
        ([*ON_GPU, ("App", "GPU delegate failed, falling back to CPU")], [("gpu", "cpu_fallback")]),
        ([*ON_GPU, ("tflite", NOT_APPLIED)], [("gpu", "cpu_fallback")]),
        ([ONNX_CLAIM, placed_on("CPU")], [("qnn", "cpu_fallback")]),
        ([ONNX_CLAIM, placed_on("QNN"), placed_on("CPU")], [("qnn", "accelerated")]),
        ([NNAPI, XNNPACK, *ON_GPU], [("nnapi", "unknown"), ("gpu", "accelerated")]),
        ([NNAPI, *ON_GPU], [("gpu", "accelerated")]),
        ([("tflite", "nnapi error: unable to open library libneuralnetworks.so"), XNNPACK], [("cpu", "cpu")]),
        ([("tflite", "Replacing 90 node(s) with delegate (TfLiteQnnDelegate)")], [("qnn", "unknown")]),
    ],
)
def test_a_claim_counts_only_for_its_own_delegate_and_until_taken_back(save, entries, loads):
    diagnosis = droidai.diagnose(save(logcat(entries), "log.txt"))

    assert [(load.requested, load.verdict) for load in diagnosis.loads] == loads


@pytest.mark.parametrize(
    ("entries", "codes"),
    [
        ([replacing(20, 31)], [0, 0, 1]),
        (
            [replacing(4, 4), (PLAN, f"{BEST}(ADD) = 0 (npu)"), *[(PLAN, f"{BEST}(MUL) = 1 (nnapi-reference)")] * 3],
            [0, 1, 1],
        ),
        (
            [("tflite", "Replacing 9 node(s) with delegate (TfLiteNnapiDelegate) node, yielding 3 partitions.")],
            [0, 3, 1],
        ),
    ],
)
def test_a_partial_load_passes_only_on_a_share_that_the_log_gives(save, entries, codes):
    log = save(logcat(entries), "log.txt")

    assert [droidai.diagnose(log, min_accelerated=share).exit_code for share in (0, 0.5, 1)] == codes


def test_a_bug_reports_dumps_are_not_blamed_on_its_last_load(save):
    report = f"""------ SYSTEM LOG (logcat -v threadtime -d *:v) ------
{logcat(ON_GPU)}------ VM TRACES JUST NOW (/data/anr/dumptrace: 2026-03-14 09:30:00) ------
    #01 pc 00000000001b3cc0  /vendor/lib64/libtensorflowlite_jni.so
------ TOMBSTONE (/data/tombstones/tombstone_00: 2025-11-01 08:00:00) ------
signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0
"""

    assert [load.verdict for load in droidai.diagnose(save(report, "bugreport.txt")).loads] == ["accelerated"]


@pytest.mark.parametrize("mangle", [lambda line: f"> `{line.rstrip()}`".encode(), lambda line: line.encode("utf-16")])
def test_a_last_line_in_another_form_still_counts(save, mangle):
    start = logcat([*[("other", "noise")] * 200, NNAPI, replacing(3, 3)]).encode()

    log = save(start + mangle(logcat([("ExecutionBuilder", "cpuFallbackFull")])), "log.txt")

    assert droidai.diagnose(log).verdict == "cpu_fallback"
