"""The answers. Their fields are the JSON contract: docs/results.md.

Those with `gc=False` come in hundreds of thousands and are in no cycle, so the collector need not visit them.
"""

from typing import Literal

from msgspec import Struct

from droidai.records.phone import Health

SCHEMA = 1
DEFAULT_MIN_ACCELERATED = 0.5

Verdict = Literal["accelerated", "partial", "cpu_fallback", "cpu", "failed", "unknown", "skipped"]
Cause = Literal[
    "unsupported_op",
    "dynamic_shape",
    "partition_limit",
    "no_accelerator",
    "hal_version_mismatch",
    "sdk_version_mismatch",
    "unsupported_soc",
    "library_missing",
    "permission_denied",
    "compile_failed",
    "execution_failed",
    "driver_died",
    "native_crash",
    "out_of_memory",
    "timeout",
    "bad_model",
]
# constant: computed once at load. all_or_nothing: the delegate gave up the whole model over other ops.
# folded: it became part of another op on the CPU. by_design: the provider leaves it to the CPU on purpose.
Reason = Cause | Literal["constant", "all_or_nothing", "folded", "by_design"]
GpuApi = Literal["opencl", "opengl", "opencl+opengl"]
GPU_API_TITLES = {"opencl": "OpenCL", "opengl": "OpenGL", "opencl+opengl": "OpenCL and OpenGL"}
CPU = "cpu"


class Finding(Struct, frozen=True):
    cause: Cause | None
    evidence: str  # A computed fact, or a log line.
    advice: str | None = None
    meaning: str | None = None  # These three are for a log line. The file is relative to the run folder.
    file: str | None = None
    line: int | None = None
    found: str | None = None  # These two are the versions or sizes of a mismatch.
    required: str | None = None


class DeviceInfo(Struct, frozen=True, gc=False):
    serial: str
    soc: str | None
    simulated: bool
    android: str | None
    api_level: int | None
    fingerprint: str | None
    product: str | None = None
    hardware_serial: str | None = None
    soc_model: str | None = None


class ModelInfo(Struct, frozen=True, gc=False):
    name: str
    sha256: str
    signature: str | None = None

    @property
    def title(self) -> str:
        return self.name if self.signature is None else f"{self.name} [{self.signature}]"


class OpResult(Struct, frozen=True, gc=False):
    subgraph: int
    index: int
    type: str
    ran_on: str | None  # None: the evidence does not say.
    reason: Reason | None  # Why it is not on the accelerator.
    compute: int
    ms: float | None = None  # Measured, for an op that TFLite ran on the CPU.
    folded: bool = False  # The runtime dropped it, or fused it into a neighbour. `ran_on` is that neighbour's.


class Partition(Struct, frozen=True, gc=False):
    device: str | None
    subgraph: int
    count: int
    indices: tuple[int, ...]
    ms: float | None = None


class PlacementStep(Struct, frozen=True):
    device: str | None
    count: int | None
    ops: tuple[str, ...] = ()


OutputStatus = Literal["ok", "wrong", "unchecked"]


class TensorCheck(Struct, frozen=True, gc=False):
    name: str
    status: OutputStatus
    problem: str | None = None
    cosine: float | None = None
    max_abs_error: float | None = None
    relative_error: float | None = None
    psnr_db: float | None = None
    top_1: float | None = None
    top_5: float | None = None
    non_finite: int | None = None
    all_zero: bool | None = None
    rounding_noise: float | None = None
    sample: int | None = None  # The one that the errors are of, which is the worst, from 0.


class OriginalCheck(Struct, frozen=True):
    """The comparison with the float model that this one was quantised from."""

    name: str
    status: OutputStatus
    tensors: tuple[TensorCheck, ...]


class Culprit(Struct, frozen=True):
    subgraph: int
    index: int
    type: str
    runs: int
    alone: bool  # It is wrong in a model of its own, too.
    model: str  # These two reproduce it, and are relative to the run folder.
    inputs: str


class SampleError(Struct, frozen=True):
    name: str
    error: float | None  # The largest relative error of its outputs.
    problem: str | None = None


class Accuracy(Struct, frozen=True):
    """The share of samples whose top class is their label."""

    accelerator: float | None
    cpu: float | None
    original: float | None
    problem: str | None = None  # If more was lost than may be.


class DatasetCheck(Struct, frozen=True):
    samples: int
    wrong: int
    worst: tuple[SampleError, ...]
    agreement: float | None = None  # The share of samples whose top class is the CPU's.
    accuracy: Accuracy | None = None


Fp32Retry = Literal["cured", "still_wrong", "left_accelerator", "failed", "unavailable"]


class OutputCheck(Struct, frozen=True, gc=False):
    status: OutputStatus = "unchecked"
    tensors: tuple[TensorCheck, ...] = ()
    reference: Literal["host", "phone"] | None = None
    original: OriginalCheck | None = None
    fp32_retry: Fp32Retry | None = None
    culprit: Culprit | None = None
    samples: int = 0  # How many inputs were compared.
    preprocessing: str | None = None
    dataset: DatasetCheck | None = None


class Fp16Trial(Struct, frozen=True):
    """What one more run showed, with fp16 allowed."""

    verdict: Verdict
    delegated_nodes: int | None
    accelerated_share: float | None
    output: OutputCheck


class Period(Struct, frozen=True):
    """One window of a sustained run."""

    ended_s: float
    inferences: int
    p50: float
    p90: float


class Latency(Struct, frozen=True, gc=False):
    p50: float
    p90: float
    p99: float
    samples: int
    load: float
    first: float
    cpu_p50: float | None
    interval: tuple[float, float] | None = None
    process_p50s: tuple[float, ...] = ()
    process_loads: tuple[float, ...] = ()
    speed_up: float | None = None
    speed_up_interval: tuple[float, float] | None = None
    slower_than_cpu: bool = False
    load_cold: float | None = None
    load_cached: float | None = None
    throttled: bool = False
    sustained: tuple[Period, ...] = ()
    range: tuple[float, float] | None = None
    histogram: tuple[int, ...] = ()  # Over the range, on a logarithmic scale.


class DecodePeriod(Struct, frozen=True):
    """One window of a language model's sustained run."""

    ended_s: float
    decode_tokens_per_s: float


class Generation(Struct, frozen=True, kw_only=True):
    """What a language model did. Its speeds are medians over the processes, and its intervals are of 95%."""

    prefill_ran_on: str | None
    decode_ran_on: str | None
    prefill_tokens: int | None
    decode_tokens: int | None
    prefill_tokens_per_s: float | None
    decode_tokens_per_s: float | None
    first_token_ms: float | None
    prefill_interval: tuple[float, float] | None
    decode_interval: tuple[float, float] | None
    first_token_interval: tuple[float, float] | None
    process_prefills: tuple[float, ...]
    process_decodes: tuple[float, ...]
    process_first_tokens: tuple[float, ...]
    cpu_prefill_tokens_per_s: float | None
    cpu_decode_tokens_per_s: float | None
    sustained: tuple[DecodePeriod, ...]
    prompt: str
    text: str | None
    cpu_text: str | None


class CpuBaseline(Struct, frozen=True):
    """The same model on the same phone's CPU. Its times are in ms."""

    p50: float
    process_p50s: tuple[float, ...]
    load: float
    peak_memory_mb: float | None


class Conditions(Struct, frozen=True):
    before: Health
    after: Health
    after_sustained: Health | None
    waited_s: float
    cpus: tuple[int, ...] | None


class Fix(Struct, frozen=True):
    """Ops of one type that are on the CPU, and what moving them would win."""

    type: str
    reason: Reason
    subgraph: int
    indices: tuple[int, ...]
    splits_graph: bool
    ops_gained: int
    share_gained: float
    cpu_ms: float | None
    advice: str
    share_in_combination: float = 0.0  # What it adds once every other fix has been made.
    rewrite: str | None = None  # The one that `fix` would apply.


class Candidate(Struct, frozen=True):
    delegate: str
    chosen: bool
    outcome: str


Status = Literal["passed", "failed", "waived", "no_answer", "skipped"]
CheckName = Literal[
    "verdict", "accelerated", "partitions", "cpu_ops", "output", "latency", "speed_up", "load", "memory", "regression"
]


class Check(Struct, frozen=True):
    """A check of the gate that did not hold."""

    name: CheckName
    status: Literal["failed", "waived", "no_answer"]
    message: str
    waiver: str | None = None  # What covers it, or did until it expired.


ChangeKind = Literal["verdict", "placement", "accuracy", "latency", "load", "added", "removed"]
Outcome = Literal["regression", "improvement", "inconclusive", "neutral"]


class Change(Struct, frozen=True, kw_only=True):
    """One difference between a result and its counterpart in an earlier run."""

    model: ModelInfo
    requested: str
    group: str | None
    device: DeviceInfo
    kind: ChangeKind
    outcome: Outcome
    message: str
    old: float | str | None = None
    new: float | str | None = None
    also_changed: tuple[str, ...] = ()
    waiver: str | None = None  # What excuses a regression.


class Result(Struct, frozen=True, kw_only=True, gc=False):
    device: DeviceInfo
    model: ModelInfo
    requested: str
    delegate: str | None = None
    route: str | None = None
    runtime: str | None = None
    verdict: Verdict
    causes: tuple[Cause, ...] = ()
    delegated_nodes: int | None = None
    total_nodes: int | None = None
    accelerated_share: float | None = None
    unsupported_ops: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    cautions: tuple[str, ...] = ()  # Those findings that say why a pass would show less than it seems to.
    candidates: tuple[Candidate, ...] = ()
    partitions: tuple[Partition, ...] = ()
    placement: tuple[PlacementStep, ...] = ()
    ops: tuple[OpResult, ...] = ()
    output: OutputCheck = OutputCheck()
    latency_ms: Latency | None = None
    cpu_baseline: CpuBaseline | None = None
    fp16: Fp16Trial | None = None
    peak_memory_mb: float | None = None
    conditions: Conditions | None = None
    fixes: tuple[Fix, ...] = ()
    pushed_bytes: int = 0
    options: dict[str, str] = {}
    runtime_sha256: str | None = None
    drivers: dict[str, str] = {}
    lost_attempts: tuple[str, ...] = ()
    artifact: str | None = None
    group: str | None = None
    status: Status = "no_answer"
    checks: tuple[Check, ...] = ()
    gpu_api: GpuApi | None = None
    generation: Generation | None = None
    engine: str | None = None
    added_ops: tuple[PlacementStep, ...] = ()  # By the runtime, so they are not among `ops`.


class Loser(Struct, frozen=True):
    model: str
    delegate: str
    options: dict[str, str]
    p50_ms: float | None
    why: str
    at_fault: bool  # It was not right, as opposed to not the fastest.


class Choice(Struct, frozen=True, kw_only=True):
    """The fastest way to run a model that was right on every phone with one SoC."""

    soc: str
    simulated: bool
    phones: tuple[str, ...]
    model: ModelInfo
    delegate: str | None  # None: not even the CPU was shown to work.
    options: dict[str, str] = {}  # As --option takes them.
    p50_ms: float | None = None
    speed_up: float | None = None
    load_ms: float | None = None
    peak_memory_mb: float | None = None
    libraries: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    losers: tuple[Loser, ...] = ()
    engine: str | None = None
    artifact: str | None = None  # The compiled file that ran in the model's place.
    soc_models: tuple[str, ...] = ()


class Results(Struct, frozen=True, kw_only=True):
    """What droidai found. Later releases may add keys, and values of enumerations."""

    schema: int
    results: tuple[Result, ...]
    changes: tuple[Change, ...] = ()
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    choices: tuple[Choice, ...] = ()
