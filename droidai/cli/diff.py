import click

from droidai.api.reporting import diff
from droidai.cli.output import json_option, print_json
from droidai.render.gate import show_diff
from droidai.render.screen import Screen


@click.command("diff")
@click.argument("old")
@click.argument("new")
@json_option
def command(old: str, new: str, as_json: bool) -> int:
    """Say how verdicts, placement, accuracy and times changed from the run folder OLD to NEW, and what else did.

    Exits 1 on a regression, and 3 if NEW lacks an answer or the two have nothing in common.
    """
    found = diff(old, new)
    if as_json:
        print_json(compared=found.compared, changes=found.changes, problems=found.problems, warnings=found.warnings)
    else:
        show_diff(Screen(), found.changes, found.compared, found.problems, found.warnings)
    return found.exit_code
