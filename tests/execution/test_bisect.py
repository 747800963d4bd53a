import math

import numpy as np
import pytest

import droidai
from tests import graphs
from tests.support import findings_text, nnapi_profile, shared, skip_without_fp16, thorough

WRONG_PRELU = nnapi_profile(extra='fault = "wrong_op:PRELU"\n[gpu]\nfault = "wrong_op:PRELU"')


@pytest.mark.also_live
@pytest.mark.parametrize("delegate", ["nnapi", "gpu"])
@pytest.mark.thorough
def test_it_names_the_first_wrong_op_in_few_runs(judge_one, delegate):
    names = ["CONV_2D", "TANH"] * 19 + ["PRELU", "CONV_2D"] * 13

    culprit = judge_one(WRONG_PRELU, delegate, graphs.chain(*names), bisect=True, exit_code=1).output.culprit

    assert (culprit.index, culprit.type, culprit.alone) == (38, "PRELU", True)
    assert culprit.runs <= math.log2(len(names)) + 4


@pytest.mark.parametrize("name", ["hand_recrop", thorough("face_landmark")])
def test_the_saved_model_reproduces_it(run_one, name):
    model = shared(f"models/{name}.tflite")
    first = next(op.index for op in droidai.inspect(model).ops if op.type == "PRELU")

    culprit = run_one(WRONG_PRELU, "nnapi", model.read_bytes(), bisect=True).output.culprit

    saved, inputs = run_one.folder / culprit.model, run_one.folder / culprit.inputs
    assert culprit.index == first
    assert [op.type for op in droidai.inspect(saved).ops if not op.constant] == ["PRELU"]
    assert saved.stat().st_size < 2000
    assert run_one(WRONG_PRELU, "nnapi", saved.read_bytes(), inputs=inputs).output.status == "wrong"
    assert run_one("snapdragon", "nnapi", saved.read_bytes(), inputs=inputs).output.status == "ok"
    expected = np.load(saved.with_name("expected.npz"))["arr_0"].ravel()
    np.testing.assert_allclose(
        np.fromfile(run_one.folder / "jobs/0001/timed/output-0.bin", np.float32), expected, atol=1e-5
    )


def test_it_works_across_partitions_and_in_int8(run_one):
    profile = nnapi_profile(extra='fault = "wrong_op:PRELU"\nrefuse_ops = ["RELU6"]')
    model = graphs.chain("CONV_2D", "RELU6", "CONV_2D", "PRELU", "CONV_2D", dtype="int8")

    result = run_one(profile, "nnapi", model, bisect=True)

    assert (result.verdict, result.output.culprit.index) == ("partial", 3)


def test_it_finds_where_fp16_overflows(run_one):
    skip_without_fp16()

    result = run_one("snapdragon", "qnn", graphs.overflowing_fp16(), bisect=True)

    assert result.output.culprit.index == 1


@pytest.mark.also_live
def test_an_op_in_a_loop_is_blamed_on_its_while(judge_one):
    assert judge_one(WRONG_PRELU, "nnapi", graphs.with_loop(), bisect=True).output.culprit.type == "WHILE"


def test_a_right_model_is_not_bisected(run_one):
    result = run_one("snapdragon", "nnapi", bisect=True, exit_code=0)

    assert result.output.culprit is None
    assert not (run_one.folder / "jobs/0001/repro").exists()


@pytest.mark.also_live
def test_a_phone_that_is_lost_while_bisecting_still_fails_the_model(judge_one):
    profile = nnapi_profile(extra='fault = "zeros"', phone='unplug_on = "fp16=0"')

    result = judge_one(profile, "nnapi", options={"fp16": True}, bisect=True, exit_code=1)

    assert "ended early. The phone was lost" in findings_text(result)


@pytest.mark.parametrize(
    ("fault", "index", "found"),
    [('crash_ops = ["PRELU"]', 5, "crashed with SIGSEGV"), ('fault = "compile_fails"', 0, "could not compile")],
)
def test_a_failure_is_shrunk_and_written_up_for_the_vendor(run_one, fault, index, found):
    profile, model = nnapi_profile(extra=fault), graphs.chain(*["CONV_2D"] * 5, "PRELU", "CONV_2D", "PRELU")

    result = run_one(profile, "nnapi", model, bisect=True, options={"preference": "low_power"}, exit_code=1)

    culprit, readme = result.output.culprit, (run_one.folder / "jobs/0001/repro/README.md").read_text()
    saved, inputs = run_one.folder / culprit.model, run_one.folder / culprit.inputs
    assert (culprit.index, culprit.alone) == (index, True)
    command = "droidai run model.tflite --inputs inputs.npz --delegate nnapi --option=preference=low_power"
    for fact in ("MT6893", "simulated", result.device.fingerprint, "mtk-neuron (virtual", command, found):
        assert fact in readme
    assert run_one(profile, "nnapi", saved.read_bytes(), inputs=inputs).causes == result.causes
