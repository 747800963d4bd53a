"""What was gathered from a phone, before any judging."""

import statistics
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import msgspec
from msgspec import Struct

from droidai.records.accuracy import Bisection, Tolerance
from droidai.records.blob import Raw
from droidai.records.events import DelegateOutcome, End, Events, Generated, Loaded, Memory
from droidai.records.gate import Terms
from droidai.records.phone import Health, Phone
from droidai.records.results import Candidate, Cause

Side = Literal["requested", "cpu"]
# docs/run-folder.md says what each process is for.
Role = Literal["devices", "cpu", "timed", "probe", "profile", "sustained", "fp16", "fp32", "dataset", "dataset_cpu"]
REPRO_MODEL, REPRO_INPUTS = "model.tflite", "inputs.npz"

EXIT_CANNOT_WRITE = 74
EXIT_TIMED_OUT = 124


class Round(Struct, frozen=True, dict=True):
    """One fresh process."""

    side: Side
    load_ns: int
    first_ns: int
    samples_ns: tuple[int, ...]
    peak_kb: int | None = None
    generated: Generated | None = None  # For a language model, whose one sample is the mean time of a decoded token.

    @cached_property
    def median_ns(self) -> float:
        return statistics.median(self.samples_ns or (0,))


class Timing(Struct, frozen=True):
    rounds: tuple[Round, ...]  # In the order that they ran.
    before: Health
    after: Health
    waited_s: float = 0.0
    cpus: tuple[int, ...] | None = None  # None: pinning was not asked for. Empty: it did not work.
    cold_load_ns: int | None = None  # These two are with a compile cache, empty and then filled.
    cached_load_ns: int | None = None
    cache_failed: bool = False
    after_sustained: Health | None = None
    compiling_loads_ns: tuple[int, ...] = ()  # If the rounds shared a cache: the loads that did not.


def read_round(side: Side, events: Events) -> Round | None:
    samples, first = events.timings_ns("measure"), events.timings_ns("first")
    loaded, memory = events.last(Loaded), events.last(Memory)
    peak_kb = memory.peak_kb if memory else None
    if (generated := events.last(Generated)) and generated.decode_tokens:
        samples, first = (generated.decode_ns // generated.decode_tokens,), (generated.first_token_ns,)
    return Round(side, loaded.ns, first[0], samples, peak_kb, generated) if samples and first and loaded else None


class ProcessStatus(Struct, frozen=True):
    exit_code: int | None  # None: the host gave up waiting.
    timeout_s: float
    logcat_complete: bool  # Both markers arrived.


@dataclass(frozen=True)
class Process:
    """One run of the runner."""

    status: ProcessStatus
    events_text: str
    stdout: str
    stderr: str
    logcat: str
    outputs: tuple[Raw, ...] = ()  # For the first sample.
    later_outputs: tuple[Raw, ...] = ()  # For all the others, end to end.

    @cached_property
    def events(self) -> Events:
        return Events(self.events_text)

    @property
    def succeeded(self) -> bool:
        return self.status.exit_code == 0 and self.events.last(End) is not None

    @property
    def delegate_applied(self) -> bool:
        outcome = self.events.last(DelegateOutcome)
        return outcome is not None and outcome.outcome == "applied"

    @property
    def load_ns(self) -> int | None:
        loaded = self.events.last(Loaded)
        return loaded.ns if loaded else None

    @property
    def timed_out(self) -> bool:
        return self.status.exit_code in (None, EXIT_TIMED_OUT)


class Route(Struct, frozen=True):
    """How the requested delegate was reached on this phone."""

    delegate: str  # As one would write it after --delegate.
    description: str
    accelerator: str | None  # What to call the place where delegated ops run; None if the CPU was asked for.
    through_nnapi: bool = False
    nnapi_device: str | None = None  # If one was named.
    nnapi_may_use_cpu: bool = False  # NNAPI itself can move work to its CPU, unseen by TFLite.
    max_partitions: int | None = None
    engine: str = "tflite"
    artifact: str | None = None  # The compiled file that ran.
    # For a context binary, from its manifest: the ops of each graph, and those that are in none.
    compiled_parts: tuple[tuple[int, ...], ...] = ()
    left_out: tuple[int, ...] = ()
    absent: str | None = None  # Why the CPU ran in place of an accelerator that this phone does not have.


class Obstacle(Struct, frozen=True):
    """Why a job did not run, or not to its end."""

    message: str
    fix: str
    cause: Cause | None = None
    skipped: bool = False  # The delegate is another vendor's.
    # It was the phone's or the connection's fault, so another try may work.
    transient: bool = msgspec.field(default=False, name="passing")
    refused: bool = False  # The compiled model cannot load on this phone.
    found: str | None = None
    required: str | None = None


class PlannedJob(Struct, frozen=True):
    id: str
    serial: str
    simulated: bool
    model_name: str
    model_sha256: str
    requested: str
    workload: str = ""  # Names the stored summary and reference. Without one there is only a summary, by the hash.
    tolerance: Tolerance = Tolerance()
    terms: Terms | None = None

    @property
    def workload_key(self) -> str:
        return self.workload or self.model_sha256


class JobRecord(Struct, frozen=True):
    phone: Phone
    route: Route | None = None
    obstacle: Obstacle | None = None
    options: dict[str, str] = {}
    ignored_options: tuple[str, ...] = ()  # Those that were given, and have no effect on this route.
    candidates: tuple[Candidate, ...] = ()  # What `auto` considered.
    pushed_bytes: int = 0
    timing: Timing | None = None
    deviant: str | None = None  # Which later process did worse than the first, and so is kept as `timed`.
    instrument_failed: tuple[str, ...] = ()  # The processes that failed twice with a probe, and not without one.
    fp16: bool = False  # The accelerator computes floats in fp16, or may.
    always_fp16: bool = False  # A retry in fp32 was wanted, and this accelerator has none.
    bisection: Bisection | None = None
    cut_short: Obstacle | None = None  # What ended the look at a failure.
    libraries: dict[str, str] = {}  # The hashes of the delegate's own files, by name.
    sdk_names: str | None = None  # A hash of the names of all the --sdk files, which decide what `auto` tries.
    runtime_sha256: str | None = None
    runtime_note: str | None = None  # Why another runtime stood in for the default.
    lost_attempts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Job:
    """One model with one delegate on one phone."""

    record: JobRecord
    processes: dict[Role, Process] = field(default_factory=dict)
    repro: dict[str, bytes] = field(default_factory=dict)  # Files for the vendor. Judging does not read them.
