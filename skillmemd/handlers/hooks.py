"""Calls from agents' hooks and from the shell. The user is waiting, so little is done first."""

import os
from contextlib import suppress

import anyio

from skillmemd.agents.base import Agent
from skillmemd.engine import briefing
from skillmemd.engine.attending import Attending
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.placing import Placing
from skillmemd.engine.state import Engine
from skillmemd.errors import BadRequest
from skillmemd.handlers.features import Feature, Features
from skillmemd.model import HookEvent
from skillmemd.observe.sessions import Session, calling_agent
from skillmemd.protocol import PROBE, PROBE_REPLY, decode_payload

# The hook gives up at 2 s and at 500 ms. A late answer would be counted as said and never seen.
_START_WAIT_S = 1.6
_OTHER_WAIT_S = 0.3


async def answer_hook(engine: Engine, name: str, word: str, payload: bytes, pid: int) -> bytes:
    """What the hook should print. `pid` is the hook's own process, or 0."""
    if payload == PROBE:
        return PROBE_REPLY
    if name == "shell":
        if not engine.part(Attending).overtaken(pid):
            engine.take_in(_change_folder, engine, os.fsdecode(payload).removesuffix("\n"))
        return b""
    if name not in engine.agents:
        await engine.part(Configuring).follow()
    dialect, fields = engine.agents.get(name), decode_payload(payload)
    event = dialect.parse_hook(word, fields) if dialect and fields else None
    if event is None or event.agent not in engine.agents:
        return b""
    agent = engine.agents[event.agent]
    attending = engine.part(Attending)
    if engine.config.memory.enabled:
        attending.hear(event.agent)

    session = engine.sessions.get(event.agent, event.session)
    links_changed = False
    if event.kind == "session_end":
        session = session or Session(agent=event.agent, id=event.session, cwd=event.cwd)
    elif session is None or event.kind == "session_start":
        session = session or engine.sessions.new(event.agent, event.session)
        links_changed = await _begin(engine, agent, event, session, pid)
    session.last_seen = engine.now()

    if event.uses and not attending.repeats_slash(event):
        engine.take_in(_record_uses, engine, agent, event, session, engine.now() - event.took_s)
    texts = await _context(engine, agent, event, session)
    if event.kind == "session_end":
        await attending.end(session)
    context = "\n\n".join(filter(None, texts)) if event.takes_context else ""
    return agent.hook_reply(word, context[: agent.context_limit], links_changed=links_changed)


async def _begin(
    engine: Engine, agent: Agent, event: HookEvent, session: Session, pid: int
) -> bool:
    starting = event.kind == "session_start"
    session.cwd = event.cwd or session.cwd
    session.process = calling_agent(pid, agent) if pid else None
    if starting and not (event.source == "resume" and agent.resumes_with_context):
        session.forget_history()
    # A session that began while we were down has had its first request, so gets no opening.
    session.briefed = session.briefed or event.kind not in ("session_start", "prompt")
    session.last_seen = engine.now()
    engine.sessions.add(session)
    done, links_changed = anyio.Event(), False

    async def begin_session() -> None:
        nonlocal links_changed
        try:
            await engine.part(Configuring).follow()
            await engine.caught_up(_OTHER_WAIT_S)
            await engine.part(Cataloguing).settle(plugins=True)
            # Its end may have been reported while we waited.
            if engine.sessions.get(session.agent, session.id) is session:
                links_changed = await engine.part(Attending).begin(session)
        finally:
            done.set()

    # Spawned, so that a change to the user's settings is never cut short by our deadline.
    engine.spawn(begin_session)
    with anyio.move_on_after(_START_WAIT_S if starting else _OTHER_WAIT_S):
        await done.wait()
    return links_changed


async def _context(engine: Engine, agent: Agent, event: HookEvent, session: Session) -> list[str]:
    """The texts for the model, the most important first: the end may be cut."""
    texts: list[str] = []

    async def add_briefing() -> None:
        if not session.briefed and session.members:
            session.briefed = True
            texts.append(await briefing.opening(engine, agent, session))
        # A prompt that names its skill needs no other.
        named = (engine.catalog.mentioned(use, agent, session.project) for use in event.uses)
        if event.kind == "prompt" and not any(named):
            said = sum(len(text) + 2 for text in texts)
            texts.append(
                await briefing.suggestions(engine, agent, session, event.prompt, said=said)
            )

    async def add_feature(feature: Feature) -> None:
        texts.append(await feature.on_hook(event, session))

    for feature in engine.part(Features).active():
        await engine.attempt(add_feature, feature)
    if event.takes_context and engine.config.memory.enabled:
        await engine.attempt(add_briefing)
    return texts


async def _record_uses(
    engine: Engine, agent: Agent, event: HookEvent, session: Session, at: float
) -> None:
    await engine.part(Configuring).follow()
    await engine.part(Cataloguing).settle()
    project = session.project
    with suppress(BadRequest):
        project = project or await engine.project_at(event.cwd)
    skills = {
        skill.key: (skill, use.trigger)
        for use in event.uses
        if (skill := engine.catalog.mentioned(use, agent, project, event.cwd))
    }
    await engine.record(
        [
            engine.new_event(
                skill,
                "invoke",
                method="hook",
                agent=event.agent,
                session=event.session,
                project=project,
                at=at,
                trigger=trigger,
            )
            for skill, trigger in skills.values()
        ]
    )


async def _change_folder(engine: Engine, folder: str) -> None:
    if not engine.config.memory.enabled or not os.path.isabs(folder):
        return
    async with engine.part(Attending).changing_folder:
        # Stepping out of a project, to the home folder say, is no reason to rewrite settings.
        project = await engine.project_at(folder)
        if project and project != engine.project:
            await engine.part(Placing).focus(project)
