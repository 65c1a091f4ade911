import json
import os
import random
import stat
import threading
import time
import tracemalloc

import anyio
import msgspec
import pytest

from skillmemd.durations import DAY
from skillmemd.errors import BadRequest, NewerFormat
from skillmemd.model import Event
from skillmemd.store import query
from skillmemd.store.lines import MAX_LINE_BYTES, encode
from skillmemd.store.log import Log
from skillmemd.store.query import Filter
from tests.store.histories import (
    START,
    event,
    history,
    ids,
    opened,
    signal,
    summary,
    totals_of,
    write_log,
)

pytestmark = pytest.mark.anyio


async def found(ledger, limit=None, **wanted):
    lines = await ledger.events_as_json(Filter(**wanted), limit)
    return [msgspec.json.decode(line, type=Event) for line in lines]


@pytest.fixture
def log(paths):
    paths.memory.mkdir(parents=True)
    return paths.memory / "events.jsonl"


@pytest.fixture
def read_from(monkeypatch):
    """The offsets at which the event log was read."""
    offsets, read = [], Log.read

    def spy(self, offset=0):
        if self.path.name == "events.jsonl":
            offsets.append(offset)
        return read(self, offset)

    monkeypatch.setattr(Log, "read", spy)
    return offsets


async def test_a_write_is_synced_before_it_is_acknowledged(paths, log, monkeypatch):
    ledger, synced = opened(paths), []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file)))
    await ledger.record([event()])
    assert (synced[0].st_ino, synced[0].st_size) == (log.stat().st_ino, log.stat().st_size)
    assert ledger.totals.usage["review"].uses == 1


async def test_an_event_that_is_shown_is_also_counted(paths, monkeypatch):
    ledger, written, read = opened(paths), threading.Event(), threading.Event()
    append, select = Log.append, query.select

    def slow_append(self, data):
        append(self, data)
        written.set()
        read.wait(60)
        time.sleep(0.05)

    def telling_select(*arguments):
        lines = select(*arguments)
        read.set()
        return lines

    monkeypatch.setattr(Log, "append", slow_append)
    monkeypatch.setattr(query, "select", telling_select)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(ledger.record, [event()])
        await anyio.to_thread.run_sync(written.wait)
        assert len(await found(ledger)) == len(ledger.totals.usage) == 1


async def test_all_that_is_stored_is_private(paths):
    paths.memory.mkdir(0o755, parents=True)
    ledger = opened(paths)
    await ledger.record([event(), event(START + DAY)])
    await ledger.record_signals([signal()])
    await ledger.archive(START + 1)
    for path in [paths.memory, *paths.memory.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path


async def test_writers_at_the_same_time_share_syncs_and_lose_nothing(paths, monkeypatch):
    ledger, events, syncs = opened(paths), [event(START + n) for n in range(100)], []
    monkeypatch.setattr(os, "fsync", syncs.append)
    async with anyio.create_task_group() as group:
        for one in events:
            group.start_soon(ledger.record, [one])
    assert len(syncs) < 10
    assert ids(opened(paths).scan()) == ids(events)


async def test_a_caller_that_gives_up_leaves_log_and_totals_in_step(paths):
    ledger = opened(paths)
    with anyio.CancelScope() as scope:
        scope.cancel()
        await ledger.record([event()])
    assert summary(ledger.totals) == summary(opened(paths).totals) != {}


async def test_a_start_reads_the_checkpoint_and_only_the_tail(paths, log, read_from):
    ledger, events = opened(paths), list(history(800, end=START + DAY, days=9))
    await ledger.record(events[:401])
    await ledger.checkpoint()
    size = log.stat().st_size
    await ledger.record(events[401:])
    assert summary(opened(paths).totals) == summary(totals_of(events))
    assert read_from == [0, size]


async def test_a_use_counts_once_across_a_restart_and_the_archive(paths):
    ledger = opened(paths)
    await ledger.record([event(agent="codex", method="transcript", session="s")])
    await ledger.archive(START + DAY)
    ledger = opened(paths)
    await ledger.record([event(START + 1, agent="claude", method="hook", session="s")])
    assert ledger.totals.usage["review"].agents == {"claude": 1}


async def test_an_unchanged_checkpoint_is_not_written_again(paths, monkeypatch):
    ledger = opened(paths)
    await ledger.record([event()])
    await ledger.checkpoint()
    monkeypatch.setattr("skillmemd.store.ledger.write_checkpoint", lambda *_: pytest.fail())
    await ledger.checkpoint()
    await opened(paths).checkpoint()


async def test_a_damaged_checkpoint_is_rebuilt(paths):
    ledger = opened(paths)
    await ledger.record(list(history(80, end=START, days=3)))
    await ledger.checkpoint()
    checkpoint, chance = paths.memory / "checkpoint.bin", random.Random(1)
    sound = checkpoint.read_bytes()
    for _ in range(30):
        at = chance.randrange(14, len(sound))
        checkpoint.write_bytes(chance.choice([sound[:at], sound[:at] + b"?" + sound[at + 1 :]]))
        assert summary(opened(paths).totals) == summary(ledger.totals)


@pytest.mark.parametrize(
    "edit",
    [
        lambda lines: lines[:50] + lines[51:],
        lambda lines: [*lines[:50], lines[50].replace(b"review", b"deploy"), *lines[51:]],
        lambda lines: [*lines[:50], encode(event(skill="deploy")) + b"\n", *lines[50:]],
        lambda lines: [],
    ],
    ids=["deleted", "changed", "inserted", "emptied"],
)
async def test_an_edit_of_the_log_is_taken_in_running_or_not(paths, log, edit):
    ledger = opened(paths)
    await ledger.record([event(START + n) for n in range(100)])
    await ledger.checkpoint()
    log.write_bytes(b"".join(edit(log.read_bytes().splitlines(keepends=True))))
    os.utime(log, (START, START))
    assert summary(opened(paths).totals) == summary(totals_of(ledger.scan()))
    await ledger.record([event()])
    await ledger.checkpoint()
    assert summary(ledger.totals) == summary(totals_of(ledger.scan()))


def test_a_long_log_is_counted_like_a_short_one(paths, log):
    events = list(history(12_000, end=START + DAY, days=30))
    write_log(log, events)
    assert summary(opened(paths).totals) == summary(totals_of(events))


@pytest.mark.parametrize("name", ["format.toml", "checkpoint.bin"])
def test_a_newer_format_is_refused_untouched(paths, log, name):
    log.write_bytes(b"a line of the future\n")
    newer = b"version = 99\n" if name == "format.toml" else b'{"version":99}\n'
    (paths.memory / name).write_bytes(newer)
    with pytest.raises(NewerFormat, match=name):
        opened(paths)
    assert (paths.memory / name).read_bytes() == newer
    assert log.read_bytes() == b"a line of the future\n"


DAMAGE = {
    "torn": encode(event())[:70],
    "binary": b"\xff\xfe\x00\x80",
    "no object": b"[1, 2]",
    "no skill": b'{"id":"1","timestamp":"2026-01-01T00:00:00Z","kind":"invoke"}',
    "no time": b'{"id":"1","timestamp":"noon","skill_ref":"a","kind":"invoke"}',
    "year one": b'{"id":"1","timestamp":"0001-01-01T00:00:00Z","skill_ref":"a","kind":"invoke"}',
    "nested": b'{"x":' + b"[" * 30_000,
    "too long": encode(event(padding="x" * MAX_LINE_BYTES)),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize("last", [False, True])
async def test_a_damaged_line_costs_that_line_alone_and_is_kept(paths, log, damage, last):
    sound = [encode(event(START + n)) + b"\n" for n in range(2)]
    log.write_bytes(b"".join([*sound, damage] if last else [sound[0], damage, b"\n", sound[1]]))
    ledger = opened(paths)
    assert log.read_bytes() == b"".join(sound)
    assert (paths.memory / "events.damaged").read_bytes() == damage + b"\n"
    assert "events.damaged" in ledger.problems[0]
    await ledger.record([event()])
    ledger = opened(paths)
    assert (ledger.totals.usage["review"].uses, ledger.problems) == (3, [])


def test_a_record_appended_straight_after_a_torn_one_is_saved(paths, log):
    whole = event()
    log.write_bytes(DAMAGE["torn"] + encode(whole) + b"\n")
    assert list(opened(paths).scan()) == [whole]
    assert (paths.memory / "events.damaged").read_bytes() == DAMAGE["torn"] + b"\n"


def test_random_damage_costs_only_the_lines_it_touches(paths, log):
    for seed in range(40):
        chance = random.Random(seed)
        events = [event(START + n) for n in range(30)]
        lines = [encode(one) for one in events]
        hit = set(chance.sample(range(30), 4))
        for index in hit:
            line, at = lines[index], chance.randrange(len(lines[index]))
            lines[index] = chance.choice([line[:at], line[at:], line[:at] + chance.randbytes(9)])
        log.write_bytes(b"\n".join(lines))
        ledger = opened(paths)
        assert {one.id for n, one in enumerate(events) if n not in hit} <= set(ids(ledger.scan()))
        assert summary(ledger.totals) == summary(totals_of(ledger.scan()))


def test_an_endless_line_is_set_aside_in_little_memory(paths, log):
    log.write_bytes(b"x" * (40 << 20) + b"\n" + encode(event()) + b"\n")
    tracemalloc.start()
    ledger = opened(paths)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20
    assert ledger.totals.usage["review"].uses == 1


async def test_what_could_not_be_read_back_is_refused(paths):
    ledger = opened(paths)
    with pytest.raises(BadRequest, match="longer than 64 KiB"):
        await ledger.record([event(), event(session="x" * MAX_LINE_BYTES)])
    with pytest.raises(BadRequest, match="between -1 and 1"):
        await ledger.record_signals([signal(rating=5)])
    assert (list(ledger.scan()), ledger.signals) == ([], {})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\n\n"])
async def test_a_log_saved_by_an_editor_reads_the_same(paths, log, encoding, ending):
    events = [event(START + n, "café") for n in range(3)]
    log.write_bytes(ending.join(encode(one).decode() for one in events).encode(encoding))
    await opened(paths).record([added := event()])
    ledger = opened(paths)
    assert (list(ledger.scan()), ledger.problems) == ([*events, added], [])


async def test_lines_as_other_programs_write_them(paths, log):
    line = {"id": "1", "timestamp": "2026-02-26T10:00:00.123456789Z", "skill_ref": "hub/review"}
    spellings = [
        {"kind": "access", "agent": "claude", "scope": "global", "context": {}},
        {"kind": "invoke", "id": "2", "context": None, "fields": {"tries": 2}, "extra": [1]},
        {"kind": "invoke", "id": "3", "timestamp": "2026-02-26 10:00:00"},
        {"kind": "invoke", "id": "4", "timestamp": "2026-02-26T12:00:00+02:00"},
    ]
    log.write_text("".join(json.dumps(line | spelling) + "\n" for spelling in spellings))
    ledger = opened(paths)
    assert (ledger.totals.usage["review"].uses, ledger.problems) == (4, [])
    assert {int(one.timestamp.timestamp()) for one in await found(ledger)} == {1772100000}


async def test_signals_survive_a_restart_in_order_and_each_once(paths):
    ledger, signals = opened(paths), [signal(START + 9), signal(START, "team/review", -1)]
    await ledger.record_signals(signals)
    assert await ledger.record_signals(signals) == []
    with (paths.memory / "feedback.jsonl").open("ab") as file:
        file.write(b'{"id":"torn')
    assert opened(paths).signals == ledger.signals == {"review": signals[::-1]}
    assert (paths.memory / "feedback.damaged").read_bytes() == b'{"id":"torn\n'


async def test_only_new_events_are_recorded_even_after_archiving(paths):
    ledger, old, recent, new = opened(paths), event(), event(START + 9 * DAY), event()
    await ledger.record([old, recent])
    await ledger.archive(START + DAY)
    assert await ledger.record_new([old, recent, new, new]) == 1
    assert ids(ledger.scan()) == ids([old, recent, new])


async def test_queries_reach_the_archive_and_answer_oldest_first(paths):
    chance, ledger = random.Random(2), opened(paths)
    events = [
        event(START + n * DAY, chance.choice("ab"), chance.choice(["invoke", "error"]), f"x{n % 3}")
        for n in range(200)
    ]
    shuffled = chance.sample(events, len(events))
    await ledger.record(shuffled[:150])
    await ledger.archive(START + 120 * DAY)
    await ledger.record(shuffled[150:])
    assert await found(ledger) == events
    for limit in (0, 1, 7, 130, 999):
        assert await found(ledger, limit=limit) == events[max(200 - limit, 0) :]
    assert await found(ledger, since=START + 10 * DAY, until=START + 50 * DAY) == events[10:51]
    assert await found(ledger, since=-1e18, until=START + 50 * DAY, limit=2) == events[49:51]
    assert await found(ledger, key="a", agent="x1", kind="error") == [
        one for one in events if (one.key, one.agent, one.kind) == ("a", "x1", "error")
    ]


@pytest.mark.parametrize("last", [False, True])
def test_a_very_long_line_is_one_damaged_line_and_is_kept_whole(paths, last):
    log, long, events = paths.memory / "events.jsonl", b"x" * 1_000_000, [event(), event()]
    write_log(log, events[:1])
    log.write_bytes(log.read_bytes() + b"junk\n" + long + (b"" if last else b"\n"))
    write_log(log, events[1:] if not last else [])
    ledger = opened(paths)
    assert ledger.problems[0].startswith("2 damaged lines")
    assert (paths.memory / "events.damaged").read_bytes() == b"junk\n" + long + b"\n"
    assert list(ledger.scan()) == events[: 1 if last else 2]
