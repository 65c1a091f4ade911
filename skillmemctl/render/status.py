"""`status` for people."""

from typing import Any

from skillmemctl.render.cost import net_line
from skillmemctl.render.table import ago, print_table, say
from skillmemctl.render.wrapped import say_wrapped

_MISSED = (
    "Replies that came too late for its hooks: {}. A session's opening text then goes with its "
    "next prompt. The usual cause is a busy machine."
)


def mode(switches: dict[str, Any]) -> str:
    if not switches["enabled"]:
        return "disabled: it observes nothing and hides nothing"
    if not switches["adaptive"]:
        return "observing only: it hides nothing"
    return "observing, and keeping the working set in view"


def print_status(status: dict[str, Any]) -> None:
    say(f"skillmemd {status['version']} (pid {status['pid']}) is {mode(status)}.", bold=True)
    if not status["enabled"]:
        say("`skillmemctl setup` turns it on and connects your agents; `enable` only turns it on.")
    say(f"Project:      {status['project'] or 'none yet'}")
    unread = status["skill_problems"]
    note = f" ({unread} with problems: see `skillmemctl skills --problems`)" if unread else ""
    say(f"Skills:       {status['skills']}{note}")
    say(f"Working set:  {', '.join(status['working_set']) or 'empty'}")
    if routing := status.get("routing"):
        say(f"Routing:      {routing}")
    if sync := status.get("sync"):
        last = f"last done {ago(sync['last'])}" if sync["last"] else "not done since this start"
        say(f"Sync:         {sync['folder']}, {last}")
    say()
    agents = status["agents"]
    print_table(
        ("AGENT", "HOOKS", "LAST HEARD", "VISIBLE", "DORMANT", "LISTING"),
        [
            (
                agent["agent"],
                agent["hooks"],
                ago(agent["last_heard"]),
                agent["visible"],
                agent["dormant"],
                "~" * ("with" in agent.get("estimated", ())) + f"{agent['listing_size']:,} chars",
            )
            for agent in agents
        ],
        right=("VISIBLE", "DORMANT", "LISTING"),
        empty="No coding agent was found in this home folder.",
    )
    if net := status.get("net"):
        say_wrapped(f"{net_line(net)} `skillmemctl cost` has more.")
    for agent in agents:
        for text in filter(None, (agent["note"], agent["advice"])):
            say(f"{agent['agent']}: {text}")
        if missed := agent.get("missed"):
            say(f"{agent['agent']}: {_MISSED.format(missed)}", colour="yellow")
    for warning in status["warnings"]:
        say(f"Warning: {warning}", colour="yellow")
    for problem in status["problems"]:
        say(f"Problem: {problem}", colour="red")
