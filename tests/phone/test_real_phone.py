"""For whoever has a phone: `pytest -m phone [--runtime=AAR] [--sdk=PATH]`, on the user's own adb server."""

import pytest

import droidai

pytestmark = [pytest.mark.phone, pytest.mark.timeout(1800)]


@pytest.fixture
def files(request):
    folder = request.config.invocation_params.dir
    return {name: [folder / path for path in request.config.getoption(f"--{name}")] for name in ("runtime", "sdk")}


@pytest.fixture
def serials():
    ready = [device.serial for device in droidai.devices() if device.ready]
    assert ready, "no phone is ready"
    return ready


def test_the_runner_starts_and_lists_nnapi_s_devices(serials):
    for device in droidai.devices(devices=serials):
        assert device.problem is None
        assert device.api_level < 29 or "nnapi-reference" in [each.name for each in device.nnapi_devices]


def test_the_cpu_runs_a_model_and_a_repeat_pushes_nothing(serials, files, demo):
    droidai.run(demo, delegates="cpu", devices=serials, **files)
    again = droidai.run(demo, delegates="cpu", devices=serials, **files)

    assert {(each.verdict, each.pushed_bytes) for each in again.results} == {("cpu", 0)}


def test_the_probe_reads_the_plan_of_this_phone_s_delegates(serials, files, demo):
    run = droidai.run(demo, delegates="nnapi,gpu,auto", devices=serials, **files)

    for result in run.results:
        assert result.verdict != "unknown", result.findings
        assert not any("execution plan" in finding.evidence for finding in result.findings if not finding.file)
    assert droidai.report(run.folder).results == run.results


def test_some_accelerator_works(serials, files):
    checkup = droidai.doctor(devices=serials, **files)

    assert {each.serial for each in checkup.accelerators if "works" in (each.float32, each.int8)} == set(serials)
