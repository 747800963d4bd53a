"""Works out a phone's SoC and its maker from system properties."""

import re
from collections.abc import Mapping

from droidai.records.phone import Vendor

# ro.soc.model came with Android 12. The others are where makers put the chip's name before that.
_CHIP_PROPERTIES = ("ro.soc.model", "ro.hardware.chipname", "ro.chipname", "ro.hardware", "ro.board.platform")
_CHIP_PATTERNS: dict[Vendor, str] = {
    "qualcomm": r"(?:SM|SDM|MSM|QCM|QCS|QRB|SXR|SAR|SSG|SA|SC|SW)\d{3,4}",
    "mediatek": r"MT\d{4}",
    "samsung": r"EXYNOS ?\d+|S5E\d{4}",
    "google": r"TENSOR.*|GS[12]01|ZUMA\w*",
}
_MAKERS: dict[str, Vendor] = {
    "qti": "qualcomm",
    "qualcomm": "qualcomm",
    "qcom": "qualcomm",
    "mediatek": "mediatek",
    "samsung": "samsung",
    "google": "google",
}


def identify_soc(properties: Mapping[str, str]) -> str | None:
    for key in _CHIP_PROPERTIES:
        for pattern in _CHIP_PATTERNS.values():
            if chip := re.match(pattern, properties.get(key, "").upper()):  # Drops suffixes, as in MT6895Z_A/TCZA.
                return chip[0]
    return properties.get("ro.soc.model")


def soc_vendor(soc: str | None, properties: Mapping[str, str]) -> Vendor | None:
    maker = properties.get("ro.soc.manufacturer", "").lower()
    if maker in ("spreadtrum", "unisoc"):  # Their SC chips share a prefix with Qualcomm's.
        return "other"
    for vendor, pattern in _CHIP_PATTERNS.items():
        if soc and re.match(pattern, soc):
            return vendor
    return _MAKERS.get(maker) or _MAKERS.get(properties.get("ro.hardware", "")) or ("other" if maker else None)
