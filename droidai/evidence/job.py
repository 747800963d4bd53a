"""One job's evidence, with the known log messages picked out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from droidai.logs.catalogue import Match
from droidai.logs.loads import is_service
from droidai.logs.scan import may_match, scan_text
from droidai.records.accuracy import Reference, Tolerance
from droidai.records.events import DelegateOutcome, Start
from droidai.records.evidence import JobRecord, Process, Role, Route
from droidai.records.model import ModelSummary
from droidai.records.phone import Phone
from droidai.records.run_folder import log_file

_STREAMS = ("stderr", "stdout", "logcat")
_LONGEST_REMEMBERED = 16_384


@dataclass(frozen=True)
class JobEvidence:
    job_id: str
    model: ModelSummary
    record: JobRecord
    route: Route
    processes: Mapping[Role, Process]
    reference: Reference | None = None
    tolerance: Tolerance = Tolerance()
    _matches: dict[tuple[Role, str], list[Match]] = field(default_factory=dict, init=False)

    @property
    def phone(self) -> Phone:
        return self.record.phone

    @property
    def family(self) -> str:
        """The name of the route's back end."""
        return self.route.delegate.partition(":")[0]

    @property
    def timed(self) -> Process:
        return self.processes["timed"]

    @property
    def probe(self) -> Process | None:
        return self.processes.get("probe")

    @property
    def delegate_failed(self) -> bool:
        return bool(self.timed.events.last(DelegateOutcome)) and not self.timed.delegate_applied

    def log_matches(self, *names: str, role: Role = "timed", streams: Sequence[str] = _STREAMS) -> list[Match]:
        """Return a process's matches of these rules, or of all. A runtime may write one message to two streams."""
        found: list[Match] = []
        for stream in streams if role in self.processes else ():
            matches = self._matches.get((role, stream))
            if matches is None and (text := getattr(self.processes[role], stream)):
                if names and stream == "logcat" and not may_match(text, names):
                    continue
                file = log_file(self.job_id, role, stream)
                scanned = self._in_logcat(self.processes[role]) if stream == "logcat" else _in_output(text)
                matches = self._matches[role, stream] = [match.in_a_run(file) for match in scanned]
            if matches:
                found += [match for match in matches if match.name in names] if names else matches
        return found

    def _in_logcat(self, process: Process) -> Iterator[Match]:
        """Logcat is everyone's: another app's model must not be taken for this one."""
        start = process.events.last(Start)
        for match in scan_text(process.logcat):
            if (start and match.line.pid == start.pid) or (match.rule.any_process and self._may_be_driver(match)):
                yield match

    def _may_be_driver(self, match: Match) -> bool:
        """An NNAPI driver's process also logs under the tags of its vendor's libraries."""
        return self.route.through_nnapi or is_service(match.line) or "victim" in match.fields


def _in_output(text: str) -> Sequence[Match]:
    return _scan_once(text) if len(text) <= _LONGEST_REMEMBERED else scan_text(text)


@lru_cache(1024)
def _scan_once(text: str) -> Sequence[Match]:
    """TFLite's stderr has no times or pids, so a model prints the same on twins and on later nights."""
    return scan_text(text)
