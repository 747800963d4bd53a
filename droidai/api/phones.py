"""Where a call finds its phones, and where it reports progress."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from droidai.api.arguments import Several, as_texts
from droidai.device.adb import AdbServer, address_from_environment
from droidai.records.progress import Progress
from droidai.workflows.rack import Rack

# A context variable, so that how the command line shows progress stays out of the public signatures.
PROGRESS: ContextVar[Progress] = ContextVar("progress", default=Progress())  # noqa: B039


@contextlib.contextmanager
def open_rack(virtual: Several) -> Iterator[Rack]:
    profiles = as_texts(virtual)
    if not profiles:
        yield Rack(AdbServer(address_from_environment()))
        return
    from droidai.virtual.rack import virtual_rack

    with virtual_rack(profiles) as rack:
        yield rack
