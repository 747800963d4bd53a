"""The phones behind one adb server, and doing something on all of them at once."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from droidai.device.adb import AdbServer, Link
from droidai.records.errors import DroidaiError, PhoneError

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")
_WAKE_S = 0.2  # Windows delivers Ctrl-C only between waits.
_STATE_FIXES = {
    "unauthorized": "Unlock the phone and accept its USB debugging prompt. If none shows, plug it in again.",
    "authorizing": "Unlock the phone and accept its USB debugging prompt.",
    "offline": "Plug the cable in again, or run `adb reconnect offline`.",
    "connecting": "Wait a moment, then try again.",
    "no permissions": "Add a udev rule for the phone, and join the plugdev group.",
}


@dataclass(frozen=True)
class Slot:
    name: str
    link: Link

    def check_ready(self) -> None:
        state = self.link.phone.state
        if state != "device":
            fix = _STATE_FIXES.get(state, "Boot it into Android.")
            raise PhoneError("phone_not_ready", f"adb lists the phone as {state}.", fix)


@dataclass(frozen=True)
class Rack:
    server: AdbServer
    names: Mapping[str, str] = field(default_factory=dict)  # What to call a phone, by adb's serial.
    runtime: Sequence[Path] = ()  # These two stand where the user gives none.
    sdks: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    simulated: bool = False

    def select(self, serials: Sequence[str]) -> list[Slot]:
        attached = self.server.attached()
        uses = Counter(phone.serial for phone in attached)
        slots = [
            Slot(
                f"{phone.serial}#{phone.transport_id}"
                if uses[phone.serial] > 1
                else self.names.get(phone.serial, phone.serial),
                Link(self.server, phone),
            )
            for phone in attached
        ]
        order = list(self.names.values())
        slots.sort(key=lambda slot: (order.index(slot.name) if slot.name in order else 0, slot.name))
        if not slots:
            fix = "Plug one in and switch on USB debugging. With no phone at hand, try `droidai demo`."
            raise DroidaiError("no_phone", "No phone is attached.", fix)
        known = {name for slot in slots for name in (slot.name, slot.link.phone.serial)}
        if missing := [serial for serial in serials if serial not in known]:
            fix = f"Attach it, or choose from {', '.join(slot.name for slot in slots)}."
            raise DroidaiError("no_phone", f"No phone {', '.join(missing)} is attached.", fix)
        return [slot for slot in slots if not serials or {slot.name, slot.link.phone.serial} & set(serials)]

    def in_parallel(self, work: Callable[[_Item], _Answer], items: Sequence[_Item]) -> list[_Answer]:
        """Ctrl-C, or an error that is not one phone's own, hangs up on every phone and so ends every thread."""
        with ThreadPoolExecutor(max(len(items), 1), "phone") as pool:
            try:
                futures = [pool.submit(work, item) for item in items]
                pending = set(futures)
                while pending:
                    done, pending = wait(pending, _WAKE_S, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
            except BaseException:
                self.server.cancel()
                raise
        return [future.result() for future in futures]
