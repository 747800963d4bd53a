"""The known messages, from the TOML files in rules/. Adding a vendor's message is one entry there."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import msgspec
from msgspec import Struct

from droidai.logs.lines import Line
from droidai.records.results import Cause


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    pattern: str
    meaning: str
    source: str
    example: str
    cause: Cause | None = None
    advice: str | None = None
    symptom: bool = False  # It follows many kinds of failure, so any more specific line outranks it.
    any_process: bool = False  # A driver or the system writes it, under a pid of its own.


@dataclass(frozen=True)
class Match:
    name: str
    rule: Rule
    line: Line
    fields: dict[str, str]


@cache
def rules() -> dict[str, Rule]:
    catalogue: dict[str, Rule] = {}
    for file in sorted((files("droidai.logs") / "rules").iterdir(), key=lambda file: file.name):
        family = file.name.removesuffix(".toml")
        entries = msgspec.toml.decode(file.read_bytes(), type=dict[str, Rule])
        catalogue |= {f"{family}.{name}": rule for name, rule in entries.items()}
    return catalogue


@cache
def _patterns() -> list[tuple[str, Rule, re.Pattern[str]]]:
    return [(name, rule, re.compile(rule.pattern)) for name, rule in rules().items()]


def match_lines(lines: Iterable[Line]) -> Iterator[Match]:
    for line in lines:
        for name, rule, pattern in _patterns():
            if found := pattern.search(line.text):
                yield Match(name, rule, line, {key: value for key, value in found.groupdict().items() if value})
