"""`inspect` on what Qualcomm's real compiler made, with no manifest to go by."""

import json
import shutil
from pathlib import Path

import pytest

import droidai
from droidai.formats.artifacts import read_manifest
from droidai.records.errors import UsageError
from tests.npu import models
from tests.support import FIXTURES, cli, cli_json


def alone(result):
    return Path(shutil.copy(result["artifact"], "."))


def test_a_context_binary(compiled):
    result = compiled("whole.onnx", "--soc", "SM8550,SM8750")[1]

    code, read = cli_json("inspect", alone(result))

    assert (code, read["kind"], read["soc"], read["soc_id"], read["hexagon"]) == (0, "qnn_context", "SM8750", 69, 79)
    assert read["sdk_version"] == result["sdk_version"]
    assert [(each["name"], each["dtype"], each["shape"]) for each in read["inputs"] + read["outputs"]] == [
        ("x", "float32", models.SHAPE),
        (models.OUTPUT, "float32", models.SHAPE),
    ]


@pytest.mark.thorough
def test_several_graphs(compiled):
    binary = alone(compiled("split.onnx", "--soc", "SM8550,SM8750")[0])

    graphs, shown = droidai.inspect(binary).graphs, cli("inspect", binary).stdout

    assert [(len(graph.inputs), len(graph.outputs)) for graph in graphs] == [(1, 1), (1, 1)]
    assert [graph.inputs[0].name == "x" for graph in graphs] == [
        graph.outputs[0].name != models.OUTPUT for graph in graphs
    ]
    assert all(graph.name in shown for graph in graphs)
    assert "Qualcomm, SM8550, Hexagon v73" in shown


def test_a_compiled_tflite_file(compiled):
    read = droidai.inspect(alone(compiled("deep.tflite", "--soc", "SM8650")[0]))

    assert (read.kind, read.maker, read.soc, read.hexagon) == ("compiled_tflite", "Qualcomm", "SM8650", 75)
    assert [op.type for op in read.ops].count("DISPATCH_OP") == len(read.graphs) == 2
    assert read.sdk_version.startswith("v2.")


@pytest.mark.parametrize("kept", [0, 0.01, 0.9])
@pytest.mark.parametrize(("name", "socs"), [("whole.onnx", "SM8550,SM8750"), ("deep.tflite", "SM8650")])
def test_a_truncated_artifact(compiled, name, socs, kept):
    artifact = alone(compiled(name, "--soc", socs)[0])
    artifact.write_bytes(artifact.read_bytes()[: int(artifact.stat().st_size * kept)])

    with pytest.raises(UsageError, match=r"truncated|empty") as raised:
        droidai.inspect(artifact)

    assert (raised.value.code, artifact.name in raised.value.message) == ("bad_model", True)


def test_a_manifest_that_does_not_go_with_the_artifact(compiled):
    first, second = compiled("whole.onnx", "--soc", "SM8550,SM8750")
    artifact, written = alone(first), json.loads(Path(first["manifest"]).read_text())
    manifest = Path(f"{artifact}.json")

    for text, says in [
        (Path(second["manifest"]).read_text(), "not the file that its manifest describes"),
        (json.dumps(written | {"format": 2}), "has format 2"),
        (json.dumps(written)[:400], manifest.name),
    ]:
        manifest.write_text(text)
        with pytest.raises(UsageError, match=says):
            droidai.inspect(artifact)
    manifest.write_text('{"info": "Qualcomm\'s own tools write a file of this name."}')
    assert droidai.inspect(artifact).soc == "SM8550"


def test_a_stored_manifest_of_format_1():
    manifest = read_manifest(FIXTURES / "npu/demo.SM8750.tflite")

    assert (manifest.source.name, manifest.options) == ("demo.tflite", {"vtcm_mb": "4"})
    assert (manifest.target.soc, manifest.target.hexagon, manifest.target.vtcm_mb) == ("SM8750", 79, 4)
    assert sum(op.taken for op in manifest.result.ops) == manifest.result.delegated_nodes == 25
