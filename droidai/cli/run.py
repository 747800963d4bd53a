from typing import Any

import click

from droidai.api import running
from droidai.cli.output import json_option, min_accelerated_option
from droidai.cli.shared import ops_option, phone_options, running_options, show_run, working
from droidai.records.errors import UsageError


@click.command("run")
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@click.option(
    "--delegate",
    "delegates",
    multiple=True,
    default=["auto"],
    show_default=True,
    metavar="D[,D]",
    help="auto, cpu, gpu, nnapi[:NAME], qnn[:htp|gpu|dsp], neuron, armnn[:BACKEND] or external:PATH.",
)
@click.option(
    "--option", "options", multiple=True, metavar="[DELEGATE.]KEY=VALUE", help="A delegate's option. Repeatable."
)
@phone_options
@running_options
@click.option("--inputs", metavar="FILE", help="An .npy, .npz or raw file.  [default: seeded values]")
@min_accelerated_option
@ops_option
@json_option
def command(options: tuple[str, ...], every_op: bool, as_json: bool, **arguments: Any) -> int:
    """Run each MODEL with each delegate on each phone, and say where every op ran and why.

    Exits 0 if every check held, 1 if the model failed one, 2 on bad input, and 3 if there is no answer.
    """
    with working(as_json):
        run = running.run(options=dict(map(_split_option, options)), **arguments)
    show_run(run, as_json, every_op)
    return run.exit_code


def _split_option(option: str) -> tuple[str, str]:
    key, equals, value = option.partition("=")
    if not equals:
        raise UsageError("bad_option", f"The option {option!r} has no value.", "Write it as KEY=VALUE, like fp16=true.")
    return key, value
