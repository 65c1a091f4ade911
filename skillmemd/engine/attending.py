"""Sessions beginning and ending, and their record across a restart."""

from contextlib import suppress

import anyio
import msgspec
from msgspec.structs import replace

from skillmemd.atomic import write_atomic
from skillmemd.durations import parse_duration
from skillmemd.engine.observing import Observing
from skillmemd.engine.part import Part
from skillmemd.engine.placing import Placing
from skillmemd.engine.state import Engine
from skillmemd.errors import BadRequest
from skillmemd.model import HookEvent, Project
from skillmemd.observe.sessions import Session, has_ended, identify
from skillmemd.store.documents import DamagedFile, read_document

FORMAT_VERSION = 1
_SAME_SLASH_S = 10.0


class _Saved(msgspec.Struct):
    version: int = FORMAT_VERSION
    project: Project | None = None
    sessions: list[Session] = []


class Attending(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        #: When each agent's hooks last called. `choices.heard` follows on the timer.
        self.heard = dict(engine.choices.heard)
        #: Held in turn, or a project that is slow to read would win over a later `cd`.
        self.changing_folder = anyio.Lock()
        self._last_cd = (0.0, 0)
        self._last_slash: tuple[object, str, float] = (None, "", 0.0)
        self._file = engine.paths.memory / "sessions.json"
        self._saving = anyio.Lock()
        self._writable = False

    async def start(self) -> None:
        """Take up the sessions that outlived the last daemon, so nothing is withdrawn."""
        saved = None
        with suppress(DamagedFile):
            saved = read_document(self._file, _Saved, FORMAT_VERSION)
        self._writable = True
        if saved:
            self.engine.project = saved.project
            for session in saved.sessions:
                if not self._has_ended(session):
                    self.engine.sessions.add(session)
            for project in (saved.project, *(s.project for s in self.engine.sessions)):
                if project and self.engine.on_project:
                    await self.engine.on_project(project)

    async def poll(self) -> None:
        for session in self.engine.sessions:
            # After the clock was set back, it would otherwise never seem idle.
            session.last_seen = min(session.last_seen, self.engine.now())
            if self._has_ended(session):
                await self.end(session)

    async def tick(self) -> None:
        await self._save_heard()
        await self._save()

    async def close(self) -> None:
        await self.tick()

    def hear(self, agent: str) -> None:
        first = agent not in self.heard
        self.heard[agent] = self.engine.now()
        if first:
            self.engine.spawn(self._save_heard)

    def overtaken(self, pid: int) -> bool:
        """Whether a shell's report, made in the background, arrives after that of a later `cd`."""
        if (process := identify(pid) if pid else None) is None:
            return False
        turn = (process[1], pid)
        # A hook lives for under a second, so a wider gap means that the clock was set back.
        if turn < self._last_cd < (turn[0] + 2, 0):
            return True
        self._last_cd = turn
        return False

    def repeats_slash(self, event: HookEvent) -> bool:
        """Whether another kind of hook has just reported this very slash command."""
        if any(use.trigger != "slash" for use in event.uses):
            return False
        command, now = (event.agent, event.session, event.uses), self.engine.now()
        last, kind, at = self._last_slash
        repeats = command == last and event.kind != kind and now - at < _SAME_SLASH_S
        self._last_slash = (None if repeats else command, event.kind, now)
        return repeats

    async def begin(self, session: Session) -> bool:
        """Open a session in `session.cwd` and apply its set. Says whether links changed."""
        engine = self.engine
        session.last_seen = engine.now()
        session.started_at = session.started_at or session.last_seen
        engine.sessions.add(session)
        with suppress(BadRequest):
            session.project = await engine.project_at(session.cwd)
        if not engine.config.memory.enabled:
            return False
        # An agent that was killed a moment ago must not keep its set in this one's listing.
        await self.poll()
        engine.project = session.project
        try:
            return await engine.part(Placing).session_started(session)
        finally:
            engine.spawn(self._save)

    async def end(self, session: Session) -> None:
        if session.source != "hook":
            # Its last read is still held back, and belongs to it.
            await self.engine.part(Observing).drain()
        if self.engine.sessions.get(session.agent, session.id) is session:
            self.engine.sessions.remove(session)
            self.engine.spawn(self.engine.tell_parts, "session_ended", session)
            self.engine.spawn(self._save)

    def _has_ended(self, session: Session) -> bool:
        idle_s = parse_duration(self.engine.config.memory.session_idle)
        return has_ended(session, now=self.engine.now(), idle_s=idle_s)

    async def _save_heard(self) -> None:
        await self.engine.choose(lambda old: replace(old, heard=dict(self.heard)))

    async def _save(self) -> None:
        engine = self.engine
        if self._writable and engine.config.memory.enabled:
            async with self._saving:
                saved = _Saved(project=engine.project, sessions=list(engine.sessions))
                await anyio.to_thread.run_sync(write_atomic, self._file, msgspec.json.encode(saved))
