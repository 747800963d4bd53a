"""The JSON that `run`, `report`, `demo`, `ci` and `merge` print. docs/results.schema.json is generated from it."""

from msgspec import Struct

from droidai.records.results import Change, Result


class Results(Struct, frozen=True, kw_only=True):
    """What droidai found. Later releases may add keys, and values of enumerations."""

    schema: int
    results: tuple[Result, ...]
    changes: tuple[Change, ...] = ()
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
