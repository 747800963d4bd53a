"""What happened to one model with one delegate on one phone, over the runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from droidai.judge.gate.changes import discrete_changes, top_1_accuracy, what_else_changed, worst_error
from droidai.judge.gate.pairing import kind_of_phone, token_counts
from droidai.judge.metrics import FOLLOWED, Metric
from droidai.judge.policy import verdict_rank
from droidai.judge.statistics import standard_error
from droidai.judge.trend.curve import Curve, fit
from droidai.records.gate import Thresholds
from droidai.records.results import Change, Result
from droidai.records.trend import Event

_HELD_RUNS = 3  # A level that lasted for fewer may be luck, and sets no standard.
_AS_BEFORE = 0.1  # A drift has not begun while it is within this share of its threshold.


class Night(NamedTuple):
    run: int
    result: Result


@dataclass(frozen=True)
class History:
    events: list[Event]  # By run.
    overall: list[Event]  # The end against the start.
    relapses: list[Event]  # The end against better nights since, where a bad start hides a regression.

    @property
    def comes_and_goes(self) -> bool:
        """Say whether something went bad twice, or came right with nothing changed."""
        steps = [each for each in self.events if each.shape == "step"]
        for kind in {each.kind for each in steps}:
            own = [each for each in steps if each.kind == kind and each.outcome in ("regression", "improvement")]
            turns = [(one, other) for one, other in pairwise(own) if one.outcome != other.outcome]
            if len(turns) > 1 or any(not (one.also_changed or other.also_changed) for one, other in turns):
                return True
        return False


def history_of(nights: Sequence[Night], thresholds: Thresholds) -> History:
    """The nights all have an answer."""
    events = list(_discrete_events(nights))
    overall = list(_against(nights[0], nights[-1]))
    setbacks = {each.since for each in events if each.outcome == "regression"}
    later = [event for night in nights if night.run in setbacks for event in _against(night, nights[-1])]
    terms = _terms(nights[-1].result)
    worked = [
        each
        for each in nights
        if verdict_rank(each.result.verdict) and each.result.output.status != "wrong" and _terms(each.result) == terms
    ]
    cool = [each for each in worked if not (each.result.latency_ms and each.result.latency_ms.throttled)]
    for metric in FOLLOWED:
        figure = _Figure(metric, cool if metric.is_time else worked, 1 + getattr(thresholds, metric.threshold))
        if curve := figure.curve():
            events += figure.events(curve)
            overall += figure.overall(curve)
            later += figure.since_its_best(curve)
        else:
            events += figure.doubts()
    told = {each.kind for each in overall if each.outcome == "regression"}
    relapses = {each.kind: each for each in later if each.outcome == "regression" and each.kind not in told}
    return History(sorted(events, key=lambda each: each.run), overall, list(relapses.values()))


def event_kind(metric: Metric) -> str:
    return "latency" if metric.name == "p50" else metric.name  # As `diff` calls it.


def _terms(result: Result) -> object:
    """Return what two results must share for their figures to be compared."""
    return kind_of_phone(result), token_counts(result)


def _discrete_events(nights: Sequence[Night]) -> Iterator[Event]:
    """Compare each night with the one before, and with the last that had such a change, which shows a creep."""

    def state(result: Result) -> object:
        output = result.output
        figures = (result.accelerated_share, len(result.partitions), worst_error(result), top_1_accuracy(result))
        return result.verdict, result.delegate, output.status, output.samples, figures

    settled = dict.fromkeys(("placement", "accuracy"), nights[0])
    states = [state(each.result) for each in nights]
    for at in (at for at in range(1, len(nights)) if states[at] != states[at - 1]):
        night = nights[at]
        found = {
            each.kind: _event(each, nights[at - 1], night)
            for each in discrete_changes(nights[at - 1].result, night.result)
        }
        for kind, base in settled.items():
            is_comparable = base.result.output.samples == night.result.output.samples and "verdict" not in found
            for change in discrete_changes(base.result, night.result) if is_comparable else ():
                if change.kind == kind and kind not in found:
                    found[change.kind] = replace(_event(change, base, night), shape="drift")
            if kind in found or not is_comparable:
                settled[kind] = night
        if "verdict" in found:  # It moves the ops too, which needs no telling.
            found.pop("placement", None)
        yield from found.values()


def _against(before: Night, after: Night) -> Iterator[Event]:
    return (_event(each, before, after) for each in discrete_changes(before.result, after.result))


def _event(change: Change, before: Night, after: Night) -> Event:
    told = {name: getattr(change, name) for name in ("kind", "outcome", "message", "old", "new", "also_changed")}
    return Event(shape="step", run=after.run, since=before.run, **told)


class _Figure:
    def __init__(self, metric: Metric, nights: Sequence[Night], least_factor: float) -> None:
        self._metric, self._least_factor = metric, least_factor
        measured = [(each, value) for each in nights if (value := metric.of(each.result))]
        self._nights, self._values = [each for each, _ in measured], [value for _, value in measured]

    def curve(self) -> Curve | None:
        if not (self._values and self._matters(min(self._values), max(self._values))):
            return None
        return fit(self._values, [standard_error(self._metric.by_process(each.result)) for each in self._nights])

    def events(self, curve: Curve) -> Iterator[Event]:
        levels = curve.levels
        steps = [at for at in sorted(curve.starts) if at and self._matters(levels[at - 1], levels[at])]
        yield from (self._told(curve, at - 1, at, at) for at in steps)
        for start, stop in zip([0, *steps], [*steps, len(levels)], strict=True):
            yield from self._drifts(curve, start, stop)

    def overall(self, curve: Curve, since: int = 0) -> Iterator[Event]:
        end = len(curve.levels) - 1
        if self._matters(curve.levels[since], curve.levels[end]):
            yield self._told(curve, since, end, end)

    def since_its_best(self, curve: Curve) -> Iterator[Event]:
        def badness(at: int) -> float:
            return -curve.levels[at] if self._metric.higher_is_better else curve.levels[at]

        held = (max(range(at, at + _HELD_RUNS), key=badness) for at in range(len(curve.levels) - _HELD_RUNS))
        return self.overall(curve, min(held, key=badness, default=0))

    def doubts(self) -> Iterator[Event]:
        """Tell of a change whose noise is not known, so that it is not taken for none."""
        for event in self.overall(Curve(self._values, set())) if self._values else ():
            message = f"{event.message.removesuffix('.')}, but there are too few runs or processes to know its noise."
            yield replace(event, outcome="inconclusive", message=message)

    def _drifts(self, curve: Curve, start: int, stop: int) -> Iterator[Event]:
        levels = curve.levels
        while first := next((at for at in range(start, stop) if self._matters(levels[start], levels[at])), None):
            rises, end = levels[first] > levels[start], first
            for at in range(first, stop):  # It goes on to its extreme, unless it has clearly turned before.
                if (levels[at] > levels[end]) == rises and levels[at] != levels[end]:
                    end = at
                elif self._matters(levels[end], levels[at]):
                    break
            calm = _AS_BEFORE * (self._least_factor - 1)
            since = max(at for at in range(start, first) if abs(levels[at] / levels[start] - 1) <= calm)
            yield replace(self._told(curve, since, first, end), shape="drift")
            start = end

    def _matters(self, one: float, other: float) -> bool:
        is_apart = abs(one - other) >= self._metric.least_change
        return is_apart and max(one, other) > self._least_factor * min(one, other)

    def _told(self, curve: Curve, since: int, first: int, end: int) -> Event:
        metric, old, new = self._metric, curve.levels[since], curve.levels[end]
        return Event(
            kind=event_kind(metric),
            shape="step",
            outcome="regression" if metric.is_worse(new, old) else "improvement",
            run=self._nights[first].run,
            since=self._nights[since].run,
            message=f"{metric.went(old, new)}.",
            old=round(old, 6),
            new=round(new, 6),
            also_changed=tuple(what_else_changed(self._nights[since].result, self._nights[first].result)),
        )
