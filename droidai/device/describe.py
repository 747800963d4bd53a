"""Asks a phone what it is and what it offers."""

import re
from collections.abc import Sequence

from droidai.device.adb import Link
from droidai.device.hal import hal_services
from droidai.device.health import read_health
from droidai.device.log_levels import muted_tags
from droidai.device.shell import run_script, split_sections
from droidai.device.soc import identify_soc, soc_vendor
from droidai.records.events import DeviceListed
from droidai.records.evidence import Process
from droidai.records.phone import FIRST_API_WITH_DEVICES, MutedLog, NnapiDevice, Phone

_TIMEOUT_S = 60.0
# Emulators set the first two.
_SIMULATION_PROPERTIES = ("ro.kernel.qemu", "ro.boot.qemu", "ro.droidai.simulated")
_NNAPI_DEVICE_TYPES = {1: "other", 2: "cpu", 3: "gpu", 4: "accelerator"}


def describe(link: Link, name: str, libraries: Sequence[str], soc_override: str | None = None) -> Phone:
    printed = run_script(link, "describe", libraries, "describing itself", _TIMEOUT_S)
    return parse_description(printed, name, soc_override)


def parse_description(text: str, name: str, soc_override: str | None = None) -> Phone:
    sections = split_sections(text)
    properties = dict(re.findall(r"^\[([^\]]+)\]: \[(.+)\]$", sections.get("properties", ""), re.MULTILINE))
    soc = soc_override.upper() if soc_override else identify_soc(properties)
    product = " ".join(filter(None, (properties.get("ro.product.manufacturer"), properties.get("ro.product.model"))))
    abis = properties.get("ro.product.cpu.abilist") or properties.get("ro.product.cpu.abi", "")
    return Phone(
        serial=name,
        simulated=any(properties.get(key) == "1" for key in _SIMULATION_PROPERTIES),
        product=product or None,
        soc=soc,
        soc_vendor=soc_vendor(soc, properties),
        platform=properties.get("ro.board.platform"),
        android=properties.get("ro.build.version.release"),
        api_level=_number(properties.get("ro.build.version.sdk", "")) or 0,
        fingerprint=properties.get("ro.build.fingerprint"),
        abis=tuple(filter(None, abis.split(","))),
        page_size=_number(sections.get("page_size", "")) or 4096,  # Phones too old for getconf have 4 KB pages.
        hal_services=hal_services(sections.get("lshal", ""), sections.get("services", ""), sections.get("vintf", "")),
        libraries=tuple(sorted(set(sections.get("libraries", "").split()))),
        hardware_serial=properties.get("ro.serialno"),
        boot_id=sections.get("boot", "").strip() or None,
        health=read_health(sections),
        muted_logs=tuple(MutedLog(*each) for each in muted_tags(properties).items()),
        soc_model=properties.get("ro.soc.model"),
    )


def listed_nnapi_devices(listing: Process, api_level: int) -> tuple[NnapiDevice, ...] | None:
    listed = listing.events.all(DeviceListed)
    if not listing.succeeded or not (listed or api_level >= FIRST_API_WITH_DEVICES):
        return None
    return tuple(
        NnapiDevice(each.name, _NNAPI_DEVICE_TYPES.get(each.type, "unknown"), each.version, each.feature_level)
        for each in listed
    )


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"\s*[0-9]+\s*", text) else None
