"""How fast a run was."""

import bisect
import itertools
import statistics
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from droidai.evidence.job import JobEvidence
from droidai.evidence.placement import PlanSegment
from droidai.judge.run.conditions import throttling
from droidai.judge.statistics import interval
from droidai.records.events import Kernel, KernelTimes, Window
from droidai.records.evidence import Round, Side, Timing, read_round
from droidai.records.model import OpKey
from droidai.records.results import CPU, CpuBaseline, Latency, Partition, Period, Result

_NS_PER_MS = 1e6
_BINS = 40


def latency(evidence: JobEvidence, brief: bool = False) -> Latency | None:
    timing = evidence.record.timing
    if not (rounds := rounds_of(evidence, "requested")):
        return None
    summary = summarise_rounds(rounds, () if brief else rounds_of(evidence, "cpu"), brief)
    if not timing:
        return summary
    if loads := timing.compiling_loads_ns:
        summary = replace(summary, load=as_ms(statistics.median(loads)), process_loads=tuple(map(as_ms, loads)))
    return replace(
        _with_speed_up(summary, timing),
        load_cold=timing.cold_load_ns and as_ms(timing.cold_load_ns),
        load_cached=timing.cached_load_ns and as_ms(timing.cached_load_ns),
        throttled=throttling(timing) is not None,
        sustained=_periods(evidence),
    )


def summarise_rounds(rounds: Sequence[Round], cpu_rounds: Sequence[Round] = (), brief: bool = False) -> Latency:
    samples = _pooled(rounds)
    p50, p90, p99 = (_percentile(samples, share) for share in (0.5, 0.9, 0.99))
    medians = [each.median_ns for each in rounds]
    bounds = interval(p50, medians)
    return Latency(
        p50=as_ms(p50),
        p90=as_ms(p90),
        p99=as_ms(p99),
        samples=len(samples),
        load=as_ms(statistics.median(each.load_ns for each in rounds)),
        first=as_ms(statistics.median(each.first_ns for each in rounds)),
        cpu_p50=as_ms(_percentile(_pooled(cpu_rounds), 0.5)) if cpu_rounds else None,
        interval=bounds and (as_ms(bounds[0]), as_ms(bounds[1])),
        process_p50s=tuple(map(as_ms, medians)),
        process_loads=tuple(as_ms(each.load_ns) for each in rounds),
        range=(as_ms(samples[0]), as_ms(samples[-1])),
        histogram=() if brief else _histogram(samples),
    )


def peak_memory_mb(evidence: JobEvidence) -> float | None:
    rounds, timing = rounds_of(evidence, "requested"), evidence.record.timing
    if rounds and timing and timing.compiling_loads_ns:  # Compiling can take the most.
        rounds += filter(None, [read_round("requested", evidence.timed.events)])
    peaks = [each.peak_kb for each in rounds if each.peak_kb]
    return round(max(peaks) * 1024 / 1e6, 1) if peaks else None


def cpu_baseline(evidence: JobEvidence) -> CpuBaseline | None:
    """Sum up the job's runs on the CPU, which may have worked although the delegate's did not."""
    process, rounds = evidence.processes.get("cpu"), rounds_of(evidence, "cpu")
    if not rounds and process and process.succeeded:
        rounds = list(filter(None, [read_round("cpu", process.events)]))
    if not rounds:
        return None
    medians = tuple(as_ms(each.median_ns) for each in rounds)
    load, peak_kb = as_ms(statistics.median(each.load_ns for each in rounds)), max(each.peak_kb or 0 for each in rounds)
    return CpuBaseline(statistics.median(medians), medians, load, round(peak_kb * 1024 / 1e6, 1) or None)


def as_ms(ns: float) -> float:
    return round(float(ns) / _NS_PER_MS, 6)


def rounds_of(evidence: JobEvidence, side: Side) -> list[Round]:
    """The timed processes, or else the trial's one."""
    if not evidence.timed.succeeded:
        return []
    if timing := evidence.record.timing:
        return [each for each in timing.rounds if each.side == side and each.samples_ns]
    process = evidence.processes.get("cpu" if side == "cpu" else "timed")
    trial = read_round(side, process.events) if process and process.succeeded else None
    return [trial] if trial else []


def _pooled(rounds: Sequence[Round]) -> list[int]:
    return sorted(itertools.chain.from_iterable(each.samples_ns for each in rounds))


def _percentile(ordered: Sequence[int], share: float) -> float:
    """Interpolate as NumPy does, without its overhead, which would be a large part of judging thousands of jobs."""
    below, fraction = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return low + (high - low) * fraction


def _histogram(ordered: Sequence[int]) -> tuple[int, ...]:
    least = max(ordered[0], 1)
    growth = max(ordered[-1], 1) / least
    ends = [0, *(bisect.bisect(ordered, least * growth ** (step / _BINS)) for step in range(1, _BINS)), len(ordered)]
    return tuple(end - start for start, end in itertools.pairwise(ends))


def paired_speed_ups(rounds: Sequence[Round]) -> list[float]:
    """Set each process against the CPU's that ran next to it, so that a drift of the phone cancels out.

    A process whose neighbour failed is left out.
    """
    ratios: list[float] = []
    pair: dict[Side, float] = {}
    for each in rounds:
        pair[each.side] = as_ms(each.median_ns)
        if len(pair) == 2:
            if all(pair.values()):
                ratios.append(pair["cpu"] / pair["requested"])
            pair = {}
    return ratios


def _with_speed_up(summary: Latency, timing: Timing) -> Latency:
    if not summary.cpu_p50 or not summary.p50:
        return summary
    speed_up = summary.cpu_p50 / summary.p50
    bounds = interval(speed_up, paired_speed_ups(timing.rounds))
    summary = replace(summary, speed_up=round(speed_up, 4), slower_than_cpu=bounds is not None and bounds[1] < 1)
    return replace(summary, speed_up_interval=bounds and (round(bounds[0], 4), round(bounds[1], 4)))


def _periods(evidence: JobEvidence) -> tuple[Period, ...]:
    process = evidence.processes.get("sustained")
    return tuple(
        Period(round(window.ended_ns / 1e9, 3), window.count, *map(as_ms, np.percentile(window.ns, (50, 90))))
        for window in (process.events.all(Window) if process else ())
        if window.ns
    )


def with_profile(result: Result, evidence: JobEvidence, engines_own: Sequence[tuple[PlanSegment, float]]) -> Result:
    timed = [(kernel.delegated, keys, ms) for kernel, keys, ms in _kernel_times(evidence)]
    timed += [(segment.delegated, [op.key for op in segment.ops], ms) for segment, ms in engines_own]
    on_cpu = {keys[0]: ms for is_delegated, keys, ms in timed if not is_delegated and len(keys) == 1}
    delegated = [(set(keys), ms) for is_delegated, keys, ms in timed if is_delegated]
    kernel_of = {key: (held, ms) for held, ms in delegated for key in held}

    def partition_ms(partition: Partition) -> float | None:
        keys = {(partition.subgraph, index) for index in partition.indices}
        held, ms = kernel_of.get(min(keys), (set(), None))
        return ms if keys <= held else None  # The profiled process may have been split differently.

    partitions = tuple(replace(each, ms=partition_ms(each)) for each in result.partitions)
    ops = (replace(op, ms=on_cpu.get((op.subgraph, op.index))) if op.ran_on == CPU else op for op in result.ops)
    return replace(result, partitions=partitions, ops=tuple(ops))


def _kernel_times(evidence: JobEvidence) -> list[tuple[Kernel, list[OpKey], float]]:
    process = evidence.processes.get("profile")
    if not process or not process.succeeded:
        return []
    kernels, subgraphs = process.events.last_plan() or ([], 0)
    measured = len(process.events.timings_ns("measure"))
    if subgraphs != len(evidence.model.subgraphs) or not measured:
        return []
    samples = _samples_by_node(process.events.all(KernelTimes)[-measured:])
    numbered = ((kernel, evidence.model.subgraphs[kernel.subgraph]) for kernel in kernels)
    return [
        (kernel, [(subgraph, node) for node in kernel.nodes], as_ms(statistics.median(samples[subgraph, kernel.node])))
        for kernel, subgraph in numbered
        if (subgraph, kernel.node) in samples
    ]


def _samples_by_node(inferences: Sequence[KernelTimes]) -> dict[tuple[int, int | None], list[int]]:
    samples: dict[tuple[int, int | None], list[int]] = defaultdict(list)
    # Without control flow every inference runs the same nodes, so there is one group.
    for (subgraphs, nodes), alike in itertools.groupby(inferences, key=lambda each: (each.subgraphs, each.nodes)):
        columns = zip(*(each.ns for each in alike), strict=False)
        for subgraph, node, column in zip(subgraphs, nodes, columns, strict=False):
            samples[subgraph, node] += column
    return samples
