"""Strings the results of many runs into series, and judges the whole."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import get_args

from droidai.judge.gate.changes import top_1_accuracy, worst_error
from droidai.judge.gate.pairing import pair_up
from droidai.judge.metrics import FOLLOWED
from droidai.judge.policy import exit_code
from droidai.judge.trend.digest import Digest
from droidai.judge.trend.events import History, Night, history_of
from droidai.records.files import printable
from droidai.records.gate import Thresholds
from droidai.records.results import Result
from droidai.records.trend import Point, Series, SeriesStatus, Trend, TrendRun

_WORST_FIRST: tuple[SeriesStatus, ...] = get_args(SeriesStatus)


def trend_of(paths: Sequence[Path], digests: Sequence[Digest]) -> Trend:
    runs = [
        TrendRun(printable(str(path)), name, digest.created, digest.problem and printable(digest.problem))
        for path, name, digest in zip(paths, _short_names(paths), digests, strict=True)
    ]
    last = max((at for at, each in enumerate(digests) if not each.problem), default=0)
    series = [_series(nights, last, digests[last].thresholds) for nights in _strung(digests)]
    series.sort(key=lambda each: (_WORST_FIRST.index(each.status), not each.comes_and_goes))
    problems = [*([f"The last run gives no answer. {runs[-1].problem}"] if runs[-1].problem else digests[-1].gaps)]
    # The other shards' results would only count as gone, however they had regressed.
    if (shard := digests[-1].shard) and any(each.shard != shard for each in digests if not each.problem):
        problems.append(f"The last run is only the shard {shard}. Join each night's shards with `droidai merge`.")
    if unanswered := sum(each.status == "no_answer" for each in series):
        problems.append(f"The last run has no answer for {unanswered} of its jobs.")
    if not any(each.status in ("regressed", "relapsed", "improved", "steady") for each in series):
        problems.append("No result of the last run has an earlier one to be compared with.")
    code = exit_code(["failed" if any(each.status == "regressed" for each in series) else "passed"], not problems)
    warnings = (*_warnings(runs, digests), *_unfailed(series))
    return Trend(runs=tuple(runs), series=tuple(series), problems=tuple(problems), warnings=warnings, exit_code=code)


def _short_names(paths: Sequence[Path]) -> list[str]:
    parts = [Path(os.path.normpath(path.absolute())).parts for path in paths]
    depths = range(1, max(map(len, parts)) + 1)
    depth = next(depth for depth in depths if len({each[-depth:] for each in parts}) == len(set(parts)))
    return [printable("/".join(each[-depth:])) for each in parts]


def _warnings(runs: Sequence[TrendRun], digests: Sequence[Digest]) -> Iterator[str]:
    for run, digest in zip(runs[:-1], digests, strict=False):
        yield from [f"{run.name} was passed over. {run.problem}"] if run.problem else ()
        yield from (printable(f"{run.name} is not whole. {gap}") for gap in digest.gaps)
    dated = [(run.name, run.created) for run in runs if run.created]
    if found := next(((one, other) for (one, then), (other, now) in pairwise(dated) if now < then), None):
        yield f"{found[1]} was made before {found[0]}, but comes after it. Give the runs oldest first."


def _unfailed(series: Sequence[Series]) -> Iterator[str]:
    """Tell of what is amiss but fails nothing, which a pass would otherwise hide."""
    tally = Counter(each.status for each in series)
    if tally["relapsed"]:
        yield (
            f"{tally['relapsed']:,} got worse after a better stretch, but no worse than the start, which the exit code "
            "goes by. To fail on that, start the series in the better stretch."
        )
    if tally["gone"]:
        yield f"The last run lacks {tally['gone']:,} that earlier runs had. That fails nothing."


def _strung(digests: Sequence[Digest]) -> list[list[Night]]:
    strings: list[list[Night]] = []
    anchors: list[Result] = []  # Each series' latest result that describes its phone.
    for run, digest in enumerate(digests):
        pairs = pair_up(anchors, digest.results)
        for position, result in enumerate(digest.results):
            if position not in pairs:
                strings.append([Night(run, result)])
                anchors.append(result)
                continue
            strings[pairs[position]].append(Night(run, result))
            if result.verdict != "unknown":
                anchors[pairs[position]] = result
    return strings


def _series(nights: Sequence[Night], last_run: int, thresholds: Thresholds) -> Series:
    answered = [each for each in nights if each.result.verdict != "unknown"]
    history = history_of(answered, thresholds) if answered else History([], [], [])
    outcomes, latest = {each.outcome for each in history.overall}, (answered or nights)[-1].result
    lost_its_check = any((each.old, each.new) == ("ok", "unchecked") for each in history.overall)
    holds: dict[SeriesStatus, bool] = {
        "gone": nights[-1].run != last_run,
        "no_answer": nights[-1].result.verdict == "unknown" or (lost_its_check and "regression" not in outcomes),
        "new": len(answered) < 2,
        "regressed": "regression" in outcomes,
        "relapsed": bool(history.relapses),
        "improved": "improvement" in outcomes,
        "steady": True,
    }
    return Series(
        model=latest.model,
        requested=latest.requested,
        group=latest.group,
        device=latest.device,
        status=next(status for status, is_so in holds.items() if is_so),
        regressions=tuple(each.message for each in history.overall if each.outcome == "regression"),
        relapses=tuple(each.message for each in history.relapses),
        comes_and_goes=history.comes_and_goes,
        events=tuple(history.events),
        points=tuple(_point(*each) for each in nights),
    )


def _point(run: int, result: Result) -> Point:
    return Point(
        run,
        result.verdict,
        result.accelerated_share,
        result.output.status,
        worst_error(result) if result.output.tensors else None,
        top_1_accuracy(result),
        bool(result.latency_ms and result.latency_ms.throttled),
        {metric.name: value for metric in FOLLOWED if (value := metric.of(result)) is not None},
    )
