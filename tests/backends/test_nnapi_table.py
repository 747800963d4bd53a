"""What the real NNAPI delegate does with two real models, through the command line."""

import pytest

from tests.support import cli_json, nnapi_profile, shared, thorough

REFUSES_POOL = nnapi_profile(extra='refuse_ops = ["MAX_POOL_2D"]')
OLD = nnapi_profile(28)
HAL, REFUSED, LIMIT = "hal_version_mismatch", "unsupported_op", "partition_limit"
HAND, FACE = ("hand_recrop", 63), ("face_landmark", 210)


@pytest.mark.parametrize(
    ("model", "profile", "limit", "nodes", "parts", "verdict", "causes", "unsupported"),
    [
        (HAND, nnapi_profile(), None, 63, 1, "accelerated", [], []),
        thorough(FACE, nnapi_profile(), None, 210, 1, "accelerated", [], []),
        (HAND, OLD, None, 18, 3, "partial", [HAL, LIMIT], ["PRELU"]),
        thorough(FACE, OLD, None, 0, 0, "cpu_fallback", [HAL, LIMIT], ["PRELU"]),
        (HAND, OLD, 0, 50, 14, "partial", [HAL], ["PRELU"]),
        (HAND, REFUSES_POOL, None, 28, 3, "partial", [REFUSED, LIMIT], ["MAX_POOL_2D"]),
        thorough(FACE, REFUSES_POOL, None, 0, 0, "cpu_fallback", [REFUSED], ["MAX_POOL_2D"]),
        (HAND, REFUSES_POOL, 0, 57, 7, "partial", [REFUSED], ["MAX_POOL_2D"]),
        thorough(FACE, REFUSES_POOL, 0, 0, 0, "cpu_fallback", [REFUSED], ["MAX_POOL_2D"]),
        (HAND, nnapi_profile(extra='fault = "compile_fails"'), None, 0, 0, "cpu_fallback", ["compile_failed"], []),
        thorough(
            FACE, nnapi_profile(extra='fault = "compile_fails"'), None, 0, 0, "cpu_fallback", ["compile_failed"], []
        ),
        (HAND, 'soc = "MT6893"\n', None, 0, 0, "cpu_fallback", ["no_accelerator"], []),
        thorough(FACE, 'soc = "MT6893"\n', None, 0, 0, "cpu_fallback", ["no_accelerator"], []),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_cell(virtual, save, model, profile, limit, nodes, parts, verdict, causes, unsupported):
    name, total = model
    options = [] if limit is None else ["--option", f"max_partitions={limit}"]
    path = shared(f"models/{name}.tflite")

    code, document = cli_json(
        "run", path, "--processes", "0", "--delegate", "nnapi", "--virtual", save(profile), *options
    )

    (result,) = document["results"]
    assert (result["delegated_nodes"], result["total_nodes"], len(result["partitions"])) == (nodes, total, parts)
    assert (result["verdict"], result["causes"], result["unsupported_ops"]) == (verdict, causes, unsupported)
    assert result["output"]["status"] == "ok"
    assert all(op["reason"] for op in result["ops"] if op["ran_on"] == "cpu")
    assert code == (0 if result["accelerated_share"] >= 0.5 else 1)
