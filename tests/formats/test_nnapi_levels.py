"""The computed level of each op, against what TFLite's real NNAPI delegate takes."""

import functools

import pytest

from droidai.device.session import Invocation, Session
from droidai.device.staging import Bundle
from droidai.engines.staged import first_path, input_bundle, input_settings, model_bundle
from droidai.formats.tflite.build import ModelBuilder
from droidai.formats.tflite.layers import Layers
from droidai.formats.tflite.one_op import CATALOGUE
from droidai.records.events import Accepted, DelegateOutcome, Kernel
from droidai.records.phone import HAL_OF_LEVEL
from droidai.records.progress import Progress
from droidai.toolchain.elf import read_library
from droidai.toolchain.library_index import LibraryIndex
from droidai.virtual.requirements import ABI
from tests.support import nnapi_profile, shared, thorough, workload_of


@functools.cache
def every_op():
    model, names = ModelBuilder(), []
    for _ in range(3):  # For TRANSPOSE_CONV the delegate looks at the type of tensor 2, where it means input 2.
        Layers(model.main, "int8").activation([1])
    for one_op in CATALOGUE:
        for dtype in one_op.dtypes:
            one_op.add_to(Layers(model.main, dtype))
            names.append(f"{one_op.name} {dtype}")
    return model.to_bytes(), names


def probe(pool, workload):
    """Placement only, since the stand-in driver accepts far more ops here than it can compute."""
    runtime = Bundle(LibraryIndex((), "--sdk").hashed([read_library(pool.runtime[0])]))
    settings = [
        ("runtime", runtime.path(pool.runtime[0].name)),
        ("model", first_path(model_bundle(workload))),
        *input_settings(workload),
    ]
    settings += [("delegate", "nnapi"), ("max_partitions", "0"), ("probe", "1"), ("invoke", "0")]
    with Session(pool.select([])[0].link, "phone", ABI, Progress()) as session:
        session.stage([runtime, model_bundle(workload), input_bundle(workload)])
        process = session.run(Invocation("run", settings), 60)
    assert process.succeeded, process.stderr
    assert process.events.last(DelegateOutcome).outcome == "applied", process.stderr
    return process.events


@pytest.mark.parametrize(
    "level",
    [thorough(each) if 30 < each < max(HAL_OF_LEVEL) else each for each in HAL_OF_LEVEL],
)
def test_every_op_of_the_catalogue(attach, save, tmp_path, level):
    content, names = every_op()
    workload = workload_of(save(content), tmp_path)
    pool = attach(nnapi_profile(level, 34, "accept_all = true"))

    events = probe(pool, workload)

    taken = {names[node] for kernel in events.all(Kernel) if kernel.delegated for node in kernel.nodes}
    computed = {names[op.index] for op in workload.model.summary.ops if op.nnapi_level and op.nnapi_level <= level}
    assert taken == computed
    assert 30 < len(taken) < len(names)


@pytest.mark.parametrize("level", [27, 28, 29, 30])
@pytest.mark.parametrize("name", ["hand_recrop", "face_landmark", "face_detection_full_range_sparse"])
def test_real_models(attach, tmp_path, name, level):
    workload = workload_of(shared(f"models/{name}.tflite"), tmp_path)
    pool = attach(nnapi_profile(level, extra="accept_all = true"))

    accepted = set(probe(pool, workload).last(Accepted).nodes)

    working = [op for op in workload.model.summary.ops if not op.constant]
    assert [op.index in accepted for op in working] == [
        bool(op.nnapi_level and op.nnapi_level <= level) for op in working
    ]
