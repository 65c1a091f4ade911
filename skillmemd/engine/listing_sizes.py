"""What skills add to each agent's first request, with skillmem's own text counted in."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

from msgspec import Struct

from skillmemd.agents.base import Agent
from skillmemd.agents.extras import FirstRequest
from skillmemd.command_lines import ctl_command
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.briefing import Briefing
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Part
from skillmemd.engine.past_sessions import Past, PastSessions
from skillmemd.engine.placing import Placing
from skillmemd.engine.working_sets import WorkingSets
from skillmemd.inject.views import View
from skillmemd.inject.visibility import as_wished
from skillmemd.mcp_tool import Tool
from skillmemd.model import Project, Skill
from skillmemd.observe.sessions import Session

#: A record that also lists more than this share of other skills is of another list.
_OTHERS_TOLERATED = 0.05


class Summary(Struct, frozen=True):
    visible: int = 0
    dormant: int = 0
    #: In characters: now, were the set applied, and without skillmem.
    listing_size: int = 0
    listing_size_with: int = 0
    listing_size_without: int = 0
    #: Which of `with` and `without` are estimates. The others are what the agent recorded.
    estimated: tuple[str, ...] = ("without", "with")
    sessions: int = 0
    note: str = ""


@dataclass(frozen=True)
class Listing:
    """One agent's list of skills in one project, as a session that began now would have it."""

    agent: Agent
    summary: Summary
    past: Past
    listed: Sequence[Skill]
    session: Session
    budget: int | None
    #: Of the text that our hook sends.
    opening_size: int
    #: What skillmem takes off a request now. Below 0, it adds.
    saved: int

    @cached_property
    def entries(self) -> dict[str, tuple[int, int]]:
        """By key, the characters of a skill's entry: at the most, and with only its name left."""
        agent, session, sizes = self.agent, self.session, {}
        for skill in self.listed:
            one = (skill,)
            if session.shortened:
                size = agent.shortened_size(one * (skill.key in session.described), one)
                sizes[skill.key] = size, size
            else:
                sizes[skill.key] = agent.listing_size(one, ()), agent.shortened_size((), one)
        return sizes

    @cached_property
    def _totals(self) -> tuple[int, int]:
        return _sums(self.entries.values())

    def _capped(self, full: int, bare: int, freed: int = 0) -> int:
        capping = self.budget is not None and not self.session.shortened
        return min(full, max((self.budget or 0) + freed, bare)) if capping else full

    def share_of(self, keys: Collection[str]) -> int:
        """What these skills take of the list. Past its budget, all lose descriptions alike."""
        full, bare = _sums([self.entries[key] for key in keys if key in self.entries])
        all_full, all_bare = self._totals
        kept = (self._capped(all_full, all_bare) - all_bare) / max(all_full - all_bare, 1)
        return round(bare + (full - bare) * kept)

    def saving(self, keys: Collection[str], bundled: int = 0) -> int:
        """By how much a request shrinks without these skills, and `bundled` characters of its own.

        In a list that is over its budget, other skills' descriptions take up what is freed.
        """
        gone = [self.entries[key] for key in keys if key in self.entries]
        (full, bare), (all_full, all_bare) = _sums(gone), self._totals
        after = self._capped(all_full - full, all_bare - bare, bundled)
        # The set's slots go to other skills, as long as there are any.
        members = len(self.session.members) if self.session.shortened else 0
        emptied = max(min(members, len(self.entries)) - (len(self.entries) - len(gone)), 0)
        of_opening = self.opening_size * emptied // max(members, 1)
        return self._capped(all_full, all_bare) - after + bundled + of_opening


def _sums(pairs: Collection[tuple[int, int]]) -> tuple[int, int]:
    return sum(pair[0] for pair in pairs), sum(pair[1] for pair in pairs)


@dataclass
class ListingSizes(Part):
    _config: Configuring
    _choices: StoredChoices
    _catalog: Cataloguing
    _views: AgentViews
    _sets: WorkingSets
    _placing: Placing
    _briefing: Briefing
    _past: PastSessions
    #: The MCP tools of the optional features that are on in a folder.
    _optional_tools: Callable[[str], Awaitable[list[Tool]]]

    def __post_init__(self) -> None:
        self._known: tuple[object, dict[str, Listing]] = (None, {})

    async def placed(self) -> None:
        self._known = (None, {})

    async def of(self, project: Project | None, *, fresh: bool = True) -> Mapping[str, Listing]:
        """By agent. `fresh` is as for `PastSessions.look`."""
        pasts = await self._past.look(fresh=fresh)
        tools = await self._optional_tools(project.start if project else "")
        basis = (project, pasts, len(tools), self._catalog.current)
        if self._known[0] != basis:
            views = [view for name, view in self._views.current.items() if name in pasts]
            with self._sets.as_if_open(project):
                found = [self._listing(v, project, pasts[v.agent.name], tools) for v in views]
            self._known = basis, {listing.agent.name: listing for listing in found}
        return self._known[1]

    def _listing(
        self, view: View, project: Project | None, past: Past, tools: Sequence[Tool]
    ) -> Listing:
        agent, placing, adaptive = view.agent, self._placing, self._config.adaptive
        offered, ranked = self._catalog.current.offered(project), self._sets.of(project)
        own = [s for s in offered if view.standing(s) in ("listed", "off", "unlinked")]
        listable = [s for s in own if s.model_invocable and not agent.withholds(s)]
        small = bool(past.requests) and past.requests[0].small_window
        records = _Records(view, past.requests, self._choices.current.setup_at)

        def fitted(budget: int | None) -> int | None:
            return agent.in_small_window(budget) if small else budget

        tools_size = agent.tools_size(tools) if self._views.wired(agent.name) else 0
        own_budget = fitted(agent.own_budget())
        recorded = records.own_list(listable)
        without = agent.capped_size(listable, own_budget) if recorded is None else recorded

        def size(view: View, session: Session, *, briefed: bool) -> tuple[int, int, bool]:
            """In all, of our hook's text alone, and whether the agent's record gave them."""
            listed = [skill for skill in listable if skill.key in session.listed]
            text = 0
            if briefed and not view.hook_fault:
                text = len(self._briefing.compose(view, session, ranked, agent.context_limit).text)
            said = records.our_text(listed, project) if text else 0
            text = said or text
            if session.shortened:
                described = [skill for skill in listed if skill.key in session.described]
                total, known = agent.shortened_size(described, listed), True
            elif len(listed) == len(listable) and fitted(view.budget) == own_budget:
                total, known = without, recorded is not None
            else:
                total, known = agent.capped_size(listed, fitted(view.budget)), False
            total += text + agent.hook_frame_size * bool(text) + tools_size
            return total, text, known and (bool(said) if text else not session.shortened)

        session = placing.sample_session(agent.name, project)
        now, opening_size, now_recorded = size(view, session, briefed=adaptive)
        with_set = now
        if not adaptive:
            wished = as_wished(view, placing.wish)
            future = placing.sample_session(agent.name, project, view=wished)
            with_set, _, _ = size(wished, future, briefed=True)
        in_full = sum(
            skill.key in session.described or skill.ref in session.members
            if session.shortened
            else view.standing(skill) == "listed"
            for skill in own
        )
        never_placed = 0 if self._views.manifest.placing else len(view.groups["unlinked"])
        known = {"without": recorded is not None, "with": now_recorded}
        summary = Summary(
            visible=in_full,
            dormant=len(own) - in_full - never_placed,
            listing_size=now,
            listing_size_with=with_set,
            listing_size_without=without,
            estimated=tuple(side for side in known if not known[side]),
            sessions=past.sessions,
            note=self._note(view, never_placed, now - agent.shortened_size((), listable)),
        )
        listed = [skill for skill in listable if skill.key in session.listed]
        # A library that was never linked in shortens the list too, but that is not our doing.
        saved = without - now if adaptive else -tools_size
        budget = fitted(view.budget)
        return Listing(agent, summary, past, listed, session, budget, opening_size, saved)

    def _note(self, view: View, never_placed: int, beyond_names: int) -> str:
        name = view.agent.name
        if never_placed:
            return (
                f"Library skills not linked into its folder yet: {never_placed}. "
                "`skillmemctl inject --all` links them."
            )
        if name in self._views.manifest.exempt:
            return f"It shows every skill until `{ctl_command('inject --adaptive', agent=name)}`."
        if self._views.wired(name) and view.hook_fault:
            return f"Its own list is left as it is. {view.hook_fault}"
        if view.own_setting and name not in self._placing.wish.fitting:
            return (
                f"Your {view.own_setting} is kept. With it, descriptions and skillmem's text "
                f"cost about {max(beyond_names, 0):,} characters a request. Remove it to have "
                "only the working set described."
            )
        held_back = self._config.adaptive and view.agent.dormant_listing != "unchanged"
        return view.load_fault or (view.hook_fault if held_back else "")


@dataclass
class _Records:
    """An agent's first requests. One counts only while it would list the same skills again."""

    _view: View
    _requests: Sequence[FirstRequest]
    _setup_at: float | None

    def own_list(self, skills: Sequence[Skill]) -> int | None:
        """The size of these skills' entries in a list that we had not shortened."""
        for request, names in self._listing(skills):
            before_us = request.our_text is None and request.at < (self._setup_at or request.at + 1)
            if before_us or not request.described.isdisjoint(names):
                return sum(request.skills[name] for name in names)
        return None

    def our_text(self, skills: Sequence[Skill], project: Project | None) -> int:
        """What our hook last said in this project, or 0."""
        for request, _ in self._listing(skills):
            if project is None or PurePath(request.cwd).is_relative_to(project.root):
                return request.our_text or 0
        return 0

    def _listing(self, skills: Sequence[Skill]) -> list[tuple[FirstRequest, set[str]]]:
        if not (self._requests and skills):
            return []
        agent, small = self._view.agent, self._requests[0].small_window
        names = set(map(agent.own_name, skills))
        expected = names | self._view.hidden | agent.extras.bundled().keys()
        return [
            (request, names)
            for request in self._requests
            if request.small_window == small
            and request.skills.keys() >= names
            and len(request.skills.keys() - expected) <= 3 + _OTHERS_TOLERATED * len(names)
        ]
