"""How `setup`, `uninstall` and `demo` speak to the user."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from skillmemctl.render.table import say
from skillmemd.errors import SkillmemError

_NARROWEST, _WIDEST = 20, 100


def ask(question: str, *, default: bool = True) -> bool:
    *lead, last = _wrapped(question)
    for line in lead:
        say(line)
    try:
        answer = click.confirm(last, default=default)
    except click.Abort:
        say()
        # Only `make run` passes ARGS on, and it runs only setup.
        by_make = "MAKELEVEL" in os.environ and click.get_current_context().info_name == "setup"
        flag = "ARGS=--yes" if by_make else "--yes"
        raise SkillmemError(
            f"Stopped with no answer. Run the command again, or add {flag} to skip its questions."
        ) from None
    if not sys.stdin.isatty():
        say()
    return answer


def paragraph(text: str, *, colour: str | None = None) -> None:
    for line in _wrapped(text):
        say(line, colour=colour)


def bullets(heading: str, items: Iterable[str]) -> None:
    say(heading, bold=True)
    for item in items:
        for line in _wrapped(item, first="  - ", rest="    "):
            say(line)
    say()


def short(path: Path | str, home: Path) -> str:
    """A path as the user would type it."""
    path = Path(path)
    return str("~" / path.relative_to(home) if path.is_relative_to(home) else path)


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _wrapped(text: str, first: str = "", rest: str = "") -> list[str]:
    if not sys.stdout.isatty():
        return [first + text]
    return textwrap.wrap(
        text,
        min(max(shutil.get_terminal_size().columns, _NARROWEST), _WIDEST) - 1,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
