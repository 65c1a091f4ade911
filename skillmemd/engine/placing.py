"""Keeping what the agents show in step with the working sets."""

from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

import anyio
import msgspec
from anyio.to_thread import run_sync

from skillmemd.command_lines import ctl_command
from skillmemd.config import Config
from skillmemd.core.plan import Outcome
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.part import Part
from skillmemd.engine.projects import Projects
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import SkillmemError
from skillmemd.inject.arranging import Wish
from skillmemd.inject.injector import Injector
from skillmemd.inject.launch import launch_for, wants_capture
from skillmemd.inject.listing import Summary, first_request, summarize
from skillmemd.inject.manifest import Steady, digest
from skillmemd.inject.sight import stamps_of
from skillmemd.inject.views import Agents, View
from skillmemd.model import Problem, Project, Skill
from skillmemd.observe.sessions import Session, Sessions
from skillmemd.paths import Paths

#: `timer` keeps sets from flapping and waits for agents that would pay; `turn` ranks the current
#: project afresh; `command` ranks everything afresh.
Cause = Literal["timer", "turn", "command"]
_FIRST_RETRY_S = 2.0

_Result = TypeVar("_Result")


@dataclass
class Placing(Part):
    _paths: Paths
    _troubles: Troubles
    _tasks: Tasks
    _config: Configuring
    _catalog: Cataloguing
    _projects: Projects
    _sessions: Sessions
    _views: AgentViews
    _feedback: Feedback
    _ranking: Ranking

    def __post_init__(self) -> None:
        self.injector = Injector(self._paths)
        self._lock = anyio.Lock()
        #: By project root, the set of the current project and of those with a live session.
        self._sets: dict[str, list[str]] = {}
        self._summaries: dict[str, Summary] = {}
        self._steady_is_due = False
        self._command = anyio.Lock()
        self._stamps_followed: list[object] = []
        self._retry_in, self._tried_at = _FIRST_RETRY_S, 0.0
        self._notes: dict[str, list[str]] = {}
        self._failed: dict[str, bool] = {}

    @property
    def adaptive(self) -> bool:
        memory = self._config.memory
        return memory.enabled and memory.adaptive_inject

    @property
    def exempt(self) -> frozenset[str]:
        return frozenset(self._views.current.manifest.exempt)

    @property
    def adopted(self) -> Collection[str]:
        return self._views.current.manifest.adoptions.keys()

    def members(self, project: Project | None) -> list[str]:
        """The set last applied for an open project."""
        return self._sets.get(_root(project), [])

    def summary(self, agent: str) -> Summary:
        return self._summaries.get(agent, Summary())

    def status(self) -> dict[str, object]:
        return {"left_alone": [note for notes in self._notes.values() for note in notes]}

    async def start(self) -> None:
        await self._maintain("timer")

    async def tick(self) -> None:
        await self._maintain("timer")

    async def config_changed(self, before: Config) -> None:
        await self._maintain("command" if before != self._config.current else "timer")

    async def catalog_changed(self) -> None:
        await self._follow()

    async def session_ended(self, session: Session) -> None:
        await self._follow()

    async def purge(self) -> None:
        self._sets, self._steady_is_due = {}, True

    async def consolidated(self) -> None:
        """Steady settings may change now."""
        self._steady_is_due = True
        await self._follow()

    async def poll(self) -> None:
        if self._lock.locked() or self._command.locked():
            return
        failing = any(self._failed.values())
        stamps = stamps_of(self._views.current.files)
        if failing and anyio.current_time() - self._tried_at > self._retry_in:
            self._retry_in, self._tried_at = self._retry_in * 2, anyio.current_time()
            self._tasks.spawn("placing again", self._maintain, "timer")
        elif stamps not in (self._views.current.stamps, self._stamps_followed):
            self._stamps_followed = stamps
            self._tasks.spawn("placing again", self._follow)
        if not failing:
            self._retry_in = _FIRST_RETRY_S

    async def refresh(self) -> Outcome:
        """Apply the exact sets, after the user pinned, blocked or rated a skill."""
        return await self.apply("command")

    async def session_started(self, session: Session) -> bool:
        """Fix the session's set and apply it. Says whether links changed."""
        outcome = await self.apply("turn", session=session)
        return any(
            change.action in ("link", "unlink", "copy", "refresh", "trash")
            for change in outcome.changes
        )

    @asynccontextmanager
    async def commanding(self) -> AsyncIterator[None]:
        """Hold the timer back, so that a command's changes are its own to report."""
        async with self._command:
            yield

    async def run(self, work: Callable[[], _Result]) -> _Result:
        """Do some of the injector's work, as the only writer."""
        async with self._lock:
            return await run_sync(work)

    async def apply(
        self,
        cause: Cause,
        *,
        session: Session | None = None,
        adaptive: bool | None = None,
        exempt: frozenset[str] | None = None,
        only: str | None = None,
        asked: bool = False,
        dry_run: bool = False,
    ) -> Outcome:
        """Bring the agents, or `only` one, to the sets. What fails is in the outcome."""
        async with self._lock:
            agents, projects = self._config.agents, self._open_projects(session)
            skills = list(
                {s.key: s for p in projects for s in self._catalog.current.offered(p)}.values()
            )
            try:
                await self._views.read(agents, skills, afresh=cause != "turn")
                before = self._views.current.views
                sets = self._rank(cause, projects, session)
                adaptive = self.adaptive if adaptive is None else adaptive
                if session:
                    session.members = list(sets[_root(session.project)]) if adaptive else []
                members = frozenset().union(*sets.values(), *(s.members for s in self._sessions))
                steady = self._steady(cause, skills) if adaptive else None
                wish = Wish(
                    visible=members if adaptive else None,
                    steady=frozenset(steady.members if steady else ()),
                    unserved=self._views.user_hidden,
                    skipped=self._waiting(cause, only) if adaptive or only else frozenset(),
                    exempt=(self.exempt if exempt is None else exempt) if adaptive else frozenset(),
                )
                work = partial(self.injector.apply, steady=steady, asked=asked, dry_run=dry_run)
                outcome = await run_sync(work, agents, skills, wish)
                if dry_run:
                    return outcome
                self._sets, self._steady_is_due = sets, False
                await self._views.read(agents, skills, afresh=bool(outcome.changes))
                self._summaries = await run_sync(self._summarize, agents, members)
            except SkillmemError as error:
                outcome = Outcome(problems=[Problem(str(self._paths.state), str(error))])
            else:
                self._tell(outcome, session, before)
            if not dry_run:
                self.report("placing", outcome)
            return outcome

    def report(self, topic: str, outcome: Outcome) -> None:
        self._troubles.report(topic, " ".join(problem.message for problem in outcome.problems))
        self._failed[topic] = bool(outcome.problems)
        self._notes[topic] = [note.message for note in outcome.notes]

    async def _left_to_command(self) -> bool:
        """Wait for a command in progress, unless it is that command which led here."""
        if self._command.statistics().owner == anyio.get_current_task():
            return True
        async with self._command:
            return False

    async def _follow(self) -> None:
        if not await self._left_to_command():
            await self.apply("timer")

    async def _maintain(self, cause: Cause) -> None:
        if await self._left_to_command():
            return
        launch, capture = launch_for(self._paths), wants_capture(self._config.current)
        # The pass below reports a manifest that cannot be read.
        with suppress(SkillmemError):
            work = partial(self.injector.catch_up, self._config.agents, launch, capture=capture)
            outcome = await self.run(work)
            self.report("placing: wiring", outcome)
            if any(change.action == "move" for change in outcome.changes):
                await self._catalog.refresh()
        await self.apply(cause)

    def _open_projects(self, session: Session | None) -> list[Project | None]:
        sessions = [*self._sessions, *([session] if session else [])]
        projects = [*(other.project for other in sessions), self._projects.current]
        return list({_root(project): project for project in projects}.values())

    def _rank(
        self, cause: Cause, projects: Sequence[Project | None], session: Session | None
    ) -> dict[str, list[str]]:
        # A project keeps its set while it has a session, so turning to it again changes nothing.
        board = self._ranking.board
        turned_to = _root(session.project if session else self._projects.current)
        sets = {}
        for project in projects:
            previous = self._sets.get(root := _root(project))
            if previous is None or cause == "command" or (cause == "turn" and root == turned_to):
                sets[root] = list(board(project).members)
            elif cause == "timer":
                sets[root] = list(board(project, previous=previous).members)
            else:
                sets[root] = previous
        return sets

    def _steady(self, cause: Cause, skills: Sequence[Skill]) -> Steady | None:
        old = self._views.current.manifest.steady
        names = {
            name for name, agent in self._config.agents.items() if agent.config.settings == "steady"
        }
        if not names:
            return None
        refs = sorted(skill.ref for skill in skills if skill.user_level)
        basis = digest(repr((refs, sorted(self._views.user_hidden))).encode())
        if old and old.basis == basis and cause != "command" and not self._steady_is_due:
            return old
        relied_on = {ref for s in self._sessions if s.agent in names for ref in s.members}
        kept = relied_on.intersection(old.members if old else ())
        return Steady(sorted(kept.union(self._ranking.board(None).members)), basis)

    def _waiting(self, cause: Cause, only: str | None) -> frozenset[str]:
        agents = self._config.agents
        if only:
            return frozenset(agents.keys() - {only})
        live = {session.agent for session in self._sessions if cause == "timer"}
        return frozenset(name for name in live & agents.keys() if agents[name].pays_for_changes)

    def _summarize(self, agents: Agents, members: Collection[str]) -> dict[str, Summary]:
        summaries = {}
        for name, agent in agents.items():
            note = agent.missing_way_back()
            if name in self._views.current.manifest.exempt:
                undo = ctl_command("inject --adaptive", agent=name)
                note = f"It shows every skill until `{undo}`."
            view = self._views.current.views[name]
            summaries[name] = summary = summarize(agent, view, members, note)
            if view.unplaced and not self._views.current.manifest.placing:
                note = (
                    f"Library skills not linked into its folder yet: {len(view.unplaced)}. "
                    "`skillmemctl inject --all` links them."
                )
                dormant = len(view.turned_down)
                summaries[name] = msgspec.structs.replace(summary, dormant=dormant, note=note)
        return summaries

    def _tell(self, outcome: Outcome, session: Session | None, before: dict[str, View]) -> None:
        """Tell the new session what it can see, and the feedback rules what has had its chance."""
        if (
            session
            and session.agent in before
            and (agent := self._config.agents.get(session.agent))
        ):
            views = before[session.agent], self._views.current.views[session.agent]
            session.described, session.listed = first_request(agent, *views)
        if not self._config.enabled:
            return
        visible = set(session.members if session else ())
        for name, view in self._views.current.views.items():
            if name in self._config.agents and self._config.agents[name].lists_descriptions:
                visible.update(skill.key for skill in view.shown)
        self._feedback.note_visible(visible)
        if outcome.deleted:
            self._feedback.note_removed(outcome.deleted)


def _root(project: Project | None) -> str:
    return project.root if project else ""
