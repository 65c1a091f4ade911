"""The working sets of the open projects and their sessions, and the steady one for all projects."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from skillmemd.core.working_set import Row
from skillmemd.engine.projects import Projects
from skillmemd.engine.ranking import Ranking
from skillmemd.inject.manifest import Steady
from skillmemd.inject.views import View
from skillmemd.model import Project, Skill
from skillmemd.observe.sessions import Session, Sessions

#: `timer` keeps sets from flapping; `turn` ranks one project afresh; `command` ranks everything
#: afresh; `leave` only drops the sets of projects that are no longer open.
Cause = Literal["timer", "turn", "command", "leave"]


class WorkingSet(Struct, frozen=True):
    #: Refs, best first.
    members: list[str] = []
    #: Those that are in by a pin, a trial or their score, and not to fill a spare slot.
    earned: frozenset[str] = frozenset()
    #: The order of the best skills that an opening may name, members or not.
    places: dict[str, int] = {}


@dataclass
class WorkingSets:
    """Only `Placing` changes them, under its lock."""

    _projects: Projects
    _sessions: Sessions
    _ranking: Ranking

    def __post_init__(self) -> None:
        #: By `Project.start`.
        self.current: dict[str, WorkingSet] = {}
        #: The manifest holds the steady set only while adaptive injection is on.
        self._unsaved: Steady | None = None
        #: The scores of the last ranking, under its `Project.start`.
        self._scored: dict[str, dict[str, Row]] = {}

    def of(self, project: Project | None) -> WorkingSet:
        """The set last applied for an open project."""
        return self.current.get(_start(project), WorkingSet())

    @contextmanager
    def as_if_open(self, project: Project | None) -> Iterator[None]:
        """`of` gives the set that a new session there would get. The block must not await."""
        applied, self.current = self.current, self.current | {_start(project): self._rank(project)}
        try:
            yield
        finally:
            self.current = applied

    def open_projects(self) -> list[Project | None]:
        # A session that is just starting has no project yet, which is not the same as none.
        begun = (session for session in self._sessions if session.project or session.has_set)
        projects = [*(session.project for session in begun), self._projects.current]
        return list({_start(project): project for project in projects}.values())

    def ranked(self, cause: Cause, turned_to: Project | None) -> dict[str, WorkingSet]:
        """The sets as they are to be now. Changes nothing."""
        sets = {}
        for project in (*self.open_projects(), *[turned_to] * (cause == "turn")):
            if (start := _start(project)) in sets:
                continue
            before = self.current.get(start)
            if not before or cause == "command" or (cause == "turn" and start == _start(turned_to)):
                sets[start] = self._rank(project)
            else:
                sets[start] = self._rank(project, before.members) if cause == "timer" else before
        return sets

    def adopt(self, sets: dict[str, WorkingSet], cause: Cause) -> None:
        """Make them current. Live sessions follow a re-score, but not another session's start."""
        for session in self._sessions if cause in ("timer", "command") else ():
            before, now = self.of(session.project), sets.get(_start(session.project))
            if now and session.has_set:
                session.members = [
                    ref
                    for ref in now.members
                    if ref in session.members or ref in now.earned or ref not in before.members
                ]
        self.current = sets

    def assign(self, session: Session, view: View | None) -> None:
        """Give a session that starts, or that has moved, its project's set, just ranked."""
        project = session.project
        members = self.of(project).members
        if view:
            agent, kept = view.agent, view.agent.kept_from(project)
            described = agent.describes_project_skills and any("/" in ref for ref in members)

            # What the agent describes whatever we do takes no slot there.
            def needs_no_slot(skill: Skill) -> bool:
                is_free = described and bool(skill.owner) and view.lists(skill)
                return is_free or kept(skill)

            if described or len(agent.family) > 1 or agent.denied_in(project):
                scored = self._scored.get(_start(project))
                _, members = self._ranking.leaders(project, without=needs_no_slot, scored=scored)
        session.members, session.has_set = list(members), True
        session.relies_on = session.relies_on.union(members)

    def steady(self, old: Steady | None, basis: str, *, due: bool) -> Steady:
        """It changes only when `due`, or when the `basis` that it was chosen from does."""
        old = old or self._unsaved
        if not old or old.basis != basis or due:
            old = self._unsaved = Steady(sorted(self._ranking.leaders(None).members), basis)
        return old

    def _rank(self, project: Project | None, previous: Sequence[str] = ()) -> WorkingSet:
        scored: dict[str, Row] = {}
        self._scored = {_start(project): scored}
        rows, members = self._ranking.leaders(project, previous, scored=scored)
        earned = (row.skill_ref for row in rows if row.status in ("pinned", "trial", "active"))
        best = self._ranking.best_optional(project, scored)
        places = {ref: place for place, ref in enumerate(best)}
        return WorkingSet(list(members), frozenset(earned), places)


def _start(project: Project | None) -> str:
    return project.start if project else ""
