"""A resumed run keeps only the answers that still hold."""

import shutil

import numpy as np
import pytest

import droidai
from droidai.suite.suite import Suite
from droidai.virtual.filesystem import write_qnn_sdk
from tests import graphs
from tests.support import phone_root, thorough


@pytest.mark.parametrize("change", [None, "the SDK", "the runtime", "their inputs", "the system build"])
@pytest.mark.parametrize("delegate", [thorough("qnn"), "auto"])
def test_a_job_is_run_again_after_a_change(attach, suite, tmp_path, change, delegate):
    pool, sdk = attach("snapdragon"), write_qnn_sdk(tmp_path / "sdk")
    runtime = [shutil.copy(path, tmp_path) for path in pool.runtime]
    np.save("in.npy", np.random.default_rng(0).random(graphs.SHAPE))
    path = suite(model=f'delegates = "{delegate}"\ninputs = "in.npy"')
    droidai.ci(path, out="out", sdk=sdk, runtime=runtime)
    (mark := next((tmp_path / "out/jobs").iterdir()) / "mark").touch()
    if change == "their inputs":
        np.save("in.npy", np.load("in.npy") * 2)
    elif change == "the system build":
        (phone_root(pool, "snapdragon") / "properties/ro.build.fingerprint").write_text("updated")
    elif change:
        with open(next(sdk.rglob("libQnnTFLiteDelegate.so")) if change == "the SDK" else runtime[0], "ab") as file:  # noqa: PTH123
            file.write(b"patched")

    run = droidai.ci(path, out="out", sdk=sdk, runtime=runtime, resume=True)

    assert (run.exit_code, mark.exists()) == (0, change is None)
    assert [change in warning for warning in run.warnings] == ([True] if change else [])


def test_a_suite_keeps_the_hash_that_the_first_release_gave_it(suite):
    assert (
        Suite.load(suite(model="expect.accuracy.cosine = 0.9\nshapes.b = [1]\nshapes.a = [2]")).sha256
        == "0076b2e5d657c7984b00a8e6475bd32b4fa530b652ac33d0df383b36943e4614"
    )


def test_a_suite_takes_a_dataset(virtual, suite, save):
    save(graphs.scaled_by(2), "small.tflite")
    np.save("set.npy", np.eye(4, dtype=np.uint8))
    save("0\n1\n2\n0\n", "labels.txt")
    keys = 'delegates = "nnapi"\ndataset = "set.npy"\nlabels = "labels.txt"\nnormalize = [0, 2]'

    (result,) = droidai.ci(suite(model=keys), virtual="snapdragon").results

    assert (result.status, result.output.dataset.accuracy.accelerator) == ("passed", 0.75)
    assert result.output.preprocessing == "normalised with the mean 0 and the deviation 2"
