"""Evidence that a command brings: `emit`, `observe`, and sessions of a wrapped agent."""

from typing import Literal

from msgspec import Struct

from skillmemd.core.sightings import LOCAL_PREFIX
from skillmemd.engine.attending import Attending
from skillmemd.engine.observing import Observing
from skillmemd.engine.state import Engine
from skillmemd.engine.transcripts import Transcripts
from skillmemd.errors import SkillmemError
from skillmemd.handlers.registry import operation
from skillmemd.model import UNKNOWN_AGENT, Event, new_id
from skillmemd.observe.sessions import Session, identify


class Emit(Struct, frozen=True):
    skill: str
    kind: Literal["access", "invoke", "complete", "error", "feedback"] = "invoke"
    agent: str | None = None
    session: str | None = None
    dir: str | None = None


class Observe(Struct, frozen=True):
    agent: str | None = None


class SessionBegin(Struct, frozen=True):
    #: The session ends with this process at the latest.
    pid: int
    agent: str | None = None
    dir: str | None = None


class SessionEnd(Struct, frozen=True):
    session: str


@operation("emit")
async def emit(engine: Engine, request: Emit) -> Event:
    engine.require_enabled()
    project = await engine.project_at(request.dir)
    wrapped = _wrapped(engine, request.session or "")
    event = engine.new_event(
        engine.catalog.resolve(request.skill, project),
        request.kind,
        method="emit",
        agent=request.agent or (wrapped.agent if wrapped else UNKNOWN_AGENT),
        session=request.session or "",
        project=project,
    )
    await engine.record([event])
    return event


@operation("observe")
async def observe(engine: Engine, request: Observe) -> dict[str, int]:
    engine.require_enabled()
    if request.agent and request.agent not in engine.agents:
        present = ", ".join(engine.agents) or "none"
        raise SkillmemError(
            f"No agent named {request.agent!r} is present and enabled. Present: {present}."
        )
    found = await engine.part(Transcripts).catch_up(request.agent)
    return {"events": found + await engine.part(Observing).compare_access_times()}


@operation("session_begin")
async def session_begin(engine: Engine, request: SessionBegin) -> dict[str, str]:
    """Returns once the project's set is applied."""
    session = Session(
        agent=request.agent or UNKNOWN_AGENT,
        id=LOCAL_PREFIX + new_id(engine.now()),
        source="wrap",
        cwd=request.dir or "",
        process=identify(request.pid),
    )
    await engine.part(Attending).begin(session)
    return {"session": session.id}


@operation("session_end")
async def session_end(engine: Engine, request: SessionEnd) -> dict[str, str]:
    if session := _wrapped(engine, request.session):
        await engine.part(Attending).end(session)
    return {"session": request.session}


def _wrapped(engine: Engine, session_id: str) -> Session | None:
    return next((s for s in engine.sessions if s.id == session_id and s.source == "wrap"), None)
