"""Pins and blocks."""

from typing import Any

import click

from skillmemctl.client import call
from skillmemctl.commands.common import (
    absolute_folder,
    dir_option,
    here,
    json_option,
    show,
    skills_argument,
)
from skillmemctl.commands.scores import fail_unless_placed
from skillmemctl.render.table import print_table, say

_NAMES = "SKILL is a skill's name, a plugin's name, or a pattern in quotes such as 'pdf-*'."
_SOURCES = {"global": "you, everywhere", "project": "you, here", "shared": ".skillmem.toml"}


def _choice(op: str, done: str, summary: str) -> click.Command:
    @click.command(op, help=f"{summary}\n\n{_NAMES}")
    @skills_argument
    @click.option(
        "--dir",
        "folder",
        metavar="DIR",
        type=click.Path(),
        callback=lambda *given: None if given[2] is None else absolute_folder(*given),
        help="Only in this folder's project. Default: in all projects.",
    )
    @click.option("--shared", is_flag=True, help="In the project's .skillmem.toml, for teammates.")
    @json_option
    def command(skills: tuple[str, ...], folder: str | None, shared: bool, as_json: bool) -> None:
        folder = folder or (here() if shared else None)
        chosen = call(op, skills=skills, dir=folder, shared=shared, cwd=here())
        where = f" in {chosen['project']}" if chosen.get("project") else ""
        lines = [f"{done}{where}: {', '.join(chosen['skills'])}", *chosen.get("notes", ())]
        if shared:
            lines.append("Commit .skillmem.toml to share it.")
        show(as_json, chosen, lambda _: say("\n".join(lines)))
        fail_unless_placed("choice", chosen["problems"])

    return command


pin = _choice("pin", "Pinned", "Keep skills in the working set.")
unpin = _choice("unpin", "Unpinned", "Let pinned skills compete for a slot again.")
block = _choice("block", "Blocked", "Keep skills out of the working set and suggestions.")
unblock = _choice("unblock", "Unblocked", "Let blocked skills compete for a slot again.")


@click.command()
@dir_option
@json_option
def pins(folder: str | None, as_json: bool) -> None:
    """List the pins and blocks that hold here."""
    show(as_json, call("pins", dir=folder), _print_held)


def _print_held(rows: list[dict[str, Any]]) -> None:
    print_table(
        ("SKILL", "CHOICE", "BY", "INSTALLED"),
        [
            (
                row["skill"],
                row["choice"],
                _SOURCES[row["source"]],
                "yes" if row["installed"] else "no",
            )
            for row in rows
        ],
        empty="Nothing is pinned or blocked here.",
    )
