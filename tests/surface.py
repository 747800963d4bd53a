"""Lists what a program may rely on, one fact to a line. With a release installed, `python tests/surface.py` pins it."""

import dataclasses
import inspect
import json
import subprocess
import sys
import tempfile
import typing
from pathlib import Path

import click

import droidai
from droidai.cli import _droidai

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
WITHOUT_PHONES = {
    "report": ["report", FIXTURES / "measured"],
    "report of a suite": ["report", FIXTURES / "suite"],
    "report of a repair": ["report", FIXTURES / "fix"],
    "report of a tuning": ["report", FIXTURES / "tune"],
    "report of a dataset": ["report", FIXTURES / "dataset"],
    "trend": ["trend", FIXTURES / "demo", FIXTURES / "measured", FIXTURES / "suite"],
    "diff": ["diff", FIXTURES / "demo", FIXTURES / "suite"],
    "diagnose": ["diagnose", FIXTURES / "watch"],
    "inspect": ["inspect", FIXTURES / "measured/jobs/0002/repro/model.tflite"],
    "an error": ["report", "nowhere"],
}
WITH_PHONES = {
    "devices": ["devices"],
    "clean": ["clean"],
    "doctor": ["doctor"],
    "ops": ["ops", "--op=ADD", "--delegate=nnapi"],
    "run": ["run", FIXTURES / "measured/jobs/0002/repro/model.tflite", "--delegate=nnapi", "--processes=0"],
}


def command_line():
    context = click.Context(_droidai)
    for name in _droidai.list_commands(context):
        parameters = _droidai.get_command(context, name).params
        yield f"droidai {name} requires {[each.nargs for each in parameters if each.required]}"
        for each in (each for each in parameters if isinstance(each, click.Option)):
            kind = "flag" if each.is_flag else f"{each.type.name}{'s' if each.multiple else ''}"
            default = each.default if isinstance(each.default, str | int | float | list) else None
            yield from (
                f"droidai {name} {flag}: {kind} = {default or None}" for flag in each.opts + each.secondary_opts
            )


def exports():
    return (f"droidai.{fact}" for fact in _exports())


def _exports():
    for name in droidai.__all__:
        exported = getattr(droidai, name)
        if inspect.isclass(exported):
            yield from (f"{name} is a {base.__name__}" for base in exported.__mro__[1:] if base.__name__ in _KNOWN)
            yield from _fields(name, exported)
        if inspect.isfunction(exported) or dataclasses.is_dataclass(exported):
            parameters = inspect.signature(exported).parameters.values()
            yield f"{name}() requires {[each.name for each in parameters if each.default is each.empty]}"
            for position, each in enumerate(parameters):
                place = "keyword" if each.kind is each.KEYWORD_ONLY else f"argument {position}"
                yield f"{name}() {place} {each.name}{'' if each.default is each.empty else f' = {each.default!r}'}"
        if inspect.isfunction(exported):
            returned = typing.get_type_hints(exported)["return"]
            yield from _fields(f"{name}()", returned)


def documents(commands, *flags):
    for name, arguments in commands.items():
        with tempfile.TemporaryDirectory() as scratch:
            command = [sys.executable, "-m", "droidai", *arguments, *flags, "--json"]
            done = subprocess.run(command, capture_output=True, cwd=scratch, timeout=120, check=False)
        yield f"{name} exits {done.returncode}"
        yield from set(_keys(f"JSON of {name}: ", json.loads(done.stdout)))


_KNOWN = {*droidai.__all__, "Exception"}


def _fields(path, kind):
    if typing.get_origin(kind) is typing.Literal:
        yield from (f"{path} may be {value}" for value in typing.get_args(kind))
    elif typing.get_args(kind):
        for each in typing.get_args(kind):
            yield from _fields(path, each)
    elif getattr(kind, "__name__", None) in droidai.__all__ and kind.__name__ != path:
        yield f"{path} is a {kind.__name__}"
    elif dataclasses.is_dataclass(kind) or hasattr(kind, "__struct_fields__"):
        properties = (name for name, member in inspect.getmembers(kind) if isinstance(member, property))
        yield from (f"{path}.{name}" for name in properties)
        for name, hint in typing.get_type_hints(kind).items():
            yield f"{path}.{name}"
            yield from _fields(f"{path}.{name}", hint)


def _keys(path, value):
    if isinstance(value, list):
        for each in value:
            yield from _keys(path, each)
    elif isinstance(value, dict) and not path.endswith((".options", ".drivers")):
        for key, each in value.items():
            yield f"{path}.{key}"
            yield from _keys(f"{path}.{key}", each)


if __name__ == "__main__":
    facts = [*command_line(), *exports(), *documents(WITHOUT_PHONES), *documents(WITH_PHONES, "--virtual=snapdragon")]
    print("\n".join(sorted(set(facts))))
