"""Kills and a full disk, against a real daemon. SKILLMEM_KILLS sets the number of kills."""

import json
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest

from skillmemd.durations import DAY
from tests.store.histories import event, history, ids, opened, write_log
from tests.support import claude
from tests.support.home import Refused
from tests.support.waiting import wait_for

KILLS = int(os.environ.get("SKILLMEM_KILLS", "4"))
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limits")


@pytest.mark.timeout(60 + 30 * KILLS)
def test_kills_during_appends_and_consolidation_lose_no_acknowledged_event(home, tmp_path):
    home.add_skill("review")
    acknowledged, runs = set(), []

    def append():
        with suppress(OSError):
            while True:
                acknowledged.add(home.call("emit", skill="review")["id"])

    def consolidate(chance, source):
        with suppress(OSError):
            while True:
                old = [event(time.time() - chance.uniform(91, 200) * DAY) for _ in range(20)]
                source.unlink(missing_ok=True)
                write_log(source, old)
                home.call("import", path=source)
                acknowledged.update(ids(old))
                runs.append(home.call("consolidate"))

    for seed in range(KILLS + 1):
        home.start()
        stored = [one["id"] for one in home.call("events")]
        assert acknowledged <= set(stored) and len(stored) == len(set(stored))
        assert home.uses().get("review", 0) == len(stored)
        assert not list(home.paths.memory.rglob("*.next"))
        if seed == KILLS:
            break
        # Each run scans the whole history, so a long one would make the rounds ever slower.
        if len(stored) > 5000:
            home.call("purge")
            acknowledged.clear()
        chance = random.Random(seed)
        runs.clear()
        with ThreadPoolExecutor() as pool:
            workers = [pool.submit(append) for _ in range(2)]
            workers.append(pool.submit(consolidate, random.Random(-seed), tmp_path / "old.jsonl"))
            try:
                wait_for(lambda: runs)
                time.sleep(chance.uniform(0, 0.15))
            finally:
                home.kill()
            for worker in workers:
                with suppress(json.JSONDecodeError):
                    worker.result()
    assert acknowledged


@contextmanager
def no_file_grows_past(home, size):
    """Like a full disk, this lets a write through in part."""
    daemon = psutil.Process(home.daemon.pid)
    before = daemon.rlimit(psutil.RLIMIT_FSIZE)
    daemon.rlimit(psutil.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        daemon.rlimit(psutil.RLIMIT_FSIZE, before)


@linux_only
def test_an_append_that_does_not_fit_is_refused_whole_and_the_next_one_works(home):
    home.add_skill("review")
    log = home.paths.memory / "events.jsonl"
    write_log(log, [event() for _ in range(100)])
    before = log.read_bytes()
    home.start()
    with no_file_grows_past(home, len(before) + 40):
        assert "free space" in home.ctl("emit", "review", status=1).stderr
        assert (log.read_bytes(), home.uses()) == (before, {"review": 100})
        assert "free space" in home.ctl("status").stdout
    home.call("emit", skill="review")
    assert "free space" not in home.ctl("status").stdout
    home.kill()
    assert home.start().uses() == {"review": 101}


@linux_only
def test_a_consolidation_that_does_not_fit_changes_nothing_and_the_next_one_works(home):
    events = list(history(2000, end=time.time(), days=200))
    write_log(log := home.paths.memory / "events.jsonl", events)
    before = log.read_bytes()
    home.start()
    with no_file_grows_past(home, 20_000), pytest.raises(Refused, match="free space"):
        home.call("consolidate")
    assert (log.read_bytes(), list(home.paths.memory.rglob("*.next"))) == (before, [])
    assert home.call("consolidate")["events_archived"] > 1000
    home.stop()
    assert ids(opened(home.paths).scan()) == ids(events)


def test_a_memory_folder_deleted_under_the_daemon_is_made_again(home):
    home.add_skill("review")
    home.configure({"memory.rescore_interval": "200ms"})
    home.start().call("emit", skill="review")
    home.paths.memory.rename(home.root / "gone")
    home.call("emit", skill="review")
    wait_for(lambda: home.uses() == {"review": 1})
    assert len(home.call("events")) == 1


def test_a_log_that_refused_a_hook_s_use_is_reported_until_it_is_writable_again(home):
    home.add_skill("review")
    home.configure({"memory.rescore_interval": "0.1s"})
    home.start()
    (log := home.paths.memory / "events.jsonl").symlink_to(home.root / "unmounted/events.jsonl")
    claude.use_skill(home, "review")
    [problem] = home.call("status")["problems"]
    assert f"Cannot write to {log}" in problem
    (home.root / "unmounted").mkdir()
    wait_for(lambda: home.call("status")["problems"] == [])
