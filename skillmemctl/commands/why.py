"""Why a skill did or did not come up, and what a session was told."""

from datetime import datetime
from typing import Any

import click

from skillmemctl.client import call
from skillmemctl.commands.common import complete_skill, dir_option, json_option, show, typed_text
from skillmemctl.render.table import ago, say
from skillmemctl.render.wrapped import print_rows, say_wrapped

Row = dict[str, Any]

_WORDS_SHOWN = 6
_CHARACTERS_IN_TOKEN = 4
_LOADED_BY = {"slash": "typed by you", "model": "chosen by the model"}
_TOLD = {
    "session_start": "at the start",
    "listing": "in the agent's list",
    "prompt": "with prompts",
    "after_tool": "after loads",
    "subagent_start": "to subagents",
}


@click.command()
@click.argument("prompt", nargs=-1, required=True)
@click.option(
    "--skill", metavar="SKILL", shell_complete=complete_skill, help="Check this one end to end."
)
@click.option("--agent", metavar="NAME", help="Default: the one that you used last.")
@dir_option
@json_option
def why(
    prompt: tuple[str, ...], skill: str | None, agent: str | None, folder: str | None, as_json: bool
) -> None:
    """Say why a prompt does or does not bring up a skill.

    With - as PROMPT, reads it from standard input. Nothing is recorded.
    """
    answer = call("why", prompt=typed_text(prompt), skill=skill, agent=agent, dir=folder)
    show(as_json, answer, _print_answer)


@click.command()
@click.argument("session_id", metavar="[ID]", required=False)
@click.option("--list", "listed", is_flag=True, help="List the latest sessions.")
@json_option
def session(session_id: str | None, listed: bool, as_json: bool) -> None:
    """Show what a session was told, what it loaded, and the cost.

    By default the latest. The start of an ID is enough.
    """
    result = call("session", id=session_id, list=listed)
    show(as_json, result, _print_sessions if listed else _print_session)


def _print_answer(answer: Row) -> None:
    where = answer["project"] or "no project"
    say_wrapped(f"As the first prompt of a session of {answer['agent']}, in {where}:")
    say_wrapped(answer["outcome"], bold=True)
    if answer["candidates"]:
        say()
        print_rows(
            ("SKILL", "SCORE", "GATE", "VERDICT", "WORDS"),
            [
                (
                    one["skill_ref"],
                    f"{one['score']:.2f}",
                    f"{one['margin']:+.2f}",
                    one["verdict"],
                    ", ".join(one["words"][:_WORDS_SHOWN]) or "-",
                )
                for one in answer["candidates"]
            ],
            right=("SCORE", "GATE"),
        )
        say("GATE is how far a skill is above (+) or below (-) what a suggestion takes.")
    if answer["checks"]:
        say(f"\n{answer['skill']}", bold=True)
    for check in answer["checks"]:
        label = f"{'ok' if check['ok'] else 'FIX':<4}{check['check']}"
        say_wrapped(check["message"], label=f"{label:<17}")


def _print_sessions(sessions: list[Row]) -> None:
    if not sessions:
        say("No session has been seen yet. Start one in your agent.")
        return
    print_rows(
        ("ID", "AGENT", "LAST ACTIVE", "PROJECT"),
        [
            (s["id"], s["agent"], ago(s["last_active"]), (s["project"] or "-").rpartition("/")[2])
            for s in sessions
        ],
    )


def _print_session(found: Row) -> None:
    def field(label: str, *lines: str) -> None:
        for number, line in enumerate(lines or ["nothing"]):
            say_wrapped(line, label=f"{'' if number else label:<11}")

    field("Session", f"{found['id']} ({found['agent']})")
    field("Project", found["project"] or "none")
    field("Began", f"{ago(found['started'])}; prompts: {found['prompts']:,}")
    if found["listed"]:
        described = f"{found['listed_described']:,} of them with a description"
        described = described if found["listed_described"] else "by name alone"
        field("Listed", f"{found['listed']:,} skills by the agent itself, {described}")
    field("Described", *filter(None, [", ".join(found["described"])]))
    if found["named"]:
        field("Named", f"{found['named']:,} more that the agent does not list")
    field("Suggested", *(_suggestion(one, found["loads"]) for one in found["suggestions"]))
    field("Loaded", *map(_load, found["loads"]))
    told = sorted(found["told"].items(), key=lambda part: -part[1])
    parts = ", ".join(f"{size:,} {_TOLD.get(kind, 'with tools')}" for kind, size in told)
    cost = [f"skillmem's text: {_size(found['characters'])}" + f": {parts}" * bool(parts)]
    if loaded := sum(one["characters"] or 0 for one in found["loads"]):
        cost.append(f"Loaded skills: {_size(loaded)}")
    field("Cost", *cost)
    if found["missed"]:
        field("Late", f"Replies that the agent did not wait for, left out above: {found['missed']}")


def _suggestion(one: Row, loads: list[Row]) -> str:
    reason = {"named": "the prompt named it", "linked": "a loaded skill calls for it"}.get(
        one["reason"], "it fit the prompt"
    )
    if one["reason"] == "matched":
        reason += f", {one['margin']:.2f} above the gate"
    used = any(load["skill_ref"] == one["skill_ref"] for load in loads)
    return f"{_clock(one)} {one['skill_ref']}: {reason}" + "; not loaded" * (not used)


def _load(one: Row) -> str:
    size = "" if one["characters"] is None else f"{one['characters']:,} characters"
    facts = ", ".join(filter(None, (_LOADED_BY.get(one["trigger"]), size)))
    return f"{_clock(one)} {one['skill_ref']}" + f": {facts}" * bool(facts)


def _clock(row: Row) -> str:
    return f"{datetime.fromisoformat(row['timestamp']).astimezone():%H:%M}"


def _size(characters: int) -> str:
    return f"{characters:,} characters, about {round(characters / _CHARACTERS_IN_TOKEN):,} tokens"
