"""Calls from agents' hooks and from the shell. The user is waiting, so little is done first."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import anyio
from msgspec.structs import replace

from skillmemd.agents.base import Agent
from skillmemd.engine.briefing import Briefing
from skillmemd.engine.calls import Calls, call_of
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.delivery import Delivery
from skillmemd.engine.journal import Journal
from skillmemd.engine.part import Clock
from skillmemd.engine.projects import Projects
from skillmemd.engine.recorder import Recorder
from skillmemd.engine.saved_briefings import SavedBriefings
from skillmemd.engine.session_tracking import SessionTracking
from skillmemd.engine.suggestions import Suggestions
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.tidy_notices import TidyNotices
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import BadRequest
from skillmemd.handlers.features import Features
from skillmemd.model import HookEvent, Mention, Project, Skill
from skillmemd.observe.sessions import Session, Sessions, calling_agent, identify
from skillmemd.protocol import PROBE, PROBE_REPLY, decode_payload
from skillmemd.routing.wording import inert
from skillmemd.stamps import Stamp
from skillmemd.text import plain

# The hook gives up at 2 s and at 500 ms. What is not ready by then goes with the next prompt.
_START_WAIT_S = 1.6
_OTHER_WAIT_S = 0.3
_SAME_SLASH_S = 10.0


@dataclass
class Hooks:
    _now: Clock
    _troubles: Troubles
    _tasks: Tasks
    _config: Configuring
    _recorder: Recorder
    _calls: Calls
    _catalog: Cataloguing
    _projects: Projects
    _sessions: Sessions
    _tracking: SessionTracking
    _saved: SavedBriefings
    _briefing: Briefing
    _suggestions: Suggestions
    _features: Features
    _journal: Journal
    _tidy_notices: TidyNotices

    def __post_init__(self) -> None:
        #: Held in turn, or a project that is slow to read would win over a later `cd`.
        self._changing_folder = anyio.Lock()
        self._last_cd = (0.0, 0)
        self._last_slash: tuple[object, str, float] = (None, "", 0.0)

    async def answer(
        self, name: str, word: str, payload: bytes, pid: int, delivery: Delivery
    ) -> bytes:
        """What the hook should print: nothing after a failure. `pid` is its own process, or 0."""
        with self._troubles.catching(f"the hook call {plain(name)} {plain(word)}"):
            return await self._answer(name, word, payload, pid, delivery)
        return b""

    async def _answer(
        self, name: str, word: str, payload: bytes, pid: int, delivery: Delivery
    ) -> bytes:
        if payload == PROBE:
            return PROBE_REPLY
        if name == "shell":
            if not self._overtaken(pid):
                folder = os.fsdecode(payload).removesuffix("\n")
                self._tasks.spawn_tracked("following the shell", self._change_folder, folder)
            return b""
        if name not in self._config.agents:
            await self._config.follow()
        dialect, fields = self._config.agents.get(name), decode_payload(payload)
        event = dialect.parse_hook(word, fields) if dialect and fields else None
        if event is None or event.agent not in self._config.agents:
            return b""
        agent = self._config.agents[event.agent]
        if self._config.enabled:
            self._tracking.hear(event.agent)
        delivery.if_missed.append(partial(self._tracking.miss, event.agent))

        session = self._sessions.get(event.agent, event.session)
        links_changed = False
        if event.kind == "session_end":
            session = session or Session(agent=event.agent, id=event.session, cwd=event.cwd)
        elif session is None or event.kind == "session_start":
            session = session or self._sessions.new(event.agent, event.session)
            links_changed = await self._begin(agent, event, session, pid)
        elif event.cwd and event.cwd != session.cwd:
            await self._move(event, session)
        session.last_seen = self._now()
        event = self._follow_turn(agent, event, session)
        if not session.has_set and (saved := self._saved.stand_in(agent, word)):
            return saved
        if event.kind == "listing":
            descriptions, names = self._briefing.listing(agent, session)
            delivery.described = session.described
            characters = sum(map(len, (descriptions or {}).values()))
            self._journal.note_reply(agent, session, event.kind, characters, delivery)
            return agent.listing_reply(descriptions, names)
        if blocked := self._blocked(agent, event, session):
            return agent.refusal(event=word, reason=inert(f"The user has blocked {blocked.ref}."))

        if event.uses and not self._repeats_slash(event):
            at = self._now() - event.took_s
            self._tasks.spawn_tracked(
                "recording uses", self._record_uses, agent, event, session, at
            )
        # A notice about this reply's own texts is lost with them, unlike these.
        earlier = session.notices
        # What follows a slash in a prompt may be any word of the user's, and is not kept.
        if event.subagents or (event.uses and event.kind != "prompt"):
            self._tasks.spawn_tracked("recording calls", self._record_calls, agent, event, session)
        texts = await self._context(agent, event, session, delivery)
        if event.kind == "session_end":
            await self._tracking.end(session)
        context = agent.cut("\n\n".join(filter(None, texts))) if event.takes_context else ""
        self._journal.note_reply(agent, session, event.kind, len(context), delivery)
        notice = ""
        if event.takes_context and event.kind != "subagent_start":
            notice, session.notices = "\n".join(session.notices) * agent.shows_notices, ()
            delivery.if_missed.append(partial(session.notify_again, earlier))
        return agent.hook_reply(word, context, links_changed=links_changed, notice=notice)

    async def _begin(self, agent: Agent, event: HookEvent, session: Session, pid: int) -> bool:
        starting = event.kind == "session_start"
        session.cwd = event.cwd or session.cwd
        session.process = calling_agent(pid, agent) if pid else None
        if starting and not (event.source == "resume" and agent.resumes_with_context):
            session.forget_history()
        if starting and not (event.source == "compact" and agent.rewrites_list):
            session.listed = frozenset()
        # A session that began while we were down has had its first request, so gets no opening.
        session.briefed = session.briefed or event.kind not in ("session_start", "prompt")
        self._tracking.add(session)
        links_changed = False

        async def begin_session() -> None:
            nonlocal links_changed
            await self._config.follow()
            await self._tasks.caught_up(_OTHER_WAIT_S)
            await self._catalog.refresh_if_stale(plugins=True)
            # Its end may have been reported while we waited.
            if self._sessions.get(session.agent, session.id) is session:
                links_changed = await self._tracking.begin(session)

        # Spawned, so that a change to the user's settings is never cut short by our deadline.
        done = self._tasks.spawn("starting a session", begin_session)
        with anyio.move_on_after(_START_WAIT_S if starting else _OTHER_WAIT_S):
            await done.wait()
        if starting and not done.is_set():
            self._tracking.miss(agent.name)
        return links_changed

    async def _move(self, event: HookEvent, session: Session) -> None:
        session.cwd = event.cwd
        done = self._tasks.spawn("following a session", self._tracking.move, session)
        with anyio.move_on_after(_OTHER_WAIT_S):
            await done.wait()

    def _follow_turn(self, agent: Agent, event: HookEvent, session: Session) -> HookEvent:
        """Keep track of turns and compaction. Returns the event with what that tells of it."""
        if event.kind in ("prompt", "stop"):
            session.in_turn = event.kind == "prompt"
        if event.kind == "compact":
            if not (size := Stamp.of(event.transcript).size if event.transcript else 0):
                session.forget_history()
            elif not session.compacting:
                session.compacting = (event.transcript, size)
        elif event.kind == "prompt" and session.compacting:
            since, session.compacting = session.compacting, None
            if agent.was_compacted(*since):
                session.forget_history()
        if agent.loads_typed_skills_as_tool and event.uses and not session.in_turn:
            # Only a skill that is on can be typed.
            catalog = self._catalog.current
            found = (catalog.mentioned(use, agent, session.project) for use in event.uses)
            if all(skill and skill.key in session.listed for skill in found):
                return replace(event, uses=tuple(replace(u, trigger="slash") for u in event.uses))
        return event

    def _blocked(self, agent: Agent, event: HookEvent, session: Session) -> Skill | None:
        """The skill that the model is about to load, if the user has blocked it."""
        if not (event.loading and self._config.adaptive):
            return None
        skill = self._catalog.current.mentioned(event.loading, agent, session.project)
        return skill if skill and self._briefing.is_blocked(agent, skill, session.project) else None

    async def _context(
        self, agent: Agent, event: HookEvent, session: Session, delivery: Delivery
    ) -> list[str]:
        """The texts for the model, the most important first: the end may be cut."""
        texts: list[str] = []
        for name, feature in self._features.active().items():
            with self._troubles.catching(f"{name}.on_hook"):
                if text := await feature.on_hook(event, session):
                    texts.append(text)
                    delivery.if_missed.append(partial(feature.take_back, session))
        if not (event.takes_context and self._config.enabled):
            return texts
        with (
            self._troubles.catching("briefing"),
            _taken_back_if_missed(session, delivery) as before,
        ):
            room = agent.context_limit - sum(agent.measure(text) + 4 for text in texts)
            if event.kind == "subagent_start":
                return [self._briefing.for_new_context(agent, session, agent.context_limit).text]
            if not session.briefed and self._briefing.is_ready(session):
                session.briefed = True
                texts.append(self._briefing.opening(agent, session, room))
            elif event.kind == "prompt":
                texts.append(self._briefing.new_members(agent, session, room))
            delivery.described = session.suggested - before.suggested
            room = agent.context_limit - sum(agent.measure(text) + 4 for text in texts)
            texts.append(await self._offer(agent, event, session, room, delivery))
        return texts

    async def _offer(
        self, agent: Agent, event: HookEvent, session: Session, room: int, delivery: Delivery
    ) -> str:
        # A prompt that starts a skill needs only those that the skill calls for.
        if loaded := [skill for skill, _ in self._used(agent, event, session.project)]:
            reader = session.for_subagent() if event.in_subagent else session
            return await self._suggestions.after_load(agent, reader, loaded, room, delivery)
        if event.kind != "prompt":
            return ""
        text = await self._suggestions.for_prompt(agent, session, event.prompt, room, delivery)
        await self._tidy_notices.for_prompt(agent, session, event.prompt)
        return text

    def _used(
        self, agent: Agent, event: HookEvent, project: Project | None
    ) -> list[tuple[Skill, Mention]]:
        found = {
            skill.key: (skill, use)
            for use in event.uses
            if (skill := self._catalog.current.mentioned(use, agent, project, event.cwd))
        }
        return list(found.values())

    async def _record_uses(
        self, agent: Agent, event: HookEvent, session: Session, at: float
    ) -> None:
        await self._config.follow()
        await self._catalog.refresh_if_stale()
        project = session.project
        with suppress(BadRequest):
            project = project or await self._projects.at(event.cwd)
        await self._recorder.record(
            [
                self._recorder.new_event(
                    skill,
                    "invoke",
                    method="hook",
                    agent=event.agent,
                    session=event.session,
                    project=project,
                    at=at,
                    trigger=use.trigger,
                )
                for skill, use in self._used(agent, event, project)
            ]
        )

    async def _record_calls(self, agent: Agent, event: HookEvent, session: Session) -> None:
        await self._catalog.refresh_if_stale()
        project, at = session.project, self._now() - event.took_s
        await self._calls.record(
            [
                call_of(mention, agent, at, event.session, project.id if project else "")
                for mention in (*event.subagents, *event.uses)
                if not self._catalog.current.mentioned(mention, agent, project, event.cwd)
            ]
        )

    async def _change_folder(self, folder: str) -> None:
        if not self._config.enabled or not os.path.isabs(folder):
            return
        async with self._changing_folder:
            # Stepping out of a project, to the home folder say, is no reason to rewrite settings.
            project = await self._projects.at(folder)
            if project and project != self._projects.current:
                await self._tracking.focus(project)

    def _overtaken(self, pid: int) -> bool:
        """Whether a shell's report, made in the background, arrives after that of a later `cd`."""
        if (process := identify(pid) if pid else None) is None:
            return False
        turn = (process[1], pid)
        # A hook lives for under a second, so a wider gap means that the clock was set back.
        if turn < self._last_cd < (turn[0] + 2, 0):
            return True
        self._last_cd = turn
        return False

    def _repeats_slash(self, event: HookEvent) -> bool:
        """Whether another kind of hook has just reported this very slash command."""
        if any(use.trigger != "slash" for use in event.uses):
            return False
        command, now = (event.agent, event.session, event.uses), self._now()
        last, kind, at = self._last_slash
        repeats = command == last and event.kind != kind and now - at < _SAME_SLASH_S
        self._last_slash = (None if repeats else command, event.kind, now)
        return repeats


@contextmanager
def _taken_back_if_missed(session: Session, delivery: Delivery) -> Iterator[Session]:
    """For what is told in here, also if a stop cuts the call short. Gives the history so far."""
    before = session.history()
    try:
        yield before
    finally:
        delivery.if_missed.append(partial(session.take_back, before, session.history()))
