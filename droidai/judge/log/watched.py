"""Judges what `watch` saw: one app's lines, or a command's output together with its lines in logcat."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from droidai.judge.log.verdict import judge_loads, summarise
from droidai.logs.catalogue import Match
from droidai.logs.loads import is_service, loads_in
from droidai.records.diagnosis import Diagnosis, ModelLoad
from droidai.records.results import Cause, Finding
from droidai.records.watch_folder import LOGCAT, OUTPUT, Watched

_CRASH_EXIT_CODES = (132, 133, 134, 135, 136, 139, 159)  # 128 plus SIGILL, SIGTRAP, SIGABRT and their like.
_CANNOT_START = (126, 127)


def judge_watch(watched: Watched, logcat: Iterable[Match], output: Sequence[Match], share: float) -> Diagnosis:
    matches = list(_of_app(watched, logcat) if watched.package else _of_command(watched, logcat, output))
    own = [load for load in loads_in(matches) if not watched.package or load.pid in watched.pids]
    loads = list(judge_loads(own))
    if watched.installed:
        from droidai.judge.app.installed import with_packaging  # Its rules would slow every `diagnose`.

        loads = with_packaging(loads, matches, watched)
    if watched.command and not loads and watched.exit_code in _CANNOT_START:
        fix = "Give a program of this computer with --push."
        loads = [_unknown(f"The command did not start: see {OUTPUT}.", fix)]
    elif watched.command and (ending := _bad_ending(watched)):
        loads[-1:] = [_ended_badly(loads[-1] if loads else ModelLoad(verdict="unknown"), ending)]
    if watched.problem:
        loads.append(_unknown(watched.problem))
    elif watched.command and watched.exit_code is None and not watched.timed_out:
        loads.append(_unknown("The watch was interrupted before the command ended.", "Watch it again."))
    elif not watched.logcat_works and not loads:
        loads.append(_unknown("Logcat is switched off on this phone.", f"{watched.phone.how_to_get_logs}."))
    return replace(summarise(loads, share), simulated=watched.phone.simulated)


def _unknown(fact: str, advice: str | None = None) -> ModelLoad:
    return ModelLoad(verdict="unknown", findings=(Finding(None, fact, advice),))


def _in_file(match: Match, file: str, own: bool = False) -> Match:
    return replace(match, line=replace(match.line, file=file, pid=None if own else match.line.pid))


def _is_about_others(match: Match) -> bool:
    """Say whether a line is a driver's, or a part of a tombstone."""
    return (match.rule.any_process and is_service(match.line)) or match.name.startswith("crash.")


def _of_app(watched: Watched, logcat: Iterable[Match]) -> Iterator[Match]:
    return (_in_file(match, LOGCAT) for match in logcat if match.line.pid in watched.pids or _is_about_others(match))


def _of_command(watched: Watched, logcat: Iterable[Match], output: Sequence[Match]) -> Iterator[Match]:
    """Merge a command's output with its lines in logcat. TFLite writes each message to both, which orders the two."""

    def key(match: Match) -> tuple[object, ...]:
        return match.name, *match.fields.values()

    pending, waiting, others = deque(output), Counter(map(key, output)), set(watched.pids)
    loaders: set[int | None] = set()
    for match in logcat:
        if not (match.rule.generic or match.name.startswith("crash.")):
            loaders.add(match.line.pid)
        if match.line.pid in others:
            if match.rule.any_process and is_service(match.line):
                yield _in_file(match, LOGCAT)
        elif waiting[key(match)]:
            while True:
                printed = pending.popleft()
                waiting[key(printed)] -= 1
                yield _in_file(printed, OUTPUT, own=True)
                if key(printed) == key(match):
                    break
        elif match.line.pid in loaders or not match.name.startswith("crash."):  # Anything may crash meanwhile.
            yield _in_file(match, LOGCAT, own=True)
    yield from (_in_file(printed, OUTPUT, own=True) for printed in pending)


def _bad_ending(watched: Watched) -> tuple[Cause | None, str] | None:
    if watched.timed_out:
        return "timeout", "The command was stopped at its time limit."
    if watched.exit_code in _CRASH_EXIT_CODES:
        return "native_crash", f"The command crashed, with exit code {watched.exit_code}."
    return (None, f"The command exited with code {watched.exit_code}.") if watched.exit_code else None


def _ended_badly(load: ModelLoad, ending: tuple[Cause | None, str]) -> ModelLoad:
    cause, fact = ending
    root_causes = load.causes if load.verdict == "failed" else ()
    causes = tuple(dict.fromkeys([*root_causes, *([cause] if cause else [])]))
    kept = load.findings if load.verdict != "unknown" else ()
    return replace(load, verdict="failed", causes=causes, findings=(Finding(cause, fact), *kept))
