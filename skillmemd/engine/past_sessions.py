"""How much each agent has been run lately, and what it recorded of its first requests."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from anyio.to_thread import run_sync
from msgspec import Struct
from msgspec.structs import replace

from skillmemd.agents.base import Agent
from skillmemd.agents.extras import FirstRequest
from skillmemd.core.sightings import has_session
from skillmemd.durations import DAY, MINUTE
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.journal import Journal
from skillmemd.engine.part import Clock, Part
from skillmemd.model import utc
from skillmemd.observe.sessions import Session
from skillmemd.store.ledger import Ledger

RECENT_DAYS = 30
#: Of the newest sessions, and of the last ones before `setup`.
_RECORDS_READ = 6
_GOOD_FOR = 5 * MINUTE


class Past(Struct, frozen=True):
    #: In the last `RECENT_DAYS`.
    sessions: int = 0
    #: Whether it has left any record at all, however old.
    ever_run: bool = False
    #: Newest first.
    requests: tuple[FirstRequest, ...] = ()


@dataclass
class PastSessions(Part):
    _now: Clock
    _config: Configuring
    _choices: StoredChoices
    _ledger: Ledger
    _journal: Journal

    def __post_init__(self) -> None:
        self._known: dict[str, Past] = {}
        self._looked_at = 0.0

    async def placed(self) -> None:
        self._known = {}

    async def session_ended(self, session: Session) -> None:
        self._known = {}

    async def look(self, *, fresh: bool) -> dict[str, Past]:
        """By agent. Unless `fresh`, a session that no hook told us of may be missing a while."""
        agents, now = self._config.agents, self._now()
        recent = abs(now - self._looked_at) < _GOOD_FOR
        if not fresh and recent and self._known.keys() == agents.keys():
            return self._known
        since, found = now - RECENT_DAYS * DAY, dict.fromkeys(agents, Past())
        if self._config.current.observe.transcripts:
            setup_at = self._choices.current.setup_at or now
            found = await run_sync(
                lambda: {name: _read(agent, since, setup_at) for name, agent in agents.items()}
            )
        unrecorded = [name for name, past in found.items() if not past.sessions]
        with_uses = self._sessions_with_uses(since) if unrecorded else Counter[str]()
        heard = Counter(e.agent for e in self._journal.latest() if e.last_active >= utc(since))
        for name in unrecorded:
            sessions = max(with_uses[name], heard[name])
            ever_run = found[name].ever_run or name in self._choices.current.heard or sessions > 0
            found[name] = replace(found[name], sessions=sessions, ever_run=ever_run)
        self._known, self._looked_at = found, now
        return found

    def _sessions_with_uses(self, since: float) -> Counter[str]:
        """Uses that name no session count as one for each agent."""
        totals, seen = self._ledger.totals, set[tuple[int, int]]()
        for usage in totals.usage.values():
            for rank, lane in usage.lanes.items():
                if count := lane.counted.count_since(since):
                    tags = lane.counted.tags[-count:] if has_session(rank) else [0] * count
                    seen.update(zip(lane.accounts[-count:], tags, strict=True))
        sessions = defaultdict(set)
        for code, tag in seen:
            sessions[totals.accounts[code].agent].add(tag)
        return Counter({name: len(tags) for name, tags in sessions.items()})


def _read(agent: Agent, since: float, setup_at: float) -> Past:
    if (records := agent.extras.sessions()) is None:
        transcripts = agent.transcripts()
        return Past(sum(one.sessions_since(since) for one in transcripts), bool(transcripts))
    newest = sorted(records, reverse=True)
    before_us = [record for record in newest if record[0] < setup_at]
    chosen = dict.fromkeys((*newest[:_RECORDS_READ], *before_us[:_RECORDS_READ]))
    requests = filter(None, (agent.extras.first_request(path) for _, path in chosen))
    return Past(
        sum(at >= since for at, _ in records),
        bool(records),
        tuple(sorted(requests, key=lambda request: -request.at)),
    )
