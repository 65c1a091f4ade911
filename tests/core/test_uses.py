import itertools
import random
from collections import Counter

import pytest

from skillmemd.core.recount import recount
from skillmemd.core.sightings import account_of, is_use, tag_of
from skillmemd.durations import DAY
from tests.store.histories import START, event, history, summary, totals_of


def usage_of(*events):
    return totals_of(events).usage["review"]


def test_three_sources_count_once_in_any_order_and_the_hook_is_believed():
    sources = [
        event(START + 2, agent="claude", project="/shop", method="hook", session="s"),
        event(START + 1, agent="codex", project="/blog", method="transcript", session="s"),
        event(START, kind="access", agent="unknown", method="watcher"),
    ]
    for order in itertools.permutations(sources):
        usage = usage_of(*order)
        assert (usage.uses, usage.agents, usage.projects) == (1, {"claude": 1}, {"/shop": 1})
    for order in itertools.permutations(sources[1:]):
        assert usage_of(*order).agents == {"codex": 1}


def test_a_transcript_row_read_a_year_late_is_still_the_same_use():
    hooks = [event(START + day * DAY, method="hook", session=f"s{day}") for day in range(365)]
    assert usage_of(*hooks, event(START + 1, method="transcript", session="s0")).uses == 365


@pytest.mark.parametrize(
    ("first", "second", "gap", "uses"),
    [
        (("hook", "a"), ("transcript", "a"), 60, 1),
        (("hook", "a"), ("transcript", "a"), 60.5, 2),
        (("hook", "a"), ("transcript", "b"), 1, 2),
        (("hook", "a"), ("hook", "a"), 5, 1),
        (("hook", "a"), ("hook", "b"), 0, 2),
        (("hook", ""), ("hook", ""), 5, 1),
        (("hook", "a"), ("emit", ""), 5, 1),
        (("transcript", "a"), ("watcher", "local-1"), 5, 1),
        (("watcher", "local-1"), ("watcher", "local-2"), 5, 2),
        (("emit", ""), ("emit", ""), 0, 2),
        (("watcher", ""), ("watcher", ""), 5, 1),
        (("watcher", ""), ("atime", ""), 5, 1),
    ],
)
def test_what_makes_two_sightings_one_use(first, second, gap, uses):
    one = event(START, method=first[0], session=first[1])
    other = event(START + gap, method=second[0], session=second[1])
    assert usage_of(one, other).uses == usage_of(other, one).uses == uses


def test_one_read_does_not_join_the_uses_of_two_sessions():
    hooks = [event(START + 1, method="hook", session=name) for name in "ab"]
    usage = usage_of(event(kind="access", method="watcher"), *hooks)
    assert (usage.uses, usage.session_count) == (2, 2)


def test_events_that_are_no_uses():
    usage = usage_of(
        event(kind="access", method="mtime"),
        event(kind="access", method="watcher", counted="false"),
        *(event(kind=kind) for kind in ("suggest", "complete", "error", "error", "feedback")),
    )
    assert (usage.uses, usage.first_use, usage.last_use) == (0, None, None)
    assert (usage.suggested, usage.completes, usage.errors) == (1, 1, 2)


@pytest.mark.parametrize(("count", "uses"), [("7", 8), ("0", 1), ("many", 2), ("9" * 5000, 2)])
def test_an_agents_own_counter_stands_for_many_uses(count, uses):
    usage = usage_of(event(method="usage_count", count=count), event(START + 9, method="hook"))
    assert (usage.uses, usage.uses_since(START), usage.uses_since(START + 1)) == (uses, uses, 1)


def test_a_suggestion_is_taken_by_a_later_use_in_its_session():
    usage = usage_of(
        event(START, kind="suggest", session="takes"),
        event(START + 5, kind="suggest", session="takes"),
        event(START + 9, method="hook", session="takes"),
        event(START, kind="suggest", session="ignores"),
        event(START + 500, method="hook", session="had it"),
        event(START + 600, kind="suggest", session="had it"),
    )
    assert (usage.suggested, usage.taken, usage.taken_since(START + 10)) == (4, 1, 0)


def test_a_burst_of_repeats_takes_no_memory():
    usage = usage_of(*(event(START + n / 100, method="hook", session="s") for n in range(5000)))
    assert usage.uses == 1
    assert sum(len(lane.seen.times) for lane in usage.lanes.values()) == 2


def crowd(chance):
    methods = ["hook", "transcript", "mcp", "emit", "watcher", "session_parse", "mtime"]
    events = [
        event(
            START + 20 * chance.randrange(chance.choice([4, 20, 60])),
            chance.choice(["review", "team/review", "deploy"]),
            chance.choice(["invoke"] * 5 + ["access", "suggest", "error"]),
            chance.choice(["claude", "codex"]),
            chance.choice(["", "/shop", "/blog"]),
            method=chance.choice(methods[: chance.choice([1, 2, 7, 7])]),
            session=chance.choice(["", "", "a", "a", "b", "local-1"]),
            **chance.choice([{}] * 8 + [{"owner": "/shop"}, {"counted": "false"}]),
        )
        for _ in range(chance.randrange(1, 60))
    ]
    return events + events[:2]


def counted_by_the_letter(events):
    """The rule as docs/formats.md states it, comparing every pair."""
    seen = {
        (one.key, one.timestamp.timestamp(), account_of(one), tag_of(one), one.fields["session"])
        for one in events
        if is_use(one)
    }

    def covers(rival, key, at, account, tag, session):
        if rival[0] != key or abs(rival[1] - at) > 60:
            return False
        if rival[2].rank == account.rank:
            return rival[3] == tag and rival[1:3] < (at, account)
        return rival[2].rank < account.rank and {session, rival[4]} != {"a", "b"}

    return Counter(
        (one[0], one[2].agent) for one in seen if not any(covers(rival, *one) for rival in seen)
    )


def test_any_order_and_the_bulk_count_agree_with_the_rule(monkeypatch):
    monkeypatch.setattr("skillmemd.core.recount.SLICE", 7)
    for seed in range(300):
        chance = random.Random(seed)
        events = crowd(chance)
        totals = totals_of(events)
        assert counted_by_the_letter(events) == {
            (key, agent): uses
            for key, usage in totals.usage.items()
            for agent, uses in usage.agents.items()
        }
        chance.shuffle(events)
        assert summary(totals_of(events)) == summary(totals), seed
        assert summary(recount([events])) == summary(totals), seed
        resumed = recount([events[::2]])
        for one in events[1::2]:
            resumed.add(one)
        assert summary(resumed) == summary(totals), seed


def test_the_bulk_count_agrees_on_a_long_history():
    events = list(history(8000, end=START + DAY, days=2))
    assert summary(recount([events[:99], events[99:]])) == summary(totals_of(events))
