"""The known messages: those in rules/, and in the rules.toml of each back end and engine."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from droidai.logs.layouts import Line
from droidai.parts import having
from droidai.records.results import CPU, Cause, Finding

_RULES = Path(__file__).with_name("rules")
_LONGEST_QUOTE = 400
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

# docs/logs.md explains each.
Effect = Literal[
    "appears",
    "begins",
    "requests",
    "claims",
    "places",
    "takes_all",
    "takes_some",
    "takes_none",
    "falls_back",
    "refuses",
    "undoes",
    "stops",
    "crashes",
    "runs",
]
SHAPING = frozenset({"begins", "requests", "claims", "places", "takes_all"})  # They say what a load is made of.
NOT_ACCELERATORS = (CPU, "flex")
NO_VENDOR = ("external", "npu")
_VAGUE_CAUSES = ("compile_failed", "library_missing")
_PRECISE_CAUSES = ("out_of_memory", "unsupported_soc", "sdk_version_mismatch")


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    pattern: str
    meaning: str
    source: str
    example: str
    effect: Effect | None = None
    cause: Cause | None = None
    advice: str | None = None
    run_advice: str | None = None  # In its place where droidai staged the files, and there is no app.
    backend: str | None = None
    engine: str | None = None
    tag: str | None = None  # Others use the same words, so a line that has a tag must have this in it.
    reason_above: bool = False  # Its writer's previous line, which may be any text, says why.
    symptom: bool = False  # It follows many kinds of failure, so any more specific line outranks it.
    hint: bool = False  # It is often harmless, so it explains only what nothing else does.
    any_process: bool = False  # A driver or the system may write it, under a pid of its own.
    generic: bool = False  # It is about a model only in a process that has loaded one.
    unasked: bool = False  # It is printed even when nobody asked for its back end.
    detour: bool = False  # Its cause is told even if the load was accelerated.
    uncapped: bool = False  # Every copy is kept, however many a load has.
    root: bool = False  # What follows it is misleading, so no later line outranks it.
    note: bool = False  # It is quoted with its advice, whatever the verdict.
    midway: bool = False  # It may follow a claim of its own load.
    start_up: bool = False  # It is printed once for a process, before any model is opened.


class About(Struct, frozen=True, forbid_unknown_fields=True):
    """The [about] table of a back end's rules."""

    names: tuple[str, ...] = ()  # That its delegates and libraries go by, in lower case. The default is the folder's.
    vague_names: bool = False  # They name a kind of hardware, so a vendor's name outranks them.
    capture: str = ""  # How to make it log enough.
    has_drivers: bool = False  # They are services, with pids of their own.
    counted: bool = False  # The number of its lines matters, so those that logd folded away are added back.
    cpu_devices: tuple[str, ...] = ()  # Its own names for the CPU.
    engine: str | None = None  # The only one that uses it.


class EngineFacts(Struct, frozen=True, forbid_unknown_fields=True):
    """The [engine] table of an engine's rules."""

    name: str
    wraps: str | None = None  # The engine whose lines its loads have too.
    libraries: tuple[str, ...] = ()  # How their names start, in lower case and without "lib".
    unit: str = "ops"  # What its claims count.
    capture: str = ""  # How to make it log where a model ran.
    explain: str = ""  # How to learn why ops stayed on the CPU, or why it failed.


_NOTHING_KNOWN = About()


class Match(Struct, frozen=True, gc=False):
    name: str
    rule: Rule
    line: Line
    fields: dict[str, str]
    line_above: Line | None = None  # For a rule with `reason_above`.

    @property
    def backend(self) -> str | None:
        if named := self.fields.get("delegate"):
            # In an engine's own message, any name is a delegate's. Elsewhere it may be that engine's library.
            return _backend_named(named.rpartition("/")[2]) or ("external" if self.rule.engine else None)
        return self.rule.backend or (self.family if self.family in abouts() else None)

    @property
    def engine(self) -> str | None:
        if self.rule.engine or "delegate" not in self.fields:
            return self.rule.engine
        return _engine_named(self.fields["delegate"])

    @property
    def family(self) -> str:
        """The name of its rule's file or folder."""
        return self.name.partition(".")[0]

    def in_a_run(self, file: str) -> "Match":
        rule = replace(self.rule, advice=self.rule.run_advice) if self.rule.run_advice else self.rule
        return replace(self, rule=rule, line=replace(self.line, file=file))

    def number(self, field: str) -> int | None:
        return int(self.fields[field][:18]) if field in self.fields else None

    def finding(self) -> Finding:
        rule, line, versions = self.rule, self.line, map(self.fields.get, ("found", "required"))
        quote = line.text[:_LONGEST_QUOTE]
        return Finding(rule.cause, quote, rule.advice, rule.meaning, line.file, line.number, *versions)


@lru_cache(256)
def _backend_named(name: str) -> str | None:
    """Tell the back end by whole words in the name of a delegate, an execution provider or a library."""
    words = [word.lower().removeprefix("lib").removesuffix("delegate") for word in _WORD.findall(name)]
    phrases = {"".join(words[start : start + count]) for start in range(len(words)) for count in (1, 2, 3)}
    fitting = [name for name, its in abouts().items() if phrases.intersection(its.names or [name.replace("_", "")])]
    unknown = "flex" if "flex" in phrases else None if _engine_named(name) else "external"
    return min(fitting, key=lambda name: (name != CPU, abouts()[name].vague_names), default=unknown)


@lru_cache(256)
def _engine_named(library: str) -> str | None:
    name = library.lower().removeprefix("lib")
    fitting = [
        (len(start), facts.name) for facts in engines().values() for start in facts.libraries if name.startswith(start)
    ]
    return max(fitting)[1] if fitting else None


@cache
def _tables() -> dict[str, dict[str, Any]]:
    files = {file.stem: str(file) for file in _RULES.glob("*.toml")}
    files |= having("backends", "rules.toml") | having("engines", "rules.toml")
    return {family: tomllib.loads(Path(file).read_text("utf-8")) for family, file in sorted(files.items())}


@cache
def rules() -> dict[str, Rule]:
    found = {}
    for family, table in _tables().items():
        engine = table.get("engine", {}).get("name") or table.get("about", {}).get("engine")
        for name, rule in table.items():
            if name not in ("about", "engine"):
                found[f"{family}.{name}"] = msgspec.convert({"engine": engine, **rule}, Rule)
    return found


@cache
def engines() -> dict[str, EngineFacts]:
    """Return the engines whose loads droidai can judge, by name."""
    found = (msgspec.convert(table["engine"], EngineFacts) for table in _tables().values() if "engine" in table)
    return {facts.name: facts for facts in found}


@cache
def layers_of(engine: str) -> tuple[str, ...]:
    """Return an engine and those that it wraps, from the outside in."""
    inner = engines()[engine].wraps if engine in engines() else None
    return (engine, *layers_of(inner)) if inner else (engine,)


def innermost(engine: str | None) -> str | None:
    return layers_of(engine)[-1] if engine else None


@cache
def abouts() -> dict[str, About]:
    """Return what is known of each back end's logs, also of one that has only rules or none."""
    names = sorted(having("backends", "rules.toml") | having("backends", "backend.py"))
    return {name: msgspec.convert(_tables().get(name, {}).get("about", {}), About) for name in names}


def about(backend: str | None) -> About:
    return abouts().get(backend or "", _NOTHING_KNOWN)


def named(matches: Iterable[Match], *names: str) -> list[Match]:
    return [match for match in matches if match.name in names]


@cache
def _compiled(name: str) -> re.Pattern[str]:
    return re.compile(rules()[name].pattern, re.ASCII)


@cache
def _field_name(group: str) -> str:
    """A group's name cannot repeat, so a second alternative calls it `op2`."""
    return group.rstrip("0123456789")


def try_rule(name: str, line: Line, starts_before: int | None = None) -> Match | None:
    found = _compiled(name).search(line.text)
    if not found or (starts_before is not None and found.start() >= starts_before):
        return None
    rule = rules()[name]
    if rule.tag and line.tag and rule.tag not in line.tag:
        return None
    fields = {_field_name(key): value.rstrip(": ") for key, value in found.groupdict().items() if value}
    return Match(name, rule, line, fields)


def blame(matches: Iterable[Match], failed: bool) -> list[Match]:
    """Return the lines that give a cause, root first: the earliest specific one, then symptoms, then hints."""
    causes = [match for match in matches if match.rule.cause]
    precise = (each.rule for each in causes if each.rule.cause in _PRECISE_CAUSES)
    says_more = any(not (rule.hint or rule.symptom or rule.generic) for rule in precise)

    def rank(match: Match) -> tuple[int, bool]:
        rule = match.rule
        if is_circumstantial(rule, failed):
            return 2, False
        if rule.symptom:
            return 1, rule.advice is None or rule.effect == "crashes"
        return 0, says_more and rule.cause in _VAGUE_CAUSES and not rule.root

    return sorted(causes, key=rank)


def is_circumstantial(rule: Rule, failed: bool) -> bool:
    """A refused op explains a partial run, but seldom a failure."""
    return rule.hint or (failed and rule.effect in ("refuses", "claims") and rule.cause == "unsupported_op")


def most_telling(matches: Iterable[Match]) -> Match | None:
    """Return the line that best explains a failure: the earliest specific one, or else the earliest symptom."""
    return next(iter(blame((each for each in matches if not is_circumstantial(each.rule, True)), failed=True)), None)


def quoted(*matches: Match | None) -> list[Finding]:
    return [match.finding() for match in matches if match]
