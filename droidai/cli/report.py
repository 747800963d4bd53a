import click

from droidai import api
from droidai.cli.shared import json_option, ops_option, show_run


@click.command("report")
@click.argument("folder", metavar="RUN_DIR")
@click.option("--min-accelerated", type=float, metavar="SHARE", help="Override the share that the run was given.")
@ops_option
@json_option
def command(folder: str, min_accelerated: float | None, every_op: bool, as_json: bool) -> int:
    """Judge the evidence in RUN_DIR again. It needs no adb, no phone and no model."""
    run = api.report(folder, min_accelerated=min_accelerated)
    show_run(run, as_json, every_op)
    return run.exit_code
