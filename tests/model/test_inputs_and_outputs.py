import numpy as np
import pytest

import droidai
from droidai.model.compare import compare
from droidai.model.inputs import read_inputs, seeded_inputs
from droidai.records.errors import UsageError
from droidai.records.model import TensorInfo
from tests import graphs

IMAGE, MASK = TensorInfo("image", "float32", (1, 2)), TensorInfo("mask", "int32", (3,))


def test_seeded_inputs_repeat_and_fit_their_types():
    tensors = [IMAGE, TensorInfo("ids", "int64", (100,)), TensorInfo("pixels", "int8", (1000,), scale=0.1)]

    image, ids, pixels = seeded_inputs(tensors)

    assert seeded_inputs(tensors) == [image, ids, pixels]
    assert set(np.frombuffer(ids, np.int64)) == {0, 1}
    assert np.ptp(np.frombuffer(pixels, np.int8).astype(int)) > 250


def test_npy_npz_and_raw_files(tmp_path):
    image, mask = np.array([[1, 2]], np.float32), np.array([3, 4, 5], np.int32)
    np.save("one.npy", image.astype(">f4"))
    image.tofile("one.raw")
    np.savez("named.npz", mask=mask, image=image)
    np.savez("ordered.npz", image, mask)

    for name in ("one.npy", "one.raw"):
        assert read_inputs(tmp_path / name, [IMAGE]) == [image.tobytes()]
    for name in ("named.npz", "ordered.npz"):
        assert read_inputs(tmp_path / name, [IMAGE, MASK]) == [image.tobytes(), mask.tobytes()]


@pytest.mark.parametrize(
    ("array", "told"),
    [
        (np.zeros((2, 1), np.float32), "takes 'image' float32 .1, 2."),
        (np.zeros((1, 2), np.float64), "holds float64"),
        (np.array([{"pickled": 1}]), "allow_pickle"),
    ],
)
def test_a_wrong_array_is_refused(tmp_path, array, told):
    np.save("bad.npy", array)

    with pytest.raises(UsageError, match=told):
        read_inputs(tmp_path / "bad.npy", [IMAGE])


def test_the_user_s_inputs_reach_the_phone(virtual, save):
    np.save("in.npy", np.array([1, 2, 3, 4], np.float32))

    run = droidai.run(save(graphs.scaled_by(2)), delegates="cpu", virtual="snapdragon", inputs="in.npy")

    assert np.fromfile(run.folder / "jobs/0001/timed/output-0.bin", np.float32).tolist() == [2, 4, 6, 8]


def test_several_inputs_and_outputs_strings_included(run_one):
    result = run_one("snapdragon", "nnapi", graphs.with_several_inputs())

    assert [each.status for each in result.output.tensors] == ["ok", "ok"]


@pytest.mark.parametrize(
    ("tensor", "values", "reference", "status"),
    [
        (IMAGE, [100.06, -3.002], [100, -3], "ok"),
        (IMAGE, [0, 0], [1e-9, 2e-9], "ok"),
        (IMAGE, [0, 0], [0.5, 0.25], "wrong"),
        (IMAGE, [2, 4], [1, 2], "wrong"),
        (IMAGE, [np.inf, 1], [1, 1], "wrong"),
        (IMAGE, [-np.inf, 1], [-np.inf, 1], "ok"),
        (IMAGE, [np.nan, np.nan], [np.nan, np.nan], "unchecked"),
        (IMAGE, [1], [1, 2], "wrong"),
        (TensorInfo("q", "int8", (2,), 0.1, -128), [-127, -126], [-128, -127], "ok"),
        (TensorInfo("q", "int8", (2,), 0.1, -128), [-128, -128], [-100, -90], "wrong"),
        (TensorInfo("boxes", "float32", (2,), ranked=True), [9, 1], [1, 9], "unchecked"),
        (TensorInfo("scores", "uint8", (1001,), 1 / 256), [0] * 1001, [50, 30, 15] + [0] * 998, "wrong"),
        (MASK, [1, 2, 3], [3, 2, 1], "unchecked"),
    ],
)
def test_comparison(tensor, values, reference, status):
    raw, raw_reference = (np.array(each, tensor.dtype).tobytes() for each in (values, reference))

    assert compare(tensor, raw, raw_reference).status == status
