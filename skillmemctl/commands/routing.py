"""Finding a skill, the index behind that, and the MCP server."""

import sys
from functools import partial
from typing import Any

import click

from skillmemctl.client import call
from skillmemctl.commands.common import dir_option, json_option, show, typed_text
from skillmemctl.render.table import print_table, say
from skillmemd.errors import DaemonDown, SkillmemError
from skillmemd.paths import Paths
from skillmemd.text import one_line

_PROGRESS_EVERY_S = 0.5


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option(
    "--limit",
    type=click.IntRange(1, 1_000_000),
    metavar="N",
    default=10,
    show_default=True,
    help="Only the best N.",
)
@click.option(
    "--available", is_flag=True, help="Search your marketplaces, and plugins that are off."
)
@dir_option
@json_option
def search(
    query: tuple[str, ...], limit: int, available: bool, folder: str | None, as_json: bool
) -> None:
    """Search all skills, dormant ones too."""
    if available:
        rows = call("search", query=typed_text(query), limit=limit, dir=folder, available=True)
        show(as_json, rows, _print_available)
        return
    rows = call("search", query=typed_text(query), limit=limit, dir=folder)
    show(as_json, rows, partial(_print_rows, empty="No skill matches. Try other words."))


@click.command()
@click.argument("prompt", nargs=-1, required=True)
@dir_option
@json_option
def suggest(prompt: tuple[str, ...], folder: str | None, as_json: bool) -> None:
    """Show the skills that a prompt would bring up.

    With - as PROMPT, reads it from standard input.
    """
    rows = call("suggest", prompt=typed_text(prompt), dir=folder)
    show(as_json, rows, partial(_print_rows, empty="No skill fits this prompt."))


@click.command()
@click.option("--wait", is_flag=True, help="Return when every skill is indexed.")
@click.option("--download", is_flag=True, help="Fetch the embedding model first.")
@json_option
def index(wait: bool, download: bool, as_json: bool) -> None:
    """Show the state of the search index."""
    if download:
        _download()
    state = _wait_with_progress() if wait and sys.stderr.isatty() else call("index", wait=wait)
    show(
        as_json, state, lambda state: say(f"Skills: {state['skills']:,}. Routing: {state['note']}.")
    )


@click.command()
@click.option(
    "--agent", metavar="NAME", default="unknown", help="The agent that starts this server."
)
def mcp(agent: str) -> None:
    """Serve skills to an agent over MCP.

    It talks on standard input and output. `setup` has each agent start it.
    """
    from skillmemctl.mcp_relay import relay

    relay(agent)


def _download() -> None:
    from skillmemd.config import load_config
    from skillmemd.routing.download import download_model

    paths = Paths.from_environment()
    name = load_config(paths.config)[0].routing.model
    try:
        broken = call("index")["model"] is None
    except DaemonDown:
        broken = False
    say(f"The model is in {download_model(paths, name, replace=broken)}.", err=True)


def _wait_with_progress() -> Any:
    state = call("index")
    if not state["model"] or state["embedded"] == state["skills"]:
        return call("index", wait=True)
    label = "Embedding (Ctrl-C leaves it to the daemon)"
    with click.progressbar(length=state["skills"], label=label, file=sys.stderr) as bar:
        while True:
            bar.update(state["embedded"] - bar.pos)
            try:
                state = call("index", wait=True, timeout=_PROGRESS_EVERY_S)
            except SkillmemError as error:
                if error.code != "timeout":
                    raise
                state = call("index")
            else:
                bar.update(state["embedded"] - bar.pos)
                return state


def _print_available(rows: list[dict[str, Any]]) -> None:
    from skillmemctl.render.wrapped import say_wrapped

    plugins: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        plugins.setdefault(row["command"], []).append(row)
    for number, (command, found) in enumerate(plugins.items()):
        size = found[0]["characters"]
        cost = "size unknown" if size is None else f"adds about {size:,} characters a request"
        if number:
            say()
        say_wrapped(f"{found[0]['source']}: {cost}", bold=True)
        for row in found:
            say_wrapped(f"{row['name']}: {one_line(row['description'], 140)}", label="  - ")
        say(f"  {command}")
    if not rows:
        say_wrapped(
            "Nothing matches in the marketplaces that you have added to your agents, or in the "
            "plugins that are off."
        )


def _print_rows(rows: list[dict[str, Any]], *, empty: str) -> None:
    print_table(
        ("SKILL", "SCORE", "DESCRIPTION"),
        [(r["skill_ref"], f"{r['score']:.2f}", one_line(r["description"], 80)) for r in rows],
        right=("SCORE",),
        empty=empty,
    )
