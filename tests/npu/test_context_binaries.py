"""Real context binaries, through the stand-in for qnn-net-run, which computes on Qualcomm's simulator."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import droidai
from droidai.records.errors import UsageError
from tests.npu import models
from tests.support import cli, findings_text, thorough

SM8550 = 'soc = "SM8550"\n[qnn]\nhexagon = 73\n'
SM8750 = 'soc = "SM8750"\n[qnn]\nhexagon = 79\n'


@pytest.fixture
def binaries(compiled):
    return {each["soc"]: Path(each["artifact"]) for each in compiled("whole.onnx", "--soc", "SM8550,SM8750")}


@pytest.fixture
def shipped(binaries):
    """The one for SM8550 with its manifest, away from its source. That spares the host a run."""
    shutil.copy(f"{binaries['SM8550']}.json", ".")
    return shutil.copy(binaries["SM8550"], ".")


@pytest.fixture
def run(virtual, save):
    def run_on(model, *profiles, processes=0, **arguments):
        return droidai.run(model, virtual=list(map(save, profiles or [SM8550])), processes=processes, **arguments)

    return run_on


def staged(tmp_path):
    return {path.name for path in (tmp_path / "cache/virtual").glob("**/store/*/*")}


def test_a_binary_for_a_newer_hexagon_is_refused_before_it_is_pushed(binaries, run, tmp_path):
    done = run(shutil.copy(binaries["SM8750"], "."))

    (result,) = done.results
    assert (done.exit_code, result.verdict, result.causes) == (1, "failed", ("unsupported_soc",))
    assert (result.findings[0].found, result.findings[0].required) == ("v73", "v79")
    assert "needs Hexagon v79 (SM8750), and SM8550 has v73" in findings_text(result)
    assert staged(tmp_path) <= {"runner"}


def test_a_binary_from_a_newer_sdk_is_refused(shipped, run, tmp_path):
    from droidai.virtual.filesystem import write_qnn_sdk

    old = "v2.25.0.240728104910"

    (result,) = run(shipped, sdk=write_qnn_sdk(tmp_path / "qairt", old)).results

    finding, made_with = result.findings[0], droidai.inspect(shipped).sdk_version
    assert (result.causes, finding.found, finding.required) == (("sdk_version_mismatch",), old, made_with)
    assert staged(tmp_path) <= {"runner"}


def test_each_phone_gets_the_binary_that_fits(binaries, run):
    done = run(binaries["SM8550"].parent, SM8550, SM8750, 'soc = "MT6989"\n')

    assert done.exit_code == 0
    assert {each.device.soc: (each.verdict, each.artifact, each.output.status) for each in done.results} == {
        "SM8550": ("accelerated", "whole.SM8550_qnn.bin", "ok"),
        "SM8750": ("accelerated", "whole.SM8750_qnn.bin", "ok"),
        "MT6989": ("skipped", None, "unchecked"),
    }
    assert [op.type for op in done.results[0].ops] == ["Conv", "Relu", "Sigmoid", "Conv"]
    assert droidai.report(done.folder).results == done.results


@pytest.mark.thorough
def test_with_an_op_package_a_performance_mode_and_timings(binaries, run, save, tmp_path):
    from droidai.virtual.filesystem import write_qnn_sdk
    from droidai.virtual.requirements import SILICON

    skel = next(write_qnn_sdk(tmp_path / "qairt").rglob("*V73Skel.so"))
    for_cpu = save((SILICON / "libarmnnDelegate.so").read_bytes(), "arm/libMyOps.so")
    for_dsp = save(skel.read_bytes(), "dsp/libMyOps.so")
    options = {"op_packages": f"{for_cpu}:MyProvider,{for_dsp}:MyProvider:HTP", "htp_performance_mode": "burst"}

    done = run(binaries["SM8550"], options=options, processes=2)

    (result,) = done.results
    printed = (done.folder / "jobs/0001/timed/stdout.txt").read_text()
    assert (done.exit_code, result.verdict, result.output.status) == (0, "accelerated", "ok")
    assert {"MyProvider on CPU", "MyProvider on HTP", "perf_profile burst"} <= {
        line.removeprefix("stand-in: ").removeprefix("registered ") for line in printed.splitlines()
    }
    assert (len(result.latency_ms.process_p50s), result.latency_ms.p50 > 0) == (2, True)
    assert staged(tmp_path) >= {"qnn-net-run", "libMyOps.so", "libQnnHtpV73Skel.so", "libQnnHtpNetRunExtensions.so"}


@pytest.mark.parametrize("flags", [["--use_htp"], ["--perf", "burst"], ["--perf_profile", "turbo"]])
def test_the_stand_in_rejects_what_is_not_documented(flags):
    command = [sys.executable, "-m", "droidai.virtual.net_run", "qnn-net-run", *flags]

    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)

    assert done.returncode == 2
    assert flags[-1] in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("fault", "verdict", "causes", "status"),
    [
        ("zeros", "accelerated", (), "wrong"),
        ("execution_fails", "failed", ("execution_failed",), "unchecked"),
        thorough("hang", "failed", ("timeout",), "unchecked"),
    ],
)
def test_faults(binaries, shipped, run, fault, verdict, causes, status):
    binary = binaries["SM8550"] if status == "wrong" else shipped

    done = run(binary, f'{SM8550}fault = "{fault}"\n', timeout=2 if fault == "hang" else 60)

    (result,) = done.results
    assert (done.exit_code, result.verdict, result.causes, result.output.status) == (1, verdict, causes, status)


def test_a_dsp_that_is_older_than_its_soc_says(binaries, run):
    done = run(shutil.copy(binaries["SM8750"], "."), 'soc = "SM8750"\n[qnn]\nhexagon = 73\n')

    assert (done.exit_code, done.results[0].verdict) == (1, "failed")
    assert "Failed to load skel" in findings_text(done.results[0])


@pytest.mark.thorough
def test_a_quantised_binary_that_is_right_on_inputs_far_outside_its_calibration(compiled, run, tmp_path):
    (built,) = compiled("linear.onnx", "--soc", "SM8550", "--quantize", "int8")
    np.save("x.npy", np.linspace(-50, 50, 256, dtype="float32").reshape(models.SHAPE))

    (result,) = run(built["artifact"], inputs="x.npy", reference=models.write("linear.onnx", tmp_path)).results

    assert (result.verdict, result.output.tensors[0].status, result.output.status) == ("accelerated", "ok", "wrong")
    assert "the quantisation is the cause" in findings_text(result)


def test_a_binary_alone_is_unchecked_until_its_source_is_given(binaries, run, tmp_path):
    binary = shutil.copy(binaries["SM8550"], "model.bin")

    (alone,) = run(binary).results
    (checked,) = run(binary, reference=models.write("whole.onnx", tmp_path)).results

    assert (alone.verdict, alone.output.status, alone.total_nodes) == ("accelerated", "unchecked", None)
    assert "--reference" in findings_text(alone)
    assert checked.output.status == "ok"


def test_each_graph_is_a_job_and_a_partly_compiled_model_stays_partial(compiled, run):
    built = compiled("split.onnx", "--soc", "SM8550,SM8750")[0]

    done = run(Path(built["artifact"]).parent, min_accelerated=0.8)

    assert done.exit_code == 1
    assert [(each.model.title, each.verdict, each.accelerated_share) for each in done.results] == [
        ("split.onnx [part1]", "partial", 0.75),
        ("split.onnx [part2]", "partial", 0.75),
    ]
    assert {(each.unsupported_ops, len(each.partitions)) for each in done.results} == {(("Hardmax",), 2)}


def test_two_builds_for_one_soc_are_both_tried(binaries, run):
    for folder in ("first", "second"):
        shutil.copytree(binaries["SM8550"].parent, folder)

    results = run(["first", "second"], 'soc = "SM8450"\n').results

    assert [each.model.name for each in results] == [f"{each}/whole.SM8550_qnn.bin" for each in ("first", "second")]


@pytest.mark.thorough
def test_an_awkward_model_and_a_change_of_its_external_weights(qualcomm, run, tmp_path):
    model = models.write_awkward(tmp_path / "awkward.onnx")
    (built,) = droidai.compile(model, socs="SM8550").results

    assert run(built.artifact).results[0].output.status == "ok"
    (tmp_path / "weights.data").write_bytes(bytes(16))
    with pytest.raises(UsageError, match=r"is stale: .*weights\.data has changed"):
        run(built.artifact)
    assert not droidai.compile(model, socs="SM8550").results[0].cached


def test_with_no_sdk(shipped, run):
    done = run(shipped, 'soc = "SM8550"\n')

    assert (done.exit_code, done.results[0].causes) == (3, ("library_missing",))
    assert "qnn-net-run" in findings_text(done.results[0])


def test_a_suite_takes_a_compiled_folder(shipped, virtual, save):
    save(SM8550, "s23.toml")
    suite = 'farm.virtual = ["s23.toml"]\nmodels = [{ path = ".", processes = 0 }]\n'

    done = cli("ci", save(suite, "suite.toml"), "--html", "report.html")

    assert done.returncode == 0
    assert "whole.SM8550_qnn.bin" in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"options": {"op_packages": "absent.so:Provider"}}, "is missing"),
        ({"options": {"op_packages": "absent.so"}}, "names no provider"),
        ({"shapes": {"x": (2, 4, 8, 8)}}, "shapes are fixed"),
        ({"signatures": "other"}, "has no graph"),
        ({"sustained": 5}, "--sustained"),
    ],
)
def test_bad_usage(shipped, arguments, says):
    with pytest.raises(UsageError, match=says):
        droidai.run(shipped, **arguments)
