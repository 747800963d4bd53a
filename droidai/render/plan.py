"""The answer of `tune`: for the terminal, and as a file that an app can read. docs/tune.md describes that."""

from collections.abc import Sequence
from importlib.metadata import version

from msgspec import Struct

from droidai.backends.recipe import kotlin_for, recipe_for
from droidai.records.results import CPU, Choice
from droidai.render.screen import SIMULATED_NOTE, Screen, phone_name
from droidai.render.words import NOTHING, factor, milliseconds, way_text

PLAN = "plan.json"
_MOST_RIVALS = 5


class _Entry(Struct, frozen=True, kw_only=True):
    soc: str
    soc_models: Sequence[str]
    simulated: bool
    model: str
    sha256: str
    signature: str | None
    artifact: str | None
    delegate: str
    options: dict[str, str]
    p50_ms: float | None
    speed_up: float | None
    load_ms: float | None
    peak_memory_mb: float | None
    libraries: Sequence[str]
    manifest: Sequence[str]
    notes: Sequence[str]
    kotlin: str


class Plan(Struct, frozen=True, kw_only=True):
    format: int = 1
    droidai: str
    choices: Sequence[_Entry]


def plan_of(choices: Sequence[Choice]) -> Plan:
    return Plan(droidai=version("droidai"), choices=[_entry(each) for each in choices if each.delegate])


def _entry(choice: Choice) -> _Entry:
    recipe, model = recipe_for(choice), choice.model
    return _Entry(
        **{
            name: getattr(choice, name)
            for name in _Entry.__struct_fields__
            if name != "model" and hasattr(choice, name)
        },
        model=model.name,
        sha256=model.sha256,
        signature=model.signature,
        manifest=recipe.manifest,
        notes=[*recipe.notes, *choice.cautions],
        kotlin=kotlin_for(choice),
    )


def show_choices(screen: Screen, choices: Sequence[Choice]) -> None:
    headers = ["SOC", "MODEL", "SHIP", "P50 MS", "VS CPU", "LOAD MS", "PEAK MB"]
    screen.table(headers, map(_row, choices), spare=("PEAK MB", "LOAD MS"))
    if any(choice.simulated for choice in choices):
        screen.line(SIMULATED_NOTE, style="dim")
    for choice in choices:
        screen.line()
        screen.line(
            f"{phone_name(choice.soc, choice.simulated)}, {choice.model.title}, on {', '.join(choice.phones)}",
            style="bold",
        )
        has_variants = any(each.model != choice.model.name for each in choice.losers)
        # The CPU, the nearest rivals and whatever is at fault say more than the slow ones between them.
        cpu = next((each for each in choice.losers if each.delegate == CPU), None)
        shown = [each for at, each in enumerate(choice.losers) if at < _MOST_RIVALS or each.at_fault or each is cpu]
        for each in shown:
            screen.line(f"Not {f'{each.model} with ' if has_variants else ''}{way_text(each)}: {each.why}", 2)
        if len(shown) < len(choice.losers):
            screen.line(f"--json lists {len(choice.losers) - len(shown)} more that were slower.", 2)
        for caution in choice.cautions:
            screen.line(caution, 2, "yellow")
        if choice.delegate:
            _show_recipe(screen, choice)


def _row(choice: Choice) -> list[str]:
    memory = NOTHING if choice.peak_memory_mb is None else f"{choice.peak_memory_mb:.0f}"
    figures = (
        milliseconds(choice.p50_ms),
        factor(choice.speed_up) if choice.speed_up else NOTHING,
        milliseconds(choice.load_ms),
    )
    return [
        phone_name(choice.soc, choice.simulated),
        choice.model.title,
        way_text(choice) if choice.delegate else "nothing works",
        *figures,
        memory,
    ]


def _show_recipe(screen: Screen, choice: Choice) -> None:
    recipe = recipe_for(choice)
    if choice.artifact:
        screen.line(f"Ship the compiled {choice.artifact} as the model.", 2)
    if choice.libraries:
        screen.line(f"Package {', '.join(choice.libraries)}.", 2)
    for note in recipe.notes:
        screen.line(note, 2)
    for title, lines in (
        ("In the manifest's <application>:", recipe.manifest),
        ("In Kotlin:", kotlin_for(choice).splitlines()),
    ):
        if lines:
            screen.line(title, 2)
            screen.code(lines, 4)
