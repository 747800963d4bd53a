import numpy as np
import pytest
from msgspec.structs import replace

import droidai
from droidai.execution.spec import DEFAULT_PROCESSES, GATED_LOADS
from droidai.judge.gate.changes import changes_between, compare_runs
from droidai.records.gate import Thresholds
from droidai.suite.tables import Defaults
from tests import graphs
from tests.judge.noise import noisy
from tests.support import FIXTURES, cli, cli_json, nnapi_profile


@pytest.fixture(scope="module")
def healthy():
    return next(each for each in droidai.report(FIXTURES / "demo").results if each.verdict == "accelerated")


def outcomes(old, new):
    return {change.kind: change.outcome for change in changes_between(old, new, Thresholds())}


@pytest.mark.parametrize("processes", [Defaults().processes, DEFAULT_PROCESSES], ids=["ci", "run"])
def test_the_gate_is_quiet_on_equal_runs_and_catches_a_tenth(healthy, processes):
    generator = np.random.default_rng(0)

    def failing_share(slowdown):
        pairs = (
            (noisy(healthy, generator, processes), noisy(healthy, generator, processes, slowdown)) for _ in range(2000)
        )
        return np.mean(["regression" in outcomes(*pair).values() for pair in pairs])

    assert failing_share(1.0) <= 0.01
    assert failing_share(1.1) >= 0.95


def test_a_suite_s_few_slow_loads_still_catch_a_regression(healthy):
    generator = np.random.default_rng(0)

    def failing_share(slowdown):
        pairs = ([noisy(healthy, generator, GATED_LOADS, 1, each) for each in (1, slowdown)] for _ in range(500))
        return np.mean([outcomes(*pair).get("load") == "regression" for pair in pairs])

    assert failing_share(1.0) == 0
    assert failing_share(1.5) >= 0.97


def test_when_a_slowdown_is_inconclusive(healthy):
    generator = np.random.default_rng(0)
    old, new = noisy(healthy, generator, 10), noisy(healthy, generator, 10, 1.5, 2)
    hot = replace(new, latency_ms=replace(new.latency_ms, throttled=True))
    elsewhere = replace(new, device=replace(new.device, product="Another phone"))
    erratic = replace(new, latency_ms=replace(new.latency_ms, process_p50s=(4, 30, 9)))

    assert outcomes(old, new) == {"latency": "regression", "load": "regression"}
    assert outcomes(new, old) == {"latency": "improvement", "load": "improvement"}
    for doubtful in (hot, elsewhere, erratic, noisy(healthy, generator, 1, 1.5)):
        assert outcomes(old, doubtful)["latency"] == "inconclusive"


def test_a_change_that_the_p50_hides_names_the_figure_that_was_judged(healthy):
    def timed(p50, *medians):
        return replace(healthy, latency_ms=replace(healthy.latency_ms, p50=p50, process_p50s=medians))

    old = timed(10, *[10] * 4)

    (hidden,) = changes_between(old, timed(10.1, 10, 10, 10, 20), Thresholds())
    (plain,) = changes_between(old, timed(12, *[12] * 4), Thresholds())

    assert "(+1%), and the mean of its processes by +19%, but" in hidden.message
    assert plain.message.endswith("(+20%).")


def test_a_growing_error_is_a_regression_before_it_is_wrong(healthy):
    def with_error(error):
        tensor = replace(healthy.output.tensors[0], relative_error=error)
        return replace(healthy, output=replace(healthy.output, tensors=(tensor,)))

    assert [outcomes(with_error(0.0001), with_error(error)) for error in (0.001, 0.05)] == [
        {},
        {"accuracy": "regression"},
    ]


def test_phones_are_paired_by_hardware_when_a_farm_swaps_their_ports(healthy):
    def on(port, hardware, **changes):
        return replace(
            healthy, device=replace(healthy.device, serial=port, hardware_serial=hardware, product="P"), **changes
        )

    old = [on(":1", "A"), on(":2", "B", verdict="failed"), on(":3", "C", requested="gpu")]
    new = [on(":1", "B", verdict="failed"), on(":2", "A"), on(":3", "C", requested="cpu")]

    assert [change.kind for change in compare_runs(old, new, Thresholds()).changes] == ["added", "removed"]


def test_diff_and_the_baseline_name_what_else_changed(virtual, save):
    model = save(graphs.chain("CONV_2D", "PRELU", "CONV_2D"), "small.tflite")
    suite = save('[[models]]\npath = "small.tflite"\ndelegates = "nnapi"\nprocesses = 0', "suite.toml")
    droidai.run(model, delegates="nnapi", virtual=save(nnapi_profile(30, 33), "phone.toml"), processes=0, out="old")

    new = droidai.ci(suite, virtual=save(nnapi_profile(28, 34), "phone.toml"), baseline="old", out="new")
    code, document = cli_json("diff", "old", "new")

    assert (new.exit_code, {check.name for check in new.results[0].checks}) == (1, {"regression"})
    found = {change["kind"]: change for change in document["changes"] if change["outcome"] == "regression"}
    assert (code, found.keys()) == (1, {"verdict", "placement"})
    assert "Now on the CPU: PRELU x1" in found["placement"]["message"]
    assert [each.partition(":")[0] for each in found["verdict"]["also_changed"]] == [
        "driver mtk-neuron",
        "system build",
    ]
    assert "improvement of verdict" in cli("diff", "new", "old").stdout
    assert [droidai.diff(*pair).exit_code for pair in (("new", "old"), ("old", FIXTURES / "demo"))] == [0, 3]


def test_a_slower_driver_is_caught_end_to_end(virtual, save):
    model = save(graphs.chain("RELU"))
    for out, delay_ms in (("old", 3), ("new", 15)):
        phone = save(nnapi_profile(extra=f"delay_ms = {delay_ms}"), "phone.toml")
        droidai.run(model, delegates="nnapi", virtual=phone, processes=4, out=out)

    assert ("latency", "regression") in [(each.kind, each.outcome) for each in droidai.diff("old", "new").changes]


def test_errors_over_different_numbers_of_samples_are_not_compared(healthy):
    worse = replace(healthy.output, tensors=(replace(healthy.output.tensors[0], relative_error=0.08),))

    assert outcomes(healthy, replace(healthy, output=worse)) == {"accuracy": "regression"}
    assert outcomes(healthy, replace(healthy, output=replace(worse, samples=4))) == {}


@pytest.mark.parametrize(
    ("name", "sha256", "renamed", "compared"),
    [
        ("v2.tflite", None, {}, 1),
        ("demo.fixed.tflite", "other", {}, 1),
        ("v2.tflite", "other", {"v2.tflite": "demo.tflite"}, 1),
        ("v2.tflite", "other", {}, 0),
    ],
)
def test_a_renamed_or_repaired_model_is_paired(healthy, name, sha256, renamed, compared):
    new = replace(
        healthy, model=replace(healthy.model, name=name, sha256=sha256 or healthy.model.sha256), verdict="failed"
    )

    found = compare_runs([healthy], [new], Thresholds(), renamed)

    assert (found.compared, len(found.removed)) == (compared, 1 - compared)
    assert (f"name: demo.tflite -> {name}" in found.changes[0].also_changed) == bool(compared)


def test_a_model_that_is_still_there_keeps_its_own_past(healthy):
    copy = replace(healthy, model=replace(healthy.model, name="demo.fixed.tflite"))

    assert [each.kind for each in compare_runs([healthy], [copy, healthy], Thresholds()).changes] == ["added"]
    with pytest.raises(droidai.DroidaiError, match="old run has no model 'demo'"):
        droidai.diff(FIXTURES / "suite", FIXTURES / "suite", pair={"demo": "demo.tflite"})
