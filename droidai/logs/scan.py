"""Picks the known messages out of a log. Lines that hold no rule's anchor are never parsed."""

import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation
from msgspec.structs import replace

from droidai.logs.anchors import anchors_of, rare_part
from droidai.logs.catalogue import Match, about, rules, try_rule
from droidai.logs.layouts import Line, parse_line, under_long_header
from droidai.logs.source import clean

_CHATTY = re.compile(rb" identical (\d{1,5}) lines?(?:  \(chatty\))?\s*?\n")
_CHATTY_WITHIN_BYTES = 32_768  # It is the next entry of its buffer, so only other buffers' lines come between.
_NOT_MESSAGES = ("[ ", "-----")  # The header of `-v long`, and a buffer's divider.
_LONG_MESSAGE_BYTES = 5000  # A log entry holds at most 4068.
_READ_BYTES = 8192  # Of one line. Searching all of a huge one could take a pattern quadratic time.
_WRAPPED_BYTES = 200
_MOST_WAITING_HITS = 50_000
_SEARCHERS = 2
_CHUNKS_AHEAD = 4

_Hits = list[tuple[int, int, int]]  # An anchor's number, and where it starts and ends.


@cache
def _anchors(name: str) -> list[bytes]:
    return [rare_part(anchor).encode() for anchor in anchors_of(rules()[name].pattern)]


@cache
def _prefilter() -> tuple[BytesAhoCorasick, list[list[str]]]:
    """The automaton, and for each of its anchors the rules that have it."""
    names_by_anchor: dict[bytes, list[str]] = {}
    for name in rules():
        for anchor in _anchors(name):
            names_by_anchor.setdefault(anchor, []).append(name)
    return BytesAhoCorasick(list(names_by_anchor), implementation=Implementation.DFA), list(names_by_anchor.values())


class Scanner:
    """Is fed a log's chunks of whole lines, in order."""

    def __init__(self, file: str | None = None) -> None:
        self._file = file
        self._previous_chunk = b""
        self._lines_before = 0
        self._counted_to = 0
        self._foldable: Match | None = None
        self._foldable_bytes_left = 0

    def feed(self, chunk: bytes, hits: _Hits | None = None) -> list[Match]:
        matches: list[Match] = []
        self._counted_to = read_to = 0
        for start, end, names in _anchored_lines(chunk, _search(chunk) if hits is None else hits):
            if self._foldable:
                matches += self._unfold(self._foldable, chunk, read_to, start)
            line, read_to = self._parse(chunk, start, end), end
            if self._foldable and self._foldable.line.pid == line.pid:
                self._foldable = None
            for match in _try_rules(names, line, chunk, start, end):
                if match.rule.reason_above:
                    match = replace(match, line_above=_line_above(line, self._text_before(chunk, start)))
                matches.append(match)
                if about(match.family).counted:
                    self._foldable, self._foldable_bytes_left = match, _CHATTY_WITHIN_BYTES
        if self._foldable:
            matches += self._unfold(self._foldable, chunk, read_to, len(chunk))
        self._lines_before += _count_lines(chunk[self._counted_to :])
        self._previous_chunk = chunk
        return matches

    def _parse(self, chunk: bytes, start: int, end: int) -> Line:
        self._lines_before += _count_lines(chunk[self._counted_to : start])
        self._counted_to = start
        line = parse_line(self._lines_before + 1, chunk[start : min(end, start + _READ_BYTES)].decode(errors="replace"))
        if self._file:
            line = replace(line, file=self._file)
        if line.pid is not None:
            return line
        before = self._text_before(chunk, start)
        if b" ]\n" not in before and b" ]\r" not in before:
            return line
        return under_long_header(line, before.decode(errors="replace").split("\n")[:-1])

    def _text_before(self, chunk: bytes, start: int) -> bytes:
        before = chunk[max(start - _LONG_MESSAGE_BYTES, 0) : start]
        return self._previous_chunk[-_LONG_MESSAGE_BYTES:] + before if start < _LONG_MESSAGE_BYTES else before

    def _unfold(self, original: Match, chunk: bytes, start: int, end: int) -> list[Match]:
        """Up to Android 11, a `chatty` line stands for copies of its process's line before it."""
        end = min(end, start + self._foldable_bytes_left)
        self._foldable_bytes_left -= end - start
        if self._foldable_bytes_left <= 0:
            self._foldable = None
        mention = chunk.find(str(original.line.pid or "").encode(), start, end)
        if mention < 0 or not _CHATTY.search(chunk, mention, end):
            return []
        for position, stop in _lines_between(chunk, max(chunk.rfind(b"\n", 0, mention) + 1, start), end):
            line = self._parse(chunk, position, stop)
            if line.pid == original.line.pid and line.text and not line.text.startswith(_NOT_MESSAGES):
                self._foldable = None
                if folded := _CHATTY.search(chunk, position, stop + 1):
                    return [replace(original, line=replace(line, text=original.line.text, repeats=int(folded[1])))]
                break
        return []


def _try_rules(names: Collection[str], line: Line, chunk: bytes, start: int, end: int) -> list[Match]:
    """People wrap long lines when they paste, so a line that fits no rule is tried again with the bare one below it."""
    if matches := [match for name in names if (match := try_rule(name, line))]:
        return matches
    stop = chunk.find(b"\n", end + 1, end + _WRAPPED_BYTES)
    has_same_date = line.prefix[:1].isdigit() and chunk.startswith(chunk[start : start + 5], end + 1)
    if stop < 0 or has_same_date or len(line.text) > _WRAPPED_BYTES:
        return []
    below = parse_line(line.number + 1, chunk[end + 1 : stop].decode(errors="replace"))
    if below.pid is not None or not below.text:
        return []
    joined = replace(line, text=f"{line.text} {below.text}")
    return [match for name in names if (match := try_rule(name, joined, starts_before=len(line.text)))]


def _line_above(line: Line, before: bytes) -> Line | None:
    """Find the last line with this one's process and tag, among those that end just before it."""
    raw = before.decode(errors="replace").split("\n")[:-1]
    first_whole = 0 if len(before) < _LONG_MESSAGE_BYTES else 1
    for index in reversed(range(first_whole, len(raw))):
        above = parse_line(line.number - len(raw) + index, raw[index])
        if above.pid is None and line.pid is not None:
            above = under_long_header(above, raw[:index])
        if above.text and not above.text.startswith(_NOT_MESSAGES) and (above.pid, above.tag) == (line.pid, line.tag):
            return above
    return None


def _lines_between(chunk: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    while (stop := chunk.find(b"\n", start, end)) >= 0:
        yield start, stop
        start = stop + 1


def _count_lines(text: bytes) -> int:
    """Twice as fast as `count`, which does not use memchr."""
    return len(text) - len(text.replace(b"\n", b""))


def _search(chunk: bytes) -> _Hits:
    return _prefilter()[0].find_matches_as_indexes(chunk, overlapping=True)


def _search_ahead(chunk: bytes) -> _Hits | None:
    """Hits can take 70 times their chunk's size, so a dense chunk is searched again in its turn."""
    hits = _search(chunk)
    return hits if len(hits) <= _MOST_WAITING_HITS else None


def _anchored_lines(chunk: bytes, hits: _Hits) -> Iterator[tuple[int, int, dict[str, None]]]:
    """Find the lines that hold an anchor, and give the start, the end and the rules to try for each."""
    names_by_anchor = _prefilter()[1]
    start, end = 0, -1
    names: dict[str, None] = {}
    for anchor, position, _ in hits:
        if position > end:
            if end >= 0:
                yield start, end, names
            start, end, names = chunk.rfind(b"\n", 0, position) + 1, chunk.index(b"\n", position), {}
        for name in names_by_anchor[anchor]:
            names[name] = None
    if end >= 0:
        yield start, end, names


def scan_chunks(chunks: Iterable[bytes], file: str | None = None) -> Iterator[Match]:
    """The search releases the GIL, so it runs ahead in threads."""
    scanner = Scanner(file)
    _prefilter()
    ahead: deque[tuple[bytes, Future[_Hits | None]]] = deque()
    with ThreadPoolExecutor(_SEARCHERS) as pool:
        for chunk in chunks:
            ahead.append((chunk, pool.submit(_search_ahead, chunk)))
            if len(ahead) > _CHUNKS_AHEAD:
                oldest, hits = ahead.popleft()
                yield from scanner.feed(oldest, hits.result())
        for chunk, hits in ahead:
            yield from scanner.feed(chunk, hits.result())


def scan_text(text: str) -> list[Match]:
    return Scanner().feed(_as_chunk(text)) if text else []


def may_match(text: str, names: Iterable[str]) -> bool:
    """Rule out a few rules, far more quickly than a scan does."""
    chunk = _as_chunk(text)
    return any(anchor in chunk for name in names for anchor in _anchors(name))


def _as_chunk(text: str) -> bytes:
    return clean(text.encode(errors="replace")) + b"\n"
