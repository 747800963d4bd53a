"""The answers of `devices` and `clean`."""

from typing import Literal

from msgspec import Struct

from droidai.records.phone import Phone


class Device(Phone, frozen=True, kw_only=True):
    state: str  # adb's word: device, unauthorized, offline, ...
    ready: bool
    problem: str | None
    fix: str | None
    also_known_as: tuple[str, ...] = ()
    leased_to: str | None = None


class Cleaned(Struct, frozen=True):
    serial: str
    simulated: bool
    status: Literal["cleaned", "held", "unreachable"]
    freed_bytes: int = 0
    problem: str | None = None
