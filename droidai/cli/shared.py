"""Flags and output that several commands have in common."""

import contextlib
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import click

from droidai.api import running
from droidai.api.arguments import DEFAULT_TIMEOUT_S
from droidai.api.phones import PROGRESS
from droidai.cli.failure import EXIT_INTERRUPTED
from droidai.cli.output import print_json
from droidai.cli.pairs import split_options, split_tolerance
from droidai.render.progress import showing_progress
from droidai.render.results import show_results
from droidai.render.screen import Screen
from droidai.render.sweep import show_sweep
from droidai.workflows.run import Interrupted

_Command = TypeVar("_Command", bound=Callable[..., Any])


def _together(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def converted(convert: Callable[[Any], object]) -> Callable[..., object]:
    return lambda context, parameter, value: convert(value)


DELEGATE_HELP = "gpu, nnapi[:NAME], qnn[:htp|gpu|dsp], neuron, armnn[:BACKEND] or external:PATH."
ops_option = click.option("--ops", "every_op", is_flag=True, help="List every op, with where it ran and why.")
out_option = click.option("--out", metavar="DIR", help="The run folder.  [default: a new one in droidai-runs/]")
phone_options = _together(
    click.option("--device", "devices", multiple=True, metavar="SERIAL", help="Use this phone only. Repeatable."),
    click.option(
        "--virtual",
        multiple=True,
        metavar="PROFILE",
        help="Use a virtual phone instead: snapdragon, no-nnapi, dimensity, old-hal, int8-dsp, crashing, retail, "
        "or a TOML file. Repeatable.",
    ),
)
sdk_options = _together(
    click.option(
        "--sdk", multiple=True, metavar="PATH", help="A folder, AAR or library with vendor files. Repeatable."
    ),
    click.option("--soc", metavar="SOC", help="Override the detected SoC, as in SM8650."),
)
options_option = click.option(
    "--option",
    "options",
    multiple=True,
    metavar="[DELEGATE.]KEY=VALUE",
    callback=converted(split_options),
    help="A delegate's option, or threads=N. Repeatable.",
)
tolerance_option = click.option(
    "--tolerance",
    multiple=True,
    metavar="KEY=VALUE",
    callback=converted(split_tolerance),
    help="Your own limit: relative_error, max_abs_error, cosine, psnr_db, top_1 or top_5. Repeatable.",
)


def running_options(timeout_s: float = DEFAULT_TIMEOUT_S) -> Callable[[_Command], _Command]:
    return _together(
        click.option("--runtime", multiple=True, metavar="LIB_OR_AAR", help="TFLite for the phone. Repeatable."),
        sdk_options,
        out_option,
        click.option(
            "--timeout",
            type=float,
            default=timeout_s,
            show_default=True,
            metavar="SECONDS",
            help="The limit for each process on the phone.",
        ),
    )


@contextlib.contextmanager
def working(as_json: bool) -> Iterator[None]:
    """Shows progress. After Ctrl-C, shows the results that had come in."""
    for name in ("SIGTERM", "SIGHUP"):  # CI cancelling a job, and a terminal closing.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        with showing_progress() as progress:
            PROGRESS.set(progress)
            yield
    except Interrupted as interrupted:
        Screen(stderr=True).line("Interrupted. The jobs that had ended are kept.", style="yellow")
        show_run(running.report(interrupted.folder.path), as_json)
        raise click.exceptions.Exit(EXIT_INTERRUPTED) from None


def show_run(run: running.Run, as_json: bool, every_op: bool = False) -> None:
    if isinstance(run, running.Sweep) and as_json:
        print_json(cells=run.cells, results=run.results)
    elif isinstance(run, running.Sweep):
        show_sweep(Screen(), run.cells)
    elif as_json:
        print_json(results=run.results)
    else:
        show_results(Screen(), run.results, every_op)
    name_folder(run.folder, as_json)


def name_folder(folder: Path, as_json: bool) -> None:
    screen = Screen(stderr=as_json)
    screen.line()
    screen.line(f"Run folder: {folder}", style="dim")
