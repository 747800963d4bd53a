"""Pairs the results of two runs, and says what changed and whether it is beyond noise."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from droidai.evidence.advice import tally
from droidai.judge.gate.pairing import kind_of_phone, pair_up, token_counts
from droidai.judge.metrics import METRICS, Metric
from droidai.judge.policy import verdict_rank
from droidai.judge.statistics import differ, growth
from droidai.records.gate import Thresholds
from droidai.records.results import CPU, Change, ChangeKind, OpResult, Outcome, Result

_VISIBLE_GAP = 0.03
_CONFIDENCE = 0.98  # 1% on each side.
_LEAST_SHARE = 0.01
_LEAST_ERROR, _ERROR_GROWTH = 0.01, 2
_LEAST_ACCURACY = 0.02


class _Difference(NamedTuple):
    kind: ChangeKind
    outcome: Outcome
    message: str
    old: float | str | None = None
    new: float | str | None = None


@dataclass(frozen=True)
class Comparison:
    by_result: list[tuple[Change, ...]]  # For each new result.
    removed: tuple[Change, ...]
    compared: int  # Pairs in which both have an answer.

    @property
    def gaps(self) -> Iterator[str]:
        if count := sum(each.kind == "verdict" and each.old == "unknown" for each in self.changes):
            yield f"The old run has no answer for {count} of these jobs, which were therefore not compared."

    @property
    def changes(self) -> tuple[Change, ...]:
        return (*(change for changes in self.by_result for change in changes), *self.removed)


def compare_runs(
    old: Sequence[Result], new: Sequence[Result], thresholds: Thresholds, renamed: Mapping[str, str] | None = None
) -> Comparison:
    pairs = pair_up(old, new, renamed)
    paired = set(pairs.values())
    by_result = [
        changes_between(old[pairs[position]], result, thresholds)
        if position in pairs
        else _alone(result, "added", "It has no counterpart in the old run.")
        for position, result in enumerate(new)
    ]
    gone = [each for position, each in enumerate(old) if position not in paired]
    removed = tuple(change for each in gone for change in _alone(each, "removed", "It is not in the new run."))
    ranks = ((verdict_rank(new[at].verdict), verdict_rank(old[was].verdict)) for at, was in pairs.items())
    compared = sum(None not in each for each in ranks)
    return Comparison(by_result, removed, compared)


def changes_between(old: Result, new: Result, thresholds: Thresholds) -> tuple[Change, ...]:
    pair = _Pair(old, new)
    return pair.changes([*pair.discrete_differences(), *pair.figure_differences(thresholds)])


def discrete_changes(old: Result, new: Result) -> tuple[Change, ...]:
    """Return the changes that no noise could hide: of the verdict, the placement and the accuracy."""
    pair = _Pair(old, new)
    return pair.changes(list(pair.discrete_differences()))


def _alone(result: Result, kind: ChangeKind, message: str) -> tuple[Change, ...]:
    return () if result.verdict == "skipped" else (_change(result, _Difference(kind, "neutral", message)),)


def _change(result: Result, difference: _Difference, also: tuple[str, ...] = ()) -> Change:
    subject = {name: getattr(result, name) for name in ("model", "requested", "group", "device")}
    return Change(**subject, **difference._asdict(), also_changed=also)


def _direction(worse: bool) -> Outcome:
    return "regression" if worse else "improvement"


@dataclass(frozen=True)
class _Pair:
    old: Result
    new: Result

    def changes(self, found: Sequence[_Difference]) -> tuple[Change, ...]:
        also = tuple(what_else_changed(self.old, self.new)) if found else ()
        return tuple(_change(self.new, each, also) for each in found)

    def discrete_differences(self) -> Iterator[_Difference]:
        before, after = self.old.verdict, self.new.verdict
        was, now = verdict_rank(before), verdict_rank(after)
        if before != after:
            outcome = "inconclusive" if was is None or now is None else _direction(now < was)
            causes = f" ({', '.join(self.new.causes)})" if self.new.causes else ""
            yield _Difference("verdict", outcome, f"It was {before}, and is {after}{causes}.", before, after)
        if was and now:
            yield from self._placement()
            yield from self._accuracy()

    def figure_differences(self, thresholds: Thresholds) -> Iterator[_Difference]:
        if all(verdict_rank(each.verdict) and each.output.status != "wrong" for each in (self.old, self.new)):
            yield from filter(None, (self._figure(each, getattr(thresholds, each.threshold)) for each in METRICS))

    def _placement(self) -> Iterator[_Difference]:
        old, new = self.old, self.new
        before, after = old.accelerated_share, new.accelerated_share
        if before is None or after is None:
            return
        lost, won = _newly_on_cpu(old, new), _newly_on_cpu(new, old)
        more_parts = len(new.partitions) - len(old.partitions) if old.partitions and new.partitions else 0
        facts = {
            f"The accelerated share went from {before:.1%} to {after:.1%}": abs(after - before) >= _LEAST_SHARE,
            f"Now on the CPU: {tally(lost)}": lost,
            f"No longer on the CPU: {tally(won)}": won,
            f"The partitions went from {len(old.partitions)} to {len(new.partitions)}": more_parts,
            f"It ran through {old.delegate}, and now through {new.delegate}": old.delegate != new.delegate,
        }
        if told := [fact for fact, holds in facts.items() if holds]:
            # The share decides; where it hardly moved, the ops and the hand-overs do.
            worse = after < before if abs(after - before) >= _LEAST_SHARE else bool(lost) or more_parts > 0
            outcome = "neutral" if len(told) == 1 and old.delegate != new.delegate else _direction(worse)
            yield _Difference("placement", outcome, f"{'. '.join(told)}.", before, after)

    def _accuracy(self) -> Iterator[_Difference]:
        before, after = self.old.output.status, self.new.output.status
        if before != after:
            outcome = "inconclusive" if "unchecked" in (before, after) else _direction(after == "wrong")
            message = f"The output was {before}, and is {after}."
            yield _Difference("accuracy", "regression" if after == "wrong" else outcome, message, before, after)
            return
        if self.old.output.samples != self.new.output.samples:  # The worst of more samples is worse.
            return
        was, now = top_1_accuracy(self.old), top_1_accuracy(self.new)
        if was is not None and now is not None and abs(now - was) > max(_LEAST_ACCURACY, 1.5 / self.new.output.samples):
            yield _Difference(
                "accuracy", _direction(now < was), f"The top-1 accuracy went from {was:.1%} to {now:.1%}.", was, now
            )
            return
        old, new = worst_error(self.old), worst_error(self.new)
        if after == "ok" and abs(new - old) >= _LEAST_ERROR and max(old, new) >= _ERROR_GROWTH * min(old, new):
            message = f"The relative error went from {old:.2%} to {new:.2%}."
            yield _Difference("accuracy", _direction(new > old), message, old, new)

    def _figure(self, metric: Metric, threshold: float) -> _Difference | None:
        before, after = metric.of(self.old), metric.of(self.new)
        old, new = metric.by_process(self.old), metric.by_process(self.new)
        if not (metric.change and before and after and old and new) or min(*old, *new) <= 0:
            return None
        factor = growth(old, new)
        if abs(after - before) < metric.least_change or max(factor, 1 / factor) < 1 + threshold:
            return None
        message = metric.went(before, after)
        if abs(factor - after / before) >= _VISIBLE_GAP:  # A few slow processes hardly move the pooled figure.
            message += f", and the mean of its processes by {factor - 1:+.0%}"
        if doubt := self._doubt(differ(old, new, _CONFIDENCE)):
            return _Difference(metric.change, "inconclusive", f"{message}, but {doubt}.", before, after)
        return _Difference(metric.change, _direction(metric.is_worse(factor, 1)), f"{message}.", before, after)

    def _doubt(self, significant: bool | None) -> str | None:
        pair = (self.old, self.new)
        if any(each.latency_ms and each.latency_ms.throttled for each in pair):
            return "the phone was throttled"
        if kind_of_phone(self.old) != kind_of_phone(self.new):
            return "on another kind of phone"
        if token_counts(self.old) != token_counts(self.new):
            return "at other lengths"
        if significant is None:
            return "too few processes were timed to know its noise"
        return None if significant else "that is within its noise"


def _newly_on_cpu(old: Result, new: Result) -> list[OpResult]:
    """Return the ops that moved to the CPU. Another build of the model has other numbers, so there types count."""
    same_model = old.model.sha256 == new.model.sha256

    def on_cpu(result: Result, places: tuple[str | None, ...]) -> list[tuple[object, OpResult]]:
        ops = (op for op in result.ops if op.ran_on in places and op.reason != "constant")
        return [((op.subgraph, op.index) if same_model else op.type, op) for op in ops]

    if "cpu" in (old.verdict, new.verdict) or old.verdict == "cpu_fallback":
        return []
    before = {key for key, _ in on_cpu(old, (CPU, None))}
    return [op for key, op in on_cpu(new, (CPU,)) if key not in before]


def top_1_accuracy(result: Result) -> float | None:
    dataset = result.output.dataset
    return dataset.accuracy.accelerator if dataset and dataset.accuracy and result.output.samples else None


def worst_error(result: Result) -> float:
    """Return the largest relative error of an output that rounding does not explain."""
    checks = (*result.output.tensors, *(result.output.original.tensors if result.output.original else ()))
    pairs = ((each.relative_error or 0, each.rounding_noise or 0) for each in checks)
    errors = (error for error, noise in pairs if error > 3 * noise)
    return max(errors, default=0.0)


def what_else_changed(old: Result, new: Result) -> Iterator[str]:
    def runtime(result: Result) -> str | None:
        return result.runtime and f"{result.runtime} ({(result.runtime_sha256 or '?')[:8]})"

    def by_name(noun: str, was: Mapping[str, str], now: Mapping[str, str], lack: str) -> dict[str, tuple[str, str]]:
        return {f"{noun} {name}": (was.get(name, lack), now.get(name, lack)) for name in {**was, **now}}

    facts = {
        "name": (old.model.name, new.model.name),
        "model": (old.model.sha256[:12], new.model.sha256[:12]),
        "runtime": (runtime(old), runtime(new)),
        **by_name("driver", old.drivers, new.drivers, "absent"),
        "system build": (old.device.fingerprint, new.device.fingerprint),
        "phone": (old.device.serial, new.device.serial),
        **by_name("option", old.options, new.options, "unset"),
    }
    for name, (before, after) in facts.items() if old.runtime and new.runtime else ():
        if before and after and before != after:
            yield f"{name}: {before} -> {after}"
