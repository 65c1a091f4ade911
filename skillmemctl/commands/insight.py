"""Advice, and figures by which to judge skillmem."""

import os
from collections import defaultdict
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import click

from skillmemctl.client import call
from skillmemctl.commands.common import absolute, dir_option, json_option, show
from skillmemctl.render.cost import net_line, source_name
from skillmemctl.render.table import print_table, say
from skillmemctl.render.wrapped import say_wrapped
from skillmemd.report.labels import source_label
from skillmemd.report.page import POLICIES, write_page
from skillmemd.text import plain

_NAMED, _NAMED_SOURCES, _NAMED_REASONS = 5, 3, 10


@click.command()
@dir_option
@json_option
def recommend(folder: str | None, as_json: bool) -> None:
    """Advise which skills to pin, share or retire. Changes nothing."""
    show(as_json, call("recommend", dir=folder), _print_advice)


@click.command()
@click.option(
    "--size", metavar="K", type=click.IntRange(1, 100_000), help="Slots. Default: as configured."
)
@click.option("--trace", metavar="FILE", type=click.Path(), help="Replay this, not your history.")
@json_option
def replay(size: int | None, trace: str | None, as_json: bool) -> None:
    """Measure how often the working set held the skill that was used."""
    # To the daemon, /dev/stdin would be its own.
    path = os.path.realpath(absolute(trace)) if trace else None
    show(as_json, call("replay", size=size, trace=path), _print_replay)


@click.command()
@click.option("--html", metavar="FILE", type=click.Path(), help="Also write a page with charts.")
@dir_option
@json_option
def report(html: str | None, folder: str | None, as_json: bool) -> None:
    """Sum up what is used, what it costs and what skillmem saves."""
    figures = call("report", dir=folder)
    if html:
        # Not left to the daemon, to which /dev/stdout and the like mean something else.
        write_page(Path(absolute(html)), figures)
    show(as_json, figures, _print_report)
    if html:
        say(f"\nWrote {html}.", err=as_json)


def _print_advice(advice: list[dict[str, Any]]) -> None:
    if not advice:
        say("Nothing to recommend.")
    groups = groupby(advice, key=itemgetter("group", "command", "saves"))
    for number, ((group, command, characters), rows) in enumerate(groups):
        by_reason = defaultdict(list)
        for row in rows:
            by_reason[row["kind"], row["reason"]].append(row["skill"])
        gain = f": saves about {characters:,} characters a request" * (characters > 0)
        if number:
            say()
        say_wrapped(source_label({"kind": group, "source": group}) + gain, bold=True)
        for (kind, reason), skills in list(by_reason.items())[:_NAMED_REASONS]:
            more = len(skills) - _NAMED_SOURCES
            names = ", ".join(skills[:_NAMED_SOURCES]) + f" and {more:,} more" * (more > 0)
            say_wrapped(f"{names}: {reason}", label=f"  {kind:<10}")
        if rest := sum(map(len, list(by_reason.values())[_NAMED_REASONS:])):
            say(f"  and {rest:,} more; --json lists them")
        # On one line, however long, so that it can be copied.
        say(f"  {plain(command)}")


def _print_replay(result: dict[str, Any]) -> None:
    if not result["uses"]:
        say("There are no uses to replay yet.")
        return
    say(
        f"Uses: {result['uses']:,}. Skills: {result['skills']:,}. "
        f"Sessions: {result['sessions']:,}. Slots: {result['size']}.\n"
    )
    print_table(
        ("POLICY", "HIT RATE"),
        [(label, f"{result['hit_rate'][policy]:.1%}") for policy, label in POLICIES.items()],
        right=("HIT RATE",),
    )
    say("\nA first use always misses. The optimum knows each session in advance.")


def _print_report(figures: dict[str, Any]) -> None:
    skills, unused, replayed = figures["skills"], figures["never_used"], figures["replay"]
    week = sum(day["uses"] for day in figures["days"][-7:])
    used = [f"{skill['skill_ref']} ({skill['uses']:,})" for skill in skills if skill["uses"]]
    members = sum(skill["in_working_memory"] for skill in skills)
    say_wrapped(net_line(figures["net"]))
    lines = []
    for one in (one for one in figures["costs"] if one["without"] or one["with"]):
        label, link = ("Saved", "of") if one["saved"] > 0 else ("Added", "to")
        about, idle = "about " * bool(one["estimated"]), ", not run" * (not one["sessions"])
        size = f"{about}{abs(one['saved']):,} {link} {one['without']:,} characters"
        lines.append((label, f"{one['agent']}: {size}{idle}"))
    if idle_sources := figures["unused_sources"][:_NAMED_SOURCES]:
        sizes = (f"{source_name(one)} {one['characters']:,}" for one in idle_sources)
        lines.append(("Unused", f"{', '.join(sizes)} characters"))
    lines += [
        ("Uses", f"{figures['uses']:,}, of which {week:,} in the last 7 days"),
        ("Skills", f"{len(skills):,}: {members} in the working set, {len(unused):,} never used"),
        ("Most used", ", ".join(used[:_NAMED]) or "-"),
    ]
    lines.append(("Suggestions", "{taken:,} taken of {made:,}".format(**figures["suggestions"])))
    if replayed["uses"]:
        rates = (f"{label} {replayed['hit_rate'][p]:.0%}" for p, label in POLICIES.items())
        lines.append(("Hit rate", ", ".join(rates)))
    for label, text in lines:
        say_wrapped(text, label=f"{label:<13}")
    if not figures["adaptive"]:
        say("\nAdaptive injection is off, so nothing is saved: `skillmemctl set-adaptive on`.")
