"""Uses from the agents' transcripts: the whole history once, and then what is added to it."""

import copy
import math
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
from skillmemd.core.uses import TALLY_METHOD, Usage
from skillmemd.durations import DAY
from skillmemd.engine.calls import Calls
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Part
from skillmemd.engine.past_uses import PastUses
from skillmemd.engine.pausing import Pausing
from skillmemd.engine.projects import Projects
from skillmemd.engine.recorder import Recorder
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles
from skillmemd.model import Event, Mention
from skillmemd.observe.sessions import Session
from skillmemd.paths import Paths
from skillmemd.store.documents import DamagedFile, read_document
from skillmemd.store.ledger import Ledger
from skillmemd.text import plain
from skillmemd.transcripts.base import EDITION, PastUse, Position, UseCount
from skillmemd.transcripts.reading import Pass

FORMAT_VERSION = 1
#: Telling new events from stored ones takes a pass over the log, so they go in large batches.
_BATCH = 5000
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
        #: Whether transcripts are being read again, for what an earlier release did not see.
        self._reading_again = False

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
                batch = PastUses(self._ledger, self._recorder, self._catalog, self._projects)
                await batch.add([(by_name[name], use) for name, use in waiting])
                if not self._wanted() or saved is not self._saved:
                    return
                first = min((use.first_at or use.at for _, use in waiting), default=0)
                await self._record(batch.events, since=first - _DATES_DIFFER_BY)
                await self._calls.record([call for call in batch.calls if self._allowed(call.at)])
                waiting = []
                # Only now: after a crash these rows are read again, and their ids are known.
                positions = others | scan.positions
                if saved is self._saved and positions != saved.positions:
                    saved.positions = {path: copy.copy(at) for path, at in positions.items()}
                    await run_sync(_write, self._file, saved)
            self.progress.done_bytes, self.progress.total_bytes = scan.done_bytes, scan.total_bytes
        self._reading_again &= len(agents) < len(self._config.agents)
        self._troubles.report("transcripts", _unreadable(scan.problems))

    def _allowed(self, at: float) -> bool:
        return at > (self._choices.current.purged_at or 0) and not self._pausing.covers(at)

    async def _record(self, events: Sequence[Event], *, since: float) -> None:
        allowed = [event for event in events if self._allowed(event.timestamp.timestamp())]
        if self._reading_again:
            allowed = list(map(self._unless_tallied, allowed))
        recorded = await self._ledger.record_new(allowed, since=since)
        self.progress.uses += recorded

    def _unless_tallied(self, event: Event) -> Event:
        """What the earlier release missed before `setup`, it took from the agent's counter."""
        choices, usage = self._choices.current, self._ledger.totals.usage.get(event.key)
        tallied = usage and any(tally.agent == event.agent for tally in usage.tallies)
        until = max(choices.setup_at or 0, choices.first_seen.get(event.key, 0))
        if tallied and event.timestamp.timestamp() < until:
            why = "the agent's own count of earlier uses includes it"
            return replace(event, fields=event.fields | {"counted": "false", "why": why})
        return event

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
            positions = stored.positions.values() if stored else ()
            self._reading_again = any(position.edition < EDITION for position in positions)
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


def _unreadable(problems: Sequence[str]) -> str:
    if not problems:
        return ""
    more = f" and {len(problems) - 1} more" if len(problems) > 1 else ""
    return (
        f"Cannot read the transcript {plain(problems[0])}{more}. Uses there are counted once "
        "it is readable. To stop reading transcripts, set `transcripts = false` under [observe]."
    )
