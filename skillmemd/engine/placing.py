"""Keeping what the agents show in step with the working sets."""

from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from skillmemd.config import Config
from skillmemd.core.plan import LINKING, Outcome
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.applying import Applying, Order
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.part import Part, Parts
from skillmemd.engine.projects import Projects
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles
from skillmemd.engine.wishing import Wishing
from skillmemd.engine.working_sets import Cause, WorkingSets
from skillmemd.errors import SkillmemError
from skillmemd.inject.injector import Injector
from skillmemd.inject.launch import launch_for, wants_capture
from skillmemd.inject.launchers import refresh_launchers
from skillmemd.inject.manifest import Run
from skillmemd.inject.views import View
from skillmemd.inject.visibility import Wish
from skillmemd.model import Event, Problem, Project, Skill
from skillmemd.observe.sessions import Session, Sessions
from skillmemd.paths import Paths
from skillmemd.settings.snapshot import reading_once
from skillmemd.skills.catalog import Catalog

_FIRST_RETRY_S = 2.0

_Result = TypeVar("_Result")
#: By `Project.start`, what differs in each open project.
_Differences = dict[str, Mapping[str, Skill | None]]


class _Options(NamedTuple):
    cause: Cause
    adaptive: bool
    exempt: frozenset[str] | None
    only: str | None
    asked: bool
    dry_run: bool


@dataclass
class Placing(Part):
    _paths: Paths
    _troubles: Troubles
    _tasks: Tasks
    _parts: Parts
    _config: Configuring
    _catalog: Cataloguing
    _projects: Projects
    _sessions: Sessions
    _views: AgentViews
    _feedback: Feedback
    _sets: WorkingSets
    _wishing: Wishing

    def __post_init__(self) -> None:
        self.injector = Injector(self._paths)
        self._applying = Applying(self.injector, self._views)
        #: What adaptive injection asks of the agents, whether it is on or not.
        self.wish = Wish()
        self._applied: Wish | None = None
        #: `AgentViews.readings` as of the last pass that has come to its end.
        self.readings = 0
        self._placed_for: _Differences | None = None
        self._lock = anyio.Lock()
        self._command = anyio.Lock()
        self._steady_is_due = self._purged = False
        self._changes_followed: object = None
        self._retry_in, self._tried_at = _FIRST_RETRY_S, 0.0
        self._notes: dict[str, list[str]] = {}
        self._failed: dict[str, bool] = {}

    @property
    def exempt(self) -> frozenset[str]:
        return frozenset(self._views.manifest.exempt)

    @property
    def stopped(self) -> bool:
        """Whether the last pass could not run, as with a damaged manifest."""
        return self._applied is None

    @property
    def adopted(self) -> Collection[str]:
        return self._views.manifest.adoptions.keys()

    def status(self) -> dict[str, object]:
        return {"left_alone": [note for notes in self._notes.values() for note in notes]}

    async def start(self) -> None:
        # An upgrade that a service manager started has not been through `skillmemctl start`.
        with self._troubles.catching("launchers", expires=False):
            await run_sync(refresh_launchers, self._paths)
        await self._maintain("timer")
        for session in self._sessions:
            if view := self._views.current.get(session.agent):
                self._show(session, view, adaptive=self._config.adaptive)

    async def tick(self) -> None:
        await self._maintain("timer")

    async def config_changed(self, before: Config) -> None:
        await self._maintain("command" if before != self._config.current else "timer")

    async def catalog_changed(self) -> None:
        catalog = self._catalog.current
        if catalog.offered(None) != self._views.skills:
            await self._follow("timer")
        # A project that opens adds only its own skills, and is placed by whoever opened it.
        elif self._lock.locked() or self._differences(catalog) != self._placed_for:
            await self._follow("leave")

    async def recorded(self, events: Sequence[Event]) -> None:
        typed = (event.key for event in events if event.fields.get("trigger") == "slash")
        if any(key not in self._wishing.reasons for key in typed):
            self._tasks.spawn("placing again", self._follow, "leave")

    async def session_ended(self, session: Session) -> None:
        await self._follow("leave")

    async def purge(self) -> None:
        self._sets.adopt({}, "leave")
        self._steady_is_due = self._purged = True

    async def consolidated(self) -> None:
        """Steady settings may change now."""
        self._steady_is_due = True
        await self._follow()

    async def poll(self) -> None:
        if self._lock.locked() or self._command.locked():
            return
        failing = any(self._failed.values())
        changes = self._views.changed_files()
        if failing and anyio.current_time() - self._tried_at > self._retry_in:
            self._retry_in, self._tried_at = self._retry_in * 2, anyio.current_time()
            self._tasks.spawn("placing again", self._maintain, "timer")
        elif changes and changes != self._changes_followed:
            self._changes_followed = changes
            self._tasks.spawn("placing again", self._follow)
        if not failing:
            self._retry_in = _FIRST_RETRY_S

    async def refresh(self) -> Outcome:
        """Apply the exact sets, after the user pinned, blocked or rated a skill."""
        return await self.apply("command")

    async def session_started(self, session: Session) -> bool:
        """Give a new session, or one that has moved, its set. Says whether links changed."""
        outcome = await self.apply("turn", session=session)
        return any(change.action in LINKING for change in outcome.changes)

    def sample_session(
        self, agent: str, project: Project | None, *, view: View | None = None, shared: bool = False
    ) -> Session:
        """A session as it would begin now. `shared` leaves out the project's own skills."""
        session = Session(agent=agent, id="", project=project)
        session.members = self._sets.of(project).members
        if shared:
            catalog = self._catalog.current
            session.members = [ref for ref in session.members if catalog.get(ref, None)]
        adaptive = bool(view) or self._config.adaptive
        self._show(session, view or self._views.current[agent], adaptive=adaptive, shared=shared)
        return session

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
        adaptive = self._config.adaptive if adaptive is None else adaptive
        options = _Options(cause, adaptive, exempt, only, asked, dry_run)
        async with self._lock:
            try:
                with reading_once():
                    outcome = await self._pass(options, session)
            except SkillmemError as error:
                self._applied = None
                outcome = Outcome(problems=[Problem(str(self._paths.state), str(error))])
            if outcome and not dry_run:
                self.report("placing", outcome)
                if outcome.deleted:
                    self._feedback.note_removed(outcome.deleted)
        if session:
            self._tasks.spawn_tracked("placed", self._parts.tell, "placed")
        elif not dry_run:
            await self._parts.tell("placed")
        return outcome or Outcome()

    async def _pass(self, options: _Options, session: Session | None) -> Outcome | None:
        """None if there was nothing to do, as after most changes of project."""
        views, agents, catalog = self._views, self._config.agents, self._catalog.current
        cause, turned_to = options.cause, session.project if session else self._projects.current
        projects = [*self._sets.open_projects(), turned_to]
        skills = catalog.offered(None)
        own = list({s.key: s for project in projects for s in catalog.added_by(project)}.values())
        capture = wants_capture(self._config.current)
        begin = partial(self._applying.begin, agents, capture=capture, dry_run=options.dry_run)
        run: Run | None = None
        is_current = views.is_current(agents, skills)
        if cause in ("timer", "command") or not is_current:
            run = await begin()
            await views.read(agents, skills, own, run.manifest)
        views.find_hidden(own)
        before = views.current

        sets = self._sets.ranked(cause, turned_to)
        due = self._steady_is_due or cause == "command"
        steady = self._sets.steady(views.manifest.steady, views.steady_basis, due=due)
        looked_at = {"turn": [turned_to], "leave": []}.get(cause, projects)
        needs = await self._wishing.needs(
            looked_at, expire=self._steady_is_due, forget=self._purged
        )
        relied_on = (session.relies_on for session in self._sessions)
        members = frozenset[str]().union(*(one.members for one in sets.values()), *relied_on)
        wish = await self._wishing.wish(members, steady.members, needs)
        wanted = self._as_asked(wish, options)

        applied = wanted
        if is_current and (last := self._applied) and replace(wanted, skipped=last.skipped) == last:
            # An agent that is left out now, but already has this very wish, is owed no later pass.
            applied = replace(wanted, skipped=wanted.skipped & last.skipped)

        outcome = None
        needs = needs if options.adaptive else {}
        if run or applied != self._applied or needs != views.manifest.projects:
            order = Order(wanted, steady if options.adaptive else None, needs, options.asked)
            outcome, finished = Outcome(), False
            if not (run or options.dry_run):
                outcome, finished = await self._applying.changes(order, own)
            if not finished:
                outcome = await self._applying.all_of(run or await begin(), order, own, outcome)
            if options.dry_run:
                return outcome
        self._sets.adopt(sets, cause)
        self.wish, self._applied, self.readings = wish, applied, views.readings
        self._placed_for = self._differences(catalog)
        self._steady_is_due = self._purged = False
        if session:
            self._hand_over(session, before, adaptive=options.adaptive)
        self._note_visible(session)
        return outcome

    def _differences(self, catalog: Catalog) -> _Differences:
        return {p.start: catalog.differences(p) for p in self._sets.open_projects() if p}

    def _as_asked(self, wish: Wish, options: _Options) -> Wish:
        agents = self._config.agents
        # An agent that pays for a change to its folders gets a timed one after its session.
        timed = options.adaptive and options.cause in ("timer", "leave")
        live = {session.agent for session in self._sessions if timed} & agents.keys()
        skipped = {name for name in live if agents[name].pays_for_changes}
        if options.only:
            skipped = agents.keys() - {options.only}
        if not options.adaptive:
            return Wish(skipped=frozenset(skipped))
        exempt = self.exempt if options.exempt is None else options.exempt
        return replace(wish, skipped=frozenset(skipped), exempt=exempt)

    def _hand_over(self, session: Session, before: dict[str, View], *, adaptive: bool) -> None:
        view = self._views.current.get(session.agent)
        if adaptive:
            self._sets.assign(session, view)
        if view and session.listed:
            # Its list is as it was when it began, apart from a project's own skills.
            own = (
                self._catalog.current.added_by(session.project) if view.agent.reloads_links else ()
            )
            session.listed = session.listed.union(s.key for s in own if s.owner and view.lists(s))
        elif view:
            self._show(session, view.first_request(before[session.agent]), adaptive=adaptive)

    def _show(self, session: Session, view: View, *, adaptive: bool, shared: bool = False) -> None:
        """Note in the session what its agent lists and describes."""
        catalog, project = self._catalog.current, None if shared else session.project
        differing = catalog.differences(project)
        own = (key for key, skill in differing.items() if skill and view.lists(skill))
        # Sessions share the one set where they can: it may hold thousands.
        usual = view.listed_keys
        session.listed = usual.difference(differing).union(own) if differing else usual
        wish = replace(self.wish, exempt=self.exempt)
        rewritten = view.agent.rewrites_list and adaptive and wish.shortens(view)
        session.shortened = view.shortened or rewritten
        session.described = session.listed if view.describes else frozenset()
        if rewritten:
            members = filter(None, (catalog.by_ref(ref, project) for ref in session.members))
            session.described = session.listed.intersection(skill.key for skill in members)

    def _note_visible(self, session: Session | None) -> None:
        """Tell the feedback rules which skills have had their chance."""
        catalog = self._catalog.current
        if session:
            members = (catalog.by_ref(ref, session.project) for ref in session.members)
            self._feedback.note_visible(skill.key for skill in members if skill)
            return
        for view in self._views.current.values():
            if view.shortened or (self._config.adaptive and self.wish.shortens(view)):
                refs = self._sets.of(self._projects.current).members
                self._feedback.note_visible(view.listed_keys.intersection(refs))
            elif view.agent.lists_descriptions:
                self._feedback.note_visible(view.listed_keys)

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

    async def _follow(self, cause: Cause = "timer") -> None:
        if not await self._left_to_command():
            await self.apply(cause)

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
