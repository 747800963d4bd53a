"""The public functions that run models, or look after phones."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from droidai.api.arguments import (
    DEFAULT_SWEEP_TIMEOUT_S,
    DEFAULT_TIMEOUT_S,
    Several,
    Text,
    as_path,
    as_paths,
    as_texts,
    checked_processes,
    checked_seconds,
    checked_share,
    checked_soc,
    checked_timeout,
    chosen_serials,
    spelled_options,
)
from droidai.api.feeding import Inputs, Shapes, checked_shapes, checked_tolerance, input_files
from droidai.api.phones import PROGRESS, open_rack
from droidai.delegates.requests import AUTO, parse_wishes
from droidai.judge.doctor import Accelerator, assess, doctor_exit_code
from droidai.judge.sweep import Cell, cells_of, sweep_exit_code
from droidai.records.errors import UsageError
from droidai.records.files import printable
from droidai.records.inventory import Cleaned, Device
from droidai.records.results import DEFAULT_MIN_ACCELERATED, Result, exit_code
from droidai.records.run_folder import RunFolder
from droidai.workflows import inventory
from droidai.workflows.doctor import accelerators_of, tiny_payloads
from droidai.workflows.feed import Feed, prepare
from droidai.workflows.rejudge import judge_folder
from droidai.workflows.run import Order, Setup, collect
from droidai.workflows.sweep import Sweeper
from droidai.workflows.sweep_plan import chosen_ops, one_op_payloads, sweep_wishes
from droidai.workflows.task import DEFAULT_COOL_DOWN_S, DEFAULT_PROCESSES, Method


@dataclass(frozen=True)
class Run:
    results: tuple[Result, ...]
    folder: Path
    exit_code: int


@dataclass(frozen=True)
class Checkup(Run):
    accelerators: tuple[Accelerator, ...]


@dataclass(frozen=True)
class Sweep(Run):
    cells: tuple[Cell, ...]


def run(
    models: Several,
    *,
    delegates: str | Sequence[str] = AUTO,
    options: Mapping[str, str | int | bool] | None = None,
    devices: str | Sequence[str] = (),
    virtual: Several = (),
    runtime: Several = (),
    sdk: Several = (),
    soc: str | None = None,
    inputs: Inputs | None = None,
    shapes: Shapes | None = None,
    signatures: str | Sequence[str] = (),
    reference: Text | None = None,
    tolerance: Mapping[str, float] | None = None,
    bisect: bool = False,
    processes: int = DEFAULT_PROCESSES,
    cool_down: float = DEFAULT_COOL_DOWN_S,
    big_cores: bool = False,
    sustained: float = 0,
    out: Text | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    min_accelerated: float = DEFAULT_MIN_ACCELERATED,
) -> Run:
    """Run each model with each delegate on each phone, and judge the evidence.

    A fallback, a crash or a lost phone is a result. DroidaiError means that the run could not start.
    """
    paths, virtual = list(dict.fromkeys(as_paths(models))), as_texts(virtual)
    wishes = parse_wishes(as_texts(delegates), spelled_options(options or {}))
    if not paths:
        raise UsageError("bad_model", "No model was given.", "Give the path of a .tflite file.")
    feed = Feed(
        inputs=input_files(inputs),
        shapes=checked_shapes(shapes),
        signatures=as_texts(signatures),
        original=None if reference is None else as_path(reference),
        tolerance=checked_tolerance(tolerance),
    )
    method = Method(
        processes=checked_processes(processes),
        cool_down_s=checked_seconds("--cool-down", cool_down),
        big_cores=big_cores,
        sustained_s=checked_seconds("--sustained", sustained),
        bisect=bisect,
    )
    if not processes and (big_cores or sustained):
        message = "--big-cores and --sustained are part of the timing, which --processes 0 leaves out."
        raise UsageError("bad_usage", message, "Give --processes 1 or more.")
    uses = Counter(path.name for path in paths)
    names = {path: printable(str(path)) for path in paths if uses[path.name] > 1}
    order = Order(
        payloads=lambda host: [payload for path in paths for payload in prepare(path, feed, host, names.get(path))],
        wishes=lambda phone, sdk: wishes,
        list_nnapi=any(request.family in ("nnapi", "neuron") for wish in wishes for request in wish.requests),
        method=method,
        min_accelerated=checked_share(min_accelerated),
    )
    return _carry_out(order, devices, virtual, runtime, sdk, soc, out, timeout)


def report(folder: Text, *, min_accelerated: float | None = None, tolerance: Mapping[str, float] | None = None) -> Run:
    """Judge a run folder again, with no adb, phone or model. The share and tolerance default to the run's own."""
    opened = RunFolder.open(as_path(folder))
    share = opened.manifest.min_accelerated if min_accelerated is None else checked_share(min_accelerated)
    results = judge_folder(opened, checked_tolerance(tolerance) if tolerance else None)
    if opened.manifest.command == "ops":
        cells = cells_of(results)
        return Sweep(results, opened.path, sweep_exit_code(cells), cells)
    return Run(results, opened.path, exit_code(results, share))


def doctor(
    *,
    devices: str | Sequence[str] = (),
    virtual: Several = (),
    runtime: Several = (),
    sdk: Several = (),
    soc: str | None = None,
    out: Text | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
) -> Checkup:
    """Run a tiny float32 and a tiny int8 model on each accelerator of each phone."""
    order = Order(payloads=tiny_payloads, wishes=accelerators_of)
    judged = _carry_out(order, devices, as_texts(virtual), runtime, sdk, soc, out, timeout)
    accelerators = assess(judged.results)
    return Checkup(judged.results, judged.folder, doctor_exit_code(accelerators), accelerators)


def ops(
    *,
    ops: str | Sequence[str] = (),
    delegates: str | Sequence[str] = (),
    options: Mapping[str, str | int | bool] | None = None,
    devices: str | Sequence[str] = (),
    virtual: Several = (),
    runtime: Several = (),
    sdk: Several = (),
    soc: str | None = None,
    out: Text | None = None,
    timeout: float = DEFAULT_SWEEP_TIMEOUT_S,
) -> Sweep:
    """Measure which ops each accelerator of each phone takes, refuses, gets wrong or crashes on."""
    order = Order(
        payloads=partial(one_op_payloads, chosen_ops(as_texts(ops))),
        wishes=sweep_wishes(as_texts(delegates), spelled_options(options or {})),
        command="ops",
        worker=Sweeper,
    )
    sweep = _carry_out(order, devices, as_texts(virtual), runtime, sdk, soc, out, timeout)
    assert isinstance(sweep, Sweep)
    return sweep


def _carry_out(
    order: Order,
    devices: str | Sequence[str],
    virtual: Sequence[str],
    runtime: Several,
    sdk: Several,
    soc: str | None,
    out: Text | None,
    timeout: float,
) -> Run:
    setup = Setup(
        serials=chosen_serials(devices, virtual),
        runtime=as_paths(runtime),
        sdk=as_paths(sdk),
        soc=checked_soc(soc),
        out=as_path(out) if out else None,
        timeout_s=checked_timeout(timeout),
    )
    return report(collect(order, setup, open_rack(virtual), PROGRESS.get()).path)


def devices(*, devices: str | Sequence[str] = (), virtual: Several = ()) -> list[Device]:
    """Describe the attached phones, those that are not ready included."""
    with open_rack(virtual) as rack:
        return inventory.list_devices(rack, as_texts(devices), PROGRESS.get())


def clean(*, devices: str | Sequence[str] = (), virtual: Several = ()) -> list[Cleaned]:
    """Remove droidai's files from the phones that no command is using."""
    virtual = as_texts(virtual)
    with open_rack(virtual) as rack:
        return inventory.clean(rack, chosen_serials(devices, virtual))
