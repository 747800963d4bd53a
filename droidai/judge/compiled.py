"""Turns what a vendor's compiler did into a verdict."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from droidai.judge.replacements import as_sentence, usual_replacements
from droidai.logs.catalogue import blame
from droidai.logs.scan import scan_text
from droidai.records.artifact import Compilation, CompiledOp
from droidai.records.model import OpKey
from droidai.records.results import Cause, Finding, Partition, Verdict

_MOST_INDICES = 4


def with_verdicts(
    result: Compilation,
    ops: Sequence[CompiledOp],
    partitions: Sequence[Partition],
    weights: Mapping[OpKey, int] | None = None,
    also: Sequence[Finding] = (),
) -> Compilation:
    """Without weights every op counts alike. `also` are further things on the CPU."""
    weight = {(op.subgraph, op.index): 1 for op in ops} if weights is None else weights
    refused = [op for op in ops if not op.taken]
    total, lost = (sum(weight[op.subgraph, op.index] for op in each) for each in (ops, refused))
    verdict: Verdict = "cpu_fallback" if not partitions else "partial" if lost or also else "accelerated"
    alike: dict[tuple[str, str | None], list[int]] = defaultdict(list)
    for op in refused:
        alike[op.type, op.reason].append(op.index)
    findings = [*(_refusal(*key, indices) for key, indices in alike.items()), *also]
    return replace(
        result,
        verdict=verdict,
        causes=("unsupported_op",) if findings and verdict != "accelerated" else (),
        delegated_nodes=len(ops) - len(refused),
        total_nodes=len(ops),
        accelerated_share=round(1 - lost / max(total, 1), 6),
        unsupported_ops=tuple(sorted({op.type for op in refused})),
        partitions=tuple(partitions),
        ops=tuple(ops),
        findings=tuple(findings),
    )


def failure(result: Compilation, exit_code: int | None, log: str, problem: str | None = None) -> Compilation:
    cause: Cause = "timeout" if exit_code is None else "native_crash" if exit_code < 0 else "compile_failed"
    endings = {
        "timeout": "It ran out of time",
        "native_crash": "It crashed",
        "compile_failed": problem or _last_error(log),
    }
    advice = "Raise --timeout." if exit_code is None else None
    findings = [Finding(cause, f"The compiler failed. {endings[cause].rstrip('.')}.", advice)]
    specific = [
        each
        for each in blame(scan_text(log), failed=True)
        if each.rule.cause not in ("unsupported_op", "compile_failed")
    ]
    # The tool always complains that it has no GPU or NPU to run on.
    if known := next(
        (each for each in specific if not each.rule.symptom and "_registry.cc" not in each.line.text), None
    ):
        findings.insert(0, known.finding(None))
    causes = tuple(dict.fromkeys(finding.cause for finding in findings if finding.cause))
    verdict: Verdict = "unknown" if causes[0] in ("library_missing", "sdk_version_mismatch") else "failed"
    return replace(result, verdict=verdict, causes=causes, findings=tuple(findings))


def _refusal(op_type: str, reason: str | None, indices: Sequence[int]) -> Finding:
    numbers = ", ".join(map(str, indices[:_MOST_INDICES])) + (", ..." if indices[_MOST_INDICES:] else "")
    subject = f"{op_type} x{len(indices)} ({'ops' if indices[1:] else 'op'} {numbers})"
    evidence = f"The compiler refused {subject}. {reason or 'It gave no reason.'}"
    if op_type == "DENSIFY":
        return Finding(
            "unsupported_op", evidence, "Export the model with dense weights: each DENSIFY can split the graph."
        )
    return Finding("unsupported_op", evidence, as_sentence(usual_replacements([op_type])))


def _last_error(log: str) -> str:
    errors = [
        line.strip()
        for line in log.splitlines()
        if line.startswith(("ERROR", "\N{BOX DRAWINGS LIGHT UP AND RIGHT}")) and not line.rstrip().endswith("]")
    ]
    return errors[-1][:400] if errors else "Its log says no more"
