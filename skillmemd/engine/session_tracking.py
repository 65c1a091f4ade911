"""Sessions beginning and ending, the current project, and their record across a restart."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import anyio
import msgspec
from msgspec.structs import replace

from skillmemd.atomic import write_atomic
from skillmemd.core.plan import Outcome
from skillmemd.durations import parse_duration
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.observing import Observing
from skillmemd.engine.part import Clock, Part, Parts
from skillmemd.engine.placing import Placing
from skillmemd.engine.projects import Projects
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import BadRequest
from skillmemd.model import Project
from skillmemd.observe.sessions import Session, Sessions, has_ended
from skillmemd.paths import Paths
from skillmemd.store.documents import DamagedFile, read_document

FORMAT_VERSION = 1


class _Saved(msgspec.Struct):
    version: int = FORMAT_VERSION
    project: Project | None = None
    sessions: list[Session] = []


@dataclass
class SessionTracking(Part):
    _paths: Paths
    _now: Clock
    _troubles: Troubles
    _tasks: Tasks
    _parts: Parts
    _config: Configuring
    _choices: StoredChoices
    _projects: Projects
    _sessions: Sessions
    _observing: Observing
    _placing: Placing

    def __post_init__(self) -> None:
        #: When each agent's hooks last called. `choices.heard` follows on the timer.
        self.heard = dict(self._choices.current.heard)
        #: By agent, the replies that came too late for its hooks, since the daemon started.
        self.missed = Counter[str]()
        self._file = self._paths.memory / "sessions.json"
        self._saving = anyio.Lock()
        self._writable = False

    async def start(self) -> None:
        """Take up the sessions that outlived the last daemon, so nothing is withdrawn."""
        saved = None
        with suppress(DamagedFile):
            saved = read_document(self._file, _Saved, FORMAT_VERSION)
        self._writable = True
        if saved:
            self._projects.current = saved.project
            for session in saved.sessions:
                if not self._has_ended(session):
                    session.has_set = session.has_set or bool(session.members)
                    session.relies_on = session.relies_on.union(session.members)
                    self._sessions.add(session)
            for project in (saved.project, *(s.project for s in self._sessions)):
                if project:
                    await self._projects.include(project)

    async def poll(self) -> None:
        for session in self._sessions:
            # After the clock was set back, it would otherwise never seem idle.
            session.last_seen = min(session.last_seen, self._now())
            if self._has_ended(session):
                await self.end(session)

    async def tick(self) -> None:
        with self._troubles.catching("hooks heard"):
            await self._save_heard()
        with self._troubles.catching("sessions.json"):
            await self._save()

    async def close(self) -> None:
        await self.tick()

    def hear(self, agent: str) -> None:
        first = agent not in self.heard
        self.heard[agent] = self._now()
        if first:
            self._tasks.spawn("hooks heard", self._save_heard)

    def miss(self, agent: str) -> None:
        self.missed[agent] += 1

    def add(self, session: Session) -> None:
        """Count a session as open, before it has its project and its set."""
        session.last_seen = self._now()
        self._sessions.add(session)

    async def focus(self, project: Project | None) -> Outcome:
        """Turn to a project, and return once its set is applied."""
        self._projects.current = project
        return await self._placing.apply("turn")

    async def begin(self, session: Session) -> bool:
        """Open a session in `session.cwd` and apply its set. Says whether links changed."""
        self.add(session)
        session.started_at = session.started_at or session.last_seen
        with suppress(BadRequest):
            session.project = await self._projects.at(session.cwd)
        if not self._config.enabled:
            return False
        # An agent that was killed a moment ago must not keep its set in this one's listing.
        await self.poll()
        self._projects.current = session.project
        try:
            return await self._placing.session_started(session)
        finally:
            self._tasks.spawn("sessions.json", self._save)

    async def move(self, session: Session) -> None:
        """Follow a session to `session.cwd`. Stepping out of all projects changes nothing."""
        with suppress(BadRequest):
            project, before = await self._projects.at(session.cwd), session.project
            if project and not (before and before.start == project.start):
                await self.begin(session)

    async def end(self, session: Session) -> None:
        if session.source != "hook" and self._observing.holds_reads:
            # Its last read is still held back, and belongs to it.
            await self._observing.drain()
        if self._sessions.get(session.agent, session.id) is session:
            self._sessions.remove(session)
            self._parts.tell_soon("session_ended", session)
            self._tasks.spawn("sessions.json", self._save)

    def _has_ended(self, session: Session) -> bool:
        idle_s = parse_duration(self._config.memory.session_idle)
        return has_ended(session, now=self._now(), idle_s=idle_s)

    async def _save_heard(self) -> None:
        await self._choices.change(lambda old: replace(old, heard=dict(self.heard)))

    async def _save(self) -> None:
        if self._writable and self._config.enabled:
            async with self._saving:
                sessions = [session.without_listing() for session in self._sessions]
                saved = _Saved(project=self._projects.current, sessions=sessions)
                await anyio.to_thread.run_sync(write_atomic, self._file, msgspec.json.encode(saved))
