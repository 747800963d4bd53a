"""The answer of `trend`, for the terminal and as CSV."""

import csv
import io
import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from droidai.judge.metrics import FOLLOWED, Metric
from droidai.records.trend import Event, Point, Series, Trend
from droidai.render.screen import SIMULATED_NOTE, Cell, Screen, escaped, phone_name, safe
from droidai.render.words import NOTHING, OUTCOMES, also_text, counted, percent

_STYLES = {"regressed": "red", "no_answer": "magenta", "relapsed": "yellow", "improved": "green", "gone": "dim"}
_BARS, _ASCII_BARS = "\u2581\u2582\u2583\u2584\u2585\u2586\u2587\u2588", "_.-=+*#@"
_SPARK_WIDTH, _LEAST_SPAN = 15, math.log(1.3)  # So that noise is not drawn as mountains.
_MOST_DETAILED, _MOST_EVENTS = 30, 8
_FORMULA_STARTS = ("=", "+", "-", "@")


def status_text(series: Series) -> str:
    return series.status.replace("_", " ") + (", comes and goes" if series.comes_and_goes else "")


def tally_text(trend: Trend) -> str:
    tally = Counter(each.status.replace("_", " ") for each in trend.series)
    told = [f"{count:,} {status}" for status, count in tally.items()]
    if unsteady := sum(each.comes_and_goes for each in trend.series):
        told.append(f"{unsteady:,} coming and going")
    return f"{counted(sum(not run.problem for run in trend.runs), 'run')}: {', '.join(told) or 'no results'}"


def event_text(event: Event, trend: Trend) -> str:
    run, since = trend.runs[event.run].name, trend.runs[event.since].name
    when = f"In run {run}" if event.shape == "step" else f"Slowly since run {since}, past the threshold in run {run}"
    alone = "Nothing else that droidai records changed." if event.outcome == "regression" else ""
    return f"{when}: {event.message} {also_text(event.also_changed) or alone}".strip()


def lasting_texts(series: Series) -> Iterator[str]:
    """Tell how the end is worse, where no single event says so."""
    told = {each.message for each in series.events}
    yield from (f"By the last run: {each}" for each in series.regressions if each not in told)
    yield from (f"Since its best: {each}" for each in series.relapses if each not in told)


def measured_metrics(series: Sequence[Series]) -> list[Metric]:
    names = {name for each in series for point in each.points for name in point.figures}
    return [metric for metric in FOLLOWED if metric.name in names]


def show_trend(screen: Screen, trend: Trend) -> None:
    metrics = measured_metrics(trend.series)
    bars = _ASCII_BARS if screen.console.options.ascii_only else _BARS
    titles = [f"{each.name} {each.unit}".replace("_", " ").upper() for each in metrics]
    headers = ["MODEL", "ASKED", "DEVICE", "VERDICT", "COMPUTE", "OUTPUT", *titles, "COURSE", "TREND"]
    if trend.series:
        screen.table(headers, (_row(each, metrics, bars) for each in trend.series), spare=[*titles[:0:-1], "COMPUTE"])
    if any(each.device.simulated for each in trend.series):
        screen.line(SIMULATED_NOTE, style="dim")
    eventful = [each for each in trend.series if each.events or each.regressions or each.relapses]
    for series in eventful[:_MOST_DETAILED]:
        _show_events(screen, series, trend)
    screen.line()
    if rest := eventful[_MOST_DETAILED:]:
        screen.line(f"{len(rest):,} more have changed. --html and --json have them all.")
    for warning in trend.warnings:
        screen.line(warning, style="yellow")
    for problem in trend.problems:
        screen.line(problem, style="magenta")
    screen.line(
        f"{OUTCOMES[trend.exit_code]}. {tally_text(trend)}.", style="bold red" if trend.exit_code else "bold green"
    )


def _show_events(screen: Screen, series: Series, trend: Trend) -> None:
    screen.line()
    phone = phone_name(series.device.serial, series.device.simulated)
    screen.line(f"{series.model.title}, {series.requested}, {phone}: {status_text(series)}", style="bold")
    if earlier := series.events[:-_MOST_EVENTS]:
        screen.line(f"{counted(len(earlier), 'earlier change')}, which --html and --json have.", 2)
    for event in series.events[-_MOST_EVENTS:]:
        screen.line(event_text(event, trend), 2, "red" if event.outcome == "regression" else "")
    for text in lasting_texts(series):
        screen.line(text, 2, "red")


def _row(series: Series, metrics: Sequence[Metric], bars: str) -> list[Cell]:
    points = [each for each in series.points if each.verdict != "unknown"] or series.points
    shares = [percent(each.accelerated_share) for each in points if each.accelerated_share is not None]
    figures = [[point.figures[each.name] for point in points if each.name in point.figures] for each in metrics]
    return [
        series.model.title,
        series.requested,
        phone_name(series.device.serial, series.device.simulated),
        _ends([each.verdict for each in points]),
        _ends(shares),
        _ends([_output_text(each) for each in points]),
        *(
            _ends([f"{value:.0f}" if value >= 100 else f"{value:.3g}" for value in (*own[:1], *own[-1:])])
            for own in figures
        ),
        _sparkline(next(filter(None, figures), []), bars),
        safe(status_text(series), _STYLES.get(series.status, "yellow" if series.comes_and_goes else "")),
    ]


def _output_text(point: Point) -> str:
    return point.output if point.accuracy is None else f"{point.output} {point.accuracy:.1%}"


def _ends(texts: Sequence[str]) -> str:
    return " > ".join(dict.fromkeys((texts[0], texts[-1]))) if texts else NOTHING


def _sparkline(values: Sequence[float], bars: str) -> str:
    size = math.ceil(len(values) / _SPARK_WIDTH) or 1
    heights = [math.log(statistics.median(values[at : at + size]) or 1e-9) for at in range(0, len(values), size)]
    least = min(heights, default=0)
    span = max(max(heights, default=0) - least, _LEAST_SPAN)
    return "".join(bars[round((each - least) / span * (len(bars) - 1))] for each in heights) or NOTHING


def trend_csv(trend: Trend) -> str:
    subject = ("model", "signature", "requested", "group", "serial", "soc", "simulated", "status", "comes_and_goes")
    facts = ("verdict", "accelerated_share", "output", "relative_error", "accuracy", "throttled")
    figures = (f"{each.name}_{each.unit}".lower().replace("/", "_per_") for each in FOLLOWED)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["run", "created", *subject, *facts, *figures, "events"])
    writer.writerows(map(_as_text, row) for series in trend.series for row in _csv_rows(series, facts, trend))
    return text.getvalue()


def _csv_rows(series: Series, facts: Sequence[str], trend: Trend) -> Iterator[list[object]]:
    model, device = series.model, series.device
    subject = [model.name, model.signature, series.requested, series.group, device.serial, device.soc, device.simulated]
    for point in series.points:
        run = trend.runs[point.run]
        yield [
            *(run.name, run.created, *subject, series.status, series.comes_and_goes),
            *(getattr(point, name) for name in facts),
            *(point.figures.get(each.name) for each in FOLLOWED),
            " ".join(event_text(each, trend) for each in series.events if each.run == point.run),
        ]


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from taking a name for a formula."""
    if not isinstance(cell, str):
        return cell
    return f"'{escaped(cell)}" if cell.lstrip().startswith(_FORMULA_STARTS) else escaped(cell)
