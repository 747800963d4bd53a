"""Splits log text into messages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_THREADTIME = re.compile(r"\d\d-\d\d \d\d:\d\d:\d\d\.\d+ +(?P<pid>\d+) +\d+ [VDIWEF] (?P<tag>.*?) *: (?P<text>.*)")
_CHATTY = re.compile(r" identical (\d+) lines?")
_MOST_REPEATS = 100_000


@dataclass(frozen=True)
class Line:
    number: int  # From 1.
    text: str
    pid: int | None = None  # None for a program's own output.
    repeats: int = 1  # More than 1 where logd folded identical lines away.


def plain_lines(text: str) -> Iterator[Line]:
    return (Line(number, line.rstrip()) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def logcat_lines(text: str) -> Iterator[Line]:
    """Reads `logcat -v threadtime`. Up to Android 11 a `chatty` line stands for copies of the one before it."""
    previous: dict[int, str] = {}
    for line in plain_lines(text):
        entry = _THREADTIME.fullmatch(line.text)
        if not entry:
            continue
        pid = int(entry["pid"])
        if entry["tag"] != "chatty":
            previous[pid] = entry["text"]
            yield Line(line.number, entry["text"], pid)
        elif (folded := _CHATTY.search(entry["text"])) and pid in previous:
            yield Line(line.number, previous[pid], pid, min(int(folded[1]), _MOST_REPEATS))
