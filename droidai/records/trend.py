"""The answer of `trend`. Its fields are the JSON contract: docs/trend.md."""

from typing import Literal

from msgspec import Struct

from droidai.records.results import DeviceInfo, ModelInfo, Outcome, OutputStatus, Verdict

SeriesStatus = Literal["regressed", "no_answer", "relapsed", "gone", "improved", "new", "steady"]  # The worst first.


class TrendRun(Struct, frozen=True):
    folder: str
    name: str  # As short as tells it from the others.
    created: str | None
    problem: str | None = None  # Why it was passed over.


class Point(Struct, frozen=True, gc=False):
    run: int  # A position in `runs`.
    verdict: Verdict
    accelerated_share: float | None
    output: OutputStatus
    relative_error: float | None
    accuracy: float | None
    throttled: bool
    figures: dict[str, float]


class Event(Struct, frozen=True, kw_only=True):
    kind: str  # A change's kind, or a figure's name.
    shape: Literal["step", "drift"]
    outcome: Outcome
    run: int  # The first that is beyond the threshold.
    since: int  # The last that was as before.
    message: str
    old: float | str | None
    new: float | str | None
    also_changed: tuple[str, ...] = ()


class Series(Struct, frozen=True, kw_only=True):
    """One model with one delegate on one phone, over time."""

    model: ModelInfo
    requested: str
    group: str | None
    device: DeviceInfo
    status: SeriesStatus
    regressions: tuple[str, ...]  # How its end is worse than its start.
    relapses: tuple[str, ...]  # How else it is worse than it has been since.
    comes_and_goes: bool
    events: tuple[Event, ...]
    points: tuple[Point, ...]


class Trend(Struct, frozen=True, kw_only=True):
    runs: tuple[TrendRun, ...]
    series: tuple[Series, ...]
    problems: tuple[str, ...]
    warnings: tuple[str, ...]
    exit_code: int
