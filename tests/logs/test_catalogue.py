import pytest

from droidai.logs.catalogue import match_lines, rules
from droidai.logs.lines import logcat_lines, plain_lines
from droidai.logs.nnapi_plan import compilations
from tests.support import shared


def names_matching(text):
    return [match.name for match in match_lines(plain_lines(text))]


@pytest.mark.parametrize("name", rules())
def test_each_rule_matches_its_example_and_no_rival_cause_outranks_it(name):
    rule = rules()[name]
    rivals = [rules()[other] for other in names_matching(rule.example) if other != name]

    assert name in names_matching(rule.example)
    assert all(rival.symptom or rival.cause in (None, rule.cause) for rival in rivals)
    assert rule.advice or rule.symptom or not rule.cause


@pytest.mark.parametrize(
    "line",
    [
        "prepareModelFromCache returned GENERAL_FAILURE",
        "No drivers able to handle sync fences, falling back to regular execution",
        "WARNING: NNAPI SL driver did not implement SL_ANeuralNetworksDiagnostic_registerCallbacks!",
        'ERROR: Can not open OpenCL library on this device - dlopen failed: library "libOpenCL.so" not found',
        "Device qti-gpu can't do operation CONV_2D",
        "INFO: Created TensorFlow Lite delegate for NNAPI.",
    ],
)
def test_harmless_lines_give_no_cause(line):
    assert [name for name in names_matching(line) if rules()[name].cause] == []


def test_threadtime_with_padded_tags_and_folded_lines():
    log = """\
--------- beginning of main
08-17 21:47:49.138 29423 29424 I Utils   : one: two
08-17 21:47:49.139   575   575 E other tag: noise
08-17 21:47:49.162 29423 29424 I chatty  : uid=2000(shell) runner identical 4 lines
08-17 21:47:49.163   600   600 I chatty  : uid=1000(system) expire 9 lines
"""

    assert [(line.number, line.pid, line.text, line.repeats) for line in logcat_lines(log)] == [
        (2, 29423, "one: two", 1),
        (3, 575, "noise", 1),
        (4, 29423, "one: two", 4),
    ]


def test_a_real_partition_log():
    log = shared("logs/nnapi-qti-cdsp-crash-vlog/log.txt").read_text()

    first = compilations(match_lines(logcat_lines(log)))[0]

    assert (len(first.ops), {first.device_of(op) for op in first.ops}) == (262, {"qti-dsp"})


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("qnn-executorch-stub-mismatch", "sdk_version_mismatch"),
        ("qnn-executorch-skel-not-loaded", "library_missing"),
        ("qnn-delegate-permission-denied", "permission_denied"),
        ("neuron-switches-to-nnapi-then-fails", "library_missing"),
        ("delegate-static-only-dynamic-tensors", "dynamic_shape"),
        ("tflite-op-version-newer-than-runtime", "bad_model"),
        ("qnn-delegate-healthy-avc-denied", None),
        ("gpu-opencl-missing-opengl-works", None),
    ],
)
def test_the_first_specific_cause_in_real_logs(case, cause):
    matches = match_lines(plain_lines(shared(f"logs/{case}/log.txt").read_text()))

    assert next((match.rule.cause for match in matches if match.rule.cause and not match.rule.symptom), None) == cause
