"""Finding events in the archive and the log. Everything here blocks."""

import heapq
from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import Struct

from skillmemd.core.renames import Rename, renamed
from skillmemd.model import Event, utc
from skillmemd.store.archive import Archive, Month, month_of
from skillmemd.store.lines import EVENTS, encode

_LAST_SECOND = 2.0**33


class Filter(Struct, frozen=True):
    since: float | None = None
    until: float | None = None
    key: str | None = None
    agent: str | None = None
    kind: str | None = None
    session: str | None = None

    def admits(self, event: Event) -> bool:
        return (
            (self.agent is None or event.agent == self.agent)
            and (self.kind is None or event.kind == self.kind)
            and (self.session is None or event.fields.get("session") == self.session)
            and (self.key is None or event.key == self.key)
            and (self.since is None or event.timestamp.timestamp() >= self.since)
            and (self.until is None or event.timestamp.timestamp() <= self.until)
        )

    def reaches(self, month: Month) -> bool:
        return (self.since is None or month >= _month_at(self.since)) and (
            self.until is None or month <= _month_at(self.until)
        )


def batches(archive: Archive, since: float = 0) -> Iterator[list[Event]]:
    """Every event, month by month and then as logged, but for the months before `since`."""
    with archive.snapshot() as parts:
        for month, blocks in parts:
            if month is None or month >= _month_at(since):
                yield from (EVENTS.parse_block(block)[0] for block in blocks)


def select(
    archive: Archive, wanted: Filter, limit: int | None, renames: Sequence[Rename] = ()
) -> list[bytes]:
    """The newest `limit` matching events, oldest first. As JSON they take far less memory."""
    if limit == 0:
        return []
    found: list[tuple[datetime, int, bytes]] = []
    with archive.snapshot() as parts:
        for month, blocks in reversed(parts):
            if month and len(found) == limit and month < month_of(found[0][0]):
                break
            if month and not wanted.reaches(month):
                continue
            place = 0
            for block in blocks:
                for event in filter(wanted.admits, renamed(EVENTS.parse_block(block)[0], renames)):
                    place += 1
                    if len(found) != limit:
                        heapq.heappush(found, (event.timestamp, place, encode(event)))
                    elif event.timestamp >= found[0][0]:
                        heapq.heappushpop(found, (event.timestamp, place, encode(event)))
    found.sort()
    return [line for _, _, line in found]


def unrecorded(archive: Archive, events: Sequence[Event], since: float) -> list[Event]:
    """Those whose id and kind are stored nowhere, each once. skillpm's ids alone repeat."""
    fresh: dict[tuple[str, str], Event] = {}
    for event in events:
        fresh.setdefault((event.id, event.kind), event)
    ids = {event.id for event in events}
    for stored in batches(archive, since):
        for event in stored:
            if event.id in ids:
                fresh.pop((event.id, event.kind), None)
        if not fresh:
            break
    return list(fresh.values())


def _month_at(seconds: float) -> Month:
    return month_of(utc(min(max(seconds, 0), _LAST_SECOND)))
