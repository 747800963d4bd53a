"""Sums up a placement: the verdict, the share and the partitions."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from droidai.backends.reader import Reader
from droidai.evidence.job import JobEvidence
from droidai.evidence.placement import Placement, PlanSegment
from droidai.judge.policy import REFUSALS
from droidai.records.model import Op
from droidai.records.results import CPU, OpResult, Partition, PlacementStep, Result, Verdict


def narrowed(reader: Reader, placement: Placement) -> tuple[Reader, Placement]:
    """Leave out the ops of the model's other signatures."""
    model = reader.evidence.model
    if len(ops := model.reachable_ops) == len(model.ops):
        return reader, placement
    ran_on = {op.key: placement.ran_on[op.key] for op in ops}
    within = (PlanSegment(tuple(op for op in one.ops if op.key in ran_on), one.delegated) for one in placement.segments)
    placement = dataclasses.replace(placement, ran_on=ran_on, segments=[segment for segment in within if segment.ops])
    narrow = dataclasses.replace(reader.evidence, model=replace(model, ops=ops))
    return type(reader)(narrow), placement.without_counts()  # A count is of every signature.


def verdict_of(evidence: JobEvidence, placement: Placement) -> Verdict:
    if evidence.route.accelerator is None:
        return "cpu"
    working = (op for op in evidence.model.ops if not op.constant and placement.reasons.get(op.key) != "by_design")
    homes = {placement.ran_on[op.key] for op in working} | {step.device for step in placement.added}
    on_accelerator = bool(homes - {CPU, None})
    if None in homes:
        return "partial" if placement.mixed or (on_accelerator and CPU in homes) else "unknown"
    if not on_accelerator:
        return "cpu_fallback"
    return "partial" if CPU in homes else "accelerated"


def with_placement(result: Result, evidence: JobEvidence, placement: Placement, brief: bool) -> Result:
    ops = evidence.model.ops
    ran_on, reasons = placement.ran_on, placement.reasons
    accelerated = [op for op in ops if ran_on[op.key] not in (CPU, None)]
    count: int | None = len(accelerated)
    # An op that cannot be placed counts as the CPU's, so the share never claims more than was shown.
    share: float | None = _compute(accelerated) / max(_compute(ops), 1)
    if placement.counted is not None:
        count, share = placement.counted, min(placement.counted / max(sum(not op.constant for op in ops), 1), 1)
    elif None in ran_on.values():
        count, share = None, share if placement.mixed or accelerated else None
    refused = [op for op in ops if reasons.get(op.key) in REFUSALS]
    refused += [op for op in ops if reasons.get(op.key) == "dynamic_shape" and op.runtime_shape]
    return replace(
        result,
        delegated_nodes=count,
        total_nodes=len(ops),
        accelerated_share=None if share is None else round(share, 6),
        unsupported_ops=tuple(sorted({op.type for op in refused})),
        partitions=_partitions(placement),
        placement=() if brief else _steps(placement),
        ops=tuple(
            OpResult(
                op.subgraph,
                op.index,
                op.type,
                ran_on[op.key],
                reasons.get(op.key),
                op.compute,
                folded=op.key in placement.folded,
            )
            for op in (_left_behind(ops, placement) if brief else ops)
        ),
        added_ops=tuple(placement.added),
    )


def _left_behind(ops: Sequence[Op], placement: Placement) -> Sequence[Op]:
    """Return the ops that tell one partial result from another."""
    left = [op for op in ops if placement.ran_on[op.key] in (CPU, None)]
    return left if len(left) < len(ops) else ()


def _compute(ops: Iterable[Op]) -> int:
    return sum(op.compute for op in ops)


def _partitions(placement: Placement) -> tuple[Partition, ...]:
    partitions = []
    for segment in placement.delegated:
        if ops := [op for op in segment.ops if placement.ran_on[op.key] != CPU]:
            devices = " + ".join(dict.fromkeys(filter(None, (placement.ran_on[op.key] for op in ops))))
            partitions.append(Partition(devices or None, ops[0].subgraph, len(ops), tuple(op.index for op in ops)))
    return tuple(partitions)


def _steps(placement: Placement) -> tuple[PlacementStep, ...]:
    in_order = (op for segment in placement.segments for op in segment.ops)
    runs = itertools.groupby(in_order, key=lambda op: placement.ran_on[op.key])
    steps = [(device, tuple(op.type for op in ops)) for device, ops in runs]
    return tuple(PlacementStep(device, len(types), types) for device, types in steps)
