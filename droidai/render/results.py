"""A run's results: one row each, then the causes and what to try."""

from collections import defaultdict
from collections.abc import Sequence

from rich.text import Text

from droidai.records.results import CPU, Result
from droidai.render.findings import show_advice, show_finding, verdict_text
from droidai.render.screen import SIMULATED_NOTE, Cell, Screen, phone_name, safe

_SLOWER_BELOW = 0.9
_NOTHING = "-"
_SPARE_COLUMNS = ("VS CPU", "PARTS", "SOC", "COMPUTE", "P50 MS", "OPS", "RAN ON")


def show_results(screen: Screen, results: Sequence[Result], every_op: bool = False) -> None:
    judged = [result for result in results if result.verdict != "skipped"]
    several_models = len({result.model for result in results}) > 1
    if judged:
        headers = [
            "DEVICE",
            "SOC",
            "ASKED",
            "RAN ON",
            "OPS",
            "COMPUTE",
            "PARTS",
            "P50 MS",
            "VS CPU",
            "OUTPUT",
            "VERDICT",
        ]
        rows = [[result.model.name] * several_models + _row(result) for result in judged]
        screen.table(["MODEL"] * several_models + headers, rows, spare=_SPARE_COLUMNS)
    _show_skipped(screen, [result for result in results if result.verdict == "skipped"])
    if any(result.device.simulated for result in results):
        screen.line(SIMULATED_NOTE, style="dim")
    for result in judged:
        show_details(screen, result, several_models, every_op)


def show_details(screen: Screen, result: Result, name_model: bool, every_op: bool = False) -> None:
    route_was_chosen = result.requested == "neuron" and result.route
    if not (
        result.findings or result.candidates or route_was_chosen or _is_slower(result) or (every_op and result.ops)
    ):
        return
    screen.line()
    subject = ", ".join([_name(result), *[result.model.name] * name_model, result.requested])
    screen.line(Text.assemble(safe(subject, "bold"), safe(f": {result.route}" if result.route else "")))
    worked = result.verdict in ("accelerated", "partial") and result.output.status != "wrong"
    for candidate in result.candidates:
        fate = "Passed over" if not candidate.chosen else "Chose" if worked else "None worked; showing"
        screen.line(f"{fate} {candidate.delegate}: {candidate.outcome}", 2)
    for finding in result.findings:
        show_finding(screen, finding)
    if _is_slower(result):
        screen.line("Slower than the CPU alone.", 2)
    show_advice(screen, result.findings)
    if every_op and result.ops:
        _show_ops(screen, result)


def _show_ops(screen: Screen, result: Result) -> None:
    total = max(sum(op.compute for op in result.ops), 1)
    rows = [
        [
            f"{op.subgraph}:{op.index}" if op.subgraph else str(op.index),
            op.type,
            f"{op.compute / total:.1%}",
            op.ran_on or "?",
            op.reason or "",
        ]
        for op in result.ops
    ]
    screen.table(["OP", "TYPE", "COMPUTE", "RAN ON", "WHY"], rows, indent=2)


def _show_skipped(screen: Screen, skipped: Sequence[Result]) -> None:
    phones: dict[str, dict[str, None]] = defaultdict(dict)
    for result in skipped:
        phones[result.requested][_name(result)] = None
    if phones:
        listed = "; ".join(f"{delegate} on {', '.join(names)}" for delegate, names in phones.items())
        screen.line(f"Skipped, as another vendor's delegate: {listed}.", style="dim")


def _row(result: Result) -> list[Cell]:
    homes = dict.fromkeys(op.ran_on or "?" for op in result.ops if op.reason != "constant")
    ran = result.verdict != "failed"
    speed_up, share = _speed_up(result), result.accelerated_share
    return [
        _name(result),
        result.device.soc or "?",
        result.requested
        if result.requested != "auto" or result.delegate in (None, "auto")
        else f"auto>{result.delegate}",
        " + ".join(sorted(homes, key=lambda home: home == CPU)) or _NOTHING,
        f"{'?' if result.delegated_nodes is None else result.delegated_nodes}/{result.total_nodes}"
        if homes
        else _NOTHING,
        _NOTHING if share is None else _percent(share),
        str(len(result.partitions)) if result.placement else _NOTHING,
        f"{result.latency_ms.p50:.2f}" if result.latency_ms else _NOTHING,
        f"{speed_up:.2g}x" if speed_up and speed_up < 1 else f"{speed_up:.1f}x" if speed_up else _NOTHING,
        safe("WRONG", "red")
        if result.output.status == "wrong"
        else result.output.status
        if ran and homes
        else _NOTHING,
        verdict_text(result.verdict),
    ]


def _percent(share: float) -> str:
    """Rounding must not turn "nearly" into all or none."""
    return ">99%" if 0.99 < share < 1 else "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def _speed_up(result: Result) -> float | None:
    latency = result.latency_ms
    if result.device.simulated or not latency:  # A stand-in's speed against this computer's CPU means nothing.
        return None
    return latency.cpu_p50 / latency.p50 if latency.cpu_p50 and latency.p50 else None


def _is_slower(result: Result) -> bool:
    return result.verdict in ("accelerated", "partial") and (_speed_up(result) or 1) < _SLOWER_BELOW


def _name(result: Result) -> str:
    return phone_name(result.device.serial, result.device.simulated)
