"""Flags whose values are written as KEY=VALUE."""

import os
import re
from collections.abc import Sequence

from droidai.records.errors import UsageError


def split_pairs(texts: Sequence[str], noun: str, example: str) -> dict[str, str]:
    for text in texts:
        if "=" not in text:
            raise UsageError(
                f"bad_{noun}", f"The {noun} {text!r} has no value.", f"Write it as KEY=VALUE, like {example}."
            )
    return dict(text.split("=", 1) for text in texts)


def split_options(texts: Sequence[str]) -> dict[str, str]:
    return split_pairs(texts, "option", "fp16=true")


def split_tolerance(texts: Sequence[str]) -> dict[str, float]:
    limits = {}
    for key, value in split_pairs(texts, "tolerance", "cosine=0.999").items():
        try:
            limits[key] = float(value)
        except ValueError:
            raise UsageError("bad_tolerance", f"The tolerance {key} cannot be {value!r}.", "Give a number.") from None
    return limits


def split_inputs(texts: Sequence[str]) -> Sequence[str] | dict[str, str]:
    """A file that exists is never taken for NAME=FILE."""
    named = dict(text.split("=", 1) for text in texts if "=" in text and not os.path.exists(text))  # noqa: PTH110
    if named and len(named) != len(texts):
        message = "--inputs names some inputs and not others, or one twice."
        raise UsageError("bad_inputs", message, "Write each once as NAME=FILE, or give the files in the model's order.")
    return named or texts


def split_shapes(texts: Sequence[str]) -> dict[str, list[int]]:
    shapes = {}
    for text in texts:
        name, _, sizes = text.rpartition("=")
        if not re.fullmatch(r"\[? *[0-9]{1,9}( *[,x] *[0-9]{1,9})* *\]?", sizes):
            raise UsageError("bad_shape", f"{sizes!r} is no shape.", "Write it like --shape tokens=1,128.")
        shapes[name] = [int(size) for size in re.findall("[0-9]+", sizes)]
    return shapes
