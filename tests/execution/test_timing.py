"""A stand-in's delay is a sleep, so only lower bounds are asserted here. `benchmarks/` has the upper ones."""

import json
import os
import re

import pytest

import droidai
from tests import graphs
from tests.support import cli, findings_text, nnapi_profile, phone_root, thorough

SMALL = graphs.chain("CONV_2D", "GELU", "CONV_2D")


def rounds(folder, number=1):
    return json.loads((folder / f"jobs/{number:04}/job.json").read_text())["job"]["timing"]["rounds"]


@pytest.mark.also_live
def test_processes_take_turns_with_the_cpu_and_keep_their_samples(judge_one):
    result = judge_one(nnapi_profile(extra="delay_ms = 5"), "nnapi", SMALL, processes=4)

    latency, kept = result.latency_ms, rounds(judge_one.folder)
    assert [each["side"] for each in kept] == ["requested", "cpu", "cpu", "requested"] * 2
    assert latency.samples == sum(len(each["samples_ns"]) for each in kept if each["side"] == "requested")
    assert 5 <= latency.p50 <= latency.p90 <= latency.p99
    assert latency.interval[0] < latency.p50 < latency.interval[1]
    assert (len(latency.process_p50s), latency.throttled) == (4, False)
    assert latency.speed_up == pytest.approx(latency.cpu_p50 / latency.p50, abs=1e-4)
    assert latency.first >= 5
    assert 5 < result.peak_memory_mb < 1000
    assert latency.slower_than_cpu
    assert "Slower than the CPU alone" in cli("report", judge_one.folder).stdout


@pytest.mark.also_live
def test_the_profile_has_a_process_of_its_own(judge_one):
    result = judge_one(nnapi_profile(extra="delay_ms = 5"), "nnapi", SMALL, processes=1)

    assert [op.ms is not None for op in result.ops] == [False, True, False]
    assert [partition.ms > 0 for partition in result.partitions] == [True, True]
    assert result.partitions[0].ms >= 5
    assert result.fixes[0].cpu_ms == result.ops[1].ms
    with_times = [
        path.parent.name
        for path in judge_one.folder.glob("jobs/*/*/events.jsonl")
        if "kernel_times" in path.read_text()
    ]
    assert with_times == ["profile"]


@pytest.mark.also_live
@pytest.mark.parametrize("delegate", ["nnapi", "gpu", "qnn"])
def test_a_cold_load_compiles_and_a_cached_one_is_measured_too(judge_one, delegate):
    tables = {"nnapi": 'driver = "qti"\nfeature_level = 30', "gpu": "", "qnn": "hexagon = 75"}
    profile = f'soc = "SM8650"\n[{delegate}]\n{tables[delegate]}\ncompile_ms = 600\n'

    latency = judge_one(profile, delegate, graphs.chain("CONV_2D"), processes=1).latency_ms

    assert min(latency.load, latency.load_cold) >= 600
    assert latency.load_cached < latency.load_cold


def test_a_hot_phone_is_waited_for(run_one):
    result = run_one(nnapi_profile(phone="thermal_status = [2, 2, 0]\nscreen_on = true"), "cpu", SMALL, processes=1)

    conditions = result.conditions
    assert conditions.waited_s >= 2
    assert (conditions.before.thermal_status, conditions.before.screen_on, result.latency_ms.throttled) == (
        0,
        True,
        False,
    )
    assert conditions.after.clusters[-1].khz == 2_800_000


def test_a_phone_that_stays_hot_is_waited_for_once_and_marked(virtual, save):
    phone = save(nnapi_profile(phone="thermal_status = 3"))

    run = droidai.run(save(SMALL), delegates="cpu,nnapi", virtual=phone, processes=1, cool_down=1)

    assert [(each.latency_ms.throttled, each.conditions.waited_s >= 1) for each in run.results] == [
        (True, True),
        (True, False),
    ]
    assert "Throttled: at the start the thermal status is 3, after a wait of" in findings_text(run.results[0])
    assert re.search(r"\d hot ", cli("report", run.folder).stdout)


@pytest.mark.also_live
@pytest.mark.parametrize(
    ("phone", "throttled", "told"),
    [
        ("thermal_status = [0, 0, 2]", True, "by the end the thermal status is 2"),
        ("temperature_c = 80", True, "the SoC is at 80 C"),
        ("battery_percent = 5", False, "the battery is at 5%"),
        ("thermal = false", False, ""),
    ],
)
def test_other_conditions(judge_one, phone, throttled, told):
    result = judge_one(nnapi_profile(phone=phone), "cpu", SMALL, processes=1, cool_down=0, exit_code=0)

    assert result.latency_ms.throttled is throttled
    assert told in findings_text(result)


def test_big_cores_and_threads(run_one):
    cpus = sorted(os.sched_getaffinity(0))
    big = tuple(cpus[len(cpus) // 2 :]) if len(cpus) > 1 else ()

    result = run_one("snapdragon", "cpu", SMALL, processes=1, big_cores=True, options={"threads": 2})

    assert result.conditions.cpus == big


@pytest.mark.also_live
def test_a_sustained_run_shows_latency_over_time(judge_one):
    result = judge_one(
        nnapi_profile(extra="delay_ms = 2", phone="thermal_status = [0, 0, 0, 2]"),
        "nnapi",
        SMALL,
        processes=1,
        sustained=1,
    )

    periods = result.latency_ms.sustained
    assert periods[-1].ended_s >= 1 > periods[0].ended_s
    assert min(period.p50 for period in periods) >= 2
    assert not result.latency_ms.throttled
    assert "After the sustained run the thermal status is" in findings_text(result)
    assert "Sustained for" in cli("report", judge_one.folder).stdout


@pytest.mark.also_live
@pytest.mark.parametrize(
    ("fault", "verdict", "status"),
    [("crash", "failed", "unchecked"), ("zeros", "accelerated", "wrong"), ("compile_fails", "cpu_fallback", "ok")],
)
def test_a_driver_that_fails_only_later_has_failed(judge_one, fault, verdict, status):
    profile = nnapi_profile(extra=f'fault = "{fault}"\nhealthy_processes = 3')

    result = judge_one(profile, "nnapi", graphs.chain("CONV_2D"), processes=3, exit_code=1)

    assert (result.verdict, result.output.status) == (verdict, status)
    assert "in timed process 2 of 3" in findings_text(result)


def test_a_sustained_run_stops_at_a_severe_status(run_one):
    profile = nnapi_profile(phone="thermal_status = [0, 0, 0, 2, 3]")

    result = run_one(profile, "cpu", SMALL, processes=1, sustained=100, exit_code=0)

    assert 2 <= result.latency_ms.sustained[-1].ended_s < 50
    assert "at a severe thermal status" in " ".join(result.cautions)


def test_a_drained_battery_and_a_screen_that_came_on(run_one):
    profile = nnapi_profile(phone="battery_percent = [60, 60, 55]\nscreen_on = [false, false, true]")

    drained, screen = run_one(profile, "cpu", SMALL, processes=1).cautions

    assert drained.startswith("The battery drained from 60% to 55%")
    assert screen.startswith("The screen went on")


def compiled_on(pool):
    return len((phone_root(pool, *pool.names.values()) / "dev/compiled").read_text())


@pytest.mark.parametrize("delegate", ["nnapi", thorough("qnn"), thorough("gpu")])
def test_a_slow_load_is_not_repeated_and_still_reported(attach, save, delegate):
    tables = {"nnapi": 'driver = "qti"\nfeature_level = 30', "gpu": "", "qnn": "hexagon = 75"}
    pool = attach(f'soc = "SM8650"\n[{delegate}]\n{tables[delegate]}\ncompile_ms = 1100\n')
    files = {"runtime": pool.runtime, "sdk": next(iter(pool.sdks.values()))}

    (result,) = droidai.run(save(graphs.chain("CONV_2D")), delegates=delegate, processes=3, **files).results

    latency = result.latency_ms
    assert compiled_on(pool) == (3 if result.fp16 else 2)
    assert min(latency.load, latency.load_cold, *latency.process_loads) >= 1100
    assert (len(latency.process_loads), len(latency.process_p50s), result.status) == (2, 3, "passed")
    assert latency.load_cached < latency.load_cold


@pytest.mark.parametrize("delegates", ["nnapi,gpu", "nnapi,cpu,gpu"])
def test_a_model_s_delegates_share_the_cpu_s_rounds(virtual, save, delegates):
    run = droidai.run(save(SMALL), delegates=delegates, virtual="snapdragon", processes=2)

    first, last = (rounds(run.folder, number) for number in (1, len(run.results)))
    assert [each["side"] for each in first] == ["requested", "cpu", "cpu", "requested"]
    assert [each["side"] for each in last] == ["cpu", "requested", "requested", "cpu"]
    assert first[1:3] == [last[0], last[3]]


def test_one_delegate_s_failure_leaves_the_others_their_rounds(virtual, save):
    phone = save(nnapi_profile(extra='fault = "crash"\nhealthy_processes = 3') + "[gpu]\n")

    run = droidai.run(save(graphs.chain("CONV_2D")), delegates="nnapi,gpu", virtual=phone, processes=3)

    assert [each.verdict for each in run.results] == ["failed", "accelerated"]
    assert sorted(each["side"] for each in rounds(run.folder, 2)) == ["cpu"] * 3 + ["requested"] * 3


def test_each_cached_model_has_a_folder_of_its_own(attach, save):
    pool = attach('soc = "MT6893"\n[neuron]\n')
    models = [save(graphs.chain("CONV_2D")), save(graphs.chain("CONV_2D", "CONV_2D"))]
    files = {"runtime": pool.runtime, "sdk": next(iter(pool.sdks.values()))}

    droidai.run(models, delegates="neuron", options={"cache": True}, processes=0, **files)

    cache = phone_root(pool, *pool.names.values()) / "data/local/tmp/droidai/cache"
    assert [len(list(folder.iterdir())) for folder in cache.iterdir()] == [1, 1]
