"""A sync of ten new events after 1,000,000, against the same after none."""

import time
from contextlib import ExitStack
from statistics import median

from tests.benchmarks.measure import Row, megabytes, scratch_home
from tests.store.histories import history, write_log

EVENTS = 1_000_000


def run():
    with ExitStack() as stack:
        full, empty = ([stack.enter_context(scratch_home()) for _ in "ab"] for _ in "ab")
        write_log(full[0].paths.memory / "events.jsonl", history(EVENTS, end=time.time(), days=180))
        for pair in (full, empty):
            for home in pair:
                for number in range(100):
                    home.add_skill(f"skill-{number:03}")
                home.start().call("sync", folder=pair[0].root / "carried")
        assert full[0].uses() == full[1].uses()
        rounds = [([*_ten_more(*full)], [*_ten_more(*empty)]) for _ in range(21)]
        for side, work in enumerate(("Sending", "Receiving")):
            after, before = (
                median(one[side] for one in some) for some in zip(*rounds, strict=True)
            )
            yield Row(f"{work} ten events, after 1,000,000 over none", after / before, 2)
        yield Row("The receiving daemon's memory then", megabytes(full[1].daemon.pid), None, "MB")


def _ten_more(sender, receiver):
    for number in range(10):
        sender.call("emit", skill=f"skill-{number:03}")
    for home, moved in ((sender, "sent"), (receiver, "received")):
        started = time.perf_counter()
        assert home.call("sync")[moved] == 10
        yield time.perf_counter() - started
