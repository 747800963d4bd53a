"""The public Python API, which the command line also uses. docs/python-api.md describes it."""

import contextlib
import math
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from droidai.delegates.requests import AUTO, parse_wishes
from droidai.device.adb import AdbServer, address_from_environment
from droidai.judge.doctor import Accelerator, assess, doctor_exit_code
from droidai.records.errors import DroidaiError, UsageError
from droidai.records.inventory import Cleaned, Device
from droidai.records.progress import Progress
from droidai.records.results import DEFAULT_MIN_ACCELERATED, Result, exit_code
from droidai.records.run_folder import RunFolder
from droidai.workflows import inventory
from droidai.workflows.doctor import accelerators_of, write_tiny_models
from droidai.workflows.rack import Rack
from droidai.workflows.rejudge import judge_folder
from droidai.workflows.run import Order, collect

__all__ = ["Checkup", "Device", "DroidaiError", "Result", "Run", "clean", "devices", "doctor", "report", "run"]

DEFAULT_TIMEOUT_S = 180.0
# A context variable, so that how the command line shows progress stays out of the public signatures.
PROGRESS: ContextVar[Progress] = ContextVar("progress", default=Progress())  # noqa: B039

_Text = str | os.PathLike[str]
_Several = _Text | Iterable[_Text]


@dataclass(frozen=True)
class Run:
    results: tuple[Result, ...]
    folder: Path
    exit_code: int


@dataclass(frozen=True)
class Checkup(Run):
    accelerators: tuple[Accelerator, ...]


def run(
    models: _Several,
    *,
    delegates: str | Sequence[str] = AUTO,
    options: Mapping[str, str | int | bool] | None = None,
    devices: str | Sequence[str] = (),
    virtual: _Several = (),
    runtime: _Several = (),
    sdk: _Several = (),
    soc: str | None = None,
    inputs: _Text | None = None,
    out: _Text | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    min_accelerated: float = DEFAULT_MIN_ACCELERATED,
) -> Run:
    """Run each model with each delegate on each phone, and judge the evidence.

    A fallback, a crash or a lost phone is a result. DroidaiError means that the run could not start.
    """
    models, virtual = _paths(models), _texts(virtual)
    wishes = parse_wishes(_texts(delegates), _spelled(options or {}))
    if not models:
        raise UsageError("bad_model", "No model was given.", "Give the path of a .tflite file.")
    order = Order(
        models=models,
        wishes=lambda phone, sdk: wishes,
        list_nnapi=any(request.family in ("nnapi", "neuron") for wish in wishes for request in wish.requests),
        serials=_serials(devices, virtual),
        runtime=_paths(runtime),
        sdk=_paths(sdk),
        soc=_checked_soc(soc),
        inputs=None if inputs is None else _path(inputs),
        out=_path(out) if out else None,
        timeout_s=_checked_timeout(timeout),
        min_accelerated=_checked_share(min_accelerated),
    )
    return report(collect(order, _open_rack(virtual), PROGRESS.get()).path)


def report(folder: _Text, *, min_accelerated: float | None = None) -> Run:
    """Judge a run folder again, with no adb, phone or model. The share defaults to the run's own."""
    opened = RunFolder.open(_path(folder))
    share = opened.manifest.min_accelerated if min_accelerated is None else _checked_share(min_accelerated)
    results = judge_folder(opened)
    return Run(results, opened.path, exit_code(results, share))


def doctor(
    *,
    devices: str | Sequence[str] = (),
    virtual: _Several = (),
    runtime: _Several = (),
    sdk: _Several = (),
    soc: str | None = None,
    out: _Text | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
) -> Checkup:
    """Run a tiny float32 and a tiny int8 model on each accelerator of each phone."""
    virtual = _texts(virtual)
    with tempfile.TemporaryDirectory(prefix="droidai-") as scratch:
        order = Order(
            models=write_tiny_models(Path(scratch)),
            wishes=accelerators_of,
            list_nnapi=True,
            serials=_serials(devices, virtual),
            runtime=_paths(runtime),
            sdk=_paths(sdk),
            soc=_checked_soc(soc),
            inputs=None,
            out=_path(out) if out else None,
            timeout_s=_checked_timeout(timeout),
            min_accelerated=DEFAULT_MIN_ACCELERATED,
        )
        judged = report(collect(order, _open_rack(virtual), PROGRESS.get()).path)
    accelerators = assess(judged.results)
    return Checkup(judged.results, judged.folder, doctor_exit_code(accelerators), accelerators)


def devices(*, devices: str | Sequence[str] = (), virtual: _Several = ()) -> list[Device]:
    """Describe the attached phones, those that are not ready included."""
    with _open_rack(virtual) as rack:
        return inventory.list_devices(rack, _texts(devices), PROGRESS.get())


def clean(*, devices: str | Sequence[str] = (), virtual: _Several = ()) -> list[Cleaned]:
    """Remove droidai's files from the phones that no command is using."""
    virtual = _texts(virtual)
    with _open_rack(virtual) as rack:
        return inventory.clean(rack, _serials(devices, virtual))


@contextlib.contextmanager
def _open_rack(virtual: _Several) -> Iterator[Rack]:
    profiles = _texts(virtual)
    if not profiles:
        yield Rack(AdbServer(address_from_environment()))
        return
    from droidai.virtual.rack import virtual_rack

    with virtual_rack(profiles) as rack:
        yield rack


def _texts(given: _Several) -> list[str]:
    """Reads its argument once, since it may be a generator."""
    several = isinstance(given, Iterable) and not isinstance(given, str | os.PathLike)
    return [_text(each) for each in (given if several else [given])]  # type: ignore[union-attr]


def _text(given: object) -> str:
    if not isinstance(given, str | os.PathLike):
        raise UsageError("bad_usage", f"A name or path cannot be a {type(given).__name__}.", "Give a string or a Path.")
    return str(os.fspath(given))


def _path(given: _Text) -> Path:
    return Path(os.path.expanduser(_text(given)))  # noqa: PTH111 - Path's own raises for an unknown user.


def _paths(given: _Several) -> list[Path]:
    return [_path(text) for text in _texts(given)]


def _spelled(options: Mapping[str, str | int | bool]) -> dict[str, str]:
    if not isinstance(options, Mapping):
        raise UsageError("bad_option", "The options are not a mapping.", 'Write them as {"fp16": True}.')
    return {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in options.items()}


def _serials(given: str | Sequence[str], virtual: _Several) -> list[str]:
    from_adb = "" if _texts(virtual) else os.environ.get("ANDROID_SERIAL", "")
    return _texts(given) or ([from_adb] if from_adb else [])


def _checked_soc(soc: str | None) -> str | None:
    if soc is not None and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_ /-]{1,39}", soc):
        raise UsageError("bad_usage", f"{soc!r} is not the name of a SoC.", "Write it like SM8650 or MT6989.")
    return soc


def _checked_timeout(seconds: float) -> float:
    if not (isinstance(seconds, int | float) and math.isfinite(seconds) and seconds > 0):
        raise UsageError("bad_usage", f"The timeout cannot be {seconds}.", "Give a number of seconds above 0.")
    return float(seconds)


def _checked_share(share: float) -> float:
    if not 0 <= share <= 1:
        raise UsageError("bad_usage", f"The least accelerated share cannot be {share:g}.", "Give a number from 0 to 1.")
    return float(share)
