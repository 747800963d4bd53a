import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import droidai
from droidai.judge.folder import judge_jobs_here
from droidai.judge.gate.changes import changes_between
from droidai.judge.trend import digest
from droidai.judge.trend.digest import Digest
from droidai.judge.trend.series import trend_of
from droidai.records.gate import Thresholds
from droidai.records.results import Accuracy, DatasetCheck
from droidai.records.run_folder import RunFolder
from tests import graphs
from tests.judge.noise import noisy
from tests.recordings import replay
from tests.support import FIXTURES, cli, cli_json, nnapi_profile


def over(*nights):
    """Judge nights that are each one result, or none."""
    digests = [Digest("2027", (each,) if each else ()) for each in nights]
    return trend_of([Path(f"night-{at}") for at in range(len(nights))], digests)


def timed(result, slowdowns, seed=0):
    generator = np.random.default_rng(seed)
    return [noisy(result, generator, 10, each) for each in slowdowns]


def events(trend):
    return [(each.kind, each.shape, each.outcome, each.run) for series in trend.series for each in series.events]


def on_build(result, fingerprint):
    return replace(result, device=replace(result.device, fingerprint=fingerprint))


def test_the_error_rates_over_30_nights(recorded):
    def series(slowdowns):
        return [over(*timed(recorded["accelerated"], slowdowns(seed), seed)) for seed in range(100)]

    steps = series(lambda seed: [1] * (1 + seed % 29) + [1.1] * (29 - seed % 29))

    assert sum(bool(each.exit_code or events(each)) for each in series(lambda _: [1] * 30)) <= 1
    assert sum(each.exit_code == 1 for each in series(lambda _: 1.01 ** np.arange(30))) >= 95
    assert (
        sum(events(each) == [("latency", "step", "regression", 1 + seed % 29)] for seed, each in enumerate(steps)) >= 90
    )


def test_a_drift_names_where_it_began_and_what_changed_since(recorded):
    nights = timed(recorded["accelerated"], [1] * 15 + list(1.02 ** np.arange(1, 16)))

    (event,) = over(*nights[:17], *(on_build(each, "update") for each in nights[17:])).series[0].events

    assert (event.shape, 12 <= event.since <= 15, 17 <= event.run <= 18) == ("drift", True, True)
    assert event.new / event.old == pytest.approx(1.35, abs=0.04)
    assert event.also_changed[0].endswith("-> update")


def test_small_steps_add_up_and_a_gain_is_no_regression(recorded):
    stairs = [1] * 8 + [1.04] * 8 + [1.08] * 8 + [1.12] * 8

    up, down = (over(*timed(recorded["accelerated"], each)) for each in (stairs, stairs[::-1]))

    assert [(each.exit_code, each.series[0].status) for each in (up, down)] == [(1, "regressed"), (0, "improved")]


@pytest.mark.parametrize(
    ("course", "status"),
    [
        ([10, 10, 1, 1, 1, 5, 5], "relapsed"),
        ([10, 1, 1, 1, 10], "relapsed"),
        ([10, 1, 1, 1, 20], "regressed"),
        ([2, 2, 2, 1, 1, 2, 2, 2], "steady"),
        ([1, 2, 2, 2, 1], "steady"),
    ],
)
def test_a_slow_start_hides_no_later_slowdown(recorded, course, status):
    assert over(*timed(recorded["accelerated"], course)).series[0].status == status


def test_a_relapse_fails_once_the_series_starts_later(recorded):
    nights = timed(recorded["accelerated"], [10, 10, 1, 1, 1, 5, 5])

    whole, later = over(*nights), over(*nights[2:])

    assert (whole.exit_code, later.exit_code) == (0, 1)
    assert "start the series in the better stretch" in whole.warnings[0]
    assert (len(whole.series[0].relapses), whole.series[0].regressions, later.series[0].relapses) == (1, (), ())


def test_a_result_that_is_gone_gets_a_warning(recorded):
    kept, dropped = recorded["accelerated"], replace(recorded["accelerated"], requested="gpu")

    trend = trend_of([Path("a"), Path("b")], [Digest("2027", (kept, dropped)), Digest("2027", (kept,))])

    assert (trend.exit_code, "lacks 1" in trend.warnings[0]) == (0, True)


def test_a_phone_that_varies_from_night_to_night_raises_few_alarms(recorded):
    moods = (np.random.default_rng(seed).lognormal(0, 0.05, 30) for seed in range(40))

    assert sum(over(*timed(recorded["accelerated"], each)).exit_code for each in moods) <= 2


def test_a_change_whose_noise_is_unknown_is_told(recorded):
    generator = np.random.default_rng(0)

    trend = over(*(noisy(recorded["accelerated"], generator, 1, each) for each in (1, 3)))

    assert events(trend) == [("latency", "step", "inconclusive", 1)]


def test_a_hot_night_and_another_kind_of_phone_are_not_slowdowns(recorded):
    *usual, last = timed(recorded["accelerated"], [1] * 6 + [2])

    assert over(*usual, last).exit_code == 1
    assert over(*usual, replace(last, latency_ms=replace(last.latency_ms, throttled=True))).exit_code == 0
    assert not events(over(*usual, replace(last, device=replace(last.device, product="other"))))


@pytest.mark.parametrize(
    ("course", "code", "status", "unsteady"),
    [
        ("aaap", 1, "regressed", False),
        ("aapa", 0, "steady", True),
        ("apap", 1, "regressed", True),
        ("aaPa", 0, "steady", False),
        ("pap", 0, "relapsed", True),
        ("PaaPP", 0, "relapsed", False),
        ("waaw", 0, "relapsed", True),
        ("papa", 0, "improved", True),
        ("pa", 0, "improved", False),
        ("aaw", 1, "regressed", False),
        ("aua", 0, "steady", False),
        ("aau", 3, "no_answer", False),
        ("aac", 3, "no_answer", False),
        ("aa-", 3, "gone", False),
        ("-a", 3, "new", False),
    ],
)
def test_verdicts_and_outputs(recorded, course, code, status, unsteady):
    good = recorded["accelerated"]
    partial = replace(good, verdict="partial", accelerated_share=0.4)
    nights = {"a": good, "p": partial, "P": on_build(partial, "bad"), "u": replace(good, verdict="unknown"), "-": None}
    nights |= {
        each[0] if each == "wrong" else "c": replace(good, output=replace(good.output, status=each))
        for each in ("wrong", "unchecked")
    }

    trend = over(*map(nights.get, course))

    assert (trend.exit_code, trend.series[0].status, trend.series[0].comes_and_goes) == (code, status, unsteady)


def test_share_accuracy_and_memory_that_creep(recorded):
    good = replace(recorded["partial"], ops=())

    def night(at):
        dataset = DatasetCheck(1000, 0, (), accuracy=Accuracy(0.9 - 0.006 * at, 0.9, None))
        output = replace(good.output, samples=1000, dataset=dataset)
        return replace(good, accelerated_share=0.9 - 0.004 * at, output=output, peak_memory_mb=100 * 1.07**at)

    assert sorted(events(over(*map(night, range(6))))) == [
        ("accuracy", "drift", "regression", 4),
        ("peak_memory", "drift", "regression", 4),
        ("placement", "drift", "regression", 3),
    ]


@pytest.fixture
def nights(tmp_path):
    return [shutil.copytree(FIXTURES / "measured", tmp_path / f"runs/night-{at}") for at in (8, 9, 10, 11)]


def test_damaged_and_missing_nights_are_named_and_passed_over(nights):
    assert droidai.trend(nights).warnings == ()
    (nights[1] / "run.json").write_text("{")
    (nights[2] / "jobs/0001/job.json").write_text("")

    found = droidai.trend([*nights[:3], "absent", nights[3]])

    assert (found.exit_code, [bool(each.problem) for each in found.runs]) == (0, [False, True, False, True, False])
    assert [each.split()[0] for each in found.warnings] == ["night-9", "night-10", "absent"]
    assert droidai.trend([*nights, "absent"]).exit_code == 3
    with pytest.raises(droidai.DroidaiError, match="absent is missing"):
        droidai.trend(["absent"])


def test_a_shard_answers_only_in_a_series_of_that_shard(tmp_path):
    def shard(number, name):
        manifest = shutil.copytree(FIXTURES / "suite", tmp_path / name) / "run.json"
        document = json.loads(manifest.read_text())
        document["suite"] |= {"shards": [number], "shard_count": 2}
        manifest.write_text(json.dumps(document))
        return manifest.parent

    one, other, again = shard(1, "a"), shard(2, "b"), shard(2, "c")

    assert "only the shard 2/2" in " ".join(droidai.trend([one, other, again]).problems)
    assert "shard" not in " ".join(droidai.trend([other, again]).problems)


def test_a_night_is_judged_once(nights, monkeypatch):
    first, judged, judge = droidai.trend(nights[:3]), [], digest.judge_jobs_here
    monkeypatch.setattr(
        digest, "judge_jobs_here", lambda folder, jobs, brief: judged.append(folder.path) or judge(folder, jobs, brief)
    )

    assert droidai.trend(nights[:3]) == first
    assert [each.name for each in droidai.trend("runs").runs] == [each.name for each in nights]
    assert [each.name for each in judged] == ["night-11"]


@pytest.mark.parametrize("name", ["dataset", "demo", "doctor", "failures", "inside-delegates", "measured", "suite"])
def test_released_folders_give_what_report_gives(name):
    def facts(model, requested, device, verdict, share, output):
        return model.name, requested, device.serial, verdict, share, output

    results = [each for each in droidai.report(FIXTURES / name).results if each.verdict != "skipped"]

    series = droidai.trend([FIXTURES / name] * 2).series

    last = [(each, each.points[-1]) for each in series]
    assert {
        facts(one.model, one.requested, one.device, at.verdict, at.accelerated_share, at.output) for one, at in last
    } == {
        facts(one.model, one.requested, one.device, one.verdict, one.accelerated_share, one.output.status)
        for one in results
    }
    assert {(len(each.points), each.events) for each in series} == {(2, ())}


@pytest.mark.parametrize("archive", sorted((FIXTURES / "evidence").glob("*.zip")), ids=lambda each: each.stem)
def test_a_brief_result_compares_as_the_whole_one(archive, tmp_path):
    folder = RunFolder.open(replay(archive, tmp_path / "run"))

    pairs = zip(*(judge_jobs_here(folder, folder.manifest.jobs, brief) for brief in (False, True)), strict=True)

    for whole, brief in pairs:
        assert over(whole, whole) == over(brief, brief)
        assert changes_between(whole, brief, Thresholds()) == changes_between(brief, whole, Thresholds()) == ()
        assert (brief.causes, brief.drivers) == (whole.causes, whole.drivers)


def test_the_ops_that_went_to_the_cpu_are_named(virtual, save):
    save(graphs.chain("CONV_2D", "CONV_2D", "TANH"), "m.tflite")
    for night, refused in enumerate(([], ["TANH"])):
        phone = save(nnapi_profile(extra=f"refuse_ops = {json.dumps(refused)}"), "phone.toml")
        droidai.run("m.tflite", delegates="nnapi", virtual=phone, processes=0, out=f"runs/{night}")

    (series,) = droidai.trend("runs").series

    assert "Now on the CPU: TANH" in " ".join(series.regressions)


def test_csv_cells_stay_text(nights, tmp_path):
    for file in tmp_path.glob("runs/*/run.json"):
        file.write_text(file.read_text().replace('"demo.tflite"', '"=SUM(1,\\"2\\")\\n\\u001b[31m"'))

    done = cli("trend", *nights, "--csv", "trend.csv")

    rows = list(csv.DictReader(Path("trend.csv").read_text().splitlines()))
    assert ({row["model"] for row in rows}, len(rows)) == ({'\'=SUM(1,"2")\\n\\x1b[31m'}, 8)
    assert float(rows[0]["p50_ms"]) > 0
    assert (done.returncode, "\x1b" in done.stdout, "4 runs: 2 steady" in done.stdout) == (0, False, True)


def test_five_nights_of_four_percent_each(virtual, save):
    save(graphs.chain("CONV_2D"), "m.tflite")
    for night in range(5):
        phone = save(nnapi_profile(extra=f"delay_ms = {round(150 * 1.04**night)}"), "phone.toml")
        droidai.run("m.tflite", delegates="nnapi", virtual=phone, processes=0, out=f"runs/{night}")

    code, document = cli_json("trend", "runs")

    (series,) = document["series"]
    assert (code, series["status"]) == (1, "regressed")
    assert "latency" in {each["kind"] for each in series["events"] if each["outcome"] == "regression"}
