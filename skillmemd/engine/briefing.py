"""What a session's model is told of its working set: at its start, and when the set changes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from skillmemd.agents.base import Agent
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.lost_names import LostNames
from skillmemd.engine.opening import NOW_USEFUL, Reader, Said, compose, describe, most_names
from skillmemd.engine.project_choices import ProjectChoices
from skillmemd.engine.working_sets import WorkingSet, WorkingSets
from skillmemd.inject.views import View
from skillmemd.model import Project, Skill
from skillmemd.observe.sessions import Session
from skillmemd.routing.wording import inert
from skillmemd.skills.catalog import Catalog

_LISTED_DESCRIPTION = 300


@dataclass
class Briefing:
    _config: Configuring
    _chosen: ProjectChoices
    _catalog: Cataloguing
    _views: AgentViews
    _sets: WorkingSets

    def __post_init__(self) -> None:
        #: By agent and `by_path`, with the skills and agents that they were made from.
        self._lost: tuple[object, dict[tuple[str, bool], LostNames]] = (None, {})

    def is_ready(self, session: Session) -> bool:
        """Whether the session has been given its set, which may be empty."""
        return self._config.adaptive and session.has_set

    def is_blocked(self, agent: Agent, skill: Skill, project: Project | None) -> bool:
        exempt = agent.name in self._views.manifest.exempt
        return not exempt and skill.key in self._chosen.of(project).blocks

    def opening(self, agent: Agent, session: Session, room: int) -> str:
        """Descriptions of the members that the agent does not describe, and the names it lacks."""
        said = self.for_new_context(agent, session, room)
        session.considered = {skill.key for skill in self._members(agent, session)}
        session.suggested.update(said.described)
        session.named.update(said.named)
        return said.text

    def for_new_context(
        self,
        agent: Agent,
        session: Session,
        room: int,
        *,
        by_path: bool = False,
        view: View | None = None,
    ) -> Said:
        """The opening for a model that has been told nothing, such as a subagent's.

        `view` is what the text may count on, where that is less than the agent shows now.
        """
        if not (shown := self._views.current.get(agent.name)) or not self._config.adaptive:
            return Said()
        ranked = self._sets.of(session.project)
        return self.compose(view or shown, session, ranked, room, by_path=by_path, paid_by=shown)

    def compose(
        self,
        view: View,
        session: Session,
        ranked: WorkingSet,
        room: int,
        *,
        by_path: bool = False,
        paid_by: View | None = None,
    ) -> Said:
        agent, catalog, project = view.agent, self._catalog.current, session.project
        members = [
            s for s in self._members(agent, session, ranked) if s.key not in session.described
        ]
        own = (s.key for s in catalog.added_by(project) if view.standing(s) == "off")
        adopted = self._views.manifest.adoptions.keys() & view.unlinked.keys()
        barred, reader = self._barred(project), Reader(agent, session.listed, by_path)
        since = () if view.listed_keys is session.listed else view.listed_keys - session.listed
        lost = view.off_keys.union(since, own, adopted) - session.listed - barred
        others: list[Skill] = []
        off_here = (key for key, skill in catalog.differences(project).items() if skill is None)
        total, away = 0, barred.union(adopted, off_here)
        budget = self._config.current.routing.directory_budget
        # With no server, no tool loads or finds the optional ones.
        for group in () if by_path else (view.unlinked, view.foreign):
            best = (ref for ref in ranked.places if ref in group)
            rest = (ref for ref in group if ref not in ranked.places)
            keys = (ref for ref in chain(best, rest) if ref not in away)
            others += catalog.among(islice(keys, most_names(budget) + len(members)), project)
            total += len(group) - len(away & group.keys())
        return compose(
            reader,
            members,
            self._lost_names(catalog, agent, by_path).among(lost, catalog, project),
            others,
            path_of=lambda key: catalog.among([key], project)[0].path,
            unnamed=total - len(others),
            directory_budget=budget,
            room=room,
            worth=(paid_by or view).saving(catalog.added_by(project)),
        )

    def new_members(self, agent: Agent, session: Session, room: int) -> str:
        """The members that have come since the opening, each once."""
        if not self.is_ready(session):
            return ""
        new = [s for s in self._members(agent, session) if s.key not in session.considered]
        session.considered.update(skill.key for skill in new)
        budget = self._config.current.routing.session_budget - session.spent
        said = describe(
            Reader(agent, session.listed),
            NOW_USEFUL,
            [skill for skill in new if not session.knows(skill.key)],
            min(room, budget, agent.set_budget),
        )
        session.suggested.update(said.described)
        session.spent += len(said.text)
        return said.text

    def listing(self, agent: Agent, session: Session) -> tuple[dict[str, str] | None, list[str]]:
        """For a plugin that rewrites the list: the descriptions to keep, and the blocked names.

        With no descriptions, the list is to stay as it is.
        """
        if not self._config.adaptive or agent.name in self._views.manifest.exempt:
            return None, []
        catalog, project = self._catalog.current, session.project
        blocked = filter(
            None, (catalog.get(key, project) for key in self._chosen.of(project).blocks)
        )
        view = self._views.current.get(agent.name)
        names = sorted(agent.own_name(skill) for skill in blocked if view and view.finds(skill))
        if not session.shortened:
            return None, names
        described = self._offered(sorted(session.described), project)
        texts = {agent.own_name(s): inert(s.description, _LISTED_DESCRIPTION) for s in described}
        return texts, names

    def _lost_names(self, catalog: Catalog, agent: Agent, by_path: bool) -> LostNames:
        if self._lost[0] != (basis := (catalog.shared, self._config.agents)):
            self._lost = basis, {}
        new = LostNames(Reader(agent, (), by_path).unlisted)
        return self._lost[1].setdefault((agent.name, by_path), new)

    def _members(
        self, agent: Agent, session: Session, ranked: WorkingSet | None = None
    ) -> list[Skill]:
        """Those of its members that are worth their cost in this agent."""
        catalog, project = self._catalog.current, session.project
        earned, kept = (ranked or self._sets.of(project)).earned, agent.kept_from(project)
        skills = filter(None, (catalog.by_ref(ref, project) for ref in session.members))
        return [
            skill
            for skill in self._offered([skill.key for skill in skills], project)
            if skill.ref in earned or (agent.describes_standby and not self._foreign(agent, skill))
            if not kept(skill)
        ]

    def _foreign(self, agent: Agent, skill: Skill) -> bool:
        view = self._views.current.get(agent.name)
        return view is not None and view.standing(skill) == "foreign"

    def _offered(self, keys: Collection[str], project: Project | None) -> Sequence[Skill]:
        catalog, barred = self._catalog.current, self._barred(project)
        skills = catalog.among((key for key in keys if key not in barred), project)
        return [skill for skill in skills if skill.model_invocable]

    def _barred(self, project: Project | None) -> frozenset[str]:
        return self._views.user_hidden.union(self._chosen.of(project).blocks)
