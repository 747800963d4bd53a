"""Reads the results of the one-op models as a matrix of what each accelerator supports."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from droidai.records.results import CPU, Result

CellStatus = Literal["taken", "refused", "wrong", "crashed", "untested"]
ABSENCES = ("no_accelerator", "library_missing", "permission_denied", "sdk_version_mismatch", "unsupported_soc")


class Cell(Struct, frozen=True):
    serial: str
    soc: str | None
    simulated: bool
    delegate: str
    op: str
    variant: str | None
    dtype: str
    status: CellStatus
    cause: str | None
    detail: str | None

    @property
    def label(self) -> str:
        return f"{self.op}:{self.variant}" if self.variant else self.op


def model_name(op: str, dtype: str) -> str:
    return f"{op} {dtype}"


def cells_of(results: Sequence[Result]) -> tuple[Cell, ...]:
    return tuple(cell_of(result) for result in results if result.verdict != "skipped")


def cell_of(result: Result) -> Cell:
    label, _, dtype = result.model.name.rpartition(" ")
    op, _, variant = label.partition(":")
    status, device = _status(result), result.device
    findings = [each for each in result.findings if status != "wrong" or not each.cause]
    detail = findings[0].meaning or findings[0].evidence if findings and status != "taken" else None
    cause = next(iter(result.causes), None)
    return Cell(
        device.serial, device.soc, device.simulated, result.requested, op, variant or None, dtype, status, cause, detail
    )


def sweep_exit_code(cells: Sequence[Cell]) -> int:
    """A refusal is an answer. So is an accelerator that is absent, while the phone has another."""
    if any(cell.status in ("wrong", "crashed") for cell in cells):
        return 1
    not_on_cpu = {(c.serial, c.label, c.dtype) for c in cells if c.delegate == CPU and c.status == "refused"}
    columns: dict[tuple[str, str], set[bool]] = defaultdict(set)
    for cell in cells:
        if (cell.serial, cell.label, cell.dtype) not in not_on_cpu:
            columns[cell.serial, cell.delegate].add(cell.status != "untested")
    only_cpu = all(cell.delegate == CPU for cell in cells)
    answered = {serial for (serial, name), seen in columns.items() if seen == {True} and (name != CPU or only_cpu)}
    whole = all(len(seen) == 1 for seen in columns.values())
    return 0 if cells and whole and answered == {cell.serial for cell in cells} else 3


def _status(result: Result) -> CellStatus:
    cause = next(iter(result.causes), None)
    if result.verdict == "failed":
        return "refused" if cause == "bad_model" else "crashed"
    if result.verdict in ("accelerated", "cpu"):
        return "taken" if result.output.status == "ok" else "wrong" if result.output.status == "wrong" else "untested"
    if result.verdict == "unknown" or cause in ABSENCES:
        return "untested"
    return "crashed" if {"driver_died", "native_crash", "execution_failed"} & set(result.causes) else "refused"
