"""Totals for a long history at once: the rule of `sightings`, applied to whole columns.

Adding a million events one by one takes several times as long as parsing them. This module
loads numpy, so it is imported only for a history that long.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable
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
    each_report_counts,
    is_use,
    knows_session,
)
from skillmemd.core.uses import TALLY_METHOD, Totals, Usage
from skillmemd.model import Event, utc

Column = NDArray[Any]

# In place of an account's code, for an event that is no sighting.
_IGNORED, _ADDED_SINGLY, _SUGGESTION, _SUGGESTION_IN_SESSION = range(-4, 0)
SLICE = 50_000
_SHAPES_KEPT = 10_000
_EPOCH = utc(0)


class _Columns:
    """A skill's sightings and suggestions, in the order of the log."""

    def __init__(self) -> None:
        self.times, self.tags, self.codes = array("d"), array("I"), array("i")
        self.typed_at = 0.0


def recount(batches: Iterable[list[Event]]) -> Totals:
    """The same totals as `Totals.add` gives for each of the events."""
    totals = Totals()
    skills = _collect(batches, totals)
    ranks = np.array([account.rank for account in totals.accounts], np.int8)
    best_first = sorted(range(len(totals.accounts)), key=totals.accounts.__getitem__)
    precedence = np.argsort(best_first).astype(np.uint32)
    for key in list(skills):
        _settle(totals.usage_of(key), skills.pop(key), totals, ranks, precedence)
    return totals


def _collect(batches: Iterable[list[Event]], totals: Totals) -> dict[str, _Columns]:
    """Sort sightings by skill, and add other events. The loop is hot, so it calls little."""
    skills = defaultdict[str, _Columns](_Columns)
    by_ref: dict[str, _Columns] = {}
    shapes: dict[tuple[object, ...], tuple[int, bool]] = {}
    for events in batches:
        if len(shapes) > _SHAPES_KEPT:
            shapes.clear()
        for event in events:
            fields = event.fields
            session = fields.get("session")
            # Everything that `_classify` looks at: few events differ in it.
            shape = (
                event.kind,
                event.agent,
                event.context,
                fields.get("method"),
                "counted" in fields and fields["counted"],
                session and session.startswith(LOCAL_PREFIX),
            )
            code, by_id = shapes.get(shape) or shapes.setdefault(shape, _classify(event, totals))
            if code <= _ADDED_SINGLY:
                if code == _ADDED_SINGLY:
                    totals.add(event)
                continue
            if "owner" in fields:
                columns = skills[event.key]
            else:
                ref = event.skill_ref
                columns = by_ref.get(ref) or by_ref.setdefault(ref, skills[event.key])
            columns.times.append((event.timestamp - _EPOCH).total_seconds())
            tagged = session or (by_id and event.id + event.kind)
            columns.tags.append(crc32(tagged.encode()) if tagged else 0)
            columns.codes.append(code)
            if code >= 0 and fields.get("trigger") == "slash":
                columns.typed_at = max(columns.typed_at, event.timestamp.timestamp())
    return skills


def _classify(event: Event, totals: Totals) -> tuple[int, bool]:
    """Its account's code, and whether its id makes its tag when it has no session."""
    if is_use(event) and event.fields.get("method") != TALLY_METHOD:
        return totals.code_of(account_of(event)), each_report_counts(event)
    if event.kind == "suggest":
        in_session = knows_session(account_of(event).rank)
        return _SUGGESTION_IN_SESSION if in_session else _SUGGESTION, False
    return _IGNORED if event.kind == "access" and not is_use(event) else _ADDED_SINGLY, False


def _settle(
    usage: Usage, columns: _Columns, totals: Totals, ranks: Column, precedence: Column
) -> None:
    usage.typed_at = columns.typed_at
    times, tags, codes = map(np.asarray, (columns.times, columns.tags, columns.codes))
    if (offered := np.flatnonzero(codes < 0)).size:
        tags[codes == _SUGGESTION] = 0
        offered = offered[np.argsort(times[offered])]
        usage.suggestions = _timeline(times[offered], tags[offered])
        times, tags, codes = (np.delete(column, offered) for column in (times, tags, codes))
    order = np.lexsort((precedence[codes], times))
    for column in (times, tags, codes):
        column[:] = column[order]
    del order
    rank = ranks[codes]
    counts = _counted(times, tags, rank)
    for value in np.unique(rank).tolist():
        seen = rank == value
        counted = seen & counts
        usage.lanes[value] = Lane(
            _timeline(times[seen], tags[seen]),
            _timeline(times[counted], tags[counted]),
            _packed("I", codes[counted]),
        )
    winners, uses = np.unique(codes[counts], return_counts=True)
    for code, count in zip(winners.tolist(), uses.tolist(), strict=True):
        usage.credit(totals.accounts[code], count)


def _timeline(times: Column, tags: Column) -> Timeline:
    return Timeline(_packed("d", times), _packed("I", tags))


def _packed(typecode: str, column: Column) -> "array[Any]":
    packed = array(typecode)
    packed.frombytes(column.view(np.uint8).data)
    return packed


def _counted(times: Column, tags: Column, rank: Column) -> Column:
    """Goes a slice at a time, with a minute on each side, to bound the memory that it takes."""
    counts = np.empty(len(times), bool)
    for first in range(0, len(times), SLICE):
        end = min(first + SLICE, len(times))
        start = np.searchsorted(times, times[first] - SAME_USE_WITHIN, "left")
        around = slice(start, np.searchsorted(times, times[end - 1] + SAME_USE_WITHIN, "right"))
        covered = _covered(times[around], tags[around], rank[around])
        counts[first:end] = ~covered[first - start : end - start]
    return counts


def _covered(times: Column, tags: Column, rank: Column) -> Column:
    """Which of a skill's sightings, given in order of time, are covered by another."""
    covered = np.zeros(len(times), bool)
    # Only those with a neighbour can be, and in a sparse history that is few.
    close = np.diff(times) <= SAME_USE_WITHIN
    crowded = np.flatnonzero(np.r_[close, False] | np.r_[False, close])
    times, tags, rank = times[crowded], tags[crowded], rank[crowded]
    # A tag times this, plus the place in time, is one number that sorts by both.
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
