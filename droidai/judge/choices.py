"""Picks, for each SoC and model, the fastest way to run that was right on every phone. The CPU wins a tie."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from droidai.backends.registry import spelled_out
from droidai.judge.statistics import differ
from droidai.records.results import CPU, Choice, CpuBaseline, Loser, ModelInfo, Result

# What counts as faster: with intervals on both sides, and from a short trial.
_MARGIN, _ROUGH_MARGIN, _CONFIDENCE = 1.03, 1.15, 0.9
_CAUTIOUS_VALUES = ("0", "fp32", "false")


def fault_of(result: Result) -> str | None:
    """Say why a result is no way to ship the model."""
    causes = f" ({', '.join(result.causes)})" if result.causes else ""
    if result.output.status == "wrong":
        return "Its output was wrong"
    if result.verdict in ("failed", "cpu_fallback"):
        return f"It {'failed' if result.verdict == 'failed' else 'fell back to the CPU'}{causes}"
    return None if result.latency_ms and result.verdict != "unknown" else f"It gave no answer{causes}"


@dataclass
class _Way:
    """One variant with one delegate and its options, on the phones of one SoC."""

    model: ModelInfo
    delegate: str
    options: dict[str, str]
    results: list[Result] = field(default_factory=list)
    baselines: dict[str, CpuBaseline] = field(default_factory=dict)  # For the CPU, from other delegates' jobs.
    fault: str | None = None

    @cached_property
    def runs(self) -> dict[str, CpuBaseline]:
        """Each phone's best measurement: a cool one before a throttled, and a full one before a trial."""
        timed = [(each, each.latency_ms) for each in self.results if each.latency_ms]
        timed.sort(key=lambda pair: len(pair[1].process_p50s))
        cool = [pair for pair in timed if not pair[1].throttled] or timed
        own = {
            each.device.serial: CpuBaseline(its.p50, its.process_p50s, its.load, each.peak_memory_mb)
            for each, its in cool
        }
        fuller = {
            serial: each
            for serial, each in self.baselines.items()
            if serial not in own or len(each.process_p50s) > len(own[serial].process_p50s)
        }
        return own | fuller

    @property
    def p50(self) -> float:
        return statistics.median(each.p50 for each in self.runs.values())

    @property
    def is_timed(self) -> bool:
        return any(len(each.process_p50s) > 1 for each in self.runs.values())

    @property
    def plainness(self) -> tuple[bool, int, float]:
        return self.delegate != CPU, sum(value not in _CAUTIOUS_VALUES for value in self.options.values()), self.p50

    def beats(self, other: "_Way") -> bool:
        pairs = ((each, other.runs[serial]) for serial, each in self.runs.items() if serial in other.runs)
        tests = [differ(own.process_p50s, its.process_p50s, _CONFIDENCE) for own, its in pairs]
        if all(each is None for each in tests):
            return self.p50 * _ROUGH_MARGIN < other.p50
        return any(tests) and self.p50 * _MARGIN < other.p50


def choices_of(results: Iterable[Result], as_variants: bool = False) -> tuple[Choice, ...]:
    """With `as_variants` the models compete with each other too."""
    groups: dict[object, list[Result]] = defaultdict(list)
    for result in results:
        if result.verdict != "skipped":
            device, model = result.device, result.model
            groups[device.soc or device.serial, device.simulated, model.signature if as_variants else model].append(
                result
            )
    answered = (group for group in groups.values() if any(each.verdict != "unknown" for each in group))
    return tuple(map(_choose, answered))


def _choose(results: Sequence[Result]) -> Choice:
    phones = tuple(dict.fromkeys(each.device.serial for each in results if each.verdict != "unknown"))
    ways, device = _ways([each for each in results if each.device.serial in phones]), results[0].device
    choice = Choice(
        soc=device.soc or device.serial,
        simulated=device.simulated,
        phones=phones,
        soc_models=tuple(
            sorted({name for each in results if each.device.serial in phones and (name := each.device.soc_model)})
        ),
        model=results[0].model,
        delegate=None,
    )
    sound = [way for way in ways if not way.fault]
    contenders = [way for way in sound if way.is_timed] or sound  # A trial alone does not beat a full timing.
    if not (fastest := min(contenders, key=lambda way: way.p50, default=None)):
        return replace(choice, losers=tuple(_loser(way, None) for way in ways))
    winner = min((way for way in contenders if not fastest.beats(way)), key=lambda way: way.plainness)
    cpu = min((way.p50 for way in sound if way.delegate == CPU), default=None)
    peaks = [each.peak_memory_mb for each in winner.runs.values() if each.peak_memory_mb]
    losers = sorted(
        (way for way in ways if way is not winner), key=lambda way: (bool(way.fault), way.p50 if way.runs else 0)
    )
    return replace(
        choice,
        model=winner.model,
        engine=next((each.engine for each in results if each.model == winner.model and each.engine), None),
        delegate=winner.delegate,
        options=winner.options,
        p50_ms=round(winner.p50, 6),
        speed_up=1.0 if winner.delegate == CPU else round(cpu / winner.p50, 4) if cpu and winner.p50 else None,
        load_ms=round(statistics.median(each.load for each in winner.runs.values()), 6),
        peak_memory_mb=max(peaks, default=None),
        libraries=tuple(sorted({name for each in winner.results for name in each.drivers if ".so" in name})),
        cautions=tuple(dict.fromkeys(caution for each in winner.results for caution in each.cautions)),
        losers=tuple(_loser(way, winner) for way in losers),
        artifact=next((each.artifact for each in winner.results), None),
    )


def _ways(results: Sequence[Result]) -> list[_Way]:
    ways: dict[object, _Way] = {}

    def way_of(model: ModelInfo, delegate: str, options: dict[str, str]) -> _Way:
        key = (model, delegate, tuple(sorted(options.items())))
        if key not in ways:
            ways[key] = _Way(model, delegate, spelled_out(delegate.partition(":")[0], options))
        return ways[key]

    for result in results:
        way_of(result.model, result.delegate or result.requested, result.options).results.append(result)
        if result.cpu_baseline:
            cpu = way_of(
                result.model, CPU, {name: value for name, value in result.options.items() if name == "threads"}
            )
            known = cpu.baselines.get(result.device.serial)
            cpu.baselines[result.device.serial] = max(
                filter(None, (known, result.cpu_baseline)), key=lambda each: len(each.process_p50s)
            )
    for way in ways.values():
        way.fault = next(_faults(way, results), None)
    return list(ways.values())


def _faults(way: _Way, results: Sequence[Result]) -> Iterator[str]:
    yield from (f"{fault} on {each.device.serial}." for each in way.results if (fault := fault_of(each)))
    alike = [each for each in results if each.model == way.model]
    if way.delegate == CPU:
        yield from (f"Its output was wrong on {each.device.serial}." for each in alike if _is_the_model_s_fault(each))
        return
    asked, ran = {each.requested for each in way.results}, {each.device.serial for each in way.results}
    accelerators = _accelerators(way.results[0])
    for other in alike:
        if other.requested in asked and other.device.serial not in ran:  # As when `auto` passed it over there.
            yield f"It was not shown to work on {other.device.serial}."
        elif (
            other.output.status == "wrong"
            and other.options == way.results[0].options
            and _accelerators(other) == accelerators
        ):
            yield f"The same accelerator gave a wrong output on {other.device.serial}."


def _is_the_model_s_fault(result: Result) -> bool:
    """Say whether a variant is too far from its float model, although it gives what the CPU gives."""
    original = result.output.original
    return bool(original and original.status == "wrong") and all(
        each.status != "wrong" for each in result.output.tensors
    )


def _accelerators(result: Result) -> set[str | None]:
    return {each.device for each in result.partitions}


def _loser(way: _Way, winner: _Way | None) -> Loser:
    p50 = round(way.p50, 6) if way.runs else None
    if way.fault or not winner:
        why = way.fault or ""
    elif winner.beats(way):
        roughly = "" if way.is_timed else ", in a short trial"
        why = f"It took {way.p50 / max(winner.p50, 1e-9):.2f} times as long{roughly}."
    elif winner.is_timed and not way.is_timed:
        why = "It was not timed in full."
    else:
        why = f"It was not clearly faster, and {'the CPU' if winner.delegate == CPU else 'the plainer way'} wins a tie."
    return Loser(way.model.name, way.delegate, way.options, p50, why, bool(way.fault))
