"""Totals for a long history at once: the rule of `sightings`, applied to whole columns.

Adding a million events one by one takes several times as long as parsing them. This module
loads numpy, so it is imported only for a history that long.
"""

from array import array
from collections.abc import Iterable
from datetime import datetime
from operator import attrgetter
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from skillmemd.core.sightings import (
    LOCAL_PREFIX,
    SAME_USE_WITHIN,
    Lane,
    Timeline,
    account_of,
    is_use,
    knows_session,
    tag_of,
)
from skillmemd.core.uses import TALLY_METHOD, Totals, Usage
from skillmemd.model import Event

Column = NDArray[Any]

# In place of an account's code, for an event that is no sighting.
_IGNORED, _ADDED_SINGLY = -1, -2


class _Columns:
    """A skill's sightings in the order of the log."""

    def __init__(self) -> None:
        self.times, self.tags, self.codes = array("d"), array("I"), array("I")


def recount(batches: Iterable[list[Event]]) -> Totals:
    """The same totals as `Totals.add` gives for each of the events."""
    totals = Totals()
    skills: dict[str, _Columns] = {}
    by_ref: dict[str, _Columns] = {}
    codes: dict[tuple[object, ...], int] = {}
    for events in batches:
        times = map(datetime.timestamp, map(attrgetter("timestamp"), events))
        for event, at in zip(events, times, strict=True):
            fields = event.fields
            session = fields.get("session")
            # Everything that `_classify` looks at: few events differ in it.
            shape = (
                event.kind,
                event.agent,
                event.context,
                fields.get("method"),
                fields.get("counted"),
                session and session.startswith(LOCAL_PREFIX),
            )
            code = codes.get(shape)
            if code is None:
                code = codes[shape] = _classify(event, totals)
            if code >= 0:
                columns = None if "owner" in fields else by_ref.get(event.skill_ref)
                if columns is None:
                    columns = skills.get(event.key) or skills.setdefault(event.key, _Columns())
                    if "owner" not in fields:
                        by_ref[event.skill_ref] = columns
                columns.times.append(at)
                columns.tags.append(crc32(session.encode()) if session else tag_of(event))
                columns.codes.append(code)
            elif code == _ADDED_SINGLY:
                totals.add(event)

    by_ref.clear()
    ranks = np.array([account.rank for account in totals.accounts], np.int8)
    best_first = sorted(range(len(totals.accounts)), key=totals.accounts.__getitem__)
    precedence = np.argsort(best_first).astype(np.uint32)
    for key in list(skills):
        _settle(totals.usage_of(key), skills.pop(key), totals, ranks, precedence)
    return totals


def _classify(event: Event, totals: Totals) -> int:
    if is_use(event) and event.fields.get("method") != TALLY_METHOD:
        return totals.code_of(account_of(event))
    return _IGNORED if event.kind == "access" and not is_use(event) else _ADDED_SINGLY


def _settle(
    usage: Usage, columns: _Columns, totals: Totals, ranks: Column, precedence: Column
) -> None:
    times, tags, codes = map(np.asarray, (columns.times, columns.tags, columns.codes))
    order = np.lexsort((precedence[codes], times))
    for column in (times, tags, codes):
        column[:] = column[order]
    del order
    rank = ranks[codes]
    counts = ~_covered(times, tags, rank)
    for value in np.unique(rank).tolist():
        seen = rank == value
        counted = seen & counts
        usage.lanes[value] = Lane(
            Timeline(array("d", times[seen].tobytes()), array("I", tags[seen].tobytes())),
            Timeline(array("d", times[counted].tobytes()), array("I", tags[counted].tobytes())),
            array("I", codes[counted].tobytes()),
        )
    winners, uses = np.unique(codes[counts], return_counts=True)
    for code, count in zip(winners.tolist(), uses.tolist(), strict=True):
        usage.credit(totals.accounts[code], count)


def _covered(times: Column, tags: Column, rank: Column) -> Column:
    """Which of a skill's sightings, given in order of time, are covered by another."""
    covered = np.zeros(len(times), bool)
    # Only those with a neighbour can be, and in a sparse history that is few.
    close = np.diff(times) <= SAME_USE_WITHIN
    crowded = np.flatnonzero(np.r_[close, False] | np.r_[False, close])
    times, tags, rank = times[crowded], tags[crowded], rank[crowded]
    # The tag's number times this, plus the place in time, sorts by tag and then by time.
    stride = np.int64(len(times))
    values = np.unique(rank).tolist()
    sessionless = ~np.isin(rank, [value for value in values if knows_session(value)])
    for value in values:
        own = np.flatnonzero(rank == value)
        own = own[np.argsort(tags[own], kind="stable")]
        at, tag = times[own], tags[own]
        hit = np.r_[False, (tag[1:] == tag[:-1]) & (np.diff(at) <= SAME_USE_WITHIN)]
        if (better := rank < value).any():
            start = np.searchsorted(times, at - SAME_USE_WITHIN, "left")
            stop = np.searchsorted(times, at + SAME_USE_WITHIN, "right")
            if knows_session(value):
                rivals = np.flatnonzero(better & ~sessionless)
                places = np.sort(tags[rivals] * stride + rivals)
                hit |= _any_between(places, tag * stride + start, tag * stride + stop)
                better &= sessionless
            hit |= _any_between(np.flatnonzero(better), start, stop)
        covered[crowded[own]] = hit
    return covered


def _any_between(places: Column, start: Column, stop: Column) -> Column:
    found: Column = np.searchsorted(places, start) < np.searchsorted(places, stop)
    return found
