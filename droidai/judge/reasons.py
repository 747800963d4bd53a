"""Says, for each op on the CPU, why it is there."""

from droidai.judge.case import Case, most_telling
from droidai.judge.drivers import is_too_new, newest_driver
from droidai.judge.placement import Placement
from droidai.judge.replacements import use_another_delegate
from droidai.records.events import DelegateOutcome, Error
from droidai.records.levels import FIRST_API_WITH_DEVICES
from droidai.records.model import Op
from droidai.records.results import CPU, Cause, Finding, Reason

_STATUS_DYNAMIC_TENSORS = 3  # kTfLiteApplicationError


def assign_reasons(case: Case, placement: Placement) -> None:
    shared = _shared_reason(case, placement)
    driver = newest_driver(case)
    lost_to_fp16_limit = broke_on_fp16_limit(case, placement)
    for op in case.model.ops:
        ran_on = placement.ran_on[op.key]
        if ran_on is None and placement.counted is not None and is_too_new(case, driver, op):
            placement.move([op], CPU, "hal_version_mismatch")
        elif ran_on != CPU:
            if ran_on:
                placement.reasons.pop(op.key, None)
        elif op.constant:
            placement.reasons[op.key] = "constant"
        elif op.key not in placement.reasons:
            if shared == "unsupported_op":  # A custom op, which kept the delegate from the others too.
                placement.reasons[op.key] = shared if op.type in _unresolved_ops(case) else "all_or_nothing"
                continue
            reason = shared or _own_reason(case, placement, op, lost_to_fp16_limit)
            if reason:
                placement.reasons[op.key] = reason


def broke_on_fp16_limit(case: Case, placement: Placement) -> bool:
    """TFLite points accepted ops at their fp16 weights before it applies the partition limit.

    The ops that the limit then drops cannot run on the CPU, and the whole delegate fails.
    """
    limit = case.route.max_partitions
    over_limit = limit is not None and placement.accepted_partitions > limit
    driver_erred = case.heard("nnapi.compile_error", "nnapi.prepare_failed")
    return (
        case.delegate_failed
        and case.route.through_nnapi
        and case.model.fp16_weights
        and over_limit
        and not driver_erred
    )


def _shared_reason(case: Case, placement: Placement) -> Cause | None:
    """Something that kept the whole model off the accelerator, whatever its ops are."""
    if case.route.absent:
        placement.findings.append(
            Finding("no_accelerator", case.route.absent, "`droidai doctor` shows what works here.")
        )
        return "no_accelerator"
    if case.delegate_failed:
        return None if broke_on_fp16_limit(case, placement) else _why_delegate_failed(case, placement)
    if not case.uses_nnapi:
        # A vendor's delegate that cannot start may still report success, having taken nothing.
        signal = None if placement.delegated or placement.mixed else most_telling(case.heard())
        if signal is None or signal.match.rule.cause == "unsupported_op":
            return None
        placement.findings.append(signal.finding())
        return signal.match.rule.cause
    if not placement.delegated and (signal := most_telling(case.heard("nnapi.no_library"))):
        placement.findings.append(signal.finding())
        return "library_missing"
    if _lacks_nnapi_accelerator(case):
        placement.findings += _no_nnapi_accelerator(case)
        return "no_accelerator"
    if not placement.delegated and case.heard("nnapi.query_failed"):
        signal = most_telling(case.heard("nnapi.query_failed", "nnapi.driver_died", "nnapi.driver_tombstone"))
        placement.findings += [signal.finding()] if signal else []
        return signal.match.rule.cause if signal else None
    return None


def _why_delegate_failed(case: Case, placement: Placement) -> Cause:
    events = case.timed.events
    errors = [error for error in events.all(Error) if error.code in ("library", "symbol", "delegate")]
    outcome = events.last(DelegateOutcome)
    signal = most_telling(case.heard())
    cause: Cause = "compile_failed"
    if unresolved := _unresolved_ops(case):
        cause = "unsupported_op"
        evidence = f"No delegate is applied to a graph with {', '.join(unresolved)}, a custom op that only XNNPACK has."
        placement.findings.append(Finding(cause, evidence, "Export the model with builtin ops only."))
    elif signal and signal.match.rule.cause:
        cause = signal.match.rule.cause
        placement.findings.append(signal.finding())
    elif outcome and outcome.status == _STATUS_DYNAMIC_TENSORS:
        cause = "dynamic_shape"
    elif errors and errors[0].code != "delegate":
        cause = "permission_denied" if "not accessible" in errors[0].message else "library_missing"
    if cause == "dynamic_shape":
        placement.findings += _name_dynamic_op(case)

    stage = "created" if outcome and outcome.outcome == "not_created" else "applied"
    detail = f" ({errors[0].message.rstrip('.')})" if errors else ""
    advice = None if signal else "Check that the delegate's libraries are whole and built for this phone."
    evidence = f"The delegate could not be {stage}{detail}, so the model ran on the CPU, as it would in most apps."
    placement.findings.append(Finding(cause, evidence, advice))
    return cause


def _unresolved_ops(case: Case) -> list[str]:
    return sorted({signal.match.fields["op"] for signal in case.heard("tflite.unresolved_custom_op")})


def _name_dynamic_op(case: Case) -> list[Finding]:
    tensors = {
        int(number) for signal in case.heard("tflite.dynamic_tensor") if (number := signal.match.fields.get("tensor"))
    }
    writers = [op for op in case.model.ops if tensors & set(op.outputs)]
    if len(writers) != 1:  # The message does not name the subgraph.
        return []
    return [Finding("dynamic_shape", f"That tensor is the output of op {writers[0].index}, {writers[0].type}.")]


def _lacks_nnapi_accelerator(case: Case) -> bool:
    phone, named = case.phone, case.route.nnapi_device
    if phone.api_level < FIRST_API_WITH_DEVICES:
        return any(signal.match.fields["count"] == "1" for signal in case.heard("nnapi.device_count", role="probe"))
    return phone.nnapi_devices is not None and (named not in phone.nnapi_drivers if named else not phone.nnapi_drivers)


def _no_nnapi_accelerator(case: Case) -> list[Finding]:
    phone, named = case.phone, case.route.nnapi_device
    instead = None if case.neuron_switched else use_another_delegate(case)
    if named:
        return [Finding("no_accelerator", f"{named} is a CPU, not an accelerator.", "Use plain --delegate nnapi.")]
    listed = ", ".join(device.name for device in phone.nnapi_devices or ()) or "its own"
    evidence = (
        f"Silent fallback. NNAPI has no accelerator on this phone, only the CPU ({listed}), and no error says so."
    )
    findings = [Finding("no_accelerator", evidence, instead and f"{instead.capitalize()}.")]
    findings += [signal.finding() for signal in case.heard("nnapi.driver_unreachable")[:1]]
    cpus = {device.name for device in phone.nnapi_devices or ()}
    if absent := sorted({service.name for service in phone.hal_services} - cpus):
        findings.append(
            Finding("no_accelerator", f"The phone declares {', '.join(absent)}, which NNAPI could not reach.")
        )
    return findings


def _own_reason(case: Case, placement: Placement, op: Op, lost_to_fp16_limit: bool) -> Reason | None:
    # With fp16 or sparse weights, one op that the driver refuses makes the NNAPI delegate give up all the others.
    gave_up = case.uses_nnapi and not placement.delegated and (case.model.fp16_weights or case.model.sparse_weights)
    if op.key in placement.accepted and case.heard("tflite.plan_restored") and not case.delegate_failed:
        return "compile_failed"  # When control flow had the delegate applied again.
    if op.key in placement.accepted:
        return "all_or_nothing" if gave_up else "partition_limit"
    if op.runtime_shape:
        return "dynamic_shape"
    if is_too_new(case, newest_driver(case), op):
        return "hal_version_mismatch"
    if case.uses_nnapi and op.nnapi_level is None:
        return "unsupported_op"
    if gave_up and case.model.sparse_weights and not placement.accepted:
        return "all_or_nothing"  # Here it does not even let on which op that was.
    return "unsupported_op" if placement.from_plan or lost_to_fp16_limit else None
