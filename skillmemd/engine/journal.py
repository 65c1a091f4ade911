"""What the latest sessions were told, and what they loaded. It holds nothing of a prompt."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import anyio
import msgspec
from msgspec import Struct

from skillmemd.agents.base import Agent
from skillmemd.atomic import write_atomic
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.delivery import Delivery
from skillmemd.engine.part import Clock, Part
from skillmemd.engine.tasks import Tasks
from skillmemd.errors import SkillmemError
from skillmemd.model import Event, HookKind, utc
from skillmemd.observe.sessions import Session
from skillmemd.paths import Paths
from skillmemd.store.documents import DamagedFile, read_document

FORMAT_VERSION = 1
SESSIONS_KEPT = 50
_MOST_ROWS = 200
_LONGEST_ID = 200


class Suggestion(Struct, frozen=True):
    timestamp: datetime
    skill_ref: str
    #: `named` in the prompt, `matched` to it, or `linked` from a loaded skill.
    reason: str
    #: For a match, how far above its gate it was.
    margin: float | None = None


class Load(Struct, frozen=True):
    """A skill's first use in the session."""

    timestamp: datetime
    skill_ref: str
    #: `model` or `slash`, where that is known.
    trigger: str


class Entry(Struct, kw_only=True):
    id: str
    agent: str
    project: str | None = None
    started: datetime
    last_active: datetime
    prompts: int = 0
    #: How many skills the agent's own list had, and how many of them with a description.
    listed: int = 0
    listed_described: int = 0
    #: The working set's members that were described to it, by us or by the agent.
    described: list[str] = []
    #: How many skills we told it of by name alone.
    named: int = 0
    suggestions: list[Suggestion] = []
    #: By `Skill.key`.
    loads: dict[str, Load] = {}
    #: The characters of skillmem's text, by the kind of hook call that took them.
    told: dict[str, int] = {}
    #: The replies that a hook gave up waiting for. Nothing above counts them.
    missed: int = 0


class _Saved(Struct):
    version: int = FORMAT_VERSION
    sessions: list[Entry] = []


@dataclass
class Journal(Part):
    _paths: Paths
    _now: Clock
    _tasks: Tasks
    _config: Configuring
    _catalog: Cataloguing

    def __post_init__(self) -> None:
        #: The longest silent first.
        self._entries: dict[tuple[str, str], Entry] = {}
        self._file = self._paths.memory / "journal.json"
        self._saving = anyio.Lock()
        self._writable = self._unsaved = False

    async def start(self) -> None:
        with suppress(DamagedFile):
            saved = read_document(self._file, _Saved, FORMAT_VERSION) or _Saved()
            self._entries = {(entry.agent, entry.id): entry for entry in saved.sessions}
        self._writable = True

    async def poll(self) -> None:
        if self._unsaved and self._writable:
            async with self._saving:
                self._unsaved = False
                data = msgspec.json.encode(_Saved(sessions=list(self._entries.values())))
                try:
                    await anyio.to_thread.run_sync(write_atomic, self._file, data)
                except BaseException:
                    # A stop cancels the timer, and `close` must then find the work undone.
                    self._unsaved = True
                    raise

    async def close(self) -> None:
        await self.poll()

    async def purge(self) -> None:
        self._entries, self._unsaved = {}, False
        async with self._saving:
            await anyio.Path(self._file).unlink(missing_ok=True)

    def latest(self) -> list[Entry]:
        """The newest first."""
        return list(reversed(self._entries.values()))

    def find(self, typed: str | None) -> Entry:
        """The session with this id, or the only one whose id begins so. Else the latest."""
        entries = self.latest()
        if typed is None and not entries:
            raise SkillmemError(
                "No session has been seen yet. Start one in your agent. If you have, "
                "`skillmemctl doctor` checks its hooks.",
                code="unknown_session",
            )
        if exact := [entry for entry in entries if typed in (None, entry.id)]:
            return exact[0]
        assert typed is not None
        begun = [entry for entry in entries if entry.id.startswith(typed)]
        if len(begun) == 1:
            return begun[0]
        if begun:
            raise SkillmemError(
                f"The ids of {len(begun)} sessions begin with {typed!r}. Give more of it; "
                "`skillmemctl session --list` has them.",
                code="ambiguous",
            )
        raise SkillmemError(
            f"None of the last {SESSIONS_KEPT} sessions has the id {typed[:_LONGEST_ID]!r}. "
            "`skillmemctl session --list` has them, and `skillmemctl events --session ID` "
            "also finds older ones.",
            code="unknown_session",
        )

    def note_reply(
        self, agent: Agent, session: Session, kind: HookKind, characters: int, delivery: Delivery
    ) -> None:
        """Count what a reply tells the model, once the hook has taken it."""
        if not (characters or kind in ("session_start", "prompt")):
            return
        if not (session.id and self._config.enabled) or agent.is_warm_up(session.id):
            return
        entry = self._active(agent.program, session.id, utc(self._now()))
        entry.project = session.project.root if session.project else entry.project
        entry.prompts += kind == "prompt"
        entry.listed = len(session.listed)
        entry.listed_described = 0 if session.shortened else len(session.described)
        named = len(session.named)
        if not session.shortened:
            members = (self._catalog.current.by_ref(r, session.project) for r in session.members)
            own = (skill.ref for skill in members if skill and skill.key in session.described)
            entry.described = list(dict.fromkeys([*entry.described, *own]))

        async def count() -> None:
            if await delivery.was_taken():
                # A list is rewritten in place, where any other text adds to the history.
                before = 0 if kind == "listing" else entry.told.get(kind, 0)
                entry.told[kind] = before + characters
                refs = sorted(map(self._catalog.ref_of, delivery.described))
                entry.described = list(dict.fromkeys([*entry.described, *refs]))
                entry.named = named
            else:
                entry.missed += 1
            self._unsaved = True

        if characters:
            self._tasks.spawn_tracked("the journal", count)

    async def recorded(self, events: Sequence[Event]) -> None:
        for event in events:
            fields, at = event.fields, event.timestamp
            used = event.kind in ("invoke", "access") and fields.get("counted") != "false"
            if not (fields.get("session") and (used or event.kind == "suggest")):
                continue
            entry = self._active(event.agent, fields["session"], at)
            entry.project = entry.project or event.context.project_root or None
            if not used:
                margin = float(fields["margin"]) if "margin" in fields else None
                new = Suggestion(at, event.skill_ref, fields.get("reason", ""), margin)
                in_order = sorted([*entry.suggestions, new], key=lambda one: one.timestamp)
                entry.suggestions = in_order[-_MOST_ROWS:]
            elif len(entry.loads) < _MOST_ROWS:
                load = Load(at, event.skill_ref, fields.get("trigger", ""))
                entry.loads.setdefault(event.key, load)

    def _active(self, agent: str, session_id: str, at: datetime) -> Entry:
        key = (agent, session_id[:_LONGEST_ID])
        entry = self._entries.pop(key, None) or Entry(
            id=key[1], agent=agent, started=at, last_active=at
        )
        entry.last_active = max(entry.last_active, at)
        self._entries[key], self._unsaved = entry, True
        if len(self._entries) > SESSIONS_KEPT:
            del self._entries[next(iter(self._entries))]
        return entry
