"""Lists the phones, and removes droidai's files from them."""

from collections.abc import Sequence
from contextlib import ExitStack

from msgspec.structs import asdict

from droidai.device.session import remove_files
from droidai.records.errors import DroidaiError
from droidai.records.inventory import Cleaned, Device
from droidai.records.progress import Progress
from droidai.workflows.rack import Rack, Slot
from droidai.workflows.visit import Arrival, Visit


def list_devices(rack: Rack, serials: Sequence[str], progress: Progress) -> list[Device]:
    with ExitStack() as cleanup:
        visits = rack.in_parallel(Arrival(cleanup, progress, rack.simulated).visit, rack.select(serials))
    return [_device(visit) for visit in visits]


def _device(visit: Visit) -> Device:
    problem, fix = (visit.error.message, visit.error.fix) if visit.error else (None, None)
    if visit.listing and not visit.listing.succeeded:
        problem = f"Listing NNAPI's devices {'hung' if visit.listing.timed_out else 'failed'}."
        fix = "`droidai doctor` shows which accelerators work."
    state = visit.slot.link.phone.state
    return Device(**asdict(visit.phone), state=state, ready=visit.error is None, problem=problem, fix=fix)


def clean(rack: Rack, serials: Sequence[str]) -> list[Cleaned]:
    def clean_one(slot: Slot) -> Cleaned:
        try:
            slot.check_ready()
            freed = remove_files(slot.link)
        except DroidaiError as error:
            return Cleaned(slot.name, rack.simulated, "unreachable", problem=str(error))
        return Cleaned(slot.name, rack.simulated, "held" if freed is None else "cleaned", freed or 0)

    return rack.in_parallel(clean_one, rack.select(serials))
