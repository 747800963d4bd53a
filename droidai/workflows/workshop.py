"""All that a command needs on the host in order to run jobs."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path

from droidai.delegates.base import Site
from droidai.model.host import Host
from droidai.records.progress import Progress
from droidai.toolchain.runtime import Runtime
from droidai.toolchain.shelf import Shelf
from droidai.workflows.bench import Bench
from droidai.workflows.libraries import LibraryBundler
from droidai.workflows.rack import Rack, Slot
from droidai.workflows.visit import Arrival, Visit

_LEAST_HOST_TIMEOUT_S = 60.0


@dataclass(frozen=True, kw_only=True)
class Setup:
    serials: Sequence[str] = ()
    runtime: Sequence[Path]
    sdk: Sequence[Path]
    soc: str | None = None
    out: Path | None
    timeout_s: float


class Workshop:
    """It checks the user's files when it is made, and touches no phone before `open`."""

    def __init__(self, setup: Setup, cleanup: ExitStack, progress: Progress) -> None:
        self._setup, self._cleanup, self.progress = setup, cleanup, progress
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="droidai-")))
        self.host = Host(scratch, max(setup.timeout_s, _LEAST_HOST_TIMEOUT_S), setup.sdk)
        cleanup.callback(self.host.close)
        self._sdk, self._runtime = Shelf(setup.sdk, "--sdk"), Runtime(setup.runtime, progress)
        self._bundler = LibraryBundler()

    def open(self, open_rack: AbstractContextManager[Rack], fetch_runtime: bool = True) -> Rack:
        """TFLite is needed only for models that can run on the CPU."""
        self._fetch_runtime = fetch_runtime
        rack = self.rack = self._cleanup.enter_context(open_rack)
        self.host.is_cancelled = lambda: rack.server.cancelled
        if not self._setup.runtime:
            self._runtime = Runtime(rack.runtime, self.progress)
        self._own_sdks = {name: Shelf(paths, "--sdk") for name, paths in rack.sdks.items() if not self._setup.sdk}
        self.arrival = Arrival(
            rack, self.progress, self._setup.soc, lambda abi: not fetch_runtime or bool(self._runtime.core(abi))
        )
        return rack

    def look_at_all(self, slots: Sequence[Slot]) -> list[Visit]:
        if self._fetch_runtime and any(slot.link.phone.state == "device" for slot in slots):
            self._runtime.fetch_core()
        return self.arrival.look_at_all(slots)

    def sdk(self, visit: Visit) -> Shelf:
        return self._own_sdks.get(visit.slot.name, self._sdk)

    @contextlib.contextmanager
    def bench(self, visit: Visit, list_nnapi: bool, keep_waiting: Callable[[], bool] = lambda: True) -> Iterator[Bench]:
        with self.arrival.stay(visit, list_nnapi, keep_waiting) as session:
            site = Site(visit.phone, visit.abi, self._runtime, self.sdk(visit))
            yield Bench(visit, session, site, self._bundler, self.host, self._setup.timeout_s, self.progress)
