"""What skillmem saves or adds in each agent, and what each source of skills costs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from anyio.to_thread import run_sync
from msgspec import Struct, field
from msgspec.structs import replace

from skillmemd.agents.base import Agent
from skillmemd.agents.extras import Plugin, Subagent
from skillmemd.core.calls import Called
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.calls import Calls
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.listing_sizes import Listing, ListingSizes
from skillmemd.engine.past_sessions import RECENT_DAYS
from skillmemd.inject.views import in_library
from skillmemd.model import Project, Skill, utc
from skillmemd.skills.instructions import subagent_fields
from skillmemd.store.ledger import Ledger

#: A rule of thumb for English. No two models count alike.
CHARACTERS_PER_TOKEN = 4

Kind = Literal["plugin", "user", "project", "library", "bundled"]


class AgentCost(Struct, frozen=True, kw_only=True):
    agent: str
    sessions: int
    without: int
    with_: int = field(name="with")
    #: Below 0, skillmem makes the request larger.
    saved: int
    saved_tokens: int
    #: Whether the agent's own record gave a figure. `estimated` names those that it did not.
    measured: bool
    estimated: tuple[str, ...]
    small_window: bool
    note: str


class Net(Struct, frozen=True):
    """The saving in a first request, averaged over the recent sessions of all agents."""

    saved: int
    saved_tokens: int
    sessions: int
    days: int
    measured: bool


class Source(Struct, frozen=True):
    source: str
    kind: Kind
    #: Of the agents that list it, the one run most. `characters` is what it costs there.
    agent: str
    characters: int
    tokens: int
    skills: int
    subagents: int
    #: Of its skills and subagents together.
    uses: int
    last_use: datetime | None


class Cost(Struct, frozen=True):
    project: str | None
    adaptive: bool
    #: None until an agent has been run.
    net: Net | None
    agents: list[AgentCost]
    sources: list[Source]
    #: What `tidy` has taken off a request, which neither `without` nor `with` counts.
    tidied: int


class Brought(NamedTuple):
    """What an agent lists beside the catalog's skills."""

    plugins: list[Plugin]
    subagents: list[Subagent]
    #: By name, the characters of each bundled skill's entry.
    bundled: dict[str, int]


@dataclass
class Costs:
    _config: Configuring
    _ledger: Ledger
    _catalog: Cataloguing
    _views: AgentViews
    _calls: Calls
    _sizes: ListingSizes

    async def cost(self, project: Project | None) -> Cost:
        listings = await self._sizes.of(project)
        agents = sorted(map(_agent_cost, listings.values()), key=lambda one: -one.sessions)
        root = project.root if project else None
        tidied = (step for step in self._views.manifest.tidied if step.project in ("", root))
        return Cost(
            project=root,
            adaptive=self._config.adaptive,
            net=net_of(listings.values()),
            agents=agents,
            sources=await self._sources(project, listings),
            tidied=sum(step.characters for step in tidied),
        )

    async def sources(self, project: Project | None) -> list[Source]:
        """The costliest first."""
        return await self._sources(project, await self._sizes.of(project))

    async def brought(
        self, project: Project | None, listings: Mapping[str, Listing]
    ) -> dict[str, Brought]:
        skills = self._catalog.current.skills.values()
        names = {skill.ref.rpartition("/")[2] for skill in skills}
        return await run_sync(
            lambda: {name: _brought(one, project, names) for name, one in listings.items()}
        )

    async def _sources(
        self, project: Project | None, listings: Mapping[str, Listing]
    ) -> list[Source]:
        brought = await self.brought(project, listings)
        skills: dict[tuple[Kind, str], list[Skill]] = defaultdict(list)
        for skill in self._catalog.current.offered(project):
            skills[source_of(skill)].append(skill)
        found: dict[tuple[Kind, str], Source] = {}
        for listing in sorted(listings.values(), key=lambda one: -one.past.sessions):
            agent, own = listing.agent, brought[listing.agent.name]
            names = {plugin.switch: plugin.name for plugin in own.plugins}
            subagents: dict[tuple[Kind, str], list[Subagent]] = defaultdict(list)
            for subagent in own.subagents:
                kind: Kind = "project" if subagent.in_project else "user"
                plugin = names.get(subagent.switch)
                subagents[("plugin", plugin) if plugin else (kind, kind)].append(subagent)
            plugins: list[tuple[Kind, str]] = [("plugin", name) for name in names.values()]
            for source in dict.fromkeys((*skills, *subagents, *plugins)):
                if source not in found or not found[source].characters:
                    row = self._source(source, listing, skills.get(source, []), subagents[source])
                    found[source] = row if row.characters else found.get(source, row)
            if own.bundled and ("bundled", "bundled") not in found:
                found["bundled", "bundled"] = self._bundled(agent, own.bundled)
        return sorted(found.values(), key=lambda row: (-row.characters, row.source))

    def _source(
        self,
        source: tuple[Kind, str],
        listing: Listing,
        skills: Sequence[Skill],
        subagents: Sequence[Subagent],
    ) -> Source:
        (kind, name), agent, usage = source, listing.agent, self._ledger.totals.usage
        used = [usage[skill.key] for skill in skills if skill.key in usage]
        called = self._called(agent, "subagent", [subagent.name for subagent in subagents])
        size = listing.share_of([skill.key for skill in skills])
        size += sum(subagent.characters for subagent in subagents)
        times = [*(one.last_use or 0 for one in used), *(one.last_at for one in called)]
        uses = sum(one.uses for one in used) + sum(one.count for one in called)
        counts = len(skills), len(subagents), uses
        return Source(name, kind, agent.name, size, tokens(size), *counts, _last(times))

    def _bundled(self, agent: Agent, sizes: Mapping[str, int]) -> Source:
        called, size = self._called(agent, "skill", sizes), sum(sizes.values())
        uses, last_use = sum(one.count for one in called), _last(one.last_at for one in called)
        return Source(
            "bundled", "bundled", agent.name, size, tokens(size), len(sizes), 0, uses, last_use
        )

    def _called(
        self, agent: Agent, kind: Literal["skill", "subagent"], names: Iterable[str]
    ) -> list[Called]:
        calls = self._calls.of(agent.program, kind)
        return [calls[name] for name in names if name in calls]


def tokens(characters: int) -> int:
    return round(characters / CHARACTERS_PER_TOKEN)


def net_of(listings: Iterable[Listing], *, once_adaptive: bool = False) -> Net | None:
    """An agent that is never run has no weight, however much it would save."""
    run = [listing for listing in listings if listing.past.sessions]
    if not run:
        return None

    def saving(one: Listing) -> int:
        sizes = one.summary
        return sizes.listing_size_without - sizes.listing_size_with if once_adaptive else one.saved

    sessions = sum(one.past.sessions for one in run)
    saved = round(sum(saving(one) * one.past.sessions for one in run) / sessions)
    measured = not once_adaptive and not any(one.summary.estimated for one in run)
    return Net(saved, tokens(saved), sessions, RECENT_DAYS, measured)


def _agent_cost(listing: Listing) -> AgentCost:
    summary, requests = listing.summary, listing.past.requests
    saved = listing.saved
    return AgentCost(
        agent=listing.agent.name,
        sessions=summary.sessions,
        without=summary.listing_size + saved,
        with_=summary.listing_size,
        saved=saved,
        saved_tokens=tokens(saved),
        measured=len(summary.estimated) < 2,
        estimated=summary.estimated,
        small_window=bool(requests) and requests[0].small_window,
        note=summary.note,
    )


def source_of(skill: Skill) -> tuple[Kind, str]:
    if skill.plugin:
        return "plugin", skill.plugin
    kind: Kind = "library" if in_library(skill) else "project" if skill.owner else "user"
    return kind, kind


def _last(times: Iterable[float]) -> datetime | None:
    return utc(latest) if (latest := max(times, default=0)) else None


def _brought(listing: Listing, project: Project | None, in_catalog: Collection[str]) -> Brought:
    extras, requests = listing.agent.extras, listing.past.requests
    bundled = dict(extras.bundled())
    if requests:
        newest = requests[0]
        ours = {name for name in newest.skills if name in in_catalog or ":" in name}
        # In a list of names alone, only the agent's own skills keep their descriptions.
        names_alone = bool(ours) and ours.isdisjoint(newest.described)
        known = bundled.keys() | (newest.described if names_alone else set())
        bundled = {
            # One that was cut to its name then is whole again unless a setting says so now.
            name: size if name in newest.described else bundled.get(name, size)
            for name, size in newest.skills.items()
            if name in known
        }
    cut = extras.overridden(project)
    bundled = {
        name: cut.get(name, size) for name, size in bundled.items() if name not in in_catalog
    }
    subagents = [
        replace(one, characters=requests[0].subagents.get(one.name, one.characters))
        if requests and one.changed_at < requests[0].at
        else one
        for one in extras.subagents(project, subagent_fields)
    ]
    return Brought(extras.plugins(project), subagents, bundled)
