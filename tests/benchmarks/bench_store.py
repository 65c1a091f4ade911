"""A history of 1,000,000 events over 180 days and 100 skills, against none."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from skillmemd.store.ledger import Ledger
from tests.benchmarks.measure import CTL, Row, peak_megabytes, ratio, runner, scratch_home
from tests.store.histories import history, write_log

EVENTS = 1_000_000


def run():
    with scratch_home() as full, scratch_home() as empty:
        for home in (full, empty):
            for number in range(100):
                home.add_skill(f"skill-{number:03}")
        log = full.paths.memory / "events.jsonl"
        write_log(log, history(EVENTS, end=time.time(), days=180))

        def parse():
            with log.open() as lines:
                for line in lines:
                    json.loads(line)

        rebuild = ratio(lambda: Ledger(full.paths).open(), parse, rounds=3)
        yield Row("Rebuild from 1,000,000 events, over json.loads of each line", rebuild, 1)
        full.start()
        yield Row("Daemon's peak memory in that rebuild", _peak(full), 150, "MB")
        starts = [(_start_time(full), _start_time(empty)) for _ in range(15)]
        start = median(one for one, _ in starts) / median(other for _, other in starts)
        yield Row("Daemon start from a checkpoint, 1,000,000 events over none", start, 1.2)

        for command in ("scores", "stats"):
            both = [runner([CTL, command, "--json"], home) for home in (full, empty)]
            yield Row(f"`{command} --json`, 1,000,000 events over none", ratio(*both), 1.2)

        waits = _waits_during(full, lambda: full.call("consolidate"))
        yield Row("Daemon's peak memory in consolidating 1,000,000 events", _peak(full), 150, "MB")
        yield Row(f"Slowest of the {len(waits)} `emit` calls meanwhile", max(waits), None, "ms")

        export = full.root / "export.jsonl"
        full.call("export", path=export)
        empty.call("import", path=export)
        assert empty.uses() == full.uses()
        yield Row("Daemon's peak memory in importing them", _peak(empty), None, "MB")


def _start_time(home):
    home.stop()
    started = time.perf_counter()
    home.start()
    return time.perf_counter() - started


def _peak(home):
    return peak_megabytes(home.daemon.pid)


def _waits_during(home, work):
    waits = []
    with ThreadPoolExecutor() as pool:
        job = pool.submit(work)
        while not job.done():
            started = time.perf_counter()
            home.call("emit", skill="skill-000")
            waits.append(1000 * (time.perf_counter() - started))
            time.sleep(0.02)
        job.result()
    return waits
