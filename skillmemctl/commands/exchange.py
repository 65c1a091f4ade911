"""Data in, out and away."""

import time
from functools import partial
from typing import Any

import click

from skillmemctl.client import call
from skillmemctl.commands.common import absolute, json_option, show
from skillmemctl.offline import call_or_do
from skillmemctl.render.table import say
from skillmemctl.render.wrapped import say_wrapped
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths

_WHAT_GOES = (
    "The folder gets your uses, ratings, pins and blocks, with the paths and git remotes of your "
    "projects. No prompt, token or project note goes there."
)
_QUESTION = (
    "This makes every skill visible again, then deletes all usage, feedback and archives for "
    "good.\nSkills, the token vault and projects' .memory/ are kept. Go on?"
)


@click.command("import")
@click.argument("path", type=click.Path(readable=False))
@json_option
def import_(path: str, as_json: bool) -> None:
    """Take in a skillpm home, an events.jsonl or an export.

    PATH is only read, and what is here already is not added again.
    """
    show(as_json, call("import", path=absolute(path)), partial(_print_counts, "Imported", "from"))


@click.command()
@click.argument("path", type=click.Path(readable=False))
@json_option
def export(path: str, as_json: bool) -> None:
    """Write events, ratings, pins, blocks and the library to one file.

    A name that ends in .gz is compressed.
    """
    show(as_json, call("export", path=absolute(path)), partial(_print_counts, "Exported", "to"))


@click.command()
@click.argument("folder", required=False, type=click.Path(readable=False))
@click.option("--off", is_flag=True, help="Stop syncing. The folder is left as it is.")
@json_option
def sync(folder: str | None, off: bool, as_json: bool) -> None:
    """Share uses, ratings, pins and blocks with your other machines.

    FOLDER is one that something else carries, such as Syncthing, Dropbox or git. Name it once on
    each machine. After that, the daemon syncs by itself, and `sync` does so now.
    """
    if off and folder is not None:
        raise click.UsageError("Give a folder or --off, and not both.")
    if off:
        show(as_json, call("sync_off"), lambda _: say("This machine no longer syncs."))
        return
    result = call("sync", folder=None if folder is None else absolute(folder))
    if result["first"]:
        say_wrapped(_WHAT_GOES, err=as_json)
    show(as_json, result, _print_synced)


@click.command()
@click.option("--yes", is_flag=True, help="Do not ask.")
@json_option
def purge(yes: bool, as_json: bool) -> None:
    """Restore the agents, and delete all usage and feedback.

    Works with the daemon down.
    """
    if not (yes or _agreed()):
        raise SkillmemError("Nothing was deleted. To purge without being asked, add --yes.")
    show(as_json, call_or_do("purge", _purge_alone), _print_purged)


def _agreed() -> bool:
    try:
        return click.confirm(_QUESTION, err=True)
    except click.Abort:
        say(err=True)
        return False


def _purge_alone(paths: Paths) -> object:
    from msgspec.structs import replace

    from skillmemd.inject.injector import Injector
    from skillmemd.store.choices import load_choices, save_choices
    from skillmemd.store.purge import Purged, delete_memory, not_restored

    try:
        changes = Injector(paths).restore().settled()
    except SkillmemError as error:
        raise not_restored(error) from None
    save_choices(paths, replace(load_choices(paths), purged_at=time.time()))
    return Purged(delete_memory(paths), len(changes))


def _print_counts(verb: str, preposition: str, counts: dict[str, Any]) -> None:
    events, ratings, skills = (
        f"{counts[key]} {key[:-1] if counts[key] == 1 else key}"
        for key in ("events", "ratings", "skills")
    )
    say(f"{verb} {events}, {ratings} and {skills} {preposition} {counts['path']}.")
    if choices := counts.get("choices"):
        say(f"Pins and blocks, made or lifted: {choices}.")
    if counts["skipped"] > len(counts["problems"]):
        say(f"Skipped {counts['skipped']}: here already, no record of a use, or unusable.")
    for problem in counts["problems"]:
        say(problem, colour="yellow", err=True)
    if agents := sorted({agent for some in counts["injected_into"].values() for agent in some}):
        say(f"The copies that skillpm made for {', '.join(agents)} were left where they are.")


def _print_synced(result: dict[str, Any]) -> None:
    say(f"Sent {result['sent']:,} and received {result['received']:,}, through {result['folder']}.")
    others = result["machines"] - 1
    say(f"Other machines there: {others or 'none yet'}.")
    for warning in result["warnings"]:
        say(f"Warning: {warning}", colour="yellow", err=True)


def _print_purged(purged: dict[str, Any]) -> None:
    say("Deleted all usage, feedback and archives. Earlier transcripts will not be read again.")
    say(f"Kept: {', '.join(purged['kept'])}.")
    say("Every skill is visible. `skillmemctl set-adaptive on` brings the working set back.")
