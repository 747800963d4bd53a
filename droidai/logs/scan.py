"""Picks the known messages out of a log. Lines that hold no rule's anchor are never parsed."""

import re
from collections.abc import Iterator
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation

from droidai.logs.anchors import anchors_of
from droidai.logs.catalogue import Match, rules, try_rule
from droidai.logs.layouts import Line, parse_line, under_long_header
from droidai.logs.source import clean

_CHATTY = re.compile(r"uid=\d+.* identical (\d{1,5}) lines?$")
_CHATTY_ANCHOR = b" identical "
_LONG_MESSAGE_BYTES = 5000  # A log entry holds at most 4068.
_READ_BYTES = 8192  # Of one line. Searching all of a huge one could take a pattern quadratic time.
_MOST_STEPS_BACK = 200


@cache
def _prefilter() -> tuple[BytesAhoCorasick, list[list[str]]]:
    """The automaton, and for each of its anchors the rules that have it."""
    names_by_anchor: dict[bytes, list[str]] = {_CHATTY_ANCHOR: []}
    for name, rule in rules().items():
        for anchor in anchors_of(rule.pattern):
            names_by_anchor.setdefault(anchor.encode(), []).append(name)
    return BytesAhoCorasick(list(names_by_anchor), implementation=Implementation.DFA), list(names_by_anchor.values())


class Scanner:
    """Is fed a log's chunks of whole lines, in order."""

    def __init__(self) -> None:
        self._previous_chunk = b""
        self._lines_before = 0
        self._heard_pids: set[int | None] = set()

    def feed(self, chunk: bytes) -> list[Match]:
        matches: list[Match] = []
        counted_to = 0
        for start, end, names in _anchored_lines(chunk):
            self._lines_before += chunk.count(b"\n", counted_to, start)
            counted_to = start
            line = self._parse(chunk, start, end)
            if line.pid in self._heard_pids and (folded := _CHATTY.search(line.text)):
                matches += self._unfold(chunk, start, line._replace(repeats=int(folded[1])))
            elif found := [match for name in names if (match := try_rule(name, line))]:
                self._heard_pids.add(line.pid)
                matches += found
        self._lines_before += chunk.count(b"\n", counted_to)
        self._previous_chunk = chunk
        return matches

    def _parse(self, chunk: bytes, start: int, end: int) -> Line:
        line = parse_line(self._lines_before + 1, chunk[start : min(end, start + _READ_BYTES)].decode(errors="replace"))
        if line.pid is not None:
            return line
        before = chunk[max(start - _LONG_MESSAGE_BYTES, 0) : start]
        if start < _LONG_MESSAGE_BYTES:
            before = self._previous_chunk[-_LONG_MESSAGE_BYTES:] + before
        if b" ]\n" not in before and b" ]\r" not in before:
            return line
        return under_long_header(line, before.decode(errors="replace").split("\n")[:-1])

    def _unfold(self, chunk: bytes, start: int, chatty: Line) -> list[Match]:
        """Up to Android 11, a `chatty` line stands for copies of its process's line before it."""
        for earlier in self._lines_before_with(chunk, start, str(chatty.pid or "").encode()):
            line = parse_line(0, earlier.decode(errors="replace"))
            if line.pid == chatty.pid and not _CHATTY.search(line.text):
                repeated = chatty._replace(text=line.text)
                names = (name for _, _, names in _anchored_lines(earlier + b"\n") for name in names)
                return [match for name in names if (match := try_rule(name, repeated))]
        return []

    def _lines_before_with(self, chunk: bytes, end: int, token: bytes) -> Iterator[bytes]:
        for text, before in ((chunk, end), (self._previous_chunk, len(self._previous_chunk))):
            for _ in range(_MOST_STEPS_BACK):
                if before == 0 or (position := text.rfind(token, 0, before - 1)) < 0:
                    break
                before = text.rfind(b"\n", 0, position) + 1
                yield text[before : text.index(b"\n", position)][:_READ_BYTES]


def _anchored_lines(chunk: bytes) -> Iterator[tuple[int, int, dict[str, None]]]:
    """Each line with an anchor: its start, its end, and the rules to try."""
    automaton, names_by_anchor = _prefilter()
    start, end = 0, -1
    names: dict[str, None] = {}
    for anchor, position, _ in automaton.find_matches_as_indexes(chunk, overlapping=True):
        if position > end:
            if end >= 0:
                yield start, end, names
            start, end, names = chunk.rfind(b"\n", 0, position) + 1, chunk.index(b"\n", position), {}
        for name in names_by_anchor[anchor]:
            names[name] = None
    if end >= 0:
        yield start, end, names


def scan_text(text: str) -> list[Match]:
    return Scanner().feed(clean(text.encode(errors="replace")) + b"\n")
