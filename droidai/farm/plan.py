"""Spreads a suite's entries over the phones of a roster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from droidai.farm.groups import answers_to, selects
from droidai.farm.roster import Census
from droidai.farm.suite import Entry, Suite
from droidai.farm.suite_format import Group, ModelTable
from droidai.model.host import Host
from droidai.model.inputs import InputFiles
from droidai.records.gate import Expectations, PlanLine, Terms
from droidai.records.toml_file import several
from droidai.workflows.feed import Feed
from droidai.workflows.payload import Payload
from droidai.workflows.sources import load_payloads
from droidai.workflows.task import Method, Task


@dataclass(frozen=True)
class Shard:
    number: int = 1
    count: int = 1

    def share_of(self, entries: Sequence[Entry]) -> Sequence[Entry]:
        """It does not depend on the phones, which the shards may see differently."""
        return entries[self.number - 1 :: self.count]


@dataclass(frozen=True)
class Seat:
    """A job that a group asks for."""

    label: str  # Ends its id.
    serial: str
    candidates: tuple[str, ...] = ()
    vacancy: str | None = None  # Why there are none.


def prepare_payloads(suite: Suite, entries: Sequence[Entry], host: Host) -> dict[str, list[Payload]]:
    payloads = {}
    for entry in {entry.key: entry for entry in entries}.values():
        model = entry.model
        feed = Feed(
            inputs=_input_files(suite, model),
            shapes=model.shapes,
            signatures=several(model.signatures),
            original=suite.path(model.reference) if model.reference else None,
            tolerance=model.expect.accuracy,
        )
        with suite.blaming(entry.key):
            payloads[entry.key] = load_payloads([suite.path(model.path)], feed, host, entry.name)
    return payloads


def seats_of(name: str, group: Group, census: Census) -> list[Seat]:
    chosen = {at: each.phone.serial for at, each in enumerate(census.members, 1) if selects(group, each)}
    if group.run == "any":
        if not chosen:
            return [Seat("any", f"any of {name}", (), f"No phone of the group {name} is ready.")] * bool(group.at_least)
        lack = [Seat("missing1", f"missing from {name}", (), _too_few(name, group, len(chosen)))]
        return [Seat("any", f"any of {name}", tuple(chosen.values())), *lack * (len(chosen) < group.at_least)]
    vacancies = list(_vacancies(name, group, census, len(chosen)))
    return [
        *(Seat(f"{position:03}", serial, (serial,)) for position, serial in chosen.items()),
        *(Seat(f"missing{number}", serial, (), why) for number, (serial, why) in enumerate(vacancies, 1)),
    ]


def tasks_of(
    entries: Sequence[Entry],
    payloads: Mapping[str, Sequence[Payload]],
    seats: Mapping[str, Sequence[Seat]],
    simulated: bool,
) -> list[tuple[Task, Seat]]:
    tasks = []
    for entry in entries:
        model = entry.model
        method = Method(
            processes=model.processes, cool_down_s=model.cool_down, big_cores=model.big_cores, bisect=model.bisect
        )
        expect = msgspec.convert(model.expect, Expectations, from_attributes=True)
        for number, payload in enumerate(payloads[entry.key], 1):
            for seat in seats[entry.group]:
                terms = Terms(entry.group, seat.candidates, expect)
                job_id = f"{entry.number:04}.{number}-{seat.label}"
                tasks.append((Task(job_id, seat.serial, simulated, payload, entry.wish, method, terms), seat))
    return tasks


def plan_line(task: Task, seat: Seat) -> PlanLine:
    model, group = task.payload.model, task.terms.group if task.terms else ""
    return PlanLine(
        task.id,
        model.name,
        model.summary.signature,
        task.wish.text,
        group,
        seat.candidates,
        seat.vacancy,
        task.simulated,
    )


def _input_files(suite: Suite, model: ModelTable) -> InputFiles:
    if isinstance(model.inputs, dict):
        return {name: suite.path(path) for name, path in model.inputs.items()}
    return [suite.path(path) for path in several(model.inputs)]


def _vacancies(name: str, group: Group, census: Census, found: int) -> Iterator[tuple[str, str]]:
    named = several(group.serial)
    chosen = [member for member in census.members if selects(group, member)]
    absent = [serial for serial in named if not any(answers_to(member, serial) for member in chosen)]
    for serial in absent:
        is_there = any(answers_to(member, serial) for member in census.members)
        why = (
            "It does not fit the group's other keys." if is_there else census.unready.get(serial, "It is not attached.")
        )
        yield serial, f"The group {name} requires the phone {serial}. {why}"
    if not absent and found < group.at_least:
        yield f"missing from {name}", _too_few(name, group, found)
    elif not named and census.unanswered:
        yield f"missing from {name}", f"The group {name} may have more phones. {census.unanswered[0]}"


def _too_few(name: str, group: Group, found: int) -> str:
    return f"The group {name} requires {group.at_least} phones or more, and {found} are ready."
