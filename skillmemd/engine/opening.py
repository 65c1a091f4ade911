"""The text that opens a session: the set's descriptions, and the names that the agent lacks."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from skillmemd.agents.base import Agent
from skillmemd.model import Skill
from skillmemd.routing.wording import DECIDE_FIRST, Offer, counted_directory, inert, listing

OFTEN_USEFUL = f"{DECIDE_FIRST} These are often useful here."
NOW_USEFUL = "These skills are now often useful here."
#: Shorter descriptions are tried before a member is left out.
_DESCRIPTION_LENGTHS = (300, 270, 240, 190, 150, 120, 100, 80, 60)
#: What a set's lines may take on average, so that long names do not raise its cost.
_MEAN_LINE, _HEADING = 310, 200
_SHORTEST_LINE = 8
_CLOSING_LINE = 100
_MOST_OPTIONAL_NAMES = 1000
_NO_LIMIT = 10**9


class Said(NamedTuple):
    text: str = ""
    #: The keys of the skills that it describes, and of those that it only names.
    described: Sequence[str] = ()
    named: Sequence[str] = ()


class Reader(NamedTuple):
    """Whom a text is for."""

    agent: Agent
    #: The keys of the skills that the agent itself lists, and can load.
    listed: Container[str]
    #: Whether our MCP server is gone, so that any other skill must be read from its file.
    by_path: bool = False

    def offer(self, skill: Skill) -> Offer:
        if skill.key not in self.listed:
            return self.unlisted(skill)
        return Offer(self.agent.own_name(skill), self.agent.load_hint(skill, listed=True)).generic()

    def unlisted(self, skill: Skill) -> Offer:
        hint = f"read {skill.path}" if self.by_path else self.agent.load_hint(skill, listed=False)
        return Offer(skill.ref, hint).generic()


def describe(
    reader: Reader, heading: str, members: Sequence[Skill], room: int, worth: int = _NO_LIMIT
) -> Said:
    """As many of the members as `room` holds, best first, in the agent's own unit.

    Past `worth`, descriptions get shorter but no member is left out.
    """
    members = members[: max(room, 0) // _SHORTEST_LINE]
    offers = list(map(reader.offer, members))

    @cache
    def text_of(length: int, count: int) -> str:
        groups = defaultdict(list)
        for one, skill in zip(offers[:count], members, strict=False):
            groups[one.hint].append(Offer(one.name, one.hint, inert(skill.description, length)))
        headings = (heading, *["Also these."] * len(groups))
        return "\n".join(map(listing, headings, groups.values()))

    def size(length: int, count: int) -> int:
        return reader.agent.measure(text_of(length, count))

    count = len(members)
    aim = min(room, worth, _HEADING + _MEAN_LINE * count)
    length = next(
        (n for n in _DESCRIPTION_LENGTHS if size(n, count) <= aim), _DESCRIPTION_LENGTHS[-1]
    )
    if size(length, count) > room:
        count = bisect_left(range(1, count), True, key=lambda count: size(length, count) > room)
    return Said(text_of(length, count), [skill.key for skill in members[:count]])


def most_names(directory_budget: int) -> int:
    """How many optional names are worth ranking: more than fit, unless all are very short."""
    return min(directory_budget // _SHORTEST_LINE, _MOST_OPTIONAL_NAMES)


def compose(
    reader: Reader,
    members: Sequence[Skill],
    lost: dict[str, Offer],
    others: Sequence[Skill],
    *,
    path_of: Callable[[str], str],
    unnamed: int,
    directory_budget: int,
    room: int,
    worth: int | None,
) -> Said:
    """`lost` are, by key, the skills that the agent would list but for us, so they come first.

    `others`, best first, are named as far as `directory_budget` goes; `unnamed` more never are.
    `worth` is what we took out of the agent's own list, and so may spend.
    """
    measure, offers = reader.agent.measure, lost.copy()
    for_others = min(directory_budget, room // 2) if others else 0
    for_set, for_names = reader.agent.set_budget, room * 2 // 3
    if room - for_names - 2 < for_set:
        for_names = min(max(measure(_names(offers).text), for_others), for_names)
        for_set = min(for_set, room - for_names - 2)
    said = describe(reader, OFTEN_USEFUL, members, for_set, for_set if worth is None else worth)
    room -= measure(said.text) + 2
    told = set(said.described)
    for key in told:
        offers.pop(key, None)
    optional = {s.key: reader.offer(s) for s in others if s.key not in told} if for_others else {}

    names = _with_paths(offers, path_of, room) if reader.by_path else Said()
    if not names.text or measure(names.text) > room:
        budget = room
        if optional:
            # The closing line, which counts the names left out, must not displace a lost one.
            needed = len(_names(offers).text) + _CLOSING_LINE * bool(offers)
            budget = min(max(needed, for_others), room)
        offers |= optional
        while measure((names := _names(offers, unnamed, budget)).text) > max(room, 0):
            budget = budget * 9 // 10
    return Said("\n\n".join(filter(None, (said.text, names.text))), said.described, names.named)


def _names(offers: Mapping[str, Offer], unnamed: int = 0, room: int = _NO_LIMIT) -> Said:
    text, count = counted_directory(offers.values(), len(offers) + unnamed, room)
    return Said(text, named=list(islice(offers, count)))


def _with_paths(offers: Mapping[str, Offer], path_of: Callable[[str], str], room: int) -> Said:
    """Nothing, unless they all fit."""
    lines = ["More skills. To load one, read its file, with the shell if need be."]
    for key, offer in offers.items():
        lines.append(inert(f"{offer.name}: {path_of(key)}"))
        if (room := room - len(lines[-1])) < 0:
            return Said()
    return Said("\n".join(lines), named=list(offers)) if offers else Said()


def removal_notice(agent: Agent) -> str:
    files = " and ".join(map(str, agent.switch_files()))
    by_hand = f" Or take {agent.our_switch} out of {files}." if agent.our_switch else ""
    return inert(
        f"skillmem is no longer installed, but {agent.title} still has its settings. To undo "
        f"them, install it again and run `skillmemctl uninstall`.{by_hand}"
    )
