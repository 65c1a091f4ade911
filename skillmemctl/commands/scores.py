"""Seeing and steering the working set."""

from typing import Any

import click

from skillmemctl.client import call
from skillmemctl.commands.common import (
    dir_option,
    here,
    json_option,
    show,
    since_option,
    skill_argument,
)
from skillmemctl.render.table import ago, print_table, say
from skillmemd.errors import SkillmemError

#: Each part of the score, and its field in a row.
_PARTS = {
    "recency": "recency",
    "frequency": "frequency",
    "context": "context_match",
    "feedback": "feedback_boost",
}


@click.command()
@dir_option
@json_option
def context(folder: str | None, as_json: bool) -> None:
    """Show the project's type, frameworks and task signals."""
    show(as_json, call("context", dir=folder), _print_profile)


@click.command()
@dir_option
@click.option("--context", "with_context", is_flag=True, help="Also show the profile used.")
@json_option
def scores(folder: str | None, with_context: bool, as_json: bool) -> None:
    """Show every skill's score, best first."""
    show(as_json, call("scores", dir=folder, context=with_context), _print_scores)


@click.command("working-set")
@dir_option
@json_option
def working_set(folder: str | None, as_json: bool) -> None:
    """List the skills that a new session here would get."""
    show(as_json, call("working_set", dir=folder), _print_members)
    held = () if as_json else call("pins", dir=folder)
    if lacking := [h["skill"] for h in held if h["source"] == "shared" and not h["installed"]]:
        say(f".skillmem.toml pins skills that you lack: {', '.join(lacking)}", err=True)


@click.command()
@skill_argument
@dir_option
@json_option
def explain(skill: str, folder: str | None, as_json: bool) -> None:
    """Say why a skill is in or out of the working set."""
    show(as_json, call("explain", skill=skill, dir=folder), _print_explanation)


@click.command()
@skill_argument
@click.argument("stars", metavar="1-5", type=click.IntRange(1, 5))
@click.option("--reason", help="A note to keep with the rating.")
@json_option
def rate(skill: str, stars: int, reason: str | None, as_json: bool) -> None:
    """Rate a skill from 1 (bad) to 5 (good)."""
    signal = call("rate", skill=skill, stars=stars, reason=reason, dir=here())
    line = f"Recorded: {signal['skill_ref']} = {stars}/5 ({signal['rating']:+.1f})"
    show(as_json, signal, lambda _: say(line))
    fail_unless_placed("rating", signal["problems"])


@click.command()
@since_option
@json_option
def feedback(since: str | None, as_json: bool) -> None:
    """List ratings, and what was inferred from use."""
    show(as_json, call("feedback", since=since), _print_signals)


def fail_unless_placed(what: str, problems: list[dict[str, str]]) -> None:
    if causes := " ".join(problem["message"] for problem in problems):
        raise SkillmemError(f"The {what} is saved, but not every agent has it yet. {causes}")


def _print_profile(profile: dict[str, Any]) -> None:
    if profile["project_root"] is None:
        say("Not in a project: this folder is in no repository and under no marker file.")
        return
    languages = [f"{name} {share:.0%}" for name, share in profile["languages"].items()]
    shared = profile["project_id"] != profile["project_root"]
    for label, value in (
        ("Project", profile["project_root"]),
        *([("Remembered as", profile["project_id"])] if shared else []),
        ("Type", profile["project_type"]),
        ("Frameworks", ", ".join(profile["frameworks"])),
        ("Build system", profile["build_system"]),
        ("Languages", ", ".join(languages)),
        ("Task signals", ", ".join(profile["task_signals"])),
    ):
        say(f"{label:<15}{value or '-'}")


def _print_scores(rows: list[dict[str, Any]]) -> None:
    if rows and "context" in rows[0]:
        _print_profile(rows[0]["context"])
        say()
    numbers = ("SCORE", *map(str.upper, _PARTS))
    fields = ("activation_level", *_PARTS.values())
    print_table(
        ("SKILL", *numbers, "STATUS"),
        [(row["skill_ref"], *(f"{row[f]:.2f}" for f in fields), row["status"]) for row in rows],
        right=numbers,
        empty="No skills were found. `skillmemctl skills --problems` names unreadable ones.",
    )
    if rows:
        members = sum(row["in_working_memory"] for row in rows)
        say(f"\n{members} of {len(rows)} in the working set. `skillmemctl explain SKILL` says why.")


def _print_members(members: list[str]) -> None:
    for ref in members:
        say(ref)
    if not members:
        say("The working set is empty. `skillmemctl scores` shows every skill.", err=True)


def _print_explanation(row: dict[str, Any]) -> None:
    where = f" in {row['project']}" if row["project"] else ""
    say(f"{row['skill_ref']} scores {row['activation_level']:.2f}{where}", bold=True)
    say(f"{row['why']}\n")
    print_table(
        ("PART", "WEIGHT", "VALUE", "EVIDENCE"),
        [
            (part, f"{row['weights'][part]:.0%}", f"{row[field]:.2f}", row["evidence"][part])
            for part, field in _PARTS.items()
        ],
        right=("WEIGHT", "VALUE"),
    )
    if row["agents"]:
        say("\nUsed by " + ", ".join(f"{name} ({uses})" for name, uses in row["agents"].items()))


def _print_signals(signals: list[dict[str, Any]]) -> None:
    print_table(
        ("WHEN", "SKILL", "KIND", "RATING", "REASON"),
        [
            (ago(s["timestamp"]), s["skill_ref"], s["kind"], f"{s['rating']:+.1f}", s["reason"])
            for s in signals
        ],
        right=("RATING",),
        empty="No feedback yet. `skillmemctl rate SKILL 1-5` gives some.",
    )
