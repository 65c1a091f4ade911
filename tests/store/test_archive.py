import errno
import gzip
import itertools
import os
import shutil

import anyio
import pytest

from skillmemd.durations import DAY
from skillmemd.errors import SkillmemError
from skillmemd.store.archive import Archive
from skillmemd.store.lines import encode
from tests.store.histories import START, event, history, ids, opened, summary, totals_of, write_log

pytestmark = pytest.mark.anyio

CUTOFF = START - 90 * DAY


@pytest.fixture
async def events(paths):
    """Five months of events, the oldest of them archived already."""
    events = list(history(400, end=START, days=150))
    write_log(paths.memory / "events.jsonl", events)
    await opened(paths).archive(START - 135 * DAY)
    return events


async def test_old_lines_move_as_they_are_to_monthly_gzip_files(paths):
    old = encode(event(CUTOFF - 1))[:-1] + b',"unknown":"kept"}\n'
    new = encode(event(CUTOFF)) + b"\n"
    ledger = opened(paths)
    (paths.memory / "events.jsonl").write_bytes(new + old)
    assert await ledger.archive(CUTOFF) == 1
    assert gzip.decompress((paths.memory / "archive/events-2026-02.jsonl.gz").read_bytes()) == old
    assert (paths.memory / "events.jsonl").read_bytes() == new
    assert await ledger.archive(CUTOFF) == 0


async def test_totals_are_rebuilt_from_archive_and_log(paths, events):
    await opened(paths).archive(CUTOFF)
    (paths.memory / "checkpoint.bin").unlink()
    assert summary(opened(paths).totals) == summary(totals_of(events))


async def test_events_recorded_during_a_move_are_kept(paths, events, monkeypatch):
    ledger, stage, late = opened(paths), Archive.stage, [event(CUTOFF - DAY), event()]

    def stage_between_two_appends(self, *arguments):
        anyio.from_thread.run(ledger.record, late[:1])
        moved = stage(self, *arguments)
        anyio.from_thread.run(ledger.record, late[1:])
        assert ids(ledger.scan()) == ids(events + late)
        return moved

    monkeypatch.setattr(Archive, "stage", stage_between_two_appends)
    await ledger.archive(CUTOFF)
    assert ids(ledger.scan()) == ids(events + late)
    assert summary(opened(paths).totals) == summary(totals_of(events + late))


async def test_a_reader_that_began_before_a_move_meets_each_event_once(paths, events):
    ledger = opened(paths)
    reader = ledger.scan()
    first = next(reader)
    await ledger.archive(CUTOFF)
    assert ids([first, *reader]) == ids(events)


async def test_a_stop_at_every_step_of_a_move_loses_and_doubles_nothing(
    paths, events, tmp_path, monkeypatch
):
    states = []

    def copying_first(call):
        def step(*arguments):
            states.append(shutil.copytree(paths.memory, tmp_path / f"state-{len(states)}"))
            return call(*arguments)

        return step

    ledger = opened(paths)
    with monkeypatch.context() as patch:
        for name in ("fsync", "replace"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        await ledger.archive(CUTOFF)
    assert len(states) > 10
    for state in states:
        shutil.rmtree(paths.memory)
        state.rename(paths.memory)
        ledger = opened(paths)
        assert not list(paths.memory.rglob("*.next"))
        assert summary(ledger.totals) == summary(totals_of(events))
        await ledger.archive(CUTOFF)
        assert ids(ledger.scan()) == ids(events)


async def test_a_disk_that_fills_at_any_step_of_a_move_loses_nothing(
    paths, events, tmp_path, monkeypatch
):
    before, refusals = shutil.copytree(paths.memory, tmp_path / "before"), 0
    for allowed in range(20):
        shutil.rmtree(paths.memory)
        shutil.copytree(before, paths.memory)
        ledger, calls = opened(paths), itertools.count()

        def failing_later(call, calls=calls, allowed=allowed):
            def step(*arguments):
                if next(calls) >= allowed:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                return call(*arguments)

            return step

        with monkeypatch.context() as patch:
            for name in ("fsync", "replace"):
                patch.setattr(os, name, failing_later(getattr(os, name)))
            try:
                await ledger.archive(CUTOFF)
            except SkillmemError as error:
                assert "No space left" in str(error)
                refusals += 1
        assert ids(ledger.scan()) == ids(events)
        await ledger.archive(CUTOFF)
        assert ids(ledger.scan()) == ids(events)
        assert not list(paths.memory.rglob("*.next"))
    assert 5 < refusals < 20


async def test_a_damaged_archive_is_reported_kept_and_not_added_to(paths, events):
    damaged = max((paths.memory / "archive").iterdir())
    damaged.write_bytes(content := damaged.read_bytes()[:-30])
    ledger = opened(paths)
    readable = ids(ledger.scan())
    assert len(events) - 5 < len(readable) < len(events)
    await ledger.archive(CUTOFF)
    assert (ids(ledger.scan()), damaged.read_bytes()) == (readable, content)
    assert damaged.name in opened(paths).problems[0]


@pytest.mark.parametrize("running", [True, False])
@pytest.mark.parametrize("filler", [b"", bytes(200)], ids=["shorter", "as long"])
async def test_a_damaged_archive_that_is_put_back_is_counted_again(paths, events, filler, running):
    file = max((paths.memory / "archive").iterdir())
    whole = file.read_bytes()
    file.write_bytes(whole[:-200] + filler)
    (paths.memory / "checkpoint.bin").unlink()
    ledger = opened(paths)
    await ledger.checkpoint()
    assert file.name in opened(paths).problems[0]
    file.write_bytes(whole)
    ledger = ledger if running else opened(paths)
    await ledger.checkpoint()
    for one in (ledger, opened(paths)):
        assert (summary(one.totals), one.problems) == (summary(totals_of(events)), [])


async def test_our_own_move_is_not_taken_for_an_edit(paths, events):
    ledger = opened(paths)
    totals = ledger.totals
    assert await ledger.archive(CUTOFF)
    await ledger.checkpoint()
    assert ledger.totals is totals
