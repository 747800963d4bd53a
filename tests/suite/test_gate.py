import pytest

import droidai
from tests.support import ROOT, cli, cli_json, nnapi_profile, thorough

REFUSES = nnapi_profile(extra='refuse_ops = ["PRELU"]')


def checks(result):
    return [(check.name, check.status) for check in result.checks]


def test_the_example_passes_and_its_report_agrees(virtual):
    ran = cli_json("ci", ROOT / "examples/suite.toml", "--out", "out")

    assert (ran[0], [result["status"] for result in ran[1]["results"]]) == (0, ["passed"] * 3 + ["waived", "passed"])
    assert cli_json("report", "out") == ran
    assert "Passed: 1 waived, 4 passed." in cli("report", "out").stdout


@pytest.mark.parametrize(
    ("expect", "unmet"),
    [
        ("{ cpu_ops = 'PRELU', max_partitions = 2, p99_ms = 9000, load_ms = 9000, accuracy.cosine = 0.999 }", []),
        (
            "{ min_accelerated = 1, max_partitions = 1, cpu_ops = ['RELU'] }",
            ["accelerated", "partitions", "cpu_ops"],
        ),
        ("{ p50_ms = 0.001, cached_load_ms = 0.001 }", ["latency", "load"]),
        ("{ accuracy.max_abs_error = 0, p50_ms = 0.001 }", ["output"]),
    ],
)
def test_expectations(virtual, suite, save, expect, unmet):
    run = droidai.ci(suite(model=f'delegates = "nnapi"\nexpect = {expect}', processes=1), virtual=save(REFUSES))

    assert (checks(run.results[0]), run.exit_code) == ([(name, "failed") for name in unmet], 1 if unmet else 0)


def test_a_budget_that_is_missed_on_a_hot_phone_is_no_answer(virtual, suite, save):
    path = suite(model='delegates = "cpu"\ncool_down = 0\nexpect = { p50_ms = 0.0001, p99_ms = 9000 }', processes=1)

    run = droidai.ci(path, virtual=save(nnapi_profile(phone="thermal_status = 2")))

    assert (checks(run.results[0]), run.exit_code) == ([("latency", "no_answer")], 3)


@pytest.mark.parametrize(
    ("waiver", "code", "told"),
    [
        ('expires = 2999-01-01\nsoc = "SM8650"', 0, "Waived until 2999-01-01: No driver."),
        ('expires = 2020-01-01\nsoc = "SM8650"', 1, "Its waiver expired on 2020-01-01: No driver."),
        ('expires = 2999-01-01\nchecks = "latency"', 1, "A waiver covers no failure"),
        thorough('expires = 2999-01-01\ndelegate = "gpu"', 1, "A waiver covers no failure"),
    ],
)
def test_waivers(virtual, suite, waiver, code, told):
    done = cli("ci", suite(f'[[waivers]]\nreason = "No driver."\n{waiver}'), "--virtual", "no-nnapi")

    assert (done.returncode, told in done.stdout) == (code, True)


@pytest.mark.parametrize(
    ("group", "told"),
    [
        ('serial = ["snapdragon", "pixel"]', "requires the phone pixel. It is not attached."),
        ('serial = "snapdragon"\nsoc = "MT*"', "does not fit the group's other keys"),
        ('at_least = 2\nrun = "any"', "requires 2 phones or more, and 1 are ready"),
        ('serial = ["snapdragon", "locked"]', "adb lists the phone as unauthorized"),
        ("at_least = 2", "requires 2 phones or more, and 1 are ready"),
        ('vendor = "google"\nrun = "any"', "No phone of the group g is ready"),
    ],
)
def test_a_required_phone_that_is_absent_is_no_pass_even_with_a_waiver(virtual, suite, save, group, told):
    locked = save(nnapi_profile(phone='state = "unauthorized"'), "locked.toml")
    path = suite(f'[groups.g]\n{group}\n[[waivers]]\nreason = "All."\ngroup = "g"\nexpires = 2999-01-01')

    run = droidai.ci(path, virtual=["snapdragon", locked])

    assert (run.exit_code, run.results[-1].status) == (3, "no_answer")
    assert told in run.results[-1].checks[0].message


def test_any_one_means_one_that_the_delegate_is_for(virtual, suite):
    path = suite('[groups.g]\nrun = "any"', 'delegates = ["qnn", "neuron"]')

    run = droidai.ci(path, virtual=["dimensity", "crashing", "snapdragon"])

    assert [(each.device.serial, each.status) for each in run.results] == [
        ("snapdragon", "passed"),
        ("dimensity", "passed"),
    ]


def test_a_suite_in_which_everything_is_skipped_is_no_pass(virtual, suite):
    run = droidai.ci(suite(model='delegates = "qnn"'), virtual="dimensity")

    assert run.exit_code == 3
    assert run.warnings == ("Nothing was checked for small.tflite with qnn: it was skipped on every phone.",)


def test_a_waived_wrong_output_still_has_its_budget(virtual, suite, save):
    waiver = '[[waivers]]\nreason = "Known."\nchecks = "output"\nexpires = 2999-01-01'
    path = suite(waiver, 'delegates = "nnapi"\nexpect.p50_ms = 1', processes=1)

    run = droidai.ci(path, virtual=save(nnapi_profile(extra='fault = "zeros"\ndelay_ms = 5')))

    assert (checks(run.results[0]), run.exit_code) == ([("output", "waived"), ("latency", "failed")], 1)
