"""Where TFLite put each op: from the execution plan, or failing that from the counts on stderr."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from droidai.judge.case import Case
from droidai.records.events import Accepted, DelegateOutcome, Loaded
from droidai.records.model import Op, OpKey
from droidai.records.results import CPU, Finding, Reason

_XNNPACK = "TfLiteXNNPackDelegate"


@dataclass(frozen=True)
class Stretch:
    """One entry of the execution plan."""

    ops: tuple[Op, ...]
    delegated: bool
    kernel_name: str = ""


@dataclass
class Placement:
    ran_on: dict[OpKey, str | None]
    stretches: list[Stretch] = field(default_factory=list)
    from_plan: bool = False
    accepted: set[OpKey] = field(default_factory=set)  # By the delegate, before any partition limit.
    accepted_partitions: int = 0
    counted: int | None = None  # Delegated nodes, when only their number is known.
    mixed: bool = False  # Both the accelerator and the CPU ran something, even if not every op can be placed.
    reasons: dict[OpKey, Reason] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    @property
    def delegated(self) -> list[Stretch]:
        return [stretch for stretch in self.stretches if stretch.delegated]

    @property
    def delegated_ops(self) -> list[Op]:
        return [op for stretch in self.delegated for op in stretch.ops]

    def move(self, ops: Iterable[Op], device: str | None, reason: Reason | None = None) -> None:
        for op in ops:
            self.ran_on[op.key] = device
            if reason:
                self.reasons[op.key] = reason


def read_placement(case: Case) -> Placement:
    plan = _from_plan(case)
    if case.route.accelerator is None or case.route.absent or case.delegate_failed:
        placement = _all_in_one(case, delegated=False)
        if plan:
            placement.accepted, placement.accepted_partitions = plan.accepted, plan.accepted_partitions
        return placement
    counted = _count_from_stderr(case)
    if plan and counted in (None, len(plan.delegated_ops)):
        return plan
    return _from_count(case, counted, disagrees=plan is not None)


def follow_calls(case: Case, placement: Placement) -> None:
    """A delegate that takes a WHILE or a composite op runs its subgraphs too, whatever their own plans say."""
    for op in case.model.ops:  # The converter numbers a called subgraph after its caller.
        device = placement.ran_on[op.key]
        if op.calls and device not in (CPU, None):
            placement.move((each for each in case.model.ops if each.subgraph in op.calls), device)


def _all_in_one(case: Case, delegated: bool) -> Placement:
    ops = case.model.ops
    device = case.route.accelerator if delegated else CPU
    return Placement({op.key: device for op in ops}, [Stretch(ops, delegated)])


def _from_plan(case: Case) -> Placement | None:
    events = case.probe.events if case.probe else None
    kernels, subgraphs = (events and events.last_plan()) or ([], 0)
    if not events or subgraphs != len(case.model.subgraphs):
        return None
    ops = {(case.model.subgraphs.index(op.subgraph), op.index): op for op in case.model.ops}
    if sorted((kernel.subgraph, node) for kernel in kernels for node in kernel.nodes) != sorted(ops):
        return None

    placement = Placement({}, from_plan=True)
    for kernel in kernels:
        delegated = kernel.delegated and kernel.name != _XNNPACK
        stretch = Stretch(tuple(ops[kernel.subgraph, node] for node in kernel.nodes), delegated, kernel.name)
        placement.stretches.append(stretch)
        placement.move(stretch.ops, case.route.accelerator if delegated else CPU)
    for last in {accepted.subgraph: accepted for accepted in events.all(Accepted)}.values():
        placement.accepted.update(ops[last.subgraph, node].key for node in last.nodes if (last.subgraph, node) in ops)
        placement.accepted_partitions += last.partitions
    probe_outcome = events.last(DelegateOutcome)
    return placement if case.delegate_failed or (probe_outcome and probe_outcome.outcome == "applied") else None


def _count_from_stderr(case: Case) -> int | None:
    """A delegate that takes nothing prints nothing, so zero needs XNNPACK's line to show that printing is on."""
    claims = [signal.match.fields for signal in case.heard("tflite.replacing", stream="stderr")]
    if not claims or not case.timed.events.last(Loaded):
        return None
    # Control flow repeats the lines, and older releases do not say which subgraph each is about.
    latest = {claim.get("subgraph"): int(claim["nodes"]) for claim in claims if claim.get("delegate") != _XNNPACK}
    ambiguous = len(case.model.subgraphs) > 1 and None in latest
    return None if ambiguous or case.heard("tflite.plan_restored") else sum(latest.values())


def _from_count(case: Case, counted: int | None, disagrees: bool) -> Placement:
    ops = case.model.ops
    if counted is not None and counted in (0, len(ops)):
        placement = _all_in_one(case, delegated=counted > 0)
    else:
        known = counted is not None and counted < len(ops)
        placement = Placement(dict.fromkeys(op.key for op in ops), counted=counted if known else None, mixed=known)
    if case.timed.succeeded:
        trouble = "differed from the timed run's" if disagrees else "could not be read"
        sequel = "TFLite printed no counts" if counted is None else "placement comes from the counts on stderr"
        placement.findings.append(Finding(None, f"The execution plan {trouble}, and {sequel}."))
    return placement
