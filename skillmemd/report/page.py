"""The report as one page: no script, no network, and every outside text escaped."""

import html
import math
import os
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from skillmemd.errors import SkillmemError
from skillmemd.text import one_line

POLICIES = {
    "skillmem": "skillmem",
    "most_recent": "most recent",
    "most_frequent": "most frequent",
    "optimum": "optimum",
}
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
        _uses_over_time(figures["days"]),
        _cost_against_use(figures["skills"]),
        _replay(figures["replay"]),
        _groups("Skills by project", figures["projects"]),
        _groups("Skills by agent", figures["agents"]),
        _skill_table(figures["skills"]),
        _savings(figures),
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
    agent, saved = max(
        ((name, listing["saved"]) for name, listing in figures["listings"].items()),
        key=lambda pair: pair[1],
        default=("", 0),
    )
    hit_rate = f"{replayed['hit_rate']['skillmem']:.0%}" if replayed["uses"] else "–"
    tiles = (
        (f"{figures['uses']:,}", f"uses; {used:,} of {len(skills):,} skills used"),
        (hit_rate, "hit rate in the replay"),
        (
            f"{saved:,}",
            f"characters saved in each {agent} request" if saved else "characters saved",
        ),
        ("{taken:,} of {made:,}".format(**suggestions), "suggestions taken"),
    )
    return "".join(f'<div class="tile"><b>{n}</b><span>{_text(t)}</span></div>' for n, t in tiles)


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
    note = 'Uses by characters. <i class="key in"></i>in the set <i class="key"></i>outside'
    labels = ("0", f"{widest // 2:,}", f"{widest:,}")
    return _card(title, note, _chart("scatter", rules + dots, title, labels))


def _replay(replayed: Figures) -> str:
    if not replayed["uses"]:
        return _card("Replay", "There are no uses to replay yet.")
    rates = replayed["hit_rate"]
    bars = "".join(
        _bar(label, f"{rates[policy]:.1%}", rates[policy], accent=policy == "skillmem")
        for policy, label in POLICIES.items()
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


def _savings(figures: Figures) -> str:
    bars = []
    for agent, listing in figures["listings"].items():
        saved, whole = listing["saved"], listing["listing_size_without"]
        detail = f"{listing['listing_size']:,} now, {whole:,} without skillmem. "
        share = max(saved, 0) / max(whole, 1)
        bars.append(_bar(agent, f"{saved:,}", share, detail + listing["note"]))
    note = "In each request's list of skills; an estimate, for the largest context window."
    if not figures["adaptive"]:
        note = "Adaptive injection is off. <code>skillmemctl set-adaptive on</code> turns it on."
    return _card("Characters saved", note if bars else "No agent has skills.", "".join(bars))


def _never_used(skills: list[Figures]) -> str:
    def chips(some: Sequence[Figures]) -> str:
        items = (f'<li title="{_text(s["description"])}">{_text(s["skill_ref"])}' for s in some)
        return f"<ul>{''.join(items)}</ul>"

    unused = [skill for skill in skills if not skill["uses"]]
    size = sum(skill["characters"] for skill in unused)
    note = f"{len(unused):,} of {len(skills):,}, with {size:,} characters in all. Largest first."
    return _card("Never used", note if unused else "None.", _folded(unused, 60, chips), wide=True)


def _card(title: str, note: str, body: str = "", *, wide: bool = False) -> str:
    """Its arguments are markup already."""
    kind = "wide" if wide else "half"
    return f'\n<section class="{kind}"><h2>{title}</h2><p>{note}</p>{body}</section>'


def _folded(items: list[Figures], shown: int, draw: Callable[[Sequence[Figures]], str]) -> str:
    if len(items) <= shown:
        return draw(items) if items else ""
    more = f"<summary>{len(items) - shown:,} more</summary>"
    return f"{draw(items[:shown])}<details>{more}{draw(items[shown:])}</details>"


def _bar(label: str, value: str, share: float, detail: str = "", *, accent: bool = True) -> str:
    fill = f'<i class="{"in" if accent else "out"}" style="width:{share:.1%}"></i>'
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
