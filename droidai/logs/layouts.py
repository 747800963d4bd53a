"""Finds the process, the time and the message in a log line, whatever tool printed it.

Headers are searched for, not matched from the start, so that anything may stand in front: a CI timestamp, an indent or
Markdown's quote mark. A layout with no pid is left in the text, which rules search just as well.
"""

import re
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

_PRIORITY = "[VDIWEFA]"
_PRIORITY_WORD = "(?:Verbose|Debug|Info|Warn|Error|Fatal)"
_BAR = r" (?:\| )?"
_UID = r"(?:\w+: *)?"
_HEADERS = [
    re.compile(pattern)
    for pattern in (
        rf"(?<![\w.:-])(?P<pid>\d+) +\d+ {_PRIORITY} (?P<tag>.*?) *:(?: |$)",  # threadtime
        rf"(?<![\w/]){_PRIORITY}/(?P<tag>[^\s(][^(]*?) *\( *{_UID}(?P<pid>\d+)\):(?: |$)",  # brief, time, Flutter
        rf"(?<![\w.:-])(?P<pid>\d+)-\d+/\S* {_PRIORITY}/(?P<tag>.*?):(?: |$)",  # Android Studio, old
        rf"(?<![\w.:-])(?P<pid>[1-9]\d*)-\d+ +(?!\d\d:)(?P<tag>\S*).{{0,120}}? {_PRIORITY}  ",  # Android Studio, new
        rf"(?<=\d\.\d{{3}}) +(?P<pid>\d+) +(?P<tag>\S+) +[\w.:]+ +{_PRIORITY}  ",  # Android Studio, with no thread id
        rf"(?<![\w.:-])(?P<pid>\d+){_BAR}\d+{_BAR}{_PRIORITY_WORD}{_BAR}(?P<tag>\S+){_BAR}",  # Unity
        rf"(?<!\S){_PRIORITY}\( *{_UID}(?P<pid>\d+)\) (?=.*  \((?P<tag>.*)\)$)",  # process
        rf"(?<!\S){_PRIORITY}\( *{_UID}(?P<pid>\d+): *\d+\) (?P<tag>)",  # thread
    )
]
_IN_EVERY_HEADER = re.compile(rf"{_PRIORITY}[ /(]|{_PRIORITY_WORD}")
_LONG_HEADER = re.compile(
    rf"\[ .*?\d\.\d+(?: \S+)?? +{_UID}(?P<pid>\d+): *(?:0x)?[0-9a-f]+ {_PRIORITY}/(?P<tag>.*?) *\]$"
)
_CLOCK = re.compile(
    r"(?:(?P<month>0[1-9]|1[0-2])[-/](?P<day>[0-3]\d)[ |]+)?"
    r"(?P<hours>\d\d):(?P<minutes>\d\d):(?P<seconds>\d\d(?:\.\d+)?)"
    r"(?!.*\d\d:\d\d:\d\d)|(?P<elapsed>\d{1,12}\.\d{3})(?!.*\d\d:\d\d:\d\d)(?!\S*Z)"
)
_DAYS_BEFORE_MONTH = (0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335)
DAY_S = 86400
YEAR_S = 366 * DAY_S
_HEADER_WITHIN = 140
_NOT_MESSAGE = " \t>`"


class Line(Struct, frozen=True, gc=False):
    number: int  # From 1.
    text: str
    pid: int | None = None
    tag: str = ""
    prefix: str = ""  # What stood before the pid.
    file: str | None = None  # Where a run folder or an archive has several.
    repeats: int = 1  # More than 1 where logd folded identical lines away.

    @property
    def time(self) -> float | None:
        """The line's time in seconds, on whatever clock the log uses. Only differences mean anything."""
        return _time_in(self.prefix)


@lru_cache(1024)
def _time_in(prefix: str) -> float | None:
    found = _CLOCK.search(prefix)
    if not found or found["elapsed"]:
        return float(found["elapsed"]) if found else None
    days = _DAYS_BEFORE_MONTH[int(found["month"]) - 1] + int(found["day"]) if found["month"] else 0
    return days * DAY_S + (int(found["hours"]) * 60 + int(found["minutes"])) * 60 + float(found["seconds"])


def clock_of(time: float) -> str:
    return "time of day" if time < DAY_S else "date" if time < 10 * YEAR_S else "epoch"


def seconds_between(first: Line, second: Line) -> float | None:
    """Compare the times of day, since a log may give no date or no year. None: the clocks cannot be compared."""
    then, now = first.time, second.time
    if then is None or now is None or (clock_of(then) == "epoch") != (clock_of(now) == "epoch"):
        return None
    return (now - then + DAY_S / 2) % DAY_S - DAY_S / 2


def parse_line(number: int, raw: str) -> Line:
    raw = raw.rstrip().rstrip("`")
    for header in _HEADERS if _IN_EVERY_HEADER.search(raw) else ():
        found = header.search(raw, 0, 4096)
        if found and found.start() < _HEADER_WITHIN:
            text = raw[found.end() :]
            if found.end("tag") > found.end():  # The `process` layout has its tag last.
                text = raw[found.end() : found.start("tag") - 1]
            return Line(number, text.strip(), int(found["pid"][:9]), found["tag"], raw[: found.start()])
    return Line(number, raw.lstrip(_NOT_MESSAGE))


def under_long_header(line: Line, lines_before: list[str]) -> Line:
    """`logcat -v long` prints a header line, then the message's lines, then an empty one."""
    for earlier in reversed(lines_before):
        if not earlier.strip(_NOT_MESSAGE + "\r"):
            break
        if found := _LONG_HEADER.search(earlier.rstrip()):
            return replace(line, pid=int(found["pid"][:9]), tag=found["tag"], prefix=earlier[: found.start("pid")])
    return line
