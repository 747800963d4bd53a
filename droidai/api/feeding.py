"""Checks what callers say about inputs and outputs."""

import operator
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from droidai.api.arguments import Several, Text, as_path, as_paths
from droidai.records.accuracy import Tolerance
from droidai.records.errors import UsageError, suggest

Inputs = Several | Mapping[str, Text]
Shapes = Sequence[int] | Mapping[str, Sequence[int]]


def input_files(given: Inputs | None) -> list[Path] | dict[str, Path]:
    if isinstance(given, Mapping):
        return {str(name): as_path(path) for name, path in given.items()}
    return [] if given is None else as_paths(given)


def checked_shapes(given: Shapes | None) -> dict[str, tuple[int, ...]]:
    named = given if isinstance(given, Mapping) else {"": given} if given else {}
    try:
        return {name: tuple(map(operator.index, shape)) for name, shape in named.items()}
    except TypeError:
        raise UsageError("bad_shape", f"{given!r} is no shape.", 'Write it like {"tokens": [1, 128]}.') from None


def checked_tolerance(given: Mapping[str, float] | None) -> Tolerance:
    if not isinstance(given, Mapping | None):
        raise UsageError("bad_tolerance", "The tolerance is not a mapping.", 'Write it like {"cosine": 0.999}.')
    for key in given or ():
        if key not in Tolerance.__struct_fields__:
            fix = suggest(str(key), Tolerance.__struct_fields__)
            raise UsageError("bad_tolerance", f"There is no tolerance {key!r}.", fix)
    try:
        return msgspec.convert(given or {}, Tolerance, strict=False)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace("`float | null`", "a number")
        raise UsageError("bad_tolerance", f"The tolerance is wrong: {problem}.", "Give a number in range.") from None
