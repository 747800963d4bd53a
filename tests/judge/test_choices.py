import pytest
from msgspec.structs import replace

import droidai
from droidai.backends.recipe import kotlin_for, recipe_for
from droidai.judge.choices import choices_of
from droidai.judge.experiments import as_tuning
from droidai.judge.gate.checks import gated
from droidai.records.gate import Expectations
from droidai.records.results import Choice, CpuBaseline, ModelInfo, Partition
from droidai.render.plan import plan_of
from tests.support import FIXTURES

SPREAD = (0.99, 1, 1.01, 1)


@pytest.fixture(scope="module")
def timed():
    healthy = next(each for each in droidai.report(FIXTURES / "demo").results if each.verdict == "accelerated")

    def result(delegate, p50, status="ok", phone="a", on=None, **changes):
        fields = {
            "requested": delegate,
            "delegate": delegate,
            "device": replace(healthy.device, serial=phone),
            "latency_ms": replace(healthy.latency_ms, p50=p50, process_p50s=tuple(p50 * each for each in SPREAD)),
            "cpu_baseline": CpuBaseline(10, tuple(10 * each for each in SPREAD), 3, 50),
            "output": replace(healthy.output, status=status),
            "partitions": (Partition(on or delegate, 0, 1, (0,)),),
        }
        return replace(healthy, **fields | changes)

    return result


def winner(*results):
    (choice,) = choices_of(results)
    return choice.delegate


def test_the_fastest_wins_and_the_others_are_told_why(timed):
    (choice,) = choices_of([timed("qnn", 1), timed("gpu", 4, options={"fp16": "1"}), timed("nnapi", 0.5, "wrong")])

    assert (choice.delegate, choice.p50_ms, choice.speed_up) == ("qnn", 1, 10)
    assert [(each.delegate, each.options, each.why) for each in choice.losers] == [
        ("gpu", {"fp16": "true"}, "It took 4.00 times as long."),
        ("cpu", {}, "It took 10.00 times as long."),
        ("nnapi", {}, "Its output was wrong on a."),
    ]


def test_it_has_to_be_right_on_every_twin(timed):
    gpu = [timed("gpu", 4), timed("gpu", 4, phone="b")]
    chosen_by_auto = [timed("qnn", 1, requested="auto"), timed("gpu", 4, phone="b", requested="auto")]
    by_another_name = [timed("neuron", 1, on="mtk"), timed("nnapi", 1, "wrong", "b", on="mtk")]
    lost = timed("qnn", 1, phone="b", verdict="unknown", latency_ms=None)

    assert winner(timed("qnn", 1), timed("qnn", 1, "wrong", "b"), *gpu) == "gpu"
    assert winner(*chosen_by_auto) == "cpu"
    assert winner(*by_another_name, *gpu) == "gpu"
    assert winner(timed("qnn", 1), lost, *gpu) == "gpu"


def test_the_cpu_wins_a_tie_and_where_nothing_else_works(timed):
    assert winner(timed("gpu", 9.9)) == "cpu"
    assert winner(timed("gpu", 9)) == "gpu"
    assert winner(timed("nnapi", 1, verdict="cpu_fallback")) == "cpu"
    assert winner(timed("nnapi", 1, "wrong")) == "cpu"
    assert winner(timed("nnapi", 1, verdict="failed", latency_ms=None)) == "cpu"
    assert winner(timed("nnapi", 1, verdict="failed", latency_ms=None, cpu_baseline=None)) is None


def test_an_option_has_to_earn_its_place(timed):
    (choice,) = choices_of([timed("gpu", 4), timed("gpu", 3.98, options={"fp16": "1"})])

    assert choice.options == {}


def chosen(delegate, **options):
    return Choice(soc="X", simulated=True, phones=(), model=ModelInfo("m", ""), delegate=delegate, options=options)


@pytest.mark.parametrize(
    ("choice", "lines", "manifest"),
    [
        (chosen("cpu", threads="4"), ["Interpreter.Options().setNumThreads(4))"], None),
        (chosen("gpu"), ["setPrecisionLossAllowed(false)", "GpuDelegate(options)"], "libOpenCL.so"),
        (chosen("gpu", max_partitions="9"), ["// Not set here", "max_partitions=9"], "libOpenCL.so"),
        (chosen('nnapi:a"$b', fp16="true"), ['setAcceleratorName("a\\"\\$b")', "setAllowFp16(true)"], None),
        (chosen("qnn:htp", htp_performance_mode="burst"), ["HTP_PERFORMANCE_BURST", "PRECISION_FP16"], "libcdsprpc.so"),
        (chosen("armnn:GpuAcc"), ['arrayOf("backends"), arrayOf("GpuAcc")'], "libOpenCL.so"),
        (chosen("npu"), ["CompiledModel.Options(Accelerator.NPU)"], None),
    ],
)
def test_the_kotlin_and_the_manifest(choice, lines, manifest):
    assert [line for line in lines if line not in kotlin_for(choice)] == []
    assert next(iter(recipe_for(choice).vendor_libraries), None) == manifest


def test_the_plan_names_the_compiled_file_that_won(timed):
    compiled = timed("npu", 1, artifact="m.SM8650.tflite")

    plans = (plan_of(choices_of([compiled, timed("gpu", p50)])) for p50 in (4, 0.5))

    assert [plan.choices[0].artifact for plan in plans] == ["m.SM8650.tflite", None]


def test_a_winner_that_could_not_be_held_to_a_tolerance_is_no_answer(timed):
    unchecked = gated(timed("gpu", 4, "unchecked"), Expectations(), must_check_output=True)

    def statuses(*results):
        return [each.status for each in as_tuning(results, choices_of(results))]

    assert statuses(unchecked, timed("qnn", 8)) == ["no_answer", "passed"]
    assert statuses(unchecked, timed("qnn", 1)) == ["passed", "passed"]


def test_the_plan_spells_the_soc_as_the_tested_phones_do(timed):
    def on(phone, spelling, **changes):
        result = timed("gpu", 4, phone=phone, **changes)
        return replace(result, device=replace(result.device, soc_model=spelling))

    results = [on("a", "SM8350P"), on("b", "SM8350"), on("old", None), on("lost", "SM8350AB", verdict="unknown")]

    (entry,) = plan_of(choices_of(results)).choices

    assert entry.soc_models == ("SM8350", "SM8350P")
