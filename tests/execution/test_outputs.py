"""Whether outputs are right: inputs of every kind, references, and the retry in fp32."""

import os
import platform

import numpy as np
import pytest

import droidai
from droidai.records.errors import UsageError
from tests import graphs
from tests.support import cli_json, findings_text, nnapi_profile, shared, skip_without_fp16, thorough

SHARED_MODELS = ("hand_recrop", "face_landmark", "face_detection_full_range_sparse", "selfie_segmentation")
GPU = 'soc = "SM8650"\n[gpu]\n'


def first_output(folder, dtype=np.float32):
    return np.fromfile(folder / "jobs/0001/timed/output-0.bin", dtype)


@pytest.mark.parametrize(("fault", "told"), [("zeros", "all zeros"), ("nan", "NaN"), ("wrong_op:PRELU", "off by")])
def test_a_fully_delegated_model_that_is_wrong_fails(virtual, save, demo, fault, told):
    phone = save(nnapi_profile(extra=f'fault = "{fault}"\n[gpu]\nfault = "{fault}"'))

    code, document = cli_json("run", demo, "--delegate", "nnapi,gpu", "--virtual", phone)

    assert code == 1
    for result in document["results"]:
        assert (result["verdict"], result["output"]["status"]) == ("accelerated", "wrong")
        assert (result["output"]["reference"], result["conditions"]) == ("host", None)
        assert told in result["output"]["tensors"][0]["problem"]


@pytest.mark.parametrize("name", [SHARED_MODELS[0], *map(thorough, SHARED_MODELS[1:])])
def test_real_models_raise_no_alarm_in_fp16(virtual, name):
    model = shared(f"models/{name}.tflite")

    run = droidai.run(model, delegates="cpu,nnapi,gpu,qnn", options={"fp16": True}, virtual="snapdragon", processes=0)

    assert [result.output.status for result in run.results] == ["ok"] * 4
    if name == "hand_recrop":  # The rounding is really there.
        errors = [result.output.tensors[0].relative_error for result in run.results]
        assert errors[0] < 1e-5 < errors[1]


@pytest.mark.also_live
def test_int8_rounding_raises_no_alarm(judge_one):
    result = judge_one("int8-dsp", "nnapi", graphs.chain(*["CONV_2D", "PRELU"] * 4, dtype="int8"), exit_code=0)

    assert result.output.status == "ok"
    assert 0 < result.output.tensors[0].rounding_noise < 0.1


def test_report_can_apply_another_tolerance(judge_one):
    judge_one("snapdragon", "nnapi", options={"fp16": True}, exit_code=0)

    strict = droidai.report(judge_one.folder, tolerance={"max_abs_error": 1e-6})

    assert (strict.exit_code, strict.results[0].output.status) == (1, "wrong")
    assert "where the limit is 1e-06" in findings_text(strict.results[0])


def test_the_user_s_inputs_reach_the_phone_and_the_host(run_one):
    np.save("in.npy", np.array([1, 2, 3, 4], np.float32))

    result = run_one("snapdragon", "cpu", graphs.scaled_by(2), inputs="in.npy")

    assert (first_output(run_one.folder).tolist(), result.output.status) == ([2, 4, 6, 8], "ok")


def test_several_inputs_and_outputs_strings_included(run_one):
    np.savez("in.npz", np.float32([5, 7]), np.float32([1, 2]), np.array(["a", "", "\N{SNOWMAN}"]))

    result = run_one("snapdragon", "nnapi", graphs.with_several_inputs(), inputs="in.npz")

    assert [each.status for each in result.output.tensors] == ["ok", "ok"]
    assert first_output(run_one.folder).tolist() == [4, 5]


@pytest.mark.parametrize("how", [{"shapes": [5, 8]}, {"shapes": {"t0": [5, 8]}}, {"inputs": "five.npy"}])
def test_a_dynamic_dimension_takes_the_given_size(run_one, how):
    np.save("five.npy", np.ones((5, 8), np.float32))

    result = run_one("snapdragon", "gpu", graphs.with_dynamic_batch(), exit_code=0, **how)

    assert (result.output.status, first_output(run_one.folder).size, result.ops[0].compute) == ("ok", 15, 5 * 8 * 3)


def test_each_signature_is_a_result_of_its_own(virtual, save):
    run = droidai.run(save(graphs.with_signatures()), delegates="nnapi", virtual="snapdragon", processes=1)

    found = [(each.model.signature, each.verdict, each.total_nodes, each.output.status) for each in run.results]
    assert found == [("plain", "accelerated", 1, "ok"), ("curved", "partial", 2, "ok")]
    assert run.results[1].output.tensors[0].name == "curve"
    assert run.results[1].ops[1].ms is not None


def test_inputs_must_say_which_signature_they_are_for(run_one):
    np.savez("in.npz", patch=np.ones((1, 4, 4, 4), np.float32))

    with pytest.raises(UsageError, match="Add --signature"):
        run_one("snapdragon", "cpu", graphs.with_signatures(), inputs="in.npz")
    result = run_one("snapdragon", "cpu", graphs.with_signatures(), inputs="in.npz", signatures="curved")
    assert result.output.status == "ok"


@pytest.mark.also_live
def test_a_quantised_model_is_compared_with_its_float_original(judge_one, save):
    quantised, original = graphs.chain("CONV_2D", "RELU", dtype="int8"), save(graphs.chain("CONV_2D", "RELU"))
    np.save("floats.npy", np.random.default_rng(1).uniform(-2, 2, graphs.SHAPE).astype(np.float32))

    result = judge_one("int8-dsp", "nnapi", quantised, reference=original, inputs="floats.npy", exit_code=0)

    assert result.output.original.status == "ok"
    assert 0.001 < result.output.original.tensors[0].relative_error < 0.05


def test_a_bad_quantisation_is_not_blamed_on_the_accelerator(judge_one, save):
    other = save(graphs.chain("CONV_2D", "CONV_2D"))

    result = judge_one("int8-dsp", "nnapi", graphs.chain("CONV_2D", dtype="int8"), reference=other, exit_code=1)

    assert (result.output.status, result.output.tensors[0].status) == ("wrong", "ok")
    assert "the quantisation is the cause" in findings_text(result)


def test_a_reference_with_other_tensors_is_refused(demo, save):
    with pytest.raises(UsageError, match=r"but the reference's are 't0' float32 \[4\]"):
        droidai.run(demo, reference=save(graphs.scaled_by(2)))


@pytest.mark.also_live
@pytest.mark.parametrize(
    ("profile", "delegate", "outcome"),
    [
        (nnapi_profile(), "nnapi", "cured"),
        (GPU, "gpu", "cured"),
        (nnapi_profile(extra='fault = "zeros"'), "nnapi", "still_wrong"),
        ("snapdragon", "qnn:gpu", "cured"),
        ("snapdragon", "qnn", "unavailable"),
    ],
)
def test_a_wrong_fp16_run_is_tried_again_in_fp32(judge_one, profile, delegate, outcome):
    skip_without_fp16()
    options = {} if delegate.startswith("qnn") else {"fp16": True}

    result = judge_one(profile, delegate, graphs.overflowing_fp16(), options=options, exit_code=1)

    assert (result.output.status, result.output.fp32_retry) == ("wrong", outcome)


def test_the_phone_s_cpu_stands_in_when_the_host_s_interpreter_crashes(virtual, save, demo, tmp_path):
    save("import os, sys\nif 'toolchain.helper' in str(sys.orig_argv): os.abort()\n", "site/sitecustomize.py")
    phone = save(nnapi_profile(extra='fault = "zeros"\n[gpu]'))
    path = {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), os.environ.get("PYTHONPATH", "")])}

    _, document = cli_json(
        "run", demo, "--delegate", "gpu,nnapi,cpu", "--virtual", phone, "--processes=0", "--bisect", env=path
    )

    outputs = [result["output"] for result in document["results"]]
    assert [(each["status"], each["reference"]) for each in outputs] == [
        ("ok", "phone"),
        ("wrong", "phone"),
        ("unchecked", None),
    ]
    assert outputs[1]["culprit"]["index"] == 0
    assert "its interpreter crashed" in document["results"][0]["findings"][0]["evidence"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 traps on this division")
def test_a_model_that_crashes_every_interpreter_spares_the_next_model(virtual, save):
    np.save("in.npy", np.int32([-1]))
    harmless = graphs.dividing_the_least_integer().replace(np.int32(-(2**31)).tobytes(), np.int32(7).tobytes())
    models = [save(graphs.dividing_the_least_integer()), save(harmless)]

    run = droidai.run(models, delegates="cpu", virtual="snapdragon", inputs="in.npy", processes=0)

    assert [(each.causes, each.output.reference) for each in run.results] == [(("native_crash",), None), ((), "host")]
    assert sum("interpreter crashed" in path.read_text() for path in run.folder.glob("models/*/reference.json")) == 1
