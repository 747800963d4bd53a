"""Arrives on a phone: describes it, opens a session and lists its NNAPI devices."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from msgspec.structs import replace

from droidai.device.describe import describe, listed_nnapi_devices
from droidai.device.session import Invocation, Session, has_runner
from droidai.records.errors import DroidaiError, PhoneError, UsageError
from droidai.records.evidence import Process
from droidai.records.phone import Phone
from droidai.records.progress import Progress
from droidai.workflows.rack import Slot

_OLDEST_API = 27
_LISTING_TIMEOUT_S = 30.0


@dataclass
class Visit:
    """Whatever was learnt before any error."""

    slot: Slot
    phone: Phone
    abi: str = ""
    session: Session | None = None
    listing: Process | None = None
    pushed_bytes: int = 0
    error: DroidaiError | None = None


@dataclass(frozen=True)
class Arrival:
    cleanup: ExitStack
    progress: Progress
    simulated: bool
    soc: str | None = None
    list_nnapi: bool = True
    prefers_abi: Callable[[str], bool] = lambda abi: True

    def visit(self, slot: Slot) -> Visit:
        visit = Visit(slot, Phone(slot.name, self.simulated))
        try:
            slot.check_ready()
            self.progress.doing(slot.name, "looking at the phone")
            visit.phone = describe(slot.link, slot.name, self.soc)
            visit.abi = self._choose_abi(visit.phone)
            visit.session = self.cleanup.enter_context(Session(slot.link, slot.name, visit.abi, self.progress))
            if self.list_nnapi:
                visit.pushed_bytes = visit.session.stage([])
                visit.listing = visit.session.run(Invocation("devices"), _LISTING_TIMEOUT_S)
                visit.phone = replace(visit.phone, nnapi_devices=listed_nnapi_devices(visit.listing))
        except UsageError:
            raise
        except DroidaiError as error:
            visit.error = error
        return visit

    def _choose_abi(self, phone: Phone) -> str:
        abis = [abi for abi in phone.abis if has_runner(abi)]
        if phone.api_level < _OLDEST_API or not abis:
            raise PhoneError(
                "phone_unsupported",
                f"The phone runs Android {phone.android or '?'} on {', '.join(phone.abis) or 'an unknown ABI'}.",
                "Use a phone with Android 8.1 or later, on arm64-v8a, armeabi-v7a or x86_64.",
            )
        return next(filter(self.prefers_abi, abis), abis[0])
