"""Options and output that commands share."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from skillmemctl.client import call
from skillmemd.errors import SkillmemError
from skillmemd.paths import expand
from skillmemd.text import decode_text, readable

_Command = TypeVar("_Command", bound=Callable[..., Any])


def here() -> str | None:
    """The caller's folder; None if it has been deleted."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None


def absolute(typed: str) -> str:
    """A path as the daemon needs it. No shell expands the ~ of `--html=~/page.html`."""
    if not typed.strip():
        raise click.BadParameter("The path is empty.")
    return os.path.abspath(
        typed if os.path.lexists(typed) else expand(os.path.expanduser(typed), Path.home())
    )


def absolute_folder(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    """A click callback: the folder as the daemon needs it, by default the caller's."""
    if not value or ctx.resilient_parsing:
        return here()
    folder = absolute(value)
    if not os.path.isdir(folder):
        raise click.BadParameter(f"{value} is not a folder.")
    return folder


def complete_skill(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    try:
        skills = call("skills", dir=here(), timeout=1)
    except SkillmemError:
        return []
    refs = (skill["skill_ref"] for skill in skills)
    return [ref for ref in refs if ref.startswith(typed) and ref.isprintable()]


def json_option(command: _Command) -> _Command:
    """Passes `as_json`."""
    return click.option("--json", "as_json", is_flag=True, help="Print JSON.")(command)


def dir_option(command: _Command) -> _Command:
    """Passes `folder`."""
    return click.option(
        "--dir",
        "folder",
        metavar="DIR",
        type=click.Path(),
        callback=absolute_folder,
        help="A folder in the project. Default: this one.",
    )(command)


def zoned_time(ctx: click.Context, param: click.Parameter, typed: str | None) -> str | None:
    """A click callback: a time with no zone is in the caller's, like those that we print."""
    if not typed:
        return typed
    from datetime import datetime

    try:
        moment = datetime.fromisoformat(typed.strip())
        if moment.tzinfo:
            return typed
        # A printed time stands for a whole second, and for two when the clocks go back.
        if param.name == "until" and typed.count(":") == 2 and "." not in typed:
            moment = moment.replace(microsecond=999_999, fold=1)
        return moment.astimezone().isoformat()
    except (ValueError, OverflowError):
        return typed


def since_option(command: _Command) -> _Command:
    """Passes `since`."""
    return click.option(
        "--since",
        metavar="WHEN",
        callback=zoned_time,
        help="From this long ago (90m, 24h, 7d, 2w), or from this local date or time.",
    )(command)


def skill_argument(command: _Command) -> _Command:
    """Passes `skill`."""
    return click.argument("skill", shell_complete=complete_skill)(command)


def skills_argument(command: _Command) -> _Command:
    """Passes `skills`, one or more."""
    return click.argument(
        "skills", metavar="SKILL...", nargs=-1, required=True, shell_complete=complete_skill
    )(command)


def typed_text(words: tuple[str, ...]) -> str:
    """A prompt or query from its arguments; `-` stands for standard input."""
    return readable(decode_text(sys.stdin.buffer.read()) if words == ("-",) else " ".join(words))


def show(as_json: bool, result: Any, render: Callable[[Any], object]) -> None:
    """Print the daemon's result as it is, or for people."""
    if as_json:
        click.echo(json.dumps(result))
    else:
        render(result)
