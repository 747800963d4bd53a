from pathlib import Path

import click

from droidai.api import running
from droidai.api.diagnosing import diagnose
from droidai.cli.diagnose import show_diagnosis
from droidai.cli.output import json_option
from droidai.cli.shared import ops_option, show_run, tolerance_option
from droidai.records.watch_folder import is_watch_folder


@click.command("report")
@click.argument("folder", metavar="RUN_DIR")
@click.option("--min-accelerated", type=float, metavar="SHARE", help="Override the share that the run was given.")
@tolerance_option
@ops_option
@json_option
def command(
    folder: str, min_accelerated: float | None, tolerance: dict[str, float], every_op: bool, as_json: bool
) -> int:
    """Judge the evidence in RUN_DIR again. It needs no adb, no phone and no model."""
    if is_watch_folder(Path(folder)):
        diagnosis = diagnose(folder, min_accelerated=min_accelerated)
        show_diagnosis(diagnosis, as_json)
        return diagnosis.exit_code
    run = running.report(folder, min_accelerated=min_accelerated, tolerance=tolerance)
    show_run(run, as_json, every_op)
    return run.exit_code
