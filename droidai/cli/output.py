"""What even the quickest commands need. It imports little."""

import json

import click
import msgspec

from droidai.records.results import DEFAULT_MIN_ACCELERATED, SCHEMA
from droidai.render.streams import write_line

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
min_accelerated_option = click.option(
    "--min-accelerated",
    type=float,
    default=DEFAULT_MIN_ACCELERATED,
    show_default=True,
    metavar="SHARE",
    help="A partial run fails below this share: of estimated compute, or in a log of nodes.",
)


def print_json(**document: object) -> None:
    encoded = msgspec.json.format(msgspec.json.encode({"schema": SCHEMA, **document})).decode()
    # ASCII only, so that no console's encoding can damage it.
    write_line(encoded if encoded.isascii() else json.dumps(json.loads(encoded), indent=2))
