"""What skills cost, for people. `cost`, `setup`, `status` and `report` all say it this way."""

from collections.abc import Sequence
from typing import Any

from skillmemctl.render.table import ago, print_table, say
from skillmemctl.render.wrapped import say_wrapped
from skillmemd.report.labels import source_label

_SOURCES_SHOWN = 20
_LONGEST_NAME = 28


def net_line(net: dict[str, Any] | None, *, future: bool = False) -> str:
    if net is None:
        return "No agent has been run lately, so nothing has been saved yet."
    verb, link = ("save", "in") if net["saved"] > 0 else ("add", "to")
    verb = f"would {verb}" if future else f"{verb}s"
    about = "" if net["measured"] else "about "
    return (
        f"skillmem {verb} {about}{abs(net['saved']):,} characters "
        f"(about {abs(net['saved_tokens']):,} tokens) {link} a request, on average over "
        f"{net['sessions']:,} session{'s' * (net['sessions'] != 1)} in the last {net['days']} days."
    )


def print_agents(agents: Sequence[dict[str, Any]]) -> None:
    def figure(agent: dict[str, Any], side: str) -> str:
        return "~" * (side in agent["estimated"]) + f"{agent[side]:,}"

    def change(saved: int) -> str:
        return f"{'saves' if saved > 0 else 'ADDS'} {abs(saved):,}" if saved else "none"

    headers = ("AGENT", "SESSIONS", "WITHOUT", "WITH", "CHANGE", "IN TOKENS")
    rows = [
        (
            agent["agent"],
            f"{agent['sessions']:,}",
            figure(agent, "without"),
            figure(agent, "with"),
            change(agent["saved"]),
            f"~{abs(agent['saved_tokens']):,}",
        )
        for agent in agents
    ]
    print_table(headers, rows, right=headers[1:])
    marks = {side in agent["estimated"] for agent in agents for side in ("without", "with")}
    recorded = " The others are as the agent recorded them." * (False in marks)
    say_wrapped(f"A figure with ~ is an estimate.{recorded}")
    for agent in agents:
        if agent["saved"] < 0 and agent["small_window"]:
            say_wrapped(
                f"{agent['agent']}: its last session had a small context window, where it drops "
                "most descriptions by itself. You pay for the working set's."
            )
        if agent["note"]:
            say_wrapped(f"{agent['agent']}: {agent['note']}")


def source_name(source: dict[str, Any]) -> str:
    name = source_label(source)
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."


def print_cost(cost: dict[str, Any]) -> None:
    if not cost["agents"]:
        say_wrapped("No coding agent was found in this home folder, so skills cost nothing here.")
        return
    say_wrapped(net_line(cost["net"]))
    if cost["tidied"]:
        say_wrapped(f"Beside that, `tidy` has taken off about {cost['tidied']:,} characters.")
    say("\nWhat skills add to a request, in characters:", bold=True)
    print_agents(cost["agents"])
    if not cost["adaptive"]:
        say_wrapped("Adaptive injection is off. `skillmemctl set-adaptive on` turns it on.")
    if not (sources := cost["sources"]):
        return
    say("\nWhat each plugin and other source costs now, with its subagents:", bold=True)
    headers = ("SOURCE", "SKILLS", "SUBAGENTS", "CHARS", "USES", "LAST USE")
    figures = ("skills", "subagents", "characters", "uses")
    rows = [
        (source_name(one), *(f"{one[key]:,}" for key in figures), ago(one["last_use"]))
        for one in sources[:_SOURCES_SHOWN]
    ]
    print_table(headers, rows, right=headers[1:5])
    if rest := sources[_SOURCES_SHOWN:]:
        size = sum(one["characters"] for one in rest)
        say(f"And {len(rest):,} more, with {size:,} characters. --json lists them all.")
    say("\n`skillmemctl tidy` proposes what to turn off.")
