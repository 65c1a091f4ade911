"""Sentences, and tables whose last column is one, wrapped to the terminal or else to 80 columns.

`print_table` leaves wrapping to rich, whose import alone takes longer than these commands may.
"""

import os
import re
import sys
import textwrap
from collections.abc import Collection, Sequence

from skillmemctl.render.table import say, terminal_width
from skillmemd.text import plain

_WIDEST = 100
_NARROWEST_TEXT = 12
#: Stands for a space at which no line may end. `plain` has taken any real one out.
_GLUE = "\0"


def say_wrapped(text: str, *, label: str = "", bold: bool = False, err: bool = False) -> None:
    """`label` goes before the first line. A word, and a command in backticks, stay whole."""
    text = plain(" ".join(text.split()))
    text = re.sub("`[^`]*`", lambda command: command[0].replace(" ", _GLUE), text)
    room = max(_width() - len(label), _NARROWEST_TEXT)
    lines = textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False)
    for number, line in enumerate(lines or [""]):
        start = " " * len(label) if number else label
        say((start + line.replace(_GLUE, " ")).rstrip(), bold=bold, err=err)


def print_rows(
    headers: Sequence[str], rows: Sequence[Sequence[str]], *, right: Collection[str] = ()
) -> None:
    """A first cell that is too long for its column gets a line to itself."""
    cells = [[plain(" ".join(cell.split())) for cell in row] for row in (headers, *rows)]
    *widths, longest_text = (max(map(len, column)) for column in zip(*cells, strict=True))
    spare = _width() - sum(widths[1:]) - 2 * len(widths) - min(longest_text, 2 * _NARROWEST_TEXT)
    widths[0] = min(widths[0], max(spare, len(headers[0])))
    for number, (first, *middle, last) in enumerate(cells):
        if len(first) > widths[0]:
            say(first)
            first = ""
        label = "".join(
            (cell.rjust(width) if header in right else cell.ljust(width)) + "  "
            for cell, header, width in zip((first, *middle), headers, widths, strict=False)
        )
        say_wrapped(last, label=label, bold=not number)


def _width() -> int:
    known = sys.stdout.isatty() or os.environ.get("COLUMNS", "").isdigit()
    return min(terminal_width(), _WIDEST) if known else 80
