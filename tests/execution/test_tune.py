import json

import pytest

import droidai
from droidai.formats.tflite.samples import tiny_model
from tests import graphs
from tests.support import cli, cli_json, shared, thorough

MODEL = graphs.chain("CONV_2D", "TANH", "CONV_2D")
SLOW_CPU = "[cpu]\nslowdown = 10000\n"  # Tens of milliseconds for that model.


def phone(nnapi="", gpu="delay_ms = 15", cpu=SLOW_CPU, soc="MT6893"):
    return f'soc = "{soc}"\n{cpu}[nnapi]\ndriver = "apu"\nfeature_level = 30\n{nnapi}\n[gpu]\n{gpu}\n'


def test_the_planted_winner_and_its_plan(virtual, save):
    phones = [save(phone("fp16_only = true")), save(phone("delay_ms = 60", "", soc="MT6985"))]

    tuned = droidai.tune(save(MODEL, "m.tflite"), virtual=phones, processes=2)

    npu, gpu = json.loads((tuned.folder / "plan.json").read_text())["choices"]
    assert (npu["soc"], npu["model"], npu["delegate"], npu["options"]["fp16"]) == (
        "MT6893",
        "m.tflite",
        "nnapi:apu",
        "true",
    )
    assert (gpu["soc"], gpu["delegate"], gpu["libraries"][0]) == ("MT6985", "gpu", "libtensorflowlite_gpu_jni.so")
    assert "setAllowFp16(true)" in npu["kotlin"]
    assert "libOpenCL.so" in gpu["manifest"][0]
    assert (npu["simulated"], tuned.exit_code) == (True, 0)
    assert not any(each.conditions for each in tuned.results if each.device.soc == "MT6985" and each.requested != "gpu")
    assert droidai.report(tuned.folder) == tuned
    assert 'setAcceleratorName("apu")' in cli("report", tuned.folder).stdout


@pytest.mark.parametrize("fault", ['fault = "zeros"', thorough('fault = "zeros"\nhealthy_processes = 8')])
def test_never_a_twin_s_wrong_one_even_if_it_shows_late(virtual, save, fault):
    tuned = droidai.tune(save(MODEL), virtual=[save(phone()), save(phone(fault))], processes=2)

    (choice,) = tuned.choices
    assert (choice.delegate, len(choice.phones), tuned.exit_code) == ("gpu", 2, 0)
    assert any("wrong" in each.why for each in choice.losers if each.delegate == "nnapi:apu")


def test_the_cpu_when_nothing_works(virtual, save):
    broken = save(phone('fault = "crash"', 'fault = "nan"', cpu=""))

    code, document = cli_json("tune", save(MODEL), "--virtual", broken, "--processes=0", "--option=threads=1")

    (choice,) = document["choices"]
    assert (code, choice["delegate"], choice["options"], choice["speed_up"]) == (0, "cpu", {"threads": "1"}, 1)


def test_nothing_works_at_all(virtual, save):
    tuned = droidai.tune(save(graphs.with_op("NoSuchOp")), virtual="no-nnapi", delegates="gpu", processes=0)

    assert (tuned.exit_code, tuned.choices[0].delegate) == (1, None)
    assert json.loads((tuned.folder / "plan.json").read_text())["choices"] == []


@pytest.mark.thorough
def test_a_variant_wins_by_running_where_the_other_cannot(virtual, save):
    variants = [save(tiny_model(dtype), f"{dtype}.tflite") for dtype in ("float32", "int8")]

    tuned = droidai.tune(variants, virtual=save(phone("int8_only = true")), delegates="nnapi", processes=0)

    (choice,) = tuned.choices
    assert (choice.model.name, choice.delegate) == ("int8.tflite", "nnapi:apu")
    assert "from generated inputs" in choice.cautions[0]


def test_a_badly_quantised_variant_does_not_win(virtual, save):
    variants = [shared(f"cases/digits_{name}.tflite") for name in ("int8_badly_calibrated", "float")]
    data = {"dataset": shared("cases/digits_samples.npy"), "labels": shared("cases/digits_labels.npy")}

    tuned = droidai.tune(
        variants, virtual=save(phone("int8_only = true", cpu="")), processes=0, delegates="nnapi", **data
    )

    assert tuned.choices[0].model.name == "digits_float.tflite"


def test_models_that_are_no_variants(save, demo):
    with pytest.raises(droidai.DroidaiError, match="is no variant of"):
        droidai.tune([demo, save(MODEL)])


def test_auto_passes_over_an_accelerator_that_loses_to_the_cpu(run_one):
    result = run_one(phone("delay_ms = 40", "", cpu=""), "auto", MODEL, exit_code=0)

    assert result.delegate == "gpu"
    assert "times as long as the CPU" in next(each.outcome for each in result.candidates if each.delegate == "nnapi")
