"""A project's `.memory/`."""

from typing import Any

import click

from skillmemctl.client import call
from skillmemctl.commands.common import dir_option, json_option, show
from skillmemctl.render.table import say


@click.group()
def memory() -> None:
    """Keep a project's state, map, knowledge and log in .memory/."""


@memory.command()
@dir_option
@json_option
def init(folder: str | None, as_json: bool) -> None:
    """Start this project's memory, or take over the one that is there."""

    def render(started: dict[str, Any]) -> None:
        if started["created"]:
            say(f"Started {started['path']} from {started['files']:,} files.")
        else:
            say(f"Took over {started['path']} as it is, at task {started['task']}.")
        if started["sub_projects"]:
            say(f"Sub-projects: {', '.join(started['sub_projects'])}")
        for problem in started["problems"]:
            say(problem, colour="yellow")
        say("New agent sessions here get state.md. `skillmemctl memory show` prints it.")

    show(as_json, call("memory_init", dir=folder), render)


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
            say(f"This worktree has no .memory/, so it shares {shown['path']}.", err=True)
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

    checked = call("memory_check", dir=folder)
    show(as_json, checked, render)
    if not checked["ok"]:
        raise SystemExit(1)
