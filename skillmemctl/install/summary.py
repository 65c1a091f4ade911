"""Reading the user's history, and saying what it shows."""

import time

from skillmemctl.client import call
from skillmemctl.install.talk import counted, paragraph
from skillmemctl.render.cost import net_line
from skillmemctl.render.table import print_table, say

_POLL_S = 0.1


def read_history() -> None:
    """Have the daemon read every transcript, with a progress bar on a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    console = Console()
    columns = ("Reading your agents' history", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    hidden = not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden) as progress:
        bar = progress.add_task("", total=None)
        state = call("transcripts", start=True)
        while not state["finished"]:
            progress.update(bar, completed=state["done_bytes"], total=state["total_bytes"] or None)
            time.sleep(_POLL_S)
            state = call("transcripts")


def print_summary() -> int:
    """Say what was found, and return the number of known uses."""
    skills = {skill["skill_ref"] for skill in call("skills")}
    used = {row["skill_ref"]: row["uses"] for row in call("stats") if row["uses"]}
    uses = sum(used.values())
    status = call("status")
    if skills:
        found = f"{counted(len(skills), 'skill')} and {counted(uses, 'past use')}"
        say(f"Found {found}; {len(skills - used.keys()):,} never used.", bold=True)
    else:
        paragraph("No skills were found yet. skillmem will see each one as you install it.")
    if problems := status["skill_problems"]:
        paragraph(f"`skillmemctl skills --problems` lists {counted(problems, 'problem')}.")
    if agents := [agent for agent in status["agents"] if agent["listing_size_without"]]:
        say("What skills add to each request, in characters, with skillmem's own text:")
        headers = ("AGENT", "WITHOUT SKILLMEM", "WITH", "SESSIONS LATELY")
        figures = ("listing_size_without", "listing_size_with", "sessions")
        rows = [(agent["agent"], *(f"{agent[key]:,}" for key in figures)) for agent in agents]
        print_table(headers, rows, right=headers[1:])
        if net := status["net_once_adaptive"]:
            paragraph(net_line(net, future=True), colour="yellow" if net["saved"] < 0 else None)
        paragraph(
            "These are estimates; `skillmemctl cost` tells more. An agent that sends no "
            "descriptions, as with a small window, saves nothing: it pays for the set's."
        )
        # Such as a setting that stands in the way of the saving shown above.
        for agent in agents:
            if agent["note"]:
                paragraph(f"{agent['agent']}: {agent['note']}", colour="yellow")
    return uses
