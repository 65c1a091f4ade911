"""The catalog, and a skill's own report of its use."""

import os
from typing import Any

import click

from skillmemctl.client import call
from skillmemctl.commands.common import dir_option, json_option, show, skill_argument
from skillmemctl.render.table import print_table, say
from skillmemd.text import one_line


@click.command()
@click.option("--problems", is_flag=True, help="List the files that were skipped, and why.")
@dir_option
@json_option
def skills(problems: bool, folder: str | None, as_json: bool) -> None:
    """List every skill that skillmem has found."""
    result = call("skills", problems=problems, dir=folder)
    show(as_json, result, _print_problems if problems else _print_skills)


@click.command()
@skill_argument
@click.option(
    "--kind",
    type=click.Choice(["invoke", "access", "complete", "error", "feedback"]),
    default="invoke",
    show_default=True,
    help="What happened.",
)
@click.option("--agent", metavar="NAME", help="The agent that used it.")
@click.option(
    "--session", metavar="ID", help="The session's id. Default: that of `observe -- COMMAND`."
)
@dir_option
@json_option
def emit(
    skill: str, kind: str, agent: str | None, session: str | None, folder: str | None, as_json: bool
) -> None:
    """Report a skill's use or outcome."""
    session = session or os.environ.get("SKILLMEM_SESSION")
    event = call("emit", skill=skill, kind=kind, agent=agent, session=session, dir=folder)
    show(as_json, event, lambda event: say(f"Recorded: {event['kind']} of {event['skill_ref']}."))


def _print_skills(rows: list[dict[str, Any]]) -> None:
    print_table(
        ("SKILL", "FROM", "DESCRIPTION"),
        [
            (
                row["skill_ref"],
                ", ".join(row["agents"]) if row["origin"] == "agent" else row["origin"],
                one_line(row["description"], 80),
            )
            for row in rows
        ],
        empty="No skills were found. A skill is a folder with a SKILL.md, in an agent's skills "
        "folder or in skillmem's library.",
    )


def _print_problems(problems: list[dict[str, str]]) -> None:
    for problem in problems:
        say(problem["message"])
    if not problems:
        say("Every skill was read without a problem.")
