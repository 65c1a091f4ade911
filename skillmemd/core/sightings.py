"""A sighting is one source's report of a use. This is the rule by which several make one use.

A sighting counts unless another of the same skill, at most a minute away, covers it:

- one of a better rank, when their sessions are the same or either is unknown; or
- an earlier one of the same rank and tag.

The rule asks only which sightings exist, so the order of their arrival cannot matter.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple
from zlib import crc32

from msgspec import Struct, field

from skillmemd.model import Event

if TYPE_CHECKING:
    Floats = array[float]
    Integers = array[int]
else:
    Floats = Integers = array

SAME_USE_WITHIN = 60.0

#: Starts the session ids that we make up. An agent's own id for the same session will differ.
LOCAL_PREFIX = "local-"

_EMIT, _OTHER_SOURCE = 3, 4
_SOURCES = {"hook": 0, "transcript": 1, "mcp": 2, "emit": _EMIT, "watcher": 5, "atime": 5}
# Each source has three ranks, by what it knows of the session.
_AGENTS_SESSION, _LOCAL_SESSION, _NO_SESSION = range(3)


class Account(NamedTuple):
    """What a source says of a use. The lower the rank, the more it is believed."""

    rank: int
    agent: str
    project: str
    project_type: str


def is_use(event: Event) -> bool:
    """Whether the event reports a use. skillpm's `mtime` events record its own copying."""
    return (
        event.kind in ("invoke", "access")
        and event.fields.get("method") != "mtime"
        and event.fields.get("counted") != "false"
    )


def account_of(event: Event) -> Account:
    session = event.fields.get("session", "")
    known = _LOCAL_SESSION if session.startswith(LOCAL_PREFIX) else _AGENTS_SESSION
    rank = 3 * _source_of(event) + (known if session else _NO_SESSION)
    return Account(rank, event.agent, event.context.project_key, event.context.project_type)


def has_session(rank: int) -> bool:
    return rank % 3 != _NO_SESSION


def knows_session(rank: int) -> bool:
    """Whether it names its session as every other source would."""
    return rank % 3 == _AGENTS_SESSION


def tag_of(event: Event) -> int:
    """What is equal in two reports of one use by one source."""
    if session := event.fields.get("session"):
        return crc32(session.encode())
    return crc32((event.id + event.kind).encode()) if each_report_counts(event) else 0


def each_report_counts(event: Event) -> bool:
    """A hook can fire twice and a file be read in parts, but each `emit` is meant."""
    return _source_of(event) in (_EMIT, _OTHER_SOURCE)


def _source_of(event: Event) -> int:
    return _SOURCES.get(event.fields.get("method", ""), _OTHER_SOURCE)


class Timeline(Struct):
    """Tagged moments in order, packed so that a million of them take 12 MB."""

    times: Floats = field(default_factory=lambda: array("d"))
    tags: Integers = field(default_factory=lambda: array("I"))

    def insert(self, at: float, tag: int) -> int:
        index = bisect_right(self.times, at)
        self.times.insert(index, at)
        self.tags.insert(index, tag)
        return index

    def remove(self, index: int) -> None:
        del self.times[index], self.tags[index]

    def find(self, start: float, end: float, tag: int | None) -> Iterator[int]:
        """The places of the moments from `start` to `end` that have this tag; None means any."""
        index, stop = bisect_left(self.times, start), bisect_right(self.times, end)
        while index < stop:
            if tag is not None:
                try:
                    index = self.tags.index(tag, index, stop)
                except ValueError:
                    return
            yield index
            index += 1

    def count_since(self, start: float) -> int:
        return len(self.times) - bisect_left(self.times, start)


class Lane(Struct):
    """One skill's sightings of one rank."""

    #: Kept for good: a transcript may tell of a use months after its hook did.
    seen: Timeline = field(default_factory=Timeline)
    counted: Timeline = field(default_factory=Timeline)
    #: For each counted one, its place in the table of accounts.
    accounts: Integers = field(default_factory=lambda: array("I"))


def add_sighting(
    lanes: dict[int, Lane], at: float, tag: int, code: int, accounts: list[Account]
) -> tuple[bool, list[int]]:
    """Enter a sighting. Returns whether it counts, and the accounts that no longer do."""
    rank = accounts[code].rank
    own = lanes.get(rank) or lanes.setdefault(rank, Lane())
    start, end = at - SAME_USE_WITHIN, at + SAME_USE_WITHIN
    repeats = list(own.seen.find(start, at, tag))
    counts = not repeats
    covered: list[tuple[Lane, int]] = []
    for index in own.counted.find(at, end, tag):
        if own.counted.times[index] > at:
            covered.append((own, index))
        elif accounts[code] < accounts[own.accounts[index]]:
            # Two reports of the same instant: the choice must not depend on which came first.
            covered.append((own, index))
            counts = True
    for other_rank, lane in lanes.items():
        session = tag if knows_session(rank) and knows_session(other_rank) else None
        if other_rank > rank:
            covered.extend((lane, index) for index in lane.counted.find(start, end, session))
        elif other_rank < rank and next(lane.seen.find(start, end, session), None) is not None:
            counts = False

    displaced = []
    for lane, index in reversed(covered):
        lane.counted.remove(index)
        displaced.append(lane.accounts.pop(index))
    if len(repeats) > 1:
        # Its neighbours cover all that it covered, so a burst of repeats takes no memory.
        own.seen.remove(repeats[-1])
    own.seen.insert(at, tag)
    if counts:
        own.accounts.insert(own.counted.insert(at, tag), code)
    return counts, displaced
