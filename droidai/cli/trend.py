import click
from msgspec.structs import asdict

from droidai.api.trending import trend
from droidai.cli.busy import busy
from droidai.cli.output import json_option, print_json
from droidai.render.screen import Screen
from droidai.render.trend import show_trend


@click.command("trend")
@click.argument("folders", nargs=-1, required=True, metavar="RUN_DIR...")
@click.option("--html", metavar="FILE", help="Write a page of charts that needs nothing but a browser.")
@click.option("--csv", metavar="FILE", help="Write a row for each result of each run.")
@json_option
def trend_command(folders: tuple[str, ...], html: str | None, csv: str | None, as_json: bool) -> int:
    """Follow each model, delegate and phone through the runs, oldest first, and find steps and slow drift.

    Exits 1 if the last run is worse than the start of the series, and 3 if it lacks an answer.
    """
    with busy(quiet_in_logs=True):
        found = trend(folders, html=html, csv=csv)
    if as_json:
        print_json(**asdict(found))
    else:
        show_trend(Screen(), found)
    return found.exit_code
