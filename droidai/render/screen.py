"""Writes to a terminal. Names and log lines stay text: they are never read as markup or escape codes."""

import re
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from droidai.render.streams import write_line

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDEST = 10_000
_PROSE_WIDTH = 120
SIMULATED_NOTE = "* Simulated: stand-in silicon or an emulator. Its times say nothing about any phone."

Cell = str | Text


def safe(text: str, style: str = "") -> Text:
    return Text(_CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text), style=style)


def phone_name(serial: str, simulated: bool) -> str:
    return f"{serial}*" if simulated else serial


class Screen:
    def __init__(self, stderr: bool = False) -> None:
        self.console = Console(stderr=stderr, highlight=False, markup=False, emoji=False)

    def line(self, text: Cell = "", indent: int = 0, style: str = "") -> None:
        content = safe(text, style) if isinstance(text, str) else text
        if not self.console.is_terminal:  # A file or a CI log keeps each statement on one line, for grep.
            self.write(" " * indent + content.plain)
        else:
            width = min(self.console.width, _PROSE_WIDTH)
            self.console.print(Padding(content, (0, 0, 0, indent), expand=False), width=width)

    def table(
        self, headers: Sequence[str], rows: Iterable[Sequence[Cell]], indent: int = 0, spare: Sequence[str] = ()
    ) -> None:
        """A narrow terminal loses the spare columns, in order. No cell is ever cut short."""
        cells = [[safe(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
        columns = {header: [row[position] for row in cells] for position, header in enumerate(headers)}
        widths = {name: max(len(name), *(cell.cell_len for cell in column), 0) + 2 for name, column in columns.items()}
        for name in spare if self.console.is_terminal else ():
            if indent + sum(widths[each] for each in columns) - 2 > self.console.width:
                del columns[name]
        table = Table(*columns, box=None, pad_edge=False, header_style="bold")
        for row in zip(*columns.values(), strict=True):
            table.add_row(*row)
        options = self.console.options.update(width=_WIDEST)
        for segments in self.console.render_lines(table, options, pad=False):
            row_text = Text.assemble(" " * indent, *((segment.text, segment.style or "") for segment in segments))
            row_text.rstrip()
            if self.console.is_terminal:
                self.console.print(row_text, soft_wrap=True)
            else:
                self.write(row_text.plain)

    def write(self, text: str) -> None:
        write_line(text, self.console.stderr)
