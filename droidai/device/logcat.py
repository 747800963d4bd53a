"""Streams logcat while runner processes run, and cuts out each one's part by its markers."""

import contextlib
import secrets
import threading

from droidai.device.adb import CancelledError, Link
from droidai.device.shell import Script
from droidai.records.errors import DroidaiError

_MARKER_WAIT_S = 3.0
_KEPT_BYTES = 32 << 20


class LogcatStream:
    """Read as it comes, because the phone's ring buffer can wrap within one run."""

    def __init__(self, link: Link) -> None:
        self._changed = threading.Condition()
        self._buffer = bytearray()
        self._overflowed = False
        self.ended = False
        self.works = False  # One of droidai's own markers has arrived, however late.
        self._greeting = greeting = f"listening {secrets.token_hex(8)}"
        self._script = Script(link, "logcat", [greeting], "streaming logcat")
        threading.Thread(target=self._read, name="logcat", daemon=True).start()
        self._wait_for(greeting.encode())

    def discard(self) -> None:
        self.take()
        self._overflowed = False

    def discard_before_greeting(self) -> None:
        """Logcat starts at a whole second, and so with a little of the past."""
        with self._changed:
            del self._buffer[: self._buffer.rfind(b"\n", 0, max(self._buffer.find(self._greeting.encode()), 0)) + 1]

    def take(self) -> bytes:
        """The whole lines that have arrived since the last call."""
        with self._changed:
            end = self._buffer.rfind(b"\n") + 1
            lines = bytes(self._buffer[:end])
            del self._buffer[:end]
        return lines

    def wait_for_marker(self, marker: str) -> None:
        self._wait_for(marker.encode(), _MARKER_WAIT_S if self.works else 0)

    def between_markers(self, marker: str) -> tuple[str, bool]:
        """The lines of one process's run, and whether they are all there."""
        begin, end = f"begin {marker}".encode(), f"end {marker}".encode()
        saw_end = self._wait_for(end, _MARKER_WAIT_S if self.works else 0)
        with self._changed:
            text, overflowed = bytes(self._buffer), self._overflowed
        start = text.rfind(b"\n", 0, max(text.find(begin), 0)) + 1
        stop = text.find(end) + len(end) if saw_end else len(text)
        lines = text[start:stop].decode(errors="replace").rstrip("\n")
        return (f"{lines}\n" if lines else ""), saw_end and begin in text and not overflowed

    def close(self) -> None:
        self._script.close()

    def _wait_for(self, text: bytes, timeout_s: float = _MARKER_WAIT_S) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self.ended or text in self._buffer, timeout_s)
            return text in self._buffer

    def _read(self) -> None:
        with contextlib.suppress(DroidaiError, CancelledError):
            while piece := self._script.read_stdout(timeout_s=None):
                with self._changed:
                    self._buffer += piece
                    self.works = self.works or b" I droidai : " in self._buffer[-len(piece) - 20 :]
                    if len(self._buffer) > _KEPT_BYTES:
                        del self._buffer[: _KEPT_BYTES // 2]
                        self._overflowed = True
                    self._changed.notify_all()
        with self._changed:
            self.ended = True
            self._changed.notify_all()
