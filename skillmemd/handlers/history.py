"""What was recorded: `events`, `stats`, `consolidate` and `history`."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from anyio.to_thread import run_sync
from msgspec import Meta, Raw, Struct

from skillmemd.durations import parse_moment
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.consolidation import Consolidation
from skillmemd.engine.observing import Observing
from skillmemd.engine.part import Clock
from skillmemd.engine.projects import Projects
from skillmemd.errors import UnknownSkill
from skillmemd.handlers.operations import Handlers, operation
from skillmemd.model import Event, EventKind, skill_key, utc
from skillmemd.paths import Paths
from skillmemd.store.ledger import Ledger
from skillmemd.store.query import Filter
from skillmemd.store.runs import Run, read_history

#: A follower with nothing to hear is answered after this long, so that none waits for ever.
_FOLLOW_S = 20.0


class Since(Struct, frozen=True):
    since: str | None = None


class Matching(Since, frozen=True):
    until: str | None = None
    skill: str | None = None
    agent: str | None = None
    kind: EventKind | None = None
    session: str | None = None
    dir: str | None = None


class Events(Matching, frozen=True):
    limit: Annotated[int, Meta(ge=0)] | None = None


class Follow(Matching, frozen=True):
    #: The `position` of the last answer. Without it, the answer comes at once and is empty.
    after: Annotated[int, Meta(ge=0)] | None = None


class Followed(Struct):
    position: int
    events: list[Event] = []
    #: How many came too fast to be kept for this follower. They are in the log.
    missed: int = 0


class Consolidate(Struct, frozen=True):
    dry_run: bool = False


class StatsRow(Struct):
    skill_ref: str
    uses: int
    first_use: datetime | None
    last_use: datetime | None
    agents: dict[str, int]
    suggested: int
    taken: int


@dataclass
class HistoryHandlers(Handlers):
    _paths: Paths
    _now: Clock
    _ledger: Ledger
    _catalog: Cataloguing
    _projects: Projects
    _observing: Observing
    _consolidation: Consolidation

    @operation("events")
    async def events(self, request: Events) -> list[Raw]:
        wanted = await self._filter(request)
        await self._observing.drain()
        return list(map(Raw, await self._ledger.events_as_json(wanted, request.limit)))

    @operation("events_follow")
    async def events_follow(self, request: Follow) -> Followed:
        wanted, feed = await self._filter(request), self._ledger.feed
        if request.after is None or request.after > feed.position:
            return Followed(feed.position)
        fresh = await feed.after(request.after, _FOLLOW_S)
        missed = feed.position - request.after - len(fresh)
        return Followed(feed.position, list(filter(wanted.admits, fresh)), missed)

    @operation("stats")
    async def stats(self, request: Since) -> list[StatsRow]:
        since = self._moment(request.since)
        await self._observing.drain()
        rows = [self._stats_row(key, since) for key in self._ledger.totals.usage]
        rows = [row for row in rows if row.uses or row.suggested]
        return sorted(rows, key=lambda row: (-row.uses, row.skill_ref))

    @operation("consolidate")
    async def consolidate(self, request: Consolidate) -> Run:
        return await self._consolidation.run(dry_run=request.dry_run)

    @operation("history")
    async def history(self, request: Since) -> list[Run]:
        since = self._moment(request.since)
        runs = (await run_sync(read_history, self._paths.memory)).runs
        return [run for run in runs if since is None or run.timestamp.timestamp() >= since]

    def _stats_row(self, key: str, since: float | None) -> StatsRow:
        totals = self._ledger.totals
        usage, start = totals.usage[key], -math.inf if since is None else since
        first, last = usage.first_use_since(start), usage.last_use
        return StatsRow(
            skill_ref=self._catalog.ref_of(key),
            uses=usage.uses_since(start),
            first_use=None if first is None else utc(first),
            last_use=None if first is None or last is None else utc(last),
            agents=dict(usage.agents) if since is None else totals.agents_since(key, since),
            suggested=usage.suggestions.count_since(start),
            taken=usage.taken if since is None else usage.taken_since(since),
        )

    async def _filter(self, request: Matching) -> Filter:
        key = None
        if request.skill is not None:
            try:
                key = self._catalog.current.resolve(
                    request.skill, await self._projects.at(request.dir)
                ).key
            except UnknownSkill:
                # A skill that was removed, or belongs to another project, still has its history.
                known = self._ledger.totals.usage
                owned = (key for key in known if key.startswith(f"{request.skill}@"))
                if (key := next(owned, skill_key(request.skill, ""))) not in known:
                    raise
        since, until = self._moment(request.since), self._moment(request.until)
        return Filter(since, until, key, request.agent, request.kind, request.session)

    def _moment(self, text: str | None) -> float | None:
        return None if text is None else parse_moment(text, now=self._now())
