"""Lines and tables for people. All text passes through here, and loses its control characters."""

import os
import sys
import time
from collections.abc import Collection, Iterable, Sequence

import click

from skillmemd.text import plain

#: A longer word is text without spaces. Like a path, it may be broken anywhere.
_LONGEST_NAME = 40
_BROKEN_WORD = 12
_NARROWEST_HEADER = 4


def say(
    text: str = "", *, colour: str | None = None, bold: bool = False, err: bool = False
) -> None:
    """Print a line; styled only on a terminal, and without NO_COLOR."""
    text = plain(text)
    if (colour or bold) and not os.environ.get("NO_COLOR"):
        text = click.style(text, fg=colour, bold=bold or None)
    click.echo(text, err=err)


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    right: Collection[str] = (),
    empty: str = "Nothing to show.",
) -> None:
    """A table that fits the terminal. In a pipe no cell is cut or wrapped.

    `right` names the columns of numbers.
    """
    cells = [[plain(" ".join(str(cell).split())) for cell in row] for row in rows]
    if not cells:
        say(empty)
        return
    widths = [max(map(len, column)) for column in zip(headers, *cells, strict=True)]
    needed = sum(widths) + 2 * (len(widths) - 1)
    simple = all(cell.isascii() for row in cells for cell in row)
    if sys.stdout.isatty() and (needed > terminal_width() or not simple):
        _print_fitted(headers, cells, right)
        return
    for row in (headers, *cells):
        padded = (
            cell.rjust(width) if header in right else cell.ljust(width)
            for cell, header, width in zip(row, headers, widths, strict=True)
        )
        say("  ".join(padded).rstrip(), bold=row is headers)


def ago(timestamp: str | None) -> str:
    """A time from the daemon, as `3 days ago`."""
    from datetime import datetime

    from skillmemd.durations import spoken

    if not timestamp:
        return "never"
    return f"{spoken(time.time() - datetime.fromisoformat(timestamp).timestamp())} ago"


def terminal_width() -> int:
    columns = os.environ.get("COLUMNS", "")
    return int(columns) if columns.isdigit() else os.get_terminal_size().columns or 80


def _print_fitted(headers: Sequence[str], cells: list[list[str]], right: Collection[str]) -> None:
    # rich takes longer to import than a command takes to run, so it gets only the hard cases.
    from rich.console import Console, JustifyMethod
    from rich.table import Table
    from rich.text import Text

    bold = "" if os.environ.get("NO_COLOR") else "bold"
    table = Table(box=None, pad_edge=False, header_style=bold)
    room = terminal_width() - 2 * (len(headers) - 1)
    for header, width in zip(headers, _column_widths(headers, cells, room), strict=True):
        side: JustifyMethod = "right" if header in right else "left"
        table.add_column(header, justify=side, overflow="fold", width=width)
    for row in cells:
        table.add_row(*map(Text, row))
    Console(width=terminal_width(), highlight=False).print(table)


def _column_widths(headers: Sequence[str], cells: list[list[str]], room: int) -> list[int]:
    """Wrap between words if that is enough, then break the headers, and only then a name."""
    from rich.cells import cell_len

    def needs(word: str) -> int:
        size = cell_len(word)
        return min(size, _BROKEN_WORD) if word[0] == "/" or size > _LONGEST_NAME else size

    def longest_word(texts: Iterable[str]) -> int:
        return max((needs(word) for text in texts for word in text.split()), default=1)

    columns = list(zip(headers, *cells, strict=True))
    widths = [min(max(map(cell_len, column)), max(room, 1)) for column in columns]
    for floors in (
        [longest_word(column) for column in columns],
        [max(longest_word(column[1:]), _NARROWEST_HEADER) for column in columns],
        [1] * len(columns),
    ):
        while sum(widths) > room and (
            wide := [place for place, floor in enumerate(floors) if widths[place] > floor]
        ):
            widths[max(wide, key=widths.__getitem__)] -= 1
    return widths
