"""Reads `dumpsys thermalservice` and `dumpsys battery`. Every reading is optional."""

import re

from droidai.records.phone import Health

_SENSOR = re.compile(r"Temperature\{mValue=(-?\d+(?:\.\d+)?), mType=(-?\d+), mName=([^,]*)")
_CPU, _GPU, _NPU = 0, 1, 9
_PLAUSIBLE_C = (-40, 150)


def read_health(thermal: str, battery: str) -> Health:
    # The block before this heading is a stale cache.
    current = thermal.partition("Current temperatures from HAL:")[2]
    readings = [float(value) for value, kind, _ in _SENSOR.findall(current) if int(kind) in (_CPU, _GPU, _NPU)]
    readings = [value for value in readings if _PLAUSIBLE_C[0] < value < _PLAUSIBLE_C[1]]
    has_thermal_hal = "HAL Ready: false" not in thermal  # Without one the status is always 0.
    if "UPDATES STOPPED" in battery:  # Someone has set the values by hand.
        battery = ""
    level, scale, tenths_c = (_field(battery, name) for name in ("level", "scale", "temperature"))
    return Health(
        temperature_c=round(max(readings), 1) if readings else None,
        thermal_status=_field(thermal, "Thermal Status") if has_thermal_hal else None,
        battery_percent=round(100 * level / scale) if level is not None and scale else None,
        battery_temperature_c=None if tenths_c is None else tenths_c / 10,
    )


def _field(text: str, name: str) -> int | None:
    found = re.search(rf"^\s*{name}: (-?\d+)\s*$", text, re.MULTILINE)
    return int(found[1]) if found else None
