import json

import pytest

from droidai.device.describe import parse_description
from droidai.device.hal import hal_services
from droidai.device.health import read_health
from droidai.records.phone import Cluster, HalService, Health
from tests.support import shared

NN = "android.hardware.neuralnetworks"


def phone_with(properties, soc=None):
    lines = "".join(f"[{key}]: [{value}]\n" for key, value in properties.items())
    return parse_description(f"\n==droidai== properties\n{lines}\n==droidai== end\n", "serial", soc)


@pytest.mark.parametrize(
    ("properties", "soc", "vendor"),
    [
        ({"ro.soc.model": "SM8350P", "ro.soc.manufacturer": "QTI"}, "SM8350", "qualcomm"),
        ({"ro.soc.model": "MT6895Z_A/TCZA"}, "MT6895", "mediatek"),
        ({"ro.soc.model": "Tensor G3", "ro.soc.manufacturer": "Google"}, "TENSOR G3", "google"),
        ({"ro.soc.model": "SC9863A", "ro.soc.manufacturer": "Spreadtrum"}, "SC9863", "other"),
        ({"ro.hardware": "mt6785"}, "MT6785", "mediatek"),
        ({"ro.hardware.chipname": "exynos9820"}, "EXYNOS9820", "samsung"),
        ({"ro.hardware": "qcom", "ro.board.platform": "kona"}, "SM8250", "qualcomm"),
        ({"ro.hardware": "qcom", "ro.board.platform": "lito"}, None, "qualcomm"),
        ({"ro.hardware": "qcom", "ro.board.platform": "lito", "ro.product.device": "FP4"}, "SM7225", "qualcomm"),
        ({"ro.soc.model": "kirin", "ro.hardware": "Kirin9000SL"}, "KIRIN9000SL", "other"),
        ({"ro.hardware": "kirin"}, None, "other"),
        ({"ro.board.platform": "sp9863a"}, "SP9863", "other"),
        ({"ro.board.platform": "sc9832e"}, "SC9832", "other"),
        ({"ro.board.platform": "ums512"}, "UMS512", "other"),
        ({"ro.soc.model": "SC7280"}, "SC7280", "qualcomm"),
        ({}, None, None),
    ],
)
def test_soc(properties, soc, vendor):
    phone = phone_with(properties)

    assert (phone.soc, phone.soc_vendor, phone.simulated) == (soc, vendor, False)


def test_the_user_s_soc_wins():
    phone = phone_with({"ro.soc.model": "MT6895"}, soc="sm8650")

    assert (phone.soc, phone.soc_vendor, phone.soc_model) == ("SM8650", "qualcomm", "MT6895")


def test_an_emulator_is_simulated_too():
    assert phone_with({"ro.boot.qemu": "1"}).simulated


def test_hal_versions_from_three_sources():
    lshal = f"""\
Warning: Skipping "{NN}@1.3::IDevice/ghost": cannot be fetched from service manager (null)
DM,FC Y {NN}@1.0::IDevice/old 0/1 812 555
DM,FC Y {NN}@1.2::IDevice/old 0/1 812 555
DM,FC ? {NN}@1.3::IDevice/retail N/A N/A
"""
    services = f"52\t{NN}.IDevice/new: [{NN}.IDevice]\n53\t{NN}.IDevice/undeclared: []\n"
    vintf = f"""\
<manifest><hal format="aidl"><name>{NN}</name><version>3</version><fqname>IDevice/new</fqname></hal></manifest>
<manifest><hal format="aidl"><name>other</name><fqname>IDevice/camera</fqname></hal>
<!-- <hal format="aidl"><name>{NN}</name><fqname>IDevice/removed</fqname></hal> -->
<hal format="hidl"><name>{NN}</name><version>1.1</version>
<interface><name>IDevice</name><instance>armnn</instance></interface></hal></manifest>
"""

    assert hal_services(lshal, services, vintf) == (
        HalService("armnn", "hidl", "1.1", running=False),
        HalService("new", "aidl", "AIDL v3", running=True),
        HalService("old", "hidl", "1.2", running=True),
        HalService("retail", "hidl", "1.3", running=True),
        HalService("undeclared", "aidl", None, running=True),
    )


def test_health_ignores_cached_faked_and_foreign_readings():
    thermal = """\
Thermal Status: 2
Cached temperatures:
    Temperature{mValue=90.0, mType=0, mName=CPU0, mStatus=0}
HAL Ready: true
Current temperatures from HAL:
    Temperature{mValue=41.5, mType=0, mName=CPU0, mStatus=0}
    Temperature{mValue=47.25, mType=9, mName=NPU, mStatus=0}
    Temperature{mValue=95.0, mType=8, mName=soc, mStatus=0}
"""
    battery = "  level: 40\n  scale: 50\n  temperature: 312\n"

    by_hand = {"thermal": "Thermal Status: 0\nHAL Ready: false\n", "battery": f"  (UPDATES STOPPED)\n{battery}"}

    assert read_health({"thermal": thermal, "battery": battery}) == Health(47.2, 2, 80, 31.2)
    assert read_health(by_hand) == Health()
    assert read_health({"battery": f"  present: false\n{battery}"}) == Health()


@pytest.mark.parametrize(
    ("power", "screen_on"),
    [("  mWakefulness=Dozing\n", False), ("  mWakefulnessChanging=false\n  getWakefulnessLocked()=Awake\n", True)],
)
def test_screen_and_clocks(power, screen_on):
    health = read_health({"power": power, "clusters": "\n7;3000;2000;;\n0 1 2;1800;1800;300;\n;;;;\n"})

    assert health.screen_on is screen_on
    assert health.clusters == (Cluster((0, 1, 2), 1800, 1800, 300), Cluster((7,), 3000, 2000, None))


def dump(name):
    return shared(f"device-dumps/{name}.txt").read_text()


def test_real_dumps():
    emulator = hal_services(dump("lshal-emulator-nnapi-samples"), dump("service-list-emulator-nnapi-samples"), "")
    mediatek = hal_services(dump("lshal-honor8x-warnings-only"), dump("service-list-mediatek-shims"), "")

    assert [each.version for each in emulator if each.transport == "hidl" and each.running] == ["1.3"] * 5
    assert sum(each.transport == "aidl" for each in emulator) == 3
    assert [each.name for each in mediatek] == ["mtk-dsp_shim", "mtk-mdla_shim", "mtk-neuron_shim"]
    assert read_health({"thermal": dump("thermalservice-sdhms")}).temperature_c == 24
    assert read_health({"thermal": dump("thermalservice-shield-tv-cached-only")}) == Health(thermal_status=0)


def test_real_phones():
    captures = json.loads(shared("device-dumps/phones/getprop.json").read_text())

    for capture in captures:
        phone, expected = phone_with(capture["properties"]), capture["expected"]
        found = (phone.soc, phone.soc_vendor, not phone.muted_logs)
        assert found == (expected["soc"], expected["vendor"], expected["info_logs_reach_logcat"]), capture["source"]
    assert len(captures) == 149


@pytest.mark.parametrize(
    ("properties", "muted_by"),
    [
        ({"log.tag": "E"}, "log.tag=E"),
        ({"log.tag": "S", "persist.log.tag": "v"}, ""),
        ({"log.tag": "V", "persist.log.tag": "Settings"}, "persist.log.tag=Settings"),
        ({"log.tag": "M", "log.tag.other": "S"}, ""),
        ({"log.tag.tflite": "W"}, "log.tag.tflite=W"),
    ],
)
def test_muted_logs(properties, muted_by):
    assert phone_with(properties).muted_by == muted_by
