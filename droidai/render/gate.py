"""The answers of `ci` and `diff`, in a terminal."""

from collections.abc import Sequence

from rich.text import Text

from droidai.records.gate import PlanLine
from droidai.records.results import Change, Result
from droidai.render.results import HEADERS, SPARE_COLUMNS, result_row, show_details, show_skipped
from droidai.render.screen import SIMULATED_NOTE, Screen, phone_name, safe
from droidai.render.words import (
    OUTCOMES,
    STATUS_STYLES,
    STATUS_WORDS,
    cautions_of,
    change_label,
    change_text,
    counted,
    counts,
    is_weak_pass,
    ordered_changes,
    retries_text,
    slow_text,
    worst_first,
)

_MOST_DETAILED = 30
_CHANGE_STYLES = {"regression": "red", "inconclusive": "yellow", "improvement": "green", "neutral": "dim"}


def show_gate(screen: Screen, results: Sequence[Result], changes: Sequence[Change], every_op: bool) -> None:
    judged = [result for result in results if result.verdict != "skipped"]
    rows = [[each.model.title, *result_row(each), _status(each)] for each in judged]
    if rows:
        screen.table(["MODEL", *HEADERS, "GATE"], rows, spare=SPARE_COLUMNS)
    show_skipped(screen, [result for result in results if result.verdict == "skipped"])
    if any(result.device.simulated for result in results):
        screen.line(SIMULATED_NOTE, style="dim")
    detailed = (
        judged
        if every_op
        else worst_first([each for each in judged if each.checks or cautions_of(each) or each.output.dataset])
    )
    for result in detailed if every_op else detailed[:_MOST_DETAILED]:
        show_details(screen, result, name_model=True, every_op=every_op)
    if not every_op and (rest := detailed[_MOST_DETAILED:]):
        screen.line()
        screen.line(f"{len(rest)} more did not pass, or have something to note. The report files have them all.")
    if changes:
        screen.line()
        screen.line("Since the baseline:", style="bold")
        _show_changes(screen, changes, indent=2)


def show_outcome(
    screen: Screen, results: Sequence[Result], exit_code: int, problems: Sequence[str], warnings: Sequence[str]
) -> None:
    screen.line()
    _show_notes(screen, problems, [*warnings, slow_text(results), retries_text(results)])
    screen.line(f"{OUTCOMES[exit_code]}: {counts(results)}.", style="bold red" if exit_code else "bold green")


def show_diff(
    screen: Screen, changes: Sequence[Change], compared: int, problems: Sequence[str], warnings: Sequence[str]
) -> None:
    _show_changes(screen, changes, indent=0)
    if any(change.device.simulated for change in changes):
        screen.line(SIMULATED_NOTE, style="dim")
    _show_notes(screen, problems, warnings)
    regressions = sum(change.outcome == "regression" for change in changes)
    screen.line(f"{counted(compared, 'result')} compared: {counted(regressions, 'regression')}.", style="bold")


def _show_notes(screen: Screen, problems: Sequence[str], warnings: Sequence[str | None]) -> None:
    for warning in filter(None, warnings):
        screen.line(warning, style="yellow")
    for problem in problems:
        screen.line(problem, style="magenta")


def _show_changes(screen: Screen, changes: Sequence[Change], indent: int) -> None:
    for change in ordered_changes(changes):
        phone = phone_name(change.device.serial, change.device.simulated)
        subject = f"{change.model.title}, {change.requested}, {phone}"
        noun = "inconclusive change" if change.outcome == "inconclusive" else change_label(change)
        label = change.kind if change.outcome == "neutral" else f"{noun} of {change.kind}"
        text = Text.assemble(
            (label, "yellow" if change.waiver else _CHANGE_STYLES[change.outcome]),
            safe(f": {subject}. {change_text(change)}"),
        )
        screen.line(text, indent)


def _status(result: Result) -> Text:
    word = STATUS_WORDS[result.status]
    if is_weak_pass(result):
        return safe("passed, with caution", "yellow")
    return safe(word.upper() if result.status in ("failed", "no_answer") else word, STATUS_STYLES[result.status])


def show_plan(screen: Screen, plan: Sequence[PlanLine], warnings: Sequence[str]) -> None:
    rows: list[list[str | Text]] = []
    for line in plan:
        model = line.model if line.signature is None else f"{line.model} [{line.signature}]"
        phones = " or ".join(phone_name(phone, line.simulated) for phone in line.phones)
        rows.append([line.id, model, line.requested, line.group, phones or safe("MISSING", "magenta")])
    screen.table(["JOB", "MODEL", "DELEGATE", "GROUP", "PHONE"], rows)
    if any(line.simulated for line in plan):
        screen.line(SIMULATED_NOTE, style="dim")
    for note in dict.fromkeys([*warnings, *(line.missing for line in plan if line.missing)]):
        screen.line(note, style="yellow")
    missing = sum(line.missing is not None for line in plan)
    screen.line(f"{counted(len(plan), 'job')}{f', {missing} with no phone' if missing else ''}. Nothing was run.")
