"""What was recorded, and its upkeep."""

import contextlib
import json
from typing import Any

import click

from skillmemctl.client import call
from skillmemctl.commands.common import (
    complete_skill,
    here,
    json_option,
    show,
    since_option,
    zoned_time,
)
from skillmemctl.render.table import ago, print_table, say

Row = dict[str, Any]

_KINDS = ("invoke", "access", "complete", "error", "feedback", "suggest")
_EVENT_HEADERS = ("TIME", "SKILL", "AGENT", "KIND", "SEEN BY", "PROJECT")
_SHOWN_UNASKED = 50
_NAMES_SHOWN = 8


@click.command()
@since_option
@click.option("--until", metavar="WHEN", callback=zoned_time, help="Up to this time.")
@click.option("--skill", metavar="SKILL", shell_complete=complete_skill, help="Only this skill's.")
@click.option("--agent", metavar="NAME", help="Only this agent's.")
@click.option("--kind", type=click.Choice(_KINDS), help="Only of this kind.")
@click.option("--session", metavar="ID", help="Only this session's.")
@click.option("--limit", type=click.IntRange(0), metavar="N", help="Only the newest N.")
@click.option("--follow", is_flag=True, help="Go on printing events as they happen.")
@json_option
def events(limit: int | None, follow: bool, as_json: bool, **filters: str | None) -> None:
    """List the recorded events, oldest first."""
    shortened = limit is None and not filters["since"] and (follow or not as_json)
    limit = _SHOWN_UNASKED if shortened else limit
    matching: Row = {**filters, "dir": here()}
    if follow:
        with contextlib.suppress(KeyboardInterrupt):
            _follow(matching, limit, as_json)
        return
    found = call("events", limit=limit, **matching)
    show(as_json, found, _print_events)
    if filters["session"] and not found and not as_json:
        say("Give a session's whole id. `skillmemctl session --list` has the latest.", err=True)
    if shortened and len(found) == limit:
        say(f"These are the newest {limit}. --limit or --since shows more.", err=True)


@click.command()
@since_option
@json_option
def stats(since: str | None, as_json: bool) -> None:
    """Count each skill's uses."""
    show(as_json, call("stats", since=since), _print_stats)


@click.command()
@click.option("--dry-run", is_flag=True, help="Show the outcome and write nothing.")
@json_option
def consolidate(dry_run: bool, as_json: bool) -> None:
    """Re-score, show what moved, and archive old events."""
    show(as_json, call("consolidate", dry_run=dry_run), _print_run)


@click.command()
@since_option
@json_option
def history(since: str | None, as_json: bool) -> None:
    """List past consolidations."""
    show(as_json, call("history", since=since), _print_history)


def _follow(matching: Row, limit: int | None, as_json: bool) -> None:
    # Taking the position first leaves no gap; what falls in the overlap is printed once.
    position = call("events_follow", **matching)["position"]
    found = call("events", limit=limit, **matching)
    printed = {(event["id"], event["kind"]) for event in found}
    while True:
        for event in found:
            if as_json:
                click.echo(json.dumps(event))
            else:
                say("  ".join(" ".join(cell.split()) for cell in _cells(event)).rstrip())
        answer = call("events_follow", after=position, **matching)
        position = answer["position"]
        found = [event for event in answer["events"] if (event["id"], event["kind"]) not in printed]
        if answer["missed"]:
            say(f"{answer['missed']} events came too fast to show. They are in the log.", err=True)


def _why_not_counted(event: Row) -> str:
    fields = event["fields"]
    if fields.get("method") == "mtime":
        return "skillpm logs this when it copies a skill"
    return str(fields.get("why", "no reason given")) if fields.get("counted") == "false" else ""


def _cells(event: Row) -> tuple[str, ...]:
    return (
        _local(event["timestamp"]),
        event["skill_ref"],
        event["agent"],
        event["kind"] + (" (not counted)" if _why_not_counted(event) else ""),
        event["fields"].get("method", ""),
        event["context"].get("project_root", "").rpartition("/")[2],
    )


def _print_events(found: list[Row]) -> None:
    print_table(_EVENT_HEADERS, map(_cells, found), empty="No event matches.")
    for reason in sorted(set(map(_why_not_counted, found)) - {""}):
        say(f"Not counted: {reason}.")


def _print_stats(rows: list[Row]) -> None:
    print_table(
        ("SKILL", "USES", "LAST USE", "SUGGESTED", "TAKEN", "AGENTS"),
        [
            (
                row["skill_ref"],
                row["uses"],
                ago(row["last_use"]),
                row["suggested"],
                row["taken"],
                ", ".join(f"{agent} {uses}" for agent, uses in sorted(row["agents"].items())),
            )
            for row in rows
        ],
        right=("USES", "SUGGESTED", "TAKEN"),
        empty="No use is on record for that time.",
    )


def _print_run(run: Row) -> None:
    say(f"Skills evaluated: {run['skills_evaluated']}", bold=True)
    for label, key in (
        ("Strengthened", "strengthened"),
        ("Decayed", "decayed"),
        ("Rose above the threshold", "promoted"),
        ("Fell below the threshold", "archived"),
    ):
        more = len(run[key]) - _NAMES_SHOWN
        names = ", ".join(run[key][:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
        say(f"{label}: {names or 'none'}")
    say(f"Old events {'to archive' if run['dry_run'] else 'archived'}: {run['events_archived']}")
    if run["recommendations"]:
        say(f"Recommendations: {len(run['recommendations'])}. `skillmemctl recommend` lists them.")
    if run["dry_run"]:
        say("This was a dry run: nothing was written.")


def _print_history(runs: list[Row]) -> None:
    numbers = ("SKILLS", "STRONGER", "WEAKER", "PROMOTED", "DEMOTED", "EVENTS ARCHIVED")
    print_table(
        ("TIME", *numbers),
        [
            (
                _local(run["timestamp"]),
                run["skills_evaluated"],
                *(len(run[key]) for key in ("strengthened", "decayed", "promoted", "archived")),
                run["events_archived"],
            )
            for run in runs
        ],
        right=numbers,
        empty="No consolidation has run in that time. `skillmemctl consolidate` runs one.",
    )


def _local(timestamp: str) -> str:
    from datetime import datetime

    return datetime.fromisoformat(timestamp).astimezone().strftime("%Y-%m-%d %H:%M:%S")
