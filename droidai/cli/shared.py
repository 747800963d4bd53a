"""Flags and output that several commands have in common."""

import contextlib
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import click
from msgspec.structs import asdict

from droidai.api.arguments import DEFAULT_TIMEOUT_S
from droidai.api.phones import PROGRESS
from droidai.api.reporting import Run, Sweep, report
from droidai.cli.failure import EXIT_INTERRUPTED
from droidai.cli.output import print_json
from droidai.cli.pairs import split_options, split_tolerance
from droidai.records.documents import Results
from droidai.records.results import SCHEMA
from droidai.render.gate import show_gate, show_outcome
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
rack_options = _together(
    click.option("--adb", multiple=True, metavar="HOST:PORT", help="An adb server to use. Repeatable."),
    click.option("--connect", multiple=True, metavar="HOST:PORT", help="A networked phone to connect to. Repeatable."),
    click.option(
        "--virtual",
        multiple=True,
        metavar="PROFILE",
        help="Use a virtual phone instead: snapdragon, no-nnapi, dimensity, old-hal, int8-dsp, crashing, retail, "
        "or a TOML file. Repeatable.",
    ),
)
phone_options = _together(
    click.option("--device", "devices", multiple=True, metavar="SERIAL", help="Use this phone only. Repeatable."),
    rack_options,
)
sdk_option = click.option(
    "--sdk", multiple=True, metavar="PATH", help="A folder, AAR or library with vendor files. Repeatable."
)
runtime_option = click.option(
    "--runtime", multiple=True, metavar="LIB_OR_AAR", help="TFLite for the phone. Repeatable."
)
sdk_options = _together(
    sdk_option, click.option("--soc", metavar="SOC", help="Override the detected SoC, as in SM8650.")
)
report_options = _together(
    click.option("--html", metavar="FILE", help="Write a report that needs nothing but a browser."),
    click.option("--junit", metavar="FILE", help="Write JUnit XML."),
    click.option("--markdown", metavar="FILE", help="Write a summary for a CI job's page."),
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
        runtime_option,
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
        show_run(report(interrupted.folder.path), as_json)
        raise click.exceptions.Exit(EXIT_INTERRUPTED) from None


def show_run(run: Run, as_json: bool, every_op: bool = False) -> None:
    if as_json:
        found = Results(
            schema=SCHEMA, results=run.results, changes=run.changes, problems=run.problems, warnings=run.warnings
        )
        print_json(**asdict(found), **({"cells": run.cells} if isinstance(run, Sweep) else {}))
    elif isinstance(run, Sweep):
        show_sweep(Screen(), run.cells)
    elif any(result.group for result in run.results) or not run.results:
        show_gate(Screen(), run.results, run.changes, every_op)
        show_outcome(Screen(), run.results, run.exit_code, run.problems, run.warnings)
    else:
        show_results(Screen(), run.results, every_op)
        if run.problems:
            show_outcome(Screen(), run.results, run.exit_code, run.problems, run.warnings)
    name_folder(run.folder, as_json)


def name_folder(folder: Path, as_json: bool) -> None:
    screen = Screen(stderr=as_json)
    screen.line()
    screen.line(f"Run folder: {folder}", style="dim")
