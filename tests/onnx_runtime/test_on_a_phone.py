"""The real ONNX Runtime, with Qualcomm's real provider and simulator."""

import os
from pathlib import Path

import numpy as np
import pytest

import droidai
from tests.npu.models import write
from tests.onnx_runtime import models
from tests.support import findings_text, reasons

# The phone's Hexagon is not its SoC's, so the stub that QNN needs is never staged.
WRONG_HEXAGON = 'soc = "SM8650"\n[qnn]\nhexagon = 73\n'


def test_a_whole_a_split_and_a_symbolic_model(virtual, qualcomm):
    """They share one command, since staging the runtime is much of the cost."""
    paths = [models.write("cnn", external=True), models.write("cnn_with_sinh"), models.write("cnn_any_batch")]

    done = droidai.run(paths, virtual="no-nnapi", processes=0)

    assert {(each.engine, each.delegate, each.output.status) for each in done.results} == {
        ("onnxruntime", "qnn:htp", "ok")
    }
    whole, split, symbolic = done.results
    assert (whole.verdict, whole.delegated_nodes, whole.total_nodes, len(whole.partitions)) == (
        "accelerated",
        11,
        11,
        1,
    )
    assert 0 < whole.output.tensors[0].relative_error < 0.01  # It did compute in fp16.
    assert [op.type for op in whole.ops if op.folded] == ["BatchNormalization", "Identity", "Add"]
    assert [(step.device, set(step.ops)) for step in whole.added_ops] == [("qnn-htp", {"Transpose"})]
    assert (split.verdict, split.unsupported_ops) == ("partial", ("Sinh",))
    assert "Operators of type `Sinh` are not supported" in findings_text(split)
    assert [each.indices for each in split.partitions] == [(0, 1, 2, 3), (5, 6, 7, 8, 9, 10)]
    assert (symbolic.verdict, symbolic.causes, symbolic.status) == ("cpu_fallback", ("dynamic_shape",), "failed")
    assert "symbolic dimension 'batch'" in symbolic.findings[0].evidence


def test_a_symbolic_batch_is_accelerated_with_a_shape(run_one):
    result = run_one("no-nnapi", "qnn", "cnn_any_batch", exit_code=0, shapes=[2, 3, 8, 8])

    assert (result.verdict, result.output.status) == ("accelerated", "ok")


def test_a_backend_that_cannot_start_is_a_fallback(run_one):
    result = run_one(WRONG_HEXAGON, "qnn", "cnn", exit_code=1)

    assert (result.verdict, result.delegated_nodes) == ("cpu_fallback", 0)
    assert result.causes[0] == "library_missing"
    assert "Silent fallback" in findings_text(result)


@pytest.mark.thorough
def test_a_wrapper_runs_with_its_sources_ops(run_one, tmp_path):
    (built,) = droidai.compile(write("split.onnx", tmp_path), socs="SM8650").results

    result = run_one("no-nnapi", "auto", Path(built.artifact).with_name("split.SM8650.onnx"))

    assert (result.verdict, result.output.status) == ("partial", "ok")
    assert [each.indices for each in result.partitions] == [(0, 1), (3,)]
    assert reasons(result) == {"unsupported_op": {"Hardmax"}}


def test_the_cpu_is_timed_on_a_dataset_and_missing_providers_are_named(virtual, with_onnx):
    samples = np.random.default_rng(0).random((6, 3, 8, 8), "float32")

    done = droidai.run(
        models.write("cnn"), delegates="cpu,nnapi,xnnpack,gpu", virtual="snapdragon", dataset=samples, processes=1
    )

    cpu, *others = done.results
    assert (cpu.verdict, cpu.output.status, cpu.output.dataset.samples) == ("cpu", "ok", 6)
    assert [op.ms > 0 for op in cpu.ops if op.type == "Conv"] == [True, True]
    assert [each.verdict for each in others] == ["unknown"] * 3
    told = ["has no NNAPI provider", "could not add the provider", "gpu cannot run cnn.onnx"]
    assert [text in findings_text(each) for text, each in zip(told, others, strict=True)] == [True] * 3


def test_a_runtime_that_is_too_old_says_so_and_loads_with_telemetry_off(run_one, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")

    result = run_one("no-nnapi", "cpu", "tokens", exit_code=3, release="1.11.1")

    assert result.causes == ("sdk_version_mismatch",)
    assert result.findings[0].evidence == "ONNX Runtime 1.11.1 is too old: droidai needs 1.12 or later."
    assert "ORT_DISABLE_TELEMETRY=1" in (run_one.folder / "jobs/0001/timed/stderr.txt").read_text()


@pytest.mark.timeout(1200)
@pytest.mark.skipif("DROIDAI_TEST_MINILM" not in os.environ, reason="DROIDAI_TEST_MINILM names no model")
def test_minilm_is_explained_as_downloaded_and_accelerated_with_a_shape(run_one):
    model = Path(os.environ["DROIDAI_TEST_MINILM"])

    downloaded = run_one("no-nnapi", "qnn", model, exit_code=1)
    shaped = run_one("no-nnapi", "qnn", model, exit_code=0, shapes={"input_ids": [1, 16]}, timeout=600)

    assert downloaded.causes[0] == "dynamic_shape"
    assert "'batch_size', 'sequence_length'" in downloaded.findings[0].evidence
    assert (shaped.verdict, shaped.output.status, len(shaped.partitions)) == ("accelerated", "ok", 1)
