"""How often the working set would have held the skill that was used next."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from skillmemd.config import MemoryConfig
from skillmemd.core.sightings import Lane, has_session
from skillmemd.core.uses import Totals
from skillmemd.core.working_set import Evidence, rank
from skillmemd.durations import MINUTE
from skillmemd.model import Event, EventContext, Project, Skill, utc

#: Where uses carry no session, a longer pause starts one.
SESSION_GAP = 30 * MINUTE


class Use(NamedTuple):
    at: float
    skill: str
    session: str = ""
    project: str = ""
    project_type: str = ""
    #: For a project's own skill, the one project in which it competes.
    owner: str = ""


class HitRates(Struct, frozen=True):
    skillmem: float
    most_recent: float
    most_frequent: float
    #: The best choice among the skills used before, knowing the coming session.
    optimum: float


class Replay(Struct, frozen=True):
    uses: int
    skills: int
    sessions: int
    size: int
    hit_rate: HitRates


def latest_uses(totals: Totals, keys: Iterable[str], limit: int) -> list[Use]:
    """The last counted uses of these skills, oldest first. An agent's bare tally is none."""

    def newest_first(key: str, source: int, lane: Lane) -> Iterator[Use]:
        ref, _, owner = key.partition("@")
        owner = owner if "/" in ref else ""
        for index in reversed(range(len(lane.accounts))):
            account = totals.accounts[lane.accounts[index]]
            session = f"#{lane.counted.tags[index]}" if has_session(source) else ""
            at = lane.counted.times[index]
            yield Use(at, key, session, account.project, account.project_type, owner)

    lanes = (newest_first(key, *lane) for key in keys for lane in totals.usage[key].lanes.items())
    return list(islice(heapq.merge(*lanes, reverse=True), limit))[::-1]


def replay(uses: Sequence[Use], config: MemoryConfig) -> Replay:
    """Each policy picks a set at a session's first use, from earlier uses alone, and keeps it."""
    uses = sorted(uses, key=lambda use: use.at)
    periods = _periods(uses)
    coming: dict[tuple[str | int, str], Counter[str]] = {}
    for period, use in zip(periods, uses, strict=True):
        coming.setdefault(period, Counter())[use.skill] += 1
    sessions, size = len(coming), config.working_memory_max
    totals = Totals()
    counts: Counter[str] = Counter()
    # In order of first use.
    skills: dict[str, Skill] = {}
    last_use: dict[str, float] = {}
    names: dict[str, str] = {}
    owners: dict[str, str] = {}
    hits = [0, 0, 0, 0]
    for number, (period, use) in enumerate(zip(periods, uses, strict=True)):
        if wanted := coming.pop(period, None):
            here = {name: one for name, one in skills.items() if owners[name] in ("", use.project)}
            board = rank(here.values(), _project(use), Evidence(config, use.at, totals.usage))
            # Of two skills last used at the same time the newer leads, as in the published figures.
            newest_first = sorted(here, key=last_use.__getitem__)[::-1]
            choices = (
                [names[ref] for ref in board.members],
                newest_first[:size],
                sorted(newest_first, key=counts.__getitem__, reverse=True)[:size],
                [name for name, _ in wanted.most_common() if name in here][:size],
            )
            for policy, chosen in enumerate(choices):
                hits[policy] += sum(wanted[name] for name in chosen)
        skill = skills.get(use.skill) or Skill(_ref(use.skill), use.skill, "", "")
        skills[use.skill], names[skill.ref], last_use[use.skill] = skill, use.skill, use.at
        owners[use.skill] = use.owner
        counts[use.skill] += 1
        totals.add(_event(number, use, skill.ref))
    rates = HitRates(*(count / len(uses) if uses else 0.0 for count in hits))
    return Replay(len(uses), len(skills), sessions, size, rates)


def _periods(uses: Sequence[Use]) -> list[tuple[str | int, str]]:
    """For each use, its session and project. A number stands for a session with no id."""
    periods: list[tuple[str | int, str]] = []
    pauses, latest = 0, None
    for use in uses:
        if not use.session:
            pauses += latest is not None and use.at - latest > SESSION_GAP
            latest = use.at
        periods.append((use.session or pauses, use.project))
    return periods


def _project(use: Use) -> Project | None:
    place = use.project
    return Project(place, place, place, use.project_type or None) if place else None


def _ref(name: str) -> str:
    """The name itself, since it settles ties. In a ref, what precedes a `/` would be dropped."""
    return name.replace("%", "%25").replace("/", "%2F")


def _event(number: int, use: Use, ref: str) -> Event:
    return Event(
        id=str(number),
        timestamp=utc(use.at),
        skill_ref=ref,
        kind="invoke",
        context=EventContext(project_root=use.project, project_type=use.project_type),
        fields={"session": use.session},
    )
