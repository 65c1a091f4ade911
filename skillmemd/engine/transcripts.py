"""Uses from the agents' transcripts: the whole history once, and then what is added to it."""

import copy
import hashlib
import math
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
import msgspec
from anyio.to_thread import run_sync
from msgspec.structs import replace

from skillmemd.agents.base import Agent
from skillmemd.atomic import write_atomic
from skillmemd.config import Config
from skillmemd.core.calls import Call
from skillmemd.core.uses import TALLY_METHOD, Usage
from skillmemd.durations import DAY
from skillmemd.engine.calls import Calls, call_of
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Part
from skillmemd.engine.pausing import Pausing
from skillmemd.engine.projects import Projects
from skillmemd.engine.recorder import Recorder
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import BadRequest
from skillmemd.model import Event, EventContext, Mention, new_id
from skillmemd.observe.sessions import Session
from skillmemd.paths import Paths
from skillmemd.store.documents import DamagedFile, read_document
from skillmemd.store.ledger import Ledger
from skillmemd.text import plain
from skillmemd.transcripts.base import PastUse, Position, UseCount
from skillmemd.transcripts.reading import Pass

FORMAT_VERSION = 1
#: Telling new events from stored ones takes a pass over the log, so they go in large batches.
_BATCH = 5000
#: Events made between two chances for a hook to be answered.
_TURN = 50
#: How long before its first writing an agent might date a row.
_DATES_DIFFER_BY = DAY


class Progress(msgspec.Struct):
    done_bytes: int = 0
    total_bytes: int = 0
    #: Found in transcripts and counters since the daemon started, and new to the log.
    uses: int = 0
    finished: bool = True


class _Saved(msgspec.Struct):
    version: int = FORMAT_VERSION
    #: By path.
    positions: dict[str, Position] = {}


@dataclass
class Transcripts(Part):
    _paths: Paths
    _troubles: Troubles
    _tasks: Tasks
    _config: Configuring
    _choices: StoredChoices
    _ledger: Ledger
    _recorder: Recorder
    _catalog: Cataloguing
    _projects: Projects
    _pausing: Pausing
    _calls: Calls

    def __post_init__(self) -> None:
        self.progress = Progress()
        self._file = self._paths.memory / "transcripts.json"
        self._saved: _Saved | None = None
        self._reading = anyio.Lock()

    async def start(self) -> None:
        self._tasks.spawn("transcript reading", self.tick)

    async def config_changed(self, before: Config) -> None:
        if not self._wanted():
            self._troubles.clear("transcripts")

    async def tick(self) -> None:
        if self._config.memory.observe_on_sync and not self._reading.locked():
            await self.catch_up()

    async def session_ended(self, session: Session) -> None:
        if session.source != "hook" and self._config.memory.observe_on_sync:
            self._tasks.spawn("transcript reading", self.catch_up, session.agent)

    async def purge(self) -> None:
        # Paths name the user's projects. The time of the purge keeps old uses out from now on.
        self._saved = _Saved()

    def read_history(self) -> None:
        """Begin to read all that is unread, and the agents' own counters. `progress` follows."""
        if self.progress.finished:
            self.progress = Progress(uses=self.progress.uses, finished=False)
            self._tasks.spawn("history reading", self._read_history)

    async def catch_up(self, agent: str | None = None) -> int:
        """Record the uses that transcripts have gained, and say how many they were."""
        async with self._reading:
            if not self._wanted():
                return 0
            before = self.progress.uses
            agents = self._config.agents.values()
            await self._read([a for a in agents if agent in (None, a.name, a.program)])
            return self.progress.uses - before

    def _wanted(self) -> bool:
        return self._config.enabled and self._config.current.observe.transcripts

    async def _read_history(self) -> None:
        try:
            # Counters first: a use made in between is then missing from them, not added twice.
            agents = list(self._config.agents.values()) if self._wanted() else []
            counters = [(agent, await run_sync(_use_counts, agent)) for agent in agents]
            await self.catch_up()
            for agent, counts in counters:
                await self._record_counts(agent, counts)
        finally:
            self.progress.finished = True

    async def _read(self, agents: Sequence[Agent]) -> None:
        saved = await self._state()
        known = saved.positions
        scan = await run_sync(
            lambda: Pass([(a.name, found) for a in agents for found in a.transcripts()], known)
        )
        others = {} if len(agents) == len(self._config.agents) else known
        by_name = {agent.name: agent for agent in agents}
        waiting: list[tuple[str, PastUse]] = []
        while not scan.finished:
            waiting += await run_sync(scan.advance)
            if len(waiting) >= _BATCH or scan.finished:
                groups = defaultdict[tuple[str, str], list[PastUse]](list)
                for name, use in waiting:
                    groups[name, use.cwd].append(use)
                events: list[Event] = []
                calls: list[Call] = []
                for (name, cwd), uses in groups.items():
                    await self._sort_out(by_name[name], cwd, uses, events, calls)
                if not self._wanted() or saved is not self._saved:
                    return
                first = min((use.first_at or use.at for _, use in waiting), default=0)
                await self._record(events, since=first - _DATES_DIFFER_BY)
                await self._calls.record([call for call in calls if self._allowed(call.at)])
                waiting = []
                # Only now: after a crash these rows are read again, and their ids are known.
                positions = others | scan.positions
                if saved is self._saved and positions != saved.positions:
                    saved.positions = {path: copy.copy(at) for path, at in positions.items()}
                    await run_sync(_write, self._file, saved)
            self.progress.done_bytes, self.progress.total_bytes = scan.done_bytes, scan.total_bytes
        self._troubles.report("transcripts", _unreadable(scan.problems))

    async def _sort_out(
        self,
        agent: Agent,
        cwd: str,
        uses: Sequence[PastUse],
        events: list[Event],
        calls: list[Call],
    ) -> None:
        """Add each to `events` if it is a use of one of our skills, and else to `calls`."""
        project = None
        cwd = plain(cwd)[:4096]
        there = os.path.isabs(cwd) and await run_sync(os.path.isdir, cwd)
        with suppress(BadRequest):
            project = await self._projects.at(cwd if there else None)
        mentions = {use.mention for use in uses}
        skills = {m: self._catalog.current.mentioned(m, agent, project, cwd) for m in mentions}
        for number, use in enumerate(uses):
            if number % _TURN == 0:
                await anyio.lowlevel.checkpoint()
            if (skill := skills[use.mention]) is None:
                where, call_id = project.id if project else "", _lasting_id(agent, use)[-16:]
                calls.append(call_of(use.mention, agent, use.at, use.session, where, call_id))
                continue
            event = self._recorder.new_event(
                skill,
                "invoke",
                method="transcript",
                agent=agent.name,
                session=plain(use.session),
                project=project,
                at=use.at,
                trigger=use.mention.trigger,
            )
            # Of a project that has been deleted, the folder is all that is left to tell.
            context = event.context if there else EventContext(project_root=cwd)
            events.append(replace(event, id=_lasting_id(agent, use), context=context))

    def _allowed(self, at: float) -> bool:
        return at > (self._choices.current.purged_at or 0) and not self._pausing.covers(at)

    async def _record(self, events: Sequence[Event], *, since: float) -> None:
        allowed = [event for event in events if self._allowed(event.timestamp.timestamp())]
        recorded = await self._ledger.record_new(allowed, since=since)
        self.progress.uses += recorded

    async def _record_counts(self, agent: Agent, counts: Sequence[UseCount]) -> None:
        """Add what the agent has counted beyond the uses that we know, once for each skill."""
        events, others = [], []
        # A counter cannot be split into the uses that we may record and those that we may not.
        if self._choices.current.purged_at or self._pausing.pauses:
            return
        for count in counts:
            skill = self._catalog.current.mentioned(Mention(name=count.name), agent, None)
            if skill is None:
                others.append(count)
                continue
            usage = self._ledger.totals.usage.get(skill.key) or Usage()
            known = usage.agents.get(agent.program, 0)
            if count.uses > known and not any(t.agent == agent.program for t in usage.tallies):
                # Agents drop their oldest transcripts, so the missing uses came first.
                at = min(count.last_at, (known and usage.first_use) or math.inf)
                missing = count.uses - known
                event = self._recorder.new_event(
                    skill, "invoke", method=TALLY_METHOD, agent=agent.name, at=at, count=missing
                )
                events.append(event)
                self.progress.uses += missing
        await self._recorder.record(events)
        await self._calls.record_counters(agent.program, others)

    async def _state(self) -> _Saved:
        if self._saved is None:
            stored = None
            with suppress(DamagedFile):
                stored = await run_sync(read_document, self._file, _Saved, FORMAT_VERSION)
            self._saved = self._saved or (not self._calls.was_lost and stored) or _Saved()
            await self._calls.save()
        return self._saved


def _use_counts(agent: Agent) -> list[UseCount]:
    """Of all its program's folders together, as the history has them."""
    totals: dict[str, UseCount] = {}
    # Folders may share one counter through a link.
    for count in {c for one in agent.family if one.config.enabled for c in one.use_counts()}:
        name = count.name
        if other := totals.get(name):
            totals[name] = UseCount(
                name, count.uses + other.uses, max(count.last_at, other.last_at)
            )
        else:
            totals[name] = count
    return [totals[name] for name in sorted(totals)]


def _write(file: Path, saved: _Saved) -> None:
    # A path that is not UTF-8 cannot be JSON, so its transcript is read anew after a restart.
    storable = {
        path: replace(at, session=plain(at.session), cwd=plain(at.cwd))
        for path, at in saved.positions.items()
        if path == plain(path)
    }
    write_atomic(file, msgspec.json.encode(replace(saved, positions=storable)))


def _lasting_id(agent: Agent, use: PastUse) -> str:
    """The same for the same use, wherever and however often its row is met."""
    identity = ascii((agent.program, use.call, use.mention.name, use.mention.path))
    return new_id(use.first_at or use.at, hashlib.sha256(identity.encode()).digest())


def _unreadable(problems: Sequence[str]) -> str:
    if not problems:
        return ""
    more = f" and {len(problems) - 1} more" if len(problems) > 1 else ""
    return (
        f"Cannot read the transcript {plain(problems[0])}{more}. Uses there are counted once "
        "it is readable. To stop reading transcripts, set `transcripts = false` under [observe]."
    )
