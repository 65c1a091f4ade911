"""A project's `.memory/`."""

import shlex
import sys
from typing import Any

import click

from skillmemctl.client import call
from skillmemctl.commands.common import dir_option, json_option, show
from skillmemctl.render.table import say

#: skillpm keeps these under `memory`. Ours stand at the top, since `memory` means a project's.
AT_THE_TOP = (
    "enable disable observe events stats context scores working-set explain rate feedback "
    "consolidate recommend history set-adaptive purge"
)
_SEEN_BY_GIT = {
    "shared": "git sees only the notes that last: knowledge, descriptions and filed downloads. "
    "Commit them to share them.",
    "local": "git sees nothing of it.",
}


class _Memory(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in AT_THE_TOP.split() and not ctx.resilient_parsing:
            raise click.UsageError(
                f"`memory` is for a project's notes. Run `skillmemctl {shlex.join(args)}`.", ctx
            )
        return super().resolve_command(ctx, args)


@click.group(cls=_Memory)
def memory() -> None:
    """Keep a project's state, map, knowledge and log in .memory/."""


@memory.command()
@click.option("--local", is_flag=True, help="Hide the whole memory from git.")
@click.option(
    "--shared", is_flag=True, help="Show git only the notes that last, as a new one does."
)
@click.option(
    "--excerpts/--no-excerpts", default=None, help="Log a few lines of an agent's last message."
)
@click.option(
    "--approve-tools/--no-approve-tools",
    default=None,
    help="Let agents call the memory tools without asking.",
)
@click.option("--yes", "-y", is_flag=True, help="Agree to both without being asked.")
@dir_option
@json_option
def init(yes: bool, folder: str | None, as_json: bool, **choices: bool | None) -> None:
    """Start this project's memory, or take over the one that is there."""
    if yes:
        choices |= {key: choices[key] is not False for key in ("excerpts", "approve_tools")}
    started = call("memory_init", dir=folder, **choices)
    show(as_json, started, _render_started)
    if as_json:
        return
    questions = _open_questions(started, choices)
    if questions and sys.stdin.isatty():
        from skillmemctl.install.talk import ask

        started = call("memory_init", dir=folder, **{k: ask(q) for k, (q, _) in questions.items()})
    else:
        for _, hint in questions.values():
            say(hint)
    if started["approved_in"]:
        say(f"The memory tools are approved in advance in {', '.join(started['approved_in'])}.")
    say("New agent sessions here start with these notes. `skillmemctl memory show` prints them.")


def _render_started(started: dict[str, Any]) -> None:
    if started["created"]:
        say(f"Started {started['path']} from {started['files']:,} files.")
    else:
        say(f"Using {started['path']}, at task {started['task']}.")
    if started["sub_projects"]:
        say(f"Sub-projects: {', '.join(started['sub_projects'])}")
    for line in (*started["problems"], *started["advice"]):
        say(line, colour="yellow")
    if not started["advice"] and started["sharing"] in _SEEN_BY_GIT:
        say(_SEEN_BY_GIT[started["sharing"]])


def _open_questions(
    started: dict[str, Any], choices: dict[str, bool | None]
) -> dict[str, tuple[str, str]]:
    """By its key, each question, and what to say where nobody can be asked."""
    questions = {}
    if started["excerpts"] is None:
        questions["excerpts"] = (
            "May the log keep a few lines of an agent's last message, with secrets redacted?",
            "Add --excerpts to log a few lines of an agent's last message with each task.",
        )
    is_first = started["excerpts"] is None or started["created"]
    if is_first and choices["approve_tools"] is None and started["approvable_in"]:
        agents = ", ".join(started["approvable_in"])
        questions["approve_tools"] = (
            f"May {agents} call the memory tools without asking you? They write only in .memory/.",
            f"Add --approve-tools to let {agents} call the memory tools without asking.",
        )
    return questions


@memory.command()
@click.option("--summary", metavar="TEXT", help="What was done. Default: what changed on disk.")
@click.option("--sub-project", metavar="NAME", help="Where to log it. Default: by the files.")
@dir_option
@json_option
def cycle(summary: str | None, sub_project: str | None, folder: str | None, as_json: bool) -> None:
    """Record a finished task: count it, update the map, log it."""

    def render(cycled: dict[str, Any]) -> None:
        if cycled["counted"]:
            say(f"Task {cycled['task']}, in {cycled['log']}:", bold=True)
            say(cycled["entry"])
        else:
            say(f"No summary and no change, so no task. The counter stays at {cycled['task']}.")
        if cycled["snapshot"]:
            say(f"Took the snapshot {cycled['snapshot']}.")
        for note in cycled["notes"]:
            say(note, colour="yellow")

    show(
        as_json, call("memory_cycle", dir=folder, summary=summary, sub_project=sub_project), render
    )


@memory.command("show")
@click.argument("file", required=False)
@dir_option
@json_option
def show_file(file: str | None, folder: str | None, as_json: bool) -> None:
    """Print state.md, or another FILE of .memory/."""

    def render(shown: dict[str, Any]) -> None:
        if shown["shared"]:
            say(f"This worktree shares {shown['path']}.", err=True)
        say(shown["text"])

    show(as_json, call("memory_show", dir=folder, file=file), render)


@memory.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 1000), default=10, help="The most results.")
@dir_option
@json_option
def search(query: tuple[str, ...], limit: int, folder: str | None, as_json: bool) -> None:
    """Find notes by their words, best first."""

    def render(hits: list[dict[str, Any]]) -> None:
        for hit in hits:
            say(f"{hit['file']}:{hit['line']}  {hit['heading']}", bold=True)
            say(f"  {hit['text']}")
        if not hits:
            say("No note has those words.")

    show(as_json, call("memory_search", dir=folder, query=" ".join(query), limit=limit), render)


@memory.command()
@dir_option
@json_option
def check(folder: str | None, as_json: bool) -> None:
    """Report what is wrong, and change nothing. Exits with 1 if anything is."""

    def render(checked: dict[str, Any]) -> None:
        for problem in checked["problems"]:
            say(problem["message"], colour="yellow")
        if checked["ok"]:
            say(f"The memory is in order, at task {checked['task']}.")
        for advice in checked["advice"]:
            say(advice)

    checked = call("memory_check", dir=folder)
    show(as_json, checked, render)
    if not checked["ok"]:
        raise SystemExit(1)
