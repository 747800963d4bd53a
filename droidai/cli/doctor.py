from typing import Any

import click

from droidai.api import running
from droidai.cli.flags import phone_options, running_options
from droidai.cli.output import json_option, print_json
from droidai.cli.shared import name_folder, working
from droidai.render.phones import show_checkup
from droidai.render.screen import Screen


@click.command("doctor")
@phone_options
@running_options()
@json_option
def command(as_json: bool, **arguments: Any) -> int:
    """Run a tiny fp32 and a tiny int8 model on each accelerator, and show which really work.

    Exits 1 if one crashes or miscomputes, or if a phone has none that works.
    """
    with working(as_json):
        checkup = running.doctor(**arguments)
    if as_json:
        print_json(accelerators=checkup.accelerators, results=checkup.results)
    else:
        show_checkup(Screen(), checkup.accelerators, checkup.results)
    name_folder(checkup.folder, as_json)
    return checkup.exit_code
