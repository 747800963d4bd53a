"""A virtual phone's profile. docs/virtual-phones.md describes the format."""

import codecs
import itertools
import re
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from droidai.model.schema import OP_CODES
from droidai.records.errors import UsageError, os_reason, suggest

FORMAT = 1
BUILT_IN = ("snapdragon", "no-nnapi", "dimensity", "old-hal", "int8-dsp", "crashing", "retail")
_FAULTS = ("compile_fails", "execution_fails", "crash", "hang", "zeros", "nan", "wrong_op:OP")
_NNAPI_FAULTS = (*_FAULTS, "driver_dies", "query_fails", "unreachable")
_DELEGATE_FAULTS = (*_FAULTS, "breaks_probe")

_Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_. /-]{0,63}\Z")]
_DriverName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}\Z")]
_Milliseconds = Annotated[int, Meta(ge=0, le=3_600_000)]
_Status = Annotated[int, Meta(ge=0, le=6)]
_Percent = Annotated[int, Meta(ge=0, le=100)]
_READINGS = Meta(min_length=1, max_length=100)


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Accelerator(_Table, frozen=True, kw_only=True):
    refuse_ops: tuple[str, ...] = ()
    crash_ops: tuple[str, ...] = ()
    int8_only: bool = False
    fault: str = ""
    healthy_processes: Annotated[int, Meta(ge=0, le=1_000_000)] = 0
    delay_ms: _Milliseconds = 0
    compile_ms: _Milliseconds = 0

    @property
    def op_lists(self) -> dict[str, tuple[str, ...]]:
        wrong_ops = tuple(self.fault.split(":", 1)[1:])
        return {"refuse_ops": self.refuse_ops, "crash_ops": self.crash_ops, "wrong_ops": wrong_ops}


class Nnapi(Accelerator, frozen=True, kw_only=True):
    driver: _DriverName
    feature_level: Literal[27, 28, 29, 30, 31, 1000006, 1000007, 1000008]
    idle_drivers: Annotated[tuple[_DriverName, ...], Meta(max_length=5)] = ()
    slower_than_cpu: bool = False
    accept_all: bool = False


class Qnn(Accelerator, frozen=True, kw_only=True):
    hexagon: Literal[66, 68, 69, 73, 75, 79, 81]


class Neuron(Accelerator, frozen=True, kw_only=True):
    adapter: bool = True
    delegate: bool = True


class Armnn(Accelerator, frozen=True, kw_only=True):
    gpu: bool = True


class Gpu(Accelerator, frozen=True, kw_only=True):
    opencl: bool = True


class Handset(_Table, frozen=True, kw_only=True):
    state: Literal["device", "unauthorized", "offline"] = "device"
    platform: _Name | None = None
    names_soc: bool = True
    logcat: bool = True
    thermal: bool = True
    temperature_c: Annotated[float, Meta(ge=-30, le=140)] = 34.0
    thermal_status: _Status | Annotated[tuple[_Status, ...], _READINGS] = 0
    battery_percent: _Percent | Annotated[tuple[_Percent, ...], _READINGS] = 90
    screen_on: bool = False
    page_size: Literal[4096, 16384] = 4096
    free_kb: Annotated[int, Meta(ge=0)] | None = None
    unplug_on: str | None = None


class Profile(_Table, frozen=True, kw_only=True):
    format: int = FORMAT
    soc: _Name
    api_level: Annotated[int, Meta(ge=21, le=99)] = 34
    phone: Handset = Handset()
    nnapi: Nnapi | None = None
    qnn: Qnn | None = None
    neuron: Neuron | None = None
    armnn: Armnn | None = None
    gpu: Gpu | None = None

    @property
    def accelerators(self) -> dict[str, Accelerator]:
        tables = {"nnapi": self.nnapi, "qnn": self.qnn, "neuron": self.neuron, "armnn": self.armnn, "gpu": self.gpu}
        return {name: table for name, table in tables.items() if table is not None}


def load_profile(name_or_path: str) -> Profile:
    if name_or_path in BUILT_IN:
        content = (files("droidai.virtual") / "profiles" / f"{name_or_path}.toml").read_bytes()
    else:
        content = _read(Path(name_or_path))
    try:
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # As PowerShell saves text.
        document = tomllib.loads(content.decode("utf-16" if wide else "utf-8-sig"))
    except UnicodeDecodeError:
        raise _bad(name_or_path, "it is not UTF-8 text", "Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise _bad(name_or_path, f"it is not valid TOML: {error}", "Correct that line.") from None
    if isinstance(document.get("format"), int) and document["format"] != FORMAT:
        raise _bad(name_or_path, f"it has format {document['format']}, not {FORMAT}", "Upgrade droidai.")
    _check_keys(name_or_path, document, Profile)
    try:
        profile = msgspec.convert(document, Profile)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace("Object missing", "it lacks the")
        raise _bad(name_or_path, problem, "docs/virtual-phones.md lists the keys and their values.") from None
    for table, accelerator in profile.accelerators.items():
        _check_names(name_or_path, table, accelerator)
    return profile


def _read(path: Path) -> bytes:
    if not path.is_file():
        fix = f"{suggest(str(path), BUILT_IN)} Or give the path of a TOML file."
        raise UsageError("bad_profile", f"There is no virtual phone profile {str(path)!r}.", fix)
    try:
        return path.read_bytes()
    except OSError as error:
        raise _bad(str(path), os_reason(error), "Check the file.") from None


def _check_keys(source: str, document: dict[str, Any], kind: type[_Table], prefix: str = "") -> None:
    fields = {field.name: field.type for field in msgspec.structs.fields(kind)}
    for key, value in document.items():
        if key not in fields:
            raise _bad(source, f"there is no key {prefix}{key}", suggest(key, fields))
        table = next(iter(get_args(fields[key])), fields[key])
        if isinstance(value, dict) and isinstance(table, type) and issubclass(table, _Table):
            _check_keys(source, value, table, f"{key}.")


def _check_names(source: str, table: str, accelerator: Accelerator) -> None:
    faults = _NNAPI_FAULTS if table == "nnapi" else _DELEGATE_FAULTS
    if accelerator.fault and re.sub(r":.*", ":OP", accelerator.fault) not in faults:
        raise _bad(source, f"{table}.fault cannot be {accelerator.fault!r}", suggest(accelerator.fault, faults))
    for op in itertools.chain(*accelerator.op_lists.values()):
        if op not in OP_CODES:
            raise _bad(source, f"{table} names {op!r}, which is no TFLite op", suggest(op, OP_CODES))


def _bad(source: str, problem: str, fix: str) -> UsageError:
    return UsageError("bad_profile", f"The profile {source} cannot be used: {problem}.", fix)
