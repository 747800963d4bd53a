from typing import Any

import click

from droidai.api.reporting import merge
from droidai.cli.flags import out_option, report_options
from droidai.cli.output import json_option
from droidai.cli.shared import show_run


@click.command("merge")
@click.argument("folders", nargs=-1, required=True, metavar="RUN_DIR...")
@out_option
@report_options
@json_option
def command(as_json: bool, **arguments: Any) -> int:
    """Join the run folders of a suite's shards, and apply the gate to the whole. A missing shard exits 3."""
    run = merge(**arguments)
    show_run(run, as_json)
    return run.exit_code
