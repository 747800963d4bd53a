"""The public functions that run models, or look after phones."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from droidai.api.arguments import (
    DEFAULT_TIMEOUT_S,
    Several,
    Text,
    as_path,
    as_paths,
    as_texts,
    checked_share,
    checked_soc,
    checked_timeout,
    chosen_serials,
    spelled_options,
)
from droidai.api.phones import PROGRESS, open_rack
from droidai.delegates.requests import AUTO, parse_wishes
from droidai.judge.doctor import Accelerator, assess, doctor_exit_code
from droidai.records.errors import UsageError
from droidai.records.inventory import Cleaned, Device
from droidai.records.results import DEFAULT_MIN_ACCELERATED, Result, exit_code
from droidai.records.run_folder import RunFolder
from droidai.workflows import inventory
from droidai.workflows.doctor import accelerators_of, write_tiny_models
from droidai.workflows.rejudge import judge_folder
from droidai.workflows.run import Order, collect


@dataclass(frozen=True)
class Run:
    results: tuple[Result, ...]
    folder: Path
    exit_code: int


@dataclass(frozen=True)
class Checkup(Run):
    accelerators: tuple[Accelerator, ...]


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
    inputs: Text | None = None,
    out: Text | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    min_accelerated: float = DEFAULT_MIN_ACCELERATED,
) -> Run:
    """Run each model with each delegate on each phone, and judge the evidence.

    A fallback, a crash or a lost phone is a result. DroidaiError means that the run could not start.
    """
    models, virtual = as_paths(models), as_texts(virtual)
    wishes = parse_wishes(as_texts(delegates), spelled_options(options or {}))
    if not models:
        raise UsageError("bad_model", "No model was given.", "Give the path of a .tflite file.")
    order = Order(
        models=models,
        wishes=lambda phone, sdk: wishes,
        list_nnapi=any(request.family in ("nnapi", "neuron") for wish in wishes for request in wish.requests),
        serials=chosen_serials(devices, virtual),
        runtime=as_paths(runtime),
        sdk=as_paths(sdk),
        soc=checked_soc(soc),
        inputs=None if inputs is None else as_path(inputs),
        out=as_path(out) if out else None,
        timeout_s=checked_timeout(timeout),
        min_accelerated=checked_share(min_accelerated),
    )
    return report(collect(order, open_rack(virtual), PROGRESS.get()).path)


def report(folder: Text, *, min_accelerated: float | None = None) -> Run:
    """Judge a run folder again, with no adb, phone or model. The share defaults to the run's own."""
    opened = RunFolder.open(as_path(folder))
    share = opened.manifest.min_accelerated if min_accelerated is None else checked_share(min_accelerated)
    results = judge_folder(opened)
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
    virtual = as_texts(virtual)
    with tempfile.TemporaryDirectory(prefix="droidai-") as scratch:
        order = Order(
            models=write_tiny_models(Path(scratch)),
            wishes=accelerators_of,
            list_nnapi=True,
            serials=chosen_serials(devices, virtual),
            runtime=as_paths(runtime),
            sdk=as_paths(sdk),
            soc=checked_soc(soc),
            inputs=None,
            out=as_path(out) if out else None,
            timeout_s=checked_timeout(timeout),
            min_accelerated=DEFAULT_MIN_ACCELERATED,
        )
        judged = report(collect(order, open_rack(virtual), PROGRESS.get()).path)
    accelerators = assess(judged.results)
    return Checkup(judged.results, judged.folder, doctor_exit_code(accelerators), accelerators)


def devices(*, devices: str | Sequence[str] = (), virtual: Several = ()) -> list[Device]:
    """Describe the attached phones, those that are not ready included."""
    with open_rack(virtual) as rack:
        return inventory.list_devices(rack, as_texts(devices), PROGRESS.get())


def clean(*, devices: str | Sequence[str] = (), virtual: Several = ()) -> list[Cleaned]:
    """Remove droidai's files from the phones that no command is using."""
    virtual = as_texts(virtual)
    with open_rack(virtual) as rack:
        return inventory.clean(rack, chosen_serials(devices, virtual))
