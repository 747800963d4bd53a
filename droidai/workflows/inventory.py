"""Lists the phones, and removes droidai's files from them."""

from collections.abc import Sequence

from msgspec.structs import asdict

from droidai.device.session import remove_files
from droidai.records.errors import DroidaiError, PhoneBusyError
from droidai.records.inventory import Cleaned, Device
from droidai.records.progress import Progress
from droidai.workflows.rack import Rack, Slot
from droidai.workflows.visit import Arrival, Visit


def list_devices(rack: Rack, serials: Sequence[str], progress: Progress) -> list[Device]:
    arrival = Arrival(rack, progress)
    visits = arrival.look_at_all(rack.select(serials))
    rack.in_parallel(lambda visit: arrival.list_nnapi(visit, wait=False), visits)
    return [_device(visit) for visit in visits]


def _device(visit: Visit) -> Device:
    holder = visit.error.holder if isinstance(visit.error, PhoneBusyError) else None
    problem, fix = (visit.error.message, visit.error.fix) if visit.error and not holder else (None, None)
    ready = problem is None
    if visit.listing and not visit.listing.succeeded:
        problem = f"Listing NNAPI's devices {'hung' if visit.listing.timed_out else 'failed'}."
        fix = "`droidai doctor` shows which accelerators work."
    return Device(
        **asdict(visit.phone),
        state=visit.slot.link.phone.state,
        ready=ready,
        problem=problem,
        fix=fix,
        also_known_as=tuple(slot.name for slot in visit.other_slots),
        leased_to=holder,
    )


def clean(rack: Rack, serials: Sequence[str]) -> list[Cleaned]:
    def clean_one(slot: Slot) -> Cleaned:
        try:
            slot.check_ready()
            freed = remove_files(slot.link)
        except DroidaiError as error:
            return Cleaned(slot.name, rack.simulated, "unreachable", problem=str(error))
        return Cleaned(slot.name, rack.simulated, "held" if freed is None else "cleaned", freed or 0)

    return rack.in_parallel(clean_one, rack.select(serials))
