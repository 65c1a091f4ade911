"""Evidence that a command brings: `emit`, `observe`, past transcripts, and wrapped sessions."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from skillmemd.core.sightings import LOCAL_PREFIX
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.observing import Observing
from skillmemd.engine.part import Clock
from skillmemd.engine.projects import Projects
from skillmemd.engine.recorder import Recorder
from skillmemd.engine.session_tracking import SessionTracking
from skillmemd.engine.transcripts import Progress, Transcripts
from skillmemd.errors import SkillmemError
from skillmemd.handlers.operations import Handlers, operation
from skillmemd.model import UNKNOWN_AGENT, Event, new_id
from skillmemd.observe.sessions import Session, Sessions, identify


class Emit(Struct, frozen=True):
    skill: str
    kind: Literal["access", "invoke", "complete", "error", "feedback"] = "invoke"
    agent: str | None = None
    session: str | None = None
    dir: str | None = None


class Observe(Struct, frozen=True):
    agent: str | None = None


class ReadHistory(Struct, frozen=True):
    start: bool = False


class SessionBegin(Struct, frozen=True):
    #: The session ends with this process at the latest.
    pid: int
    agent: str | None = None
    dir: str | None = None


class SessionEnd(Struct, frozen=True):
    session: str


@dataclass
class ObservingHandlers(Handlers):
    _now: Clock
    _config: Configuring
    _recorder: Recorder
    _catalog: Cataloguing
    _projects: Projects
    _sessions: Sessions
    _observing: Observing
    _transcripts: Transcripts
    _tracking: SessionTracking

    @operation("emit")
    async def emit(self, request: Emit) -> Event:
        self._recorder.require_enabled()
        project = await self._projects.at(request.dir)
        wrapped = self._wrapped(request.session or "")
        event = self._recorder.new_event(
            self._catalog.current.resolve(request.skill, project),
            request.kind,
            method="emit",
            agent=request.agent or (wrapped.agent if wrapped else UNKNOWN_AGENT),
            session=request.session or "",
            project=project,
        )
        await self._recorder.record([event])
        return event

    @operation("observe")
    async def observe(self, request: Observe) -> dict[str, int]:
        self._recorder.require_enabled()
        if request.agent and request.agent not in self._config.agents:
            present = ", ".join(self._config.agents) or "none"
            raise SkillmemError(
                f"No agent named {request.agent!r} is present and enabled. Present: {present}."
            )
        found = await self._transcripts.catch_up(request.agent)
        return {"events": found + await self._observing.compare_access_times()}

    @operation("transcripts")
    async def transcripts(self, request: ReadHistory) -> Progress:
        """`setup` starts the reading of the user's history, and then follows it."""
        if request.start:
            self._transcripts.read_history()
        return self._transcripts.progress

    @operation("session_begin")
    async def session_begin(self, request: SessionBegin) -> dict[str, str]:
        """Returns once the project's set is applied."""
        session = Session(
            agent=request.agent or UNKNOWN_AGENT,
            id=LOCAL_PREFIX + new_id(self._now()),
            source="wrap",
            cwd=request.dir or "",
            process=identify(request.pid),
        )
        await self._tracking.begin(session)
        return {"session": session.id}

    @operation("session_end")
    async def session_end(self, request: SessionEnd) -> dict[str, str]:
        if session := self._wrapped(request.session):
            await self._tracking.end(session)
        return {"session": request.session}

    def _wrapped(self, session_id: str) -> Session | None:
        return next((s for s in self._sessions if s.id == session_id and s.source == "wrap"), None)
