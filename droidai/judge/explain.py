"""Gathers the per-op reasons into causes, root first, and words them with advice."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from droidai.judge.case import Case
from droidai.judge.drivers import needed_level, newest_driver
from droidai.judge.placement import Placement
from droidai.judge.reasons import broke_on_fp16_limit
from droidai.judge.replacements import (
    FIX_SHAPES,
    advice_for_weights,
    as_sentence,
    replacements_for,
    use_another_delegate,
)
from droidai.judge.tally import tally
from droidai.records.levels import describe_level
from droidai.records.model import Op
from droidai.records.results import Cause, Finding, Reason

REFUSALS: tuple[Cause, ...] = ("hal_version_mismatch", "unsupported_op", "dynamic_shape")


def explain(case: Case, placement: Placement) -> list[Finding]:
    """Causes are read off the findings, so their order is the order of blame."""
    grouped: dict[Reason, list[Op]] = defaultdict(list)
    for op in case.model.ops:
        if op.key in placement.reasons:
            grouped[placement.reasons[op.key]].append(op)
    findings = list(placement.findings)
    if case.delegate_failed and not broke_on_fp16_limit(case, placement):
        return findings
    for cause in sorted(REFUSALS, key=lambda cause: -len(grouped[cause])):
        if grouped[cause]:
            findings += _WORDINGS[cause](case, grouped[cause])
    if grouped["all_or_nothing"]:
        findings += _all_or_nothing(case, placement, grouped["all_or_nothing"])
    if grouped["partition_limit"]:
        findings.append(_partition_limit(case, placement, grouped["partition_limit"]))
    explained = {finding.cause for finding in findings}
    if grouped["no_accelerator"] and "no_accelerator" not in explained:
        evidence = f"NNAPI chose its CPU for {tally(grouped['no_accelerator'])}: no driver claims to be faster."
        findings.append(Finding("no_accelerator", evidence, "Force a driver with --delegate nnapi:NAME."))
    if grouped["compile_failed"] and "compile_failed" not in explained:
        signals = case.heard("tflite.plan_restored") + case.heard("nnapi.query_failed", role="probe")
        findings += [signal.finding() for signal in signals[:1]]
    return list(dict.fromkeys(findings))


def _advice(case: Case, ops: Sequence[Op], level: int | None = None) -> str | None:
    return as_sentence([*replacements_for(ops, level), *filter(None, [use_another_delegate(case)])])


def _hal_mismatch(case: Case, ops: Sequence[Op]) -> Iterator[Finding]:
    driver = newest_driver(case)
    if driver is None:
        return
    by_level: dict[int, list[Op]] = defaultdict(list)
    for op in ops:
        by_level[needed_level(case, op) or 0].append(op)
    needs = "; ".join(
        f"{tally(group)} {'needs' if len({op.type for op in group}) == 1 else 'need'} {describe_level(level)}"
        for level, group in sorted(by_level.items())
    )
    evidence = f"HAL version mismatch. {driver.name} is at feature level {describe_level(driver.level)}; {needs}."
    advice = _advice(case, ops, driver.level)
    yield Finding("hal_version_mismatch", evidence, advice, found=str(driver.level), required=str(max(by_level)))


def _unsupported(case: Case, ops: Sequence[Op]) -> Iterator[Finding]:
    never = [op for op in ops if case.uses_nnapi and op.nnapi_level is None]
    refused = [op for op in ops if not case.uses_nnapi or op.nnapi_level is not None]
    if never:
        evidence = f"NNAPI has no form of {tally(never)} with these types and options, at any feature level."
        yield Finding("unsupported_op", evidence, _advice(case, never))
    if refused:
        working = [op for op in case.model.ops if not op.constant]
        evidence, advice = f"{case.route.accelerator} refused {tally(refused)}.", _advice(case, refused)
        if len(ops) == len(working) > 1 and all(op.dtype.startswith("float") for op in refused):
            evidence = f"{case.route.accelerator} refused every op of this float model."
            advice = "Many DSPs and NPUs take only quantised models. If this one takes int8, quantise the model."
        yield Finding("unsupported_op", evidence, advice)


def _dynamic(case: Case, ops: Sequence[Op]) -> Iterator[Finding]:
    evidence = f"The output shape of {tally(ops)} is computed at run time, and {case.route.accelerator} needs it fixed."
    yield Finding("dynamic_shape", evidence, FIX_SHAPES)


_WORDINGS = {"hal_version_mismatch": _hal_mismatch, "unsupported_op": _unsupported, "dynamic_shape": _dynamic}


def _partition_limit(case: Case, placement: Placement, ops: Sequence[Op]) -> Finding:
    limit = case.route.max_partitions
    kept = limit or len(placement.delegated)
    keeps = "the largest" if kept == 1 else f"the {kept} largest"
    evidence = (
        f"That cut the graph into {placement.accepted_partitions} parts, and TFLite keeps only {keeps}, "
        f"so {len(ops)} more {'op' if len(ops) == 1 else 'ops'} stayed on the CPU."
    )
    lifted = 0 if case.route.through_nnapi else placement.accepted_partitions
    advice = (
        f"--option {_family(case)}.max_partitions={lifted} keeps them all, at the price of more hand-overs."
        if limit
        else None
    )
    return Finding("partition_limit", evidence, advice)


def _all_or_nothing(case: Case, placement: Placement, ops: Sequence[Op]) -> Iterator[Finding]:
    if broke_on_fp16_limit(case, placement):
        evidence = (
            f"That cut the graph into {placement.accepted_partitions} parts, over the limit of "
            f"{case.route.max_partitions}. With fp16 weights TFLite cannot hand the smaller parts back to the CPU, "
            "so the delegate failed and the whole model ran there."
        )
        advice = f"Use --option {_family(case)}.max_partitions=0, or export with float32 weights."
        yield Finding("partition_limit", evidence, advice)
        return
    weights = "sparse" if case.model.sparse_weights else "fp16"
    culprit = "The driver refused at least one op, which the delegate does not name. " if not placement.accepted else ""
    evidence = (
        f"Silent fallback. {culprit}With {weights} weights the NNAPI delegate takes all or nothing, "
        f"so {len(ops)} more ops stayed on the CPU."
    )
    yield Finding("unsupported_op", evidence, advice_for_weights(case.model.sparse_weights))


def _family(case: Case) -> str:
    return case.route.delegate.partition(":")[0]
