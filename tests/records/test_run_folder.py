"""Recorded run folders, judged with no adb and no phone."""

import json
import shutil

import pytest

import droidai
from droidai.records.errors import UsageError
from tests.support import FIXTURES, cli_json, findings_text

HAL, REFUSED, LIMIT = "hal_version_mismatch", "unsupported_op", "partition_limit"
RECORDED = {
    "demo": {
        ("snapdragon", "qnn"): ("accelerated", (), 25),
        ("snapdragon", "neuron"): ("skipped", (), None),
        ("no-nnapi", "nnapi"): ("cpu_fallback", ("no_accelerator",), 0),
        ("old-hal", "nnapi"): ("partial", (HAL, LIMIT), 9),
        ("int8-dsp", "qnn"): ("cpu_fallback", (REFUSED,), 0),
        ("crashing", "nnapi"): ("failed", ("native_crash",), 25),
    },
    "inside-delegates": {
        ("mali", "nnapi"): ("partial", (REFUSED,), 22),
        ("mali", "armnn"): ("partial", (REFUSED,), 18),
        ("mali", "neuron"): ("partial", ("library_missing", REFUSED), 22),
        ("mali", "auto"): ("accelerated", (), 25),
    },
    "measured": {("warm", "nnapi"): ("partial", (REFUSED, LIMIT), 20), ("wrong", "nnapi"): ("accelerated", (), 25)},
    "doctor": {("int8-dsp", "qnn"): ("accelerated", (), 3)},
    "npu": {("openvino", "npu"): ("accelerated", (), 25)},
    "fix": {("old-hal", "nnapi"): ("accelerated", (), 46)},
    "tune": {("fp16-only", "nnapi:mtk-neuron"): ("accelerated", (), 25)},
    "dataset": {("phone", "nnapi"): ("accelerated", (), 25)},
    "suite": {("updated", "nnapi"): ("partial", (REFUSED, LIMIT), 9)},
    "failures": {
        ("hangs", "nnapi"): ("failed", ("timeout",), 25),
        ("unplugged", "nnapi"): ("unknown", (), None),
        ("zeros", "nnapi"): ("accelerated", (), 25),
        ("wrong-skel", "qnn"): ("cpu_fallback", ("library_missing",), 0),
    },
}


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(FIXTURES / "inside-delegates", tmp_path / "copy")


@pytest.mark.parametrize("name", sorted(path.parent.name for path in FIXTURES.glob("*/run.json")))
def test_recordings_of_format_1(name):
    results = droidai.report(FIXTURES / name).results

    found = {
        (each.device.serial, each.requested): (each.verdict, each.causes, each.delegated_nodes) for each in results
    }
    assert {key: found[key] for key in RECORDED[name]} == RECORDED[name]
    assert all(each.device.simulated for each in results)
    assert "virtual phones" in (FIXTURES / name / "README.md").read_text()


def test_recorded_timings_and_references():
    warm, wrong = droidai.report(FIXTURES / "measured").results

    assert (warm.latency_ms.throttled, len(warm.latency_ms.process_p50s), warm.output.reference) == (True, 2, "host")
    assert all(each.ms for each in warm.partitions)
    assert (wrong.output.status, wrong.output.culprit.index, wrong.output.culprit.type) == ("wrong", 1, "PRELU")


def test_a_recorded_suite_keeps_its_gate_and_baseline():
    run = droidai.report(FIXTURES / "suite")

    assert ([each.status for each in run.results], run.exit_code) == (["passed", "waived"], 0)
    assert {check.name for check in run.results[1].checks} == {"accelerated", "partitions", "regression"}


def test_a_recorded_repair_keeps_its_before_and_after():
    (repair,) = droidai.report(FIXTURES / "fix").repairs

    assert [(each.name, each.count, each.kept) for each in repair.rewrites] == [("prelu", 7, True)]
    assert [each.verdict for each in (*repair.before, *repair.after)] == ["partial", "accelerated"]
    assert (repair.cpu_check.status, repair.path) == ("ok", str(FIXTURES / "fix/demo.fixed.tflite"))


def test_a_recorded_tuning_chooses_what_its_plan_says():
    (choice,) = droidai.report(FIXTURES / "tune").choices
    (planned,) = json.loads((FIXTURES / "tune/plan.json").read_text())["choices"]

    assert (choice.delegate, choice.options) == ("nnapi:mtk-neuron", {"fp16": "true", "threads": "1"})
    assert (choice.soc, choice.delegate, choice.options) == (planned["soc"], planned["delegate"], planned["options"])


def test_a_recorded_dataset_keeps_its_labels_and_baseline():
    (result,) = droidai.report(FIXTURES / "dataset").results

    dataset = result.output.dataset
    assert (dataset.samples, dataset.wrong, dataset.worst[0].name) == (6, 6, "3")
    assert (dataset.accuracy.accelerator, dataset.accuracy.cpu) == (0, pytest.approx(1 / 6))
    assert {check.name for check in result.checks if check.status == "failed"} == {"output", "regression"}


def test_report_gives_run_s_json_with_no_adb_and_no_model(virtual, demo, tmp_path):
    phones = ("--virtual", "old-hal", "--virtual", "crashing", "--processes", "2")
    ran = cli_json("run", demo, "--delegate", "nnapi,qnn,auto", *phones, "--out", "out", "--min-accelerated", "0.1")
    demo.unlink()
    shutil.rmtree(tmp_path / "cache")

    assert cli_json("report", (tmp_path / "out").rename("moved"), env={"PATH": ""}) == ran


def test_report_can_apply_another_gate(copy):
    assert [droidai.report(copy, min_accelerated=share).exit_code for share in (None, 1)] == [0, 1]


@pytest.mark.parametrize("file", ["job.json", "timed/events.jsonl", "cpu/output-0.bin"])
def test_a_damaged_job_is_named_and_the_rest_is_kept(copy, file):
    whole = droidai.report(copy).results
    (copy / "jobs/0001" / file).unlink()

    run = droidai.report(copy)

    assert (run.results[0].verdict, run.results[1:], run.exit_code) == ("unknown", whole[1:], 3)
    assert file in findings_text(run.results[0])


def test_a_shortened_output_is_damage_not_an_unchecked_pass(copy):
    (copy / "jobs/0001/timed/output-0.bin").write_bytes(b"short")

    assert droidai.report(copy).results[0].verdict == "unknown"


def test_a_newer_format_is_refused_with_the_fix(copy):
    (copy / "run.json").write_text(json.dumps({"format": 2, "jobs": "elsewhere"}))

    with pytest.raises(UsageError, match="Upgrade droidai"):
        droidai.report(copy)


def test_an_earlier_run_is_never_overwritten(demo, copy):
    with pytest.raises(UsageError, match="already holds something"):
        droidai.run(demo, out=copy)


def test_a_recorded_watch_opens():
    diagnosis = droidai.diagnose(FIXTURES / "watch")

    assert (diagnosis.verdict, diagnosis.causes, diagnosis.simulated) == ("cpu_fallback", ("compile_failed",), True)
    assert [(step.device, step.count) for step in diagnosis.placement] == [("nnapi-reference", 25)]


def test_a_doctor_s_folder_of_the_first_release_is_judged_as_doctor_judged_it():
    checkup = droidai.report(FIXTURES / "doctor")

    assert (checkup.exit_code, checkup.accelerators[0].float32, checkup.accelerators[0].int8) == (0, "refused", "works")


def test_a_crash_that_the_first_release_saw_only_in_the_profile_counts(tmp_path):
    job = shutil.copytree(FIXTURES / "measured", tmp_path / "old") / "jobs/0001/job.json"
    stored = json.loads(job.read_text())
    stored["processes"]["profile"]["status"]["exit_code"] = 139
    job.write_text(json.dumps(stored))

    result = droidai.report(tmp_path / "old").results[0]

    assert (result.verdict, result.causes) == ("failed", ("native_crash",))
