"""What `ci --dry-run` would run."""

from collections.abc import Sequence

from droidai.records.gate import PlanLine
from droidai.render.figures import counted
from droidai.render.screen import SIMULATED_NOTE, Screen, phone_name, safe


def show_plan(screen: Screen, plan: Sequence[PlanLine], warnings: Sequence[str]) -> None:
    rows = [
        [
            line.id,
            line.model if line.signature is None else f"{line.model} [{line.signature}]",
            line.requested,
            line.group,
            " or ".join(phone_name(phone, line.simulated) for phone in line.phones) or safe("MISSING", "magenta"),
        ]
        for line in plan
    ]
    screen.table(["JOB", "MODEL", "DELEGATE", "GROUP", "PHONE"], rows)
    if any(line.simulated for line in plan):
        screen.line(SIMULATED_NOTE, style="dim")
    for note in dict.fromkeys([*warnings, *(line.missing for line in plan if line.missing)]):
        screen.line(note, style="yellow")
    missing = sum(line.missing is not None for line in plan)
    screen.line(f"{counted(len(plan), 'job')}{f', {missing} with no phone' if missing else ''}. Nothing was run.")
