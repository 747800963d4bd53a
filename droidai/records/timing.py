"""The raw measurements of a job's timed processes."""

from typing import Literal

from msgspec import Struct

from droidai.records.events import Events, Loaded, Memory
from droidai.records.phone import Health

Side = Literal["requested", "cpu"]


class Round(Struct, frozen=True):
    """One fresh process."""

    side: Side
    load_ns: int
    first_ns: int
    samples_ns: tuple[int, ...]
    peak_kb: int | None = None


class Timing(Struct, frozen=True):
    rounds: tuple[Round, ...]  # In the order that they ran.
    before: Health
    after: Health
    waited_s: float = 0.0
    cpus: tuple[int, ...] | None = None  # None: pinning was not asked for. Empty: it did not work.
    cold_load_ns: int | None = None  # These two are with a compile cache, empty and then filled.
    cached_load_ns: int | None = None
    cache_failed: bool = False
    after_sustained: Health | None = None


def read_round(side: Side, events: Events) -> Round | None:
    samples, first = events.timings_ns("measure"), events.timings_ns("first")
    loaded, memory = events.last(Loaded), events.last(Memory)
    return (
        Round(side, loaded.ns, first[0], samples, memory.peak_kb if memory else None)
        if samples and first and loaded
        else None
    )
