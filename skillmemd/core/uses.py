"""Running totals of each skill's uses, the same in whatever order the events are added."""

import math
from bisect import bisect_left
from collections import Counter
from itertools import chain
from zlib import crc32

from msgspec import Struct, field

from skillmemd.core.sightings import (
    Account,
    Lane,
    Timeline,
    account_of,
    add_sighting,
    has_session,
    is_use,
    knows_session,
    tag_of,
)
from skillmemd.durations import HOUR
from skillmemd.model import Event

#: A suggestion was taken if its session used the skill this soon after.
TAKEN_WITHIN = HOUR
#: More tell the feedback rules nothing, and a set of a million would take 60 MB.
MANY_SESSIONS = 1000
#: The method of an event that stands for `count` earlier uses, as an agent's own counter tells.
TALLY_METHOD = "usage_count"


class Tally(Struct, frozen=True, array_like=True):
    at: float
    uses: int
    agent: str


class Usage(Struct):
    """All that is known of one skill's use. Only `Totals` changes it."""

    uses: int = 0
    agents: dict[str, int] = {}
    #: By `EventContext.project_key`.
    projects: dict[str, int] = {}
    project_types: dict[str, int] = {}
    completes: int = 0
    errors: int = 0
    lanes: dict[int, Lane] = {}
    tallies: list[Tally] = []
    suggestions: Timeline = field(default_factory=Timeline)
    #: These two take a pass over the skill's history, so they are remembered until it changes.
    known_session_count: int | None = None
    known_taken: int | None = None
    #: When the user last typed it as a command.
    typed_at: float = 0.0

    @property
    def first_use(self) -> float | None:
        return self.first_use_since(-math.inf)

    @property
    def last_use(self) -> float | None:
        # Plain loops are three times as quick here, and each ranking asks this of every used skill.
        last = None
        for lane in self.lanes.values():
            if lane.accounts and (last is None or lane.counted.times[-1] > last):
                last = lane.counted.times[-1]
        for tally in self.tallies:
            if last is None or tally.at > last:
                last = tally.at
        return last

    @property
    def session_count(self) -> int:
        """Counted as far as `MANY_SESSIONS`."""
        if self.known_session_count is None:
            sessions: set[int] = set()
            lanes = (lane for rank, lane in self.lanes.items() if has_session(rank))
            for tag in chain.from_iterable(lane.counted.tags for lane in lanes):
                sessions.add(tag)
                if len(sessions) == MANY_SESSIONS:
                    break
            self.known_session_count = len(sessions)
        return self.known_session_count

    @property
    def suggested(self) -> int:
        return len(self.suggestions.times)

    @property
    def taken(self) -> int:
        if self.known_taken is None:
            self.known_taken = self.taken_since(-math.inf)
        return self.known_taken

    def seen_in(self, session: str) -> bool:
        tag = crc32(session.encode(errors="replace"))
        return any(tag in lane.seen.tags for lane in self.lanes.values())

    def uses_since(self, start: float) -> int:
        uses = 0
        for lane in self.lanes.values():
            uses += lane.counted.count_since(start)
        for tally in self.tallies:
            if tally.at >= start:
                uses += tally.uses
        return uses

    def dated_uses_since(self, start: float) -> int:
        """Without the tallies, each of which puts the uses of months on one day."""
        return sum(lane.counted.count_since(start) for lane in self.lanes.values())

    def first_use_since(self, start: float) -> float | None:
        firsts = [tally.at for tally in self.tallies if tally.at >= start]
        for lane in self.lanes.values():
            if later := lane.counted.count_since(start):
                firsts.append(lane.counted.times[-later])
        return min(firsts, default=None)

    def taken_since(self, start: float) -> int:
        """How many suggestions were followed by a use. One use answers for one suggestion."""
        first = bisect_left(self.suggestions.times, start)
        answers = set()
        for at, tag in zip(
            self.suggestions.times[first:], self.suggestions.tags[first:], strict=True
        ):
            following = []
            for rank, lane in self.lanes.items():
                session = tag if tag and knows_session(rank) else None
                index = next(lane.counted.find(at, at + TAKEN_WITHIN, session), None)
                if index is not None:
                    following.append((lane.counted.times[index], rank, index))
            if following:
                answers.add(min(following))
        return len(answers)

    def credit(self, account: Account, uses: int) -> None:
        self.uses += uses
        _shift(self.agents, account.agent, uses)
        if account.project:
            _shift(self.projects, account.project, uses)
        if account.project_type:
            _shift(self.project_types, account.project_type, uses)


class Totals:
    def __init__(
        self, usage: dict[str, Usage] | None = None, accounts: list[Account] | None = None
    ) -> None:
        #: By `Skill.key`. A skill that was only suggested has an entry with no uses.
        self.usage = usage or {}
        self.accounts = accounts or []
        self._codes = {account: code for code, account in enumerate(self.accounts)}

    def add(self, event: Event) -> None:
        if is_use(event):
            self._add_use(self.usage_of(event.key), event)
        elif event.kind == "suggest":
            usage = self.usage_of(event.key)
            tag = tag_of(event) if knows_session(account_of(event).rank) else 0
            usage.suggestions.insert(event.timestamp.timestamp(), tag)
            usage.known_taken = None
        elif event.kind == "complete":
            self.usage_of(event.key).completes += 1
        elif event.kind == "error":
            self.usage_of(event.key).errors += 1

    def agents_since(self, key: str, start: float) -> dict[str, int]:
        usage = self.usage[key]
        agents = Counter[str]()
        for lane in usage.lanes.values():
            recent = lane.accounts[bisect_left(lane.counted.times, start) :]
            for code, uses in Counter(recent).items():
                agents[self.accounts[code].agent] += uses
        for tally in usage.tallies:
            if tally.at >= start:
                agents[tally.agent] += tally.uses
        return dict(agents)

    def usage_of(self, key: str) -> Usage:
        """The skill's entry, made if it has none."""
        return self.usage.get(key) or self.usage.setdefault(key, Usage())

    def code_of(self, account: Account) -> int:
        """The account's place in `accounts`, made if it has none."""
        if account not in self._codes:
            self._codes[account] = len(self.accounts)
            self.accounts.append(account)
        return self._codes[account]

    def _add_use(self, usage: Usage, event: Event) -> None:
        at, account = event.timestamp.timestamp(), account_of(event)
        if event.fields.get("method") == TALLY_METHOD:
            count = event.fields.get("count", "")
            if uses := int(count) if count.isdecimal() and len(count) < 10 else 1:
                usage.tallies.append(Tally(at, uses, event.agent))
                usage.credit(account, uses)
            return
        if event.fields.get("trigger") == "slash":
            usage.typed_at = max(usage.typed_at, at)
        code = self.code_of(account)
        counts, displaced = add_sighting(usage.lanes, at, tag_of(event), code, self.accounts)
        for loser in displaced:
            usage.credit(self.accounts[loser], -1)
        if counts:
            usage.credit(account, 1)
        usage.known_session_count = usage.known_taken = None


def _shift(counts: dict[str, int], name: str, change: int) -> None:
    if total := counts.get(name, 0) + change:
        counts[name] = total
    else:
        del counts[name]
