"""How a command shares phones and their hosts with other commands."""

import os
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from droidai.records.errors import UsageError

Seconds = Annotated[float, Meta(ge=0, le=604_800)]


class Limits(Struct, frozen=True, kw_only=True):
    lease_seconds: Annotated[int, Meta(ge=1, le=86_400)] = 60
    wait_seconds: Seconds = 1800.0  # For a phone or a turn to push that another command holds.
    pushes_per_host: Annotated[int, Meta(ge=1, le=1000)] = 4
    phone_cache_mb: Annotated[int, Meta(ge=0, le=1_000_000)] = 4096


def limits_from_environment() -> Limits:
    limits = {}
    for field in msgspec.structs.fields(Limits):
        variable = f"DROIDAI_{field.name.upper()}"
        if text := os.environ.get(variable):
            try:
                limits[field.name] = msgspec.convert(text, field.type, strict=False)
            except msgspec.ValidationError:
                message = f"{variable} cannot be {text!r}."
                raise UsageError("bad_usage", message, f"Give a number like {field.default}, or unset it.") from None
    return Limits(**limits)
