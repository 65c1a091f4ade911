"""Commands that change what the agents show."""

from collections import Counter
from typing import Any

import click

from skillmemctl.client import call
from skillmemctl.commands.common import absolute_folder, json_option, show, skills_argument
from skillmemctl.offline import call_or_do
from skillmemctl.render.table import print_table, say
from skillmemd.paths import Paths

_LONGEST_LIST = 20


@click.command()
@click.argument(
    "folder", metavar="[DIR]", required=False, type=click.Path(), callback=absolute_folder
)
@json_option
def focus(folder: str | None, as_json: bool) -> None:
    """Turn to a project, and apply its working set."""
    show(as_json, call("focus", dir=folder), _print_focus)


@click.command()
@click.option("--agent", metavar="NAME", help="Change this agent only.")
@click.option("--adaptive", is_flag=True, help="Show only the working set from now on.")
@click.option("--all", "everything", is_flag=True, help="Show every skill from now on.")
@click.option("--dry-run", is_flag=True, help="List the changes and make none.")
@json_option
def inject(
    agent: str | None, adaptive: bool, everything: bool, dry_run: bool, as_json: bool
) -> None:
    """Apply the working set to the agents now."""
    if adaptive and everything:
        raise click.UsageError("Give either --adaptive or --all, not both.")
    changes = call("inject", agent=agent, adaptive=adaptive, all=everything, dry_run=dry_run)
    show(as_json, changes, _print_each if dry_run else _print_changes)
    if dry_run and changes and not as_json:
        say("This was a dry run. Nothing was changed.")


@click.command()
@json_option
def restore(as_json: bool) -> None:
    """Make every skill visible again, and turn adaptive injection off.

    Works with the daemon down.
    """
    show(as_json, call_or_do("restore", _restore_alone), _print_changes)
    if not as_json:
        say("Every skill is visible. `skillmemctl set-adaptive on` brings the working set back.")


def _restore_alone(paths: Paths) -> object:
    from skillmemd.inject.injector import Injector

    return Injector(paths).restore().settled()


@click.command()
@skills_argument
@json_option
def adopt(skills: tuple[str, ...], as_json: bool) -> None:
    """Move skills from an agent's folder into the library."""
    show(as_json, call("adopt", skills=skills), _print_changes)


@click.command()
@skills_argument
@json_option
def release(skills: tuple[str, ...], as_json: bool) -> None:
    """Move adopted skills back to where they were."""
    show(as_json, call("release", skills=skills), _print_changes)


def _print_focus(result: dict[str, Any]) -> None:
    say(f"Project: {result['project'] or 'none'}")
    say(f"Working set: {', '.join(result['working_set']) or 'empty'}")
    if not result["adaptive"]:
        say("Adaptive injection is off, so every skill stays visible.")


def _print_changes(changes: list[dict[str, str]]) -> None:
    if len(changes) <= _LONGEST_LIST:
        _print_each(changes)
        return
    counts = Counter(
        (c["action"], c["agent"], c["path"] if c["action"] in ("add", "remove", "keep") else "")
        for c in changes
    )
    rows = [(action, count, *where) for (action, *where), count in counts.items()]
    print_table(("CHANGE", "COUNT", "AGENT", "FILE"), rows, right=("COUNT",))


def _print_each(changes: list[dict[str, str]]) -> None:
    rows = [(c["action"], c["agent"], c["path"], c["detail"]) for c in changes]
    print_table(("CHANGE", "AGENT", "PATH", "DETAIL"), rows, empty="Nothing to change.")
