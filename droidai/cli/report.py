from pathlib import Path
from typing import Any

import click

from droidai.api.diagnosing import diagnose
from droidai.api.reporting import report
from droidai.cli.diagnose import show_diagnosis
from droidai.cli.flags import ops_option, report_options, tolerance_option
from droidai.cli.output import json_option
from droidai.cli.shared import show_run
from droidai.records.errors import UsageError
from droidai.records.watch_folder import is_watch_folder


@click.command("report")
@click.argument("folder", metavar="RUN_DIR")
@click.option("--min-accelerated", type=float, metavar="SHARE", help="Override the share that the run was given.")
@tolerance_option
@report_options
@ops_option
@json_option
def command(folder: str, min_accelerated: float | None, every_op: bool, as_json: bool, **arguments: Any) -> int:
    """Judge the evidence in RUN_DIR again. It needs no adb, no phone and no model."""
    if is_watch_folder(Path(folder)):
        if given := [name for name, value in arguments.items() if value]:
            raise UsageError("bad_usage", f"--{given[0]} is not for a folder of `watch`.", "Use --json, or drop it.")
        diagnosis = diagnose(folder, min_accelerated=min_accelerated)
        show_diagnosis(diagnosis, as_json)
        return diagnosis.exit_code
    run = report(folder, min_accelerated=min_accelerated, **arguments)
    show_run(run, as_json, every_op)
    return run.exit_code
