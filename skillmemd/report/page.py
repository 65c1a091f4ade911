"""The report as one page: no script, no network, and every outside text escaped."""

import html
import math
import os
from collections.abc import Callable, Sequence
from datetime import date
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from skillmemd.errors import SkillmemError
from skillmemd.report.labels import source_label
from skillmemd.text import one_line

POLICIES = {
    "skillmem": "skillmem",
    "most_recent": "most recent",
    "most_frequent": "most frequent",
    "optimum": "optimum",
}
_MOST_LABELS, _LONGEST_LABEL = 6, 24
#: The height of a label, as a share of the chart's.
_LABEL_HEIGHT = 0.075
_FEWEST_DAYS = 14
_SKILLS_PER_GROUP = 3

Figures = dict[str, Any]


def write_page(path: Path, figures: Figures) -> None:
    """`figures` is what `report --json` prints."""
    page = _page(figures).encode()
    try:
        # It names the user's projects, so a new file is theirs alone.
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(page)
    except OSError as error:
        raise SkillmemError(f"Cannot write {path}: {error.strerror}. Name another file.") from None


def _page(figures: Figures) -> str:
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    where = f" · working set of {_text(figures['project'])}" if figures["project"] else ""
    cards = [
        _tiles(figures),
        _net_cost(figures),
        _unused_sources(figures["unused_sources"]),
        _cost_against_use(figures["skills"]),
        _replay(figures["replay"]),
        _uses_over_time(figures["days"]),
        _groups("Skills by project", figures["projects"]),
        _groups("Skills by agent", figures["agents"]),
        _skill_table(figures["skills"]),
        _never_used(figures["skills"]),
    ]
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>skillmem report</title>
<style>{style}</style>
</head>
<body>
<h1>skillmem report</h1>
<p>{_text(figures["days"][-1]["date"])}{where}</p>
<main>{"".join(cards)}</main>
</body>
</html>
"""


def _tiles(figures: Figures) -> str:
    skills, replayed, suggestions = figures["skills"], figures["replay"], figures["suggestions"]
    used = len(skills) - len(figures["never_used"])
    hit_rate = f"{replayed['hit_rate']['skillmem']:.0%}" if replayed["uses"] else "–"
    tiles = (
        _net_tile(figures["net"]),
        (f"{figures['uses']:,}", f"uses; {used:,} of {len(skills):,} skills used"),
        (hit_rate, "hit rate in the replay"),
        ("{taken:,} of {made:,}".format(**suggestions), "suggestions taken"),
    )
    return "".join(f'<div class="tile"><b>{n}</b><span>{_text(t)}</span></div>' for n, t in tiles)


def _net_tile(net: Figures | None) -> tuple[str, str]:
    if net is None:
        return "–", "no agent has been run lately"
    change = "saved in" if net["saved"] > 0 else "added to"
    about = "" if net["measured"] else "~"
    return f"{about}{abs(net['saved']):,}", f"characters {change} an average request"


def _net_cost(figures: Figures) -> str:
    agents = [agent for agent in figures["costs"] if agent["without"] or agent["with"]]
    top = max((max(agent["without"], agent["with"]) for agent in agents), default=1)
    parts = []
    for agent in agents:
        saved = agent["saved"]
        sessions = f"{agent['sessions']:,} session{'s' * (agent['sessions'] != 1)} lately"
        change = f"saves {saved:,}" if saved > 0 else f"adds {-saved:,}"
        parts.append(f"<h3>{_text(agent['agent'])} <small>{sessions} · {change}</small></h3>")
        for side, kind in (("without", "out"), ("with", "in" if saved > 0 else "loss")):
            size = "~" * (side in agent["estimated"]) + f"{agent[side]:,}"
            parts.append(_bar(f"{side} skillmem", size, agent[side] / top, kind=kind))
        if agent["note"]:
            parts.append(f"<p>{_text(agent['note'])}</p>")
    note = "Characters, with skillmem's own text and tools. ~ marks an estimate."
    if not figures["adaptive"]:
        note += " Adaptive injection is off: <code>skillmemctl set-adaptive on</code>."
    note = note if agents else "No agent has skills."
    return _card("What skills add to a request", note, "".join(parts))


def _unused_sources(sources: list[Figures]) -> str:
    def bar(source: Figures) -> str:
        counts = ((source[key], key[:-1]) for key in ("skills", "subagents"))
        held = " and ".join(f"{n:,} {noun}{'s' * (n != 1)}" for n, noun in counts if n)
        size = source["characters"]
        label = f"{source_label(source)} · {held}"
        return _bar(label, f"{size:,}", size / sources[0]["characters"], kind="loss")

    note = "Characters a request, and no use in 30 days. See <code>skillmemctl tidy</code>."
    body = _folded(sources, 3, lambda some: "".join(map(bar, some)))
    return _card("Costliest unused sources", note if sources else "None.", body)


def _uses_over_time(days: list[Figures]) -> str:
    first = next((index for index, day in enumerate(days) if day["uses"]), None)
    if first is None:
        return _card("Uses over time", f"No uses in the last {len(days)} days.", wide=True)
    days = days[min(first, len(days) - _FEWEST_DAYS) :]
    top = _round_up(max(day["uses"] for day in days))
    columns = "".join(
        f'<i style="height:{day["uses"] / top:.1%}" title="{_day(day)}: {day["uses"]:,}"></i>'
        for day in days
    )
    rules = "".join(_rule(value, value / top) for value in (top // 2, top))
    note = f"{sum(day['uses'] for day in days):,} in the last {len(days)} days, by day."
    labels = [_day(day) for day in (days[0], days[len(days) // 2], days[-1])]
    return _card(
        "Uses over time", note, _chart("columns", rules + columns, note, labels), wide=True
    )


def _cost_against_use(skills: list[Figures]) -> str:
    title = "What each skill costs, against its use"
    if not skills:
        return _card(title, "No skills were found.")
    widest = _round_up(max(skill["characters"] for skill in skills))
    # A few skills take most uses; on an even scale the rest would lie on the axis.
    most = max(10, *(skill["uses"] for skill in skills))

    def height(uses: int) -> float:
        return math.log1p(uses) / math.log1p(most)

    rules = "".join(_rule(n, height(n)) for n in (0, *(10**p for p in range(len(str(most))))))
    dots = "".join(
        f'<i class="{"in" if skill["in_working_memory"] else "out"}" '
        f'style="left:{skill["characters"] / widest:.1%};bottom:{height(skill["uses"]):.1%}" '
        f'title="{_text(skill["skill_ref"])}: {skill["characters"]:,} characters, '
        f'{skill["uses"]:,} uses"></i>'
        for skill in sorted(skills, key=lambda skill: skill["in_working_memory"])
    )
    places = [(s["skill_ref"], s["characters"] / widest, height(s["uses"])) for s in skills]
    dots += _outlier_labels(places)
    note = 'Uses by characters. <i class="key in"></i>in the set <i class="key"></i>outside'
    labels = ("0", f"{widest // 2:,}", f"{widest:,}")
    return _card(title, note, _chart("scatter", rules + dots, title, labels))


def _outlier_labels(places: list[tuple[str, float, float]]) -> str:
    """Names the most used and the longest in turn. Each gets a line of the chart to itself."""
    most_used = sorted((place for place in places if place[2]), key=lambda place: -place[2])
    longest = sorted(places, key=lambda place: -place[1])
    chosen: list[tuple[str, float, float]] = []
    for place in chain.from_iterable(zip_longest(most_used[:4], longest[:_MOST_LABELS])):
        if place and all(abs(place[2] - other[2]) >= _LABEL_HEIGHT for other in chosen):
            chosen.append(place)

    def label(name: str, x: float, y: float) -> str:
        side = f"left:{x:.1%}" if x < 0.5 else f"right:{1 - x:.1%}"
        # Most skills lie on the axis, so a label there goes above them.
        lift = "" if y else ' class="above"'
        # Cut at its end, a long name would leave only the plugin's, which its neighbours share.
        shown = name if len(name) <= _LONGEST_LABEL else name.rpartition(":")[2]
        text = _text(one_line(shown, _LONGEST_LABEL))
        return f'<em{lift} style="{side};bottom:{y:.1%}">{text}</em>'

    return "".join(label(*place) for place in chosen[:_MOST_LABELS])


def _replay(replayed: Figures) -> str:
    if not replayed["uses"]:
        return _card("Replay", "There are no uses to replay yet.")
    rates = replayed["hit_rate"]
    bars = "".join(
        _bar(label, f"{rates[key]:.1%}", rates[key], kind="in" if key == "skillmem" else "out")
        for key, label in POLICIES.items()
    )
    note = (
        f"Of your last {replayed['uses']:,} uses, how many a set of {replayed['size']} held, "
        "when chosen at the start of each session."
    )
    limits = (
        "A first use always misses, and the optimum knows each session in advance. "
        "A replay cannot show how use changes once a skill is out of view."
    )
    return _card("Replay", note, f"{bars}<br><p>{limits}</p>")


def _groups(title: str, groups: list[Figures]) -> str:
    def bar(group: Figures) -> str:
        named = [f"{ref} {uses:,}" for ref, uses in group["skills"].items()]
        rest = len(named) - _SKILLS_PER_GROUP
        detail = " · ".join(named[:_SKILLS_PER_GROUP] + [f"{rest} more"] * (rest > 0))
        return _bar(group["name"], f"{group['uses']:,}", group["uses"] / groups[0]["uses"], detail)

    note = "Uses, and the skills used most." if groups else "No such uses yet."
    return _card(title, note, _folded(groups, 5, lambda some: "".join(map(bar, some))))


def _skill_table(skills: list[Figures]) -> str:
    def table(some: Sequence[Figures]) -> str:
        rows = "".join(
            f'<tr><td title="{_text(skill["description"])}">{_text(skill["skill_ref"])}</td>'
            f"<td>{skill['uses']:,}</td><td>{skill['characters']:,}</td>"
            f"<td>{_text(skill['status'])}</td></tr>"
            for skill in some
        )
        return f"<table><tr><th>Skill<th>Uses<th>Characters<th>Status</tr>{rows}</table>"

    used = [skill for skill in skills if skill["uses"]]
    note = "A described skill adds its characters to every request." if used else "None yet."
    return _card("Most used", note, _folded(used, 8, table))


def _never_used(skills: list[Figures]) -> str:
    def chips(some: Sequence[Figures]) -> str:
        items = (f'<li title="{_text(s["description"])}">{_text(s["skill_ref"])}' for s in some)
        return f"<ul>{''.join(items)}</ul>"

    unused = [skill for skill in skills if not skill["uses"]]
    size = sum(skill["characters"] for skill in unused)
    note = f"{len(unused):,} of {len(skills):,}, with {size:,} characters in all. Largest first."
    return _card("Never used", note if unused else "None.", _folded(unused, 30, chips))


def _card(title: str, note: str, body: str = "", *, wide: bool = False) -> str:
    """Its arguments are markup already."""
    kind = "wide" if wide else "half"
    return f'\n<section class="{kind}"><h2>{title}</h2><p>{note}</p>{body}</section>'


def _folded(items: list[Figures], shown: int, draw: Callable[[Sequence[Figures]], str]) -> str:
    if len(items) <= shown:
        return draw(items) if items else ""
    more = f"<summary>{len(items) - shown:,} more</summary>"
    return f"{draw(items[:shown])}<details>{more}{draw(items[shown:])}</details>"


def _bar(label: str, value: str, share: float, detail: str = "", *, kind: str = "in") -> str:
    fill = f'<i class="{kind}" style="width:{share:.1%}"></i>'
    below = f"<small>{_text(detail)}</small>" if detail else ""
    return (
        f'<div class="bar"><div><span>{_text(label)}</span><b>{value}</b></div>'
        f'<div class="track">{fill}</div>{below}</div>'
    )


def _chart(kind: str, marks: str, summary: str, labels: Sequence[str]) -> str:
    axis = "".join(f"<span>{label}</span>" for label in labels)
    return (
        f'<div class="chart {kind}" role="img" aria-label="{summary}">{marks}</div>'
        f'<div class="axis">{axis}</div>'
    )


def _rule(value: int, height: float) -> str:
    label = f"{value // 1000:,}k" if value and value % 1000 == 0 else f"{value:,}"
    return f'<div class="rule" style="bottom:{height:.1%}"><span>{label}</span></div>'


def _round_up(value: int) -> int:
    """The next round number whose half is round too."""
    step = 2 * 10 ** max(len(str(value)) - 2, 0) * (5 if value >= 20 else 1)
    return int(max(math.ceil(value / step), 1) * step)


def _day(day: Figures) -> str:
    parsed = date.fromisoformat(day["date"])
    return f"{parsed.day} {parsed:%b}"


def _text(text: str) -> str:
    return html.escape(one_line(text, 400))
