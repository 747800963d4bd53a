"""`compile`, with Qualcomm's real compiler."""

import hashlib
import json
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import droidai
from droidai.records.errors import UsageError
from tests import graphs
from tests.npu import models
from tests.support import cli, cli_json, findings_text, processes_mentioning, shared, started, thorough, wait_until

OUT = Path("droidai-compiled")


def counts(result):
    return result["delegated_nodes"], result["total_nodes"], len(result["partitions"]), result["unsupported_ops"]


@pytest.mark.parametrize(
    ("name", "socs", "expected"),
    [
        ("hand_recrop", "SM8350,SM8750", (63, 63, 1, [])),
        thorough("selfie_segmentation", "SM8650", (245, 246, 2, ["Convolution2DTransposeBias"])),
        thorough("face_detection_full_range_sparse", "SM8650", (342, 388, 47, ["DENSIFY"])),
    ],
)
def test_real_models(qualcomm, name, socs, expected):
    code, answer = cli_json("compile", shared(f"models/{name}.tflite"), "--soc", socs)

    assert code == 0
    assert {each["soc"]: counts(each) for each in answer["results"]} == dict.fromkeys(socs.split(","), expected)
    for result in answer["results"]:
        assert sum(part["count"] for part in result["partitions"]) == result["delegated_nodes"]


def test_a_refused_tflite_op_comes_with_the_compiler_s_reason(compiled):
    (result,) = compiled("deep.tflite", "--soc", "SM8650")

    refused = [op for op in result["ops"] if not op["taken"]]
    assert (result["verdict"], result["causes"], len(result["partitions"])) == ("partial", ["unsupported_op"], 2)
    assert "ADD" in result["unsupported_ops"]
    assert all("incorrect Rank 7" in op["reason"] for op in refused)


def test_an_unsupported_onnx_op_is_named(compiled):
    result = compiled("split.onnx", "--soc", "SM8550,SM8750")[0]

    assert (result["verdict"], counts(result)) == ("partial", (3, 4, 2, ["Hardmax"]))
    assert [part["indices"] for part in result["partitions"]] == [[0, 1], [3]]
    assert "Hardmax" in result["ops"][2]["reason"]


def test_ops_inside_a_function_count_and_folded_ones_do_not(compiled):
    (result,) = compiled("function.onnx", "--soc", "SM8650")

    assert (result["verdict"], result["unsupported_ops"]) == ("partial", ["Choose", "Hardmax"])
    assert result["accelerated_share"] == pytest.approx(1 / 3, abs=1e-5)


def test_a_model_that_the_compiler_wholly_refuses_leaves_no_artifact_nor_an_earlier_one(compiled, tmp_path):
    shutil.copytree(Path(compiled("function.onnx", "--soc", "SM8650")[0]["artifact"]).parent, OUT)

    done = cli("compile", models.write("refused.onnx", tmp_path).rename("function.onnx"), "--soc", "SM8650")

    assert done.returncode == 1
    assert "CPU_FALLBACK" in done.stdout
    assert "The compiler refused Hardmax x1 (op 0)" in done.stdout
    assert [path.name for path in OUT.iterdir()] == ["function.SM8650.log"]


@pytest.mark.thorough
def test_bf16_on_a_soc_that_has_it_and_on_one_that_refuses_it(compiled):
    taken, refused = compiled("whole.onnx", "--soc", "SC8480,SM8845", "--precision", "bf16")

    assert (taken["verdict"], refused["verdict"], refused["causes"][0]) == ("accelerated", "failed", "unsupported_op")
    assert "Conv" in refused["unsupported_ops"]


def test_an_sdk_that_was_not_used_is_pointed_out(qualcomm, save, tmp_path):
    (tmp_path / "empty").mkdir()

    (result,) = droidai.compile(save(graphs.chain("TANH")), socs="SM8650", sdk="empty").results

    assert f"so the extra's QNN {result.sdk_version} was used" in findings_text(result)


@pytest.mark.parametrize(("kind", "dtype", "most_error"), [("int8", "uint8", 0.1), thorough("int16", "uint16", 0.02)])
def test_quantising_is_checked_on_the_simulator(compiled, kind, dtype, most_error):
    (result,) = compiled("whole.onnx", "--soc", "SM8550", "--quantize", kind)

    (tensor,) = result["output"]["tensors"]
    assert (result["verdict"], result["output"]["status"]) == ("accelerated", "ok")
    assert 0 < tensor["relative_error"] < most_error
    onnx = pytest.importorskip("onnx")
    quantised = onnx.load(Path(result["artifact"]).with_name("whole.SM8550.qdq.onnx"))
    zero_point = next(each for each in quantised.graph.initializer if each.name == "x_zero_point")
    assert onnx.numpy_helper.to_array(zero_point).dtype == dtype


def test_bad_calibration_data_fails_the_accuracy_check(qualcomm, tmp_path):
    ordinary = np.load(models.write_calibration(tmp_path))
    np.save("outlier.npy", np.concatenate([ordinary, ordinary[:1] * 1e4]))

    done = droidai.compile(
        models.write("linear.onnx", tmp_path), socs="SM8550", quantize="int8", calibration="outlier.npy"
    )

    assert (done.exit_code, done.results[0].output.status) == (1, "wrong")
    assert "--quantize int16" in findings_text(done.results[0])


def test_a_dynamic_onnx_input_needs_a_shape(qualcomm, tmp_path):
    model = models.write("batched.onnx", tmp_path)

    with pytest.raises(UsageError, match="needs fixed shapes"):
        droidai.compile(model, socs="SM8650")
    (result,) = droidai.compile(model, socs="SM8650", shapes={"x": (3, 4, 8, 8)}).results

    assert droidai.inspect(result.artifact).outputs[0].shape == (3, 4, 8, 8)


@pytest.mark.parametrize("name", ["small.tflite", "whole.onnx"])
def test_options_reach_the_binary_and_the_manifest(qualcomm, tmp_path, name):
    model = models.write(name, tmp_path)

    (result,) = droidai.compile(model, socs="sm8650", vtcm_mb=2, optimization=3).results

    manifest = json.loads(Path(result.manifest).read_text())
    Path(result.manifest).unlink()
    read = droidai.inspect(result.artifact)
    assert (read.vtcm_mb, read.sdk_version) == (2, manifest["sdk_version"])
    assert (manifest["format"], manifest["soc"]) == (1, "SM8650")
    assert manifest["source"]["sha256"] == hashlib.sha256(model.read_bytes()).hexdigest()
    assert manifest["options"] == {"vtcm_mb": "2", "optimization": "3"}
    assert {"--qualcomm_optimization_level=O3", "htp_graph_finalization_optimization_mode=3"} & {*manifest["command"]}


def test_the_cache_goes_by_content_and_options(qualcomm, save, tmp_path):
    model = save(graphs.chain("CONV_2D"), "net.tflite")

    def is_cached(**arguments):
        (result,) = droidai.compile(model, socs="SM8650", **arguments).results
        assert Path(result.artifact).stat().st_size
        return result.cached

    assert [is_cached(), is_cached(out="elsewhere"), is_cached(optimization=1)] == [False, True, False]
    for artifact in (tmp_path / "cache/compiled").glob("*/net.SM8650.tflite"):
        artifact.write_bytes(b"damaged")
    assert not is_cached()
    model.write_bytes(graphs.chain("TANH"))
    assert not is_cached()


def test_for_the_attached_phones(qualcomm, virtual, save, tmp_path):
    phones = ["no-nnapi", save('soc = "SM8650"\n'), "crashing"]

    done = droidai.compile(models.write("small.tflite", tmp_path), virtual=phones)

    assert {each.soc: each.verdict for each in done.results} == {"SM8650": "accelerated", "S5E9840": "skipped"}
    assert (len(done.results), done.exit_code) == (2, 0)


def test_a_compile_that_runs_out_of_time_leaves_no_artifact(qualcomm, demo, tmp_path):
    done = droidai.compile(demo, socs="SM8650", timeout=0.02)

    assert (done.exit_code, done.results[0].verdict, done.results[0].causes) == (1, "failed", ("timeout",))
    assert [path.name for path in OUT.iterdir()] == ["demo.SM8650.log"]
    assert not list((tmp_path / "cache/compiled").iterdir())


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_compile_leaves_no_artifact_and_no_compiler(qualcomm, save, tmp_path, ending):
    model = save(graphs.chain(*["CONV_2D", "TANH"] * 1500), "long.tflite")

    def compilers():
        return processes_mentioning(f"--model={model}")

    with started("compile", model, "--soc", "SM8650") as command:
        wait_until(compilers)
        command.send_signal(ending)
        assert command.wait(30) in (130, -signal.SIGKILL)
    wait_until(lambda: not compilers(), 2)

    assert not list(OUT.iterdir())
    assert not list((tmp_path / "cache/compiled").glob("*/manifest.json"))


@pytest.mark.parametrize(("soc", "needs"), [("MT6989", "NeuroPilot"), ("Tensor G5", "Google Tensor SDK")])
def test_a_missing_sdk(qualcomm, demo, soc, needs):
    done = droidai.compile(demo, socs=soc)

    assert (done.exit_code, done.results[0].verdict, done.results[0].causes) == (3, "unknown", ("library_missing",))
    assert needs in findings_text(done.results[0])


def test_an_sdk_whose_library_is_not_the_vendor_s(qualcomm, virtual, demo, save):
    from droidai.virtual.requirements import SILICON

    save((SILICON / "libarmnnDelegate.so").read_bytes(), "neuropilot/v8/host/lib/libneuron_adapter.so")

    done = droidai.compile(demo, socs="MT6989", sdk="neuropilot")

    assert done.exit_code != 0
    assert done.results[0].artifact is None
    assert "libneuron_adapter.so" in Path(done.results[0].log).read_text()


@pytest.mark.parametrize(
    ("name", "flags", "says"),
    [
        ("demo.tflite", ["--soc", "SM8605"], "Did you mean SM8650"),
        ("demo.tflite", ["--soc", "SM8650", "--vtcm-mb", "99"], "1 to 16"),
        ("demo.tflite", ["--soc", "SM8650", "--quantize", "int8"], "for ONNX models"),
        ("absent.tflite", ["--soc", "SM8650"], "absent.tflite cannot be read"),
        ("net.onnx", ["--soc", "SM8650", "--quantize", "int8"], "--calibration"),
        ("net.onnx", ["--soc", "SM8650", "--precision", "bf16"], "no bf16 for SM8650"),
        ("net.onnx", ["--soc", "MT6989"], "for Qualcomm's SoCs"),
    ],
)
def test_bad_usage(demo, name, flags, says):
    code, answer = cli_json("compile", name, *flags)

    assert code == 2
    assert says in f"{answer['error']['message']} {answer['error']['fix']}"
    assert not OUT.exists()


@pytest.mark.parametrize("name", ["demo.tflite", "whole.onnx"])
def test_a_truncated_source(qualcomm, tmp_path, name):
    model = models.write(name, tmp_path)
    model.write_bytes(model.read_bytes()[:300])

    with pytest.raises(UsageError, match=name) as raised:
        droidai.compile(model, socs="SM8650")

    assert raised.value.code == "bad_model"


def test_virtual_phones_that_cannot_start_are_a_clear_error(demo, monkeypatch):
    monkeypatch.setitem(sys.modules, "litert_lm", None)

    with pytest.raises(droidai.DroidaiError, match=r"Name the SoCs with --soc") as raised:
        droidai.compile(demo, virtual="snapdragon")

    assert (raised.value.code, raised.value.exit_code) == ("virtual_unavailable", 3)


def test_fix_for_the_compiler_alone(qualcomm):
    fixed = droidai.fix(shared("models/face_detection_full_range_sparse.tflite"), soc="SM8650")

    (repair,) = fixed.repairs
    assert [len(each.partitions) for each in (*repair.before, *repair.after)] == [47, 1]
    assert (fixed.exit_code, repair.cpu_check.status, Path(repair.after[0].artifact).is_file()) == (0, "ok", True)
