"""What skills add to each agent's first request, with skillmem's own text counted in."""

from dataclasses import dataclass

from msgspec import Struct

from skillmemd.command_lines import ctl_command
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.briefing import Briefing
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Part
from skillmemd.engine.placing import Placing
from skillmemd.engine.projects import Projects
from skillmemd.engine.working_sets import WorkingSets
from skillmemd.inject.views import View
from skillmemd.inject.visibility import as_wished
from skillmemd.observe.sessions import Session


class Summary(Struct, frozen=True):
    visible: int = 0
    dormant: int = 0
    #: In characters: now, were the set applied, and without skillmem.
    listing_size: int = 0
    listing_size_with: int = 0
    listing_size_without: int = 0
    note: str = ""


@dataclass
class ListingSizes(Part):
    _config: Configuring
    _catalog: Cataloguing
    _projects: Projects
    _views: AgentViews
    _sets: WorkingSets
    _placing: Placing
    _briefing: Briefing

    def __post_init__(self) -> None:
        self._summaries: dict[str, Summary] = {}

    async def placed(self) -> None:
        self._summaries = {}

    def summary(self, agent: str) -> Summary:
        if agent not in self._summaries and (view := self._views.current.get(agent)):
            self._summaries[agent] = self._summarize(view)
        return self._summaries.get(agent, Summary())

    def _summarize(self, view: View) -> Summary:
        agent, project, placing = view.agent, self._projects.current, self._placing
        offered = self._catalog.current.offered(project)
        own = [s for s in offered if view.standing(s) in ("listed", "off", "unlinked")]
        listable = [s for s in own if s.model_invocable and not agent.withholds(s)]
        without = agent.capped_size(listable, agent.own_budget())

        def size(view: View, session: Session, *, briefed: bool) -> int:
            listed = [skill for skill in listable if skill.key in session.listed]
            if session.shortened:
                described = [skill for skill in listed if skill.key in session.described]
                total = agent.shortened_size(described, listed)
            else:
                total = agent.capped_size(listed, view.budget)
            if briefed and not view.hook_fault:
                ranked = self._sets.of(project)
                total += len(
                    self._briefing.compose(view, session, ranked, agent.context_limit).text
                )
            return total + agent.our_tools_size * self._views.wired(agent.name)

        session = placing.sample_session(agent.name, project)
        now = size(view, session, briefed=self._config.adaptive)
        with_set = now
        if not self._config.adaptive:
            wished = as_wished(view, placing.wish)
            future = placing.sample_session(agent.name, project, view=wished)
            with_set = size(wished, future, briefed=True)
        in_full = sum(
            skill.key in session.described or skill.ref in session.members
            if session.shortened
            else view.standing(skill) == "listed"
            for skill in own
        )
        never_placed = 0 if self._views.manifest.placing else len(view.groups["unlinked"])
        return Summary(
            visible=in_full,
            dormant=len(own) - in_full - never_placed,
            listing_size=now,
            listing_size_with=with_set,
            listing_size_without=without,
            note=self._note(view, never_placed, now - agent.shortened_size((), listable)),
        )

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
