"""How scoring grows with the library, and how well its set would have served real users."""

import itertools
import random
import time
from contextlib import contextmanager

from skillmemd.config import MemoryConfig
from skillmemd.model import Project
from tests.benchmarks.measure import Row, ratio, scratch_home
from tests.support.evidence import used, write_history
from tests.support.reference import SHARED
from tests.support.traces import mean_hit_rates

_STACKS = ("Python", "Rust", "React", "django", "the shell", "prose")


@contextmanager
def library_of(count, *, linked=()):
    """A daemon that manages this many skills in Claude Code's folder; a tenth have been used.

    Those whose numbers are in `linked` are in skillmem's own library instead.
    """
    rng, now = random.Random(1), time.time()
    with scratch_home() as home:
        roots = [
            home.add_project("shop", {"requirements.txt": "django"}),
            home.add_project("tool", {"Cargo.toml": ""}),
        ]
        events = []
        (home.path / ".claude").mkdir()
        for number in range(count):
            name = f"skill-{number}"
            description = f"Job {number}, for {rng.choice(_STACKS)}. " + "More words. " * 20
            into = home.paths.library if number in linked else ".claude/skills"
            home.add_skill(name, description, into=into)
            if number % 10 == 0:
                root = str(rng.choice(roots))
                place = Project(root, root, root)
                for _ in range(rng.randint(1, 9)):
                    events += used(name, rng.uniform(0, 60), at=place, now=now)
        write_history(home, events)
        home.setup()
        home.call("index", wait=True)
        assert len(home.call("scores")) == count
        assert len({frozenset(home.call("working_set", dir=root)) for root in roots}) == 2
        yield home, itertools.cycle(roots)


def run():
    with library_of(10_000) as large, library_of(1000) as small:
        for work, op in (("Project change", "focus"), ("Full re-score", "scores")):

            def once(home, roots, op=op):
                return lambda: home.call(op, dir=next(roots))

            growth = ratio(once(*large), once(*small), rounds=15)
            yield Row(f"{work}, 10,000 skills against 1,000", growth, 12)
    if (SHARED / "traces").is_dir():
        for size, target in ((12, -1.5), (5, None)):
            for implicit, note in ((True, ""), (False, ", implicit feedback off")):
                rates = mean_hit_rates(
                    MemoryConfig(working_memory_max=size, implicit_feedback=implicit)
                )
                lead = rates["skillmem"] - rates["most_recent"]
                work = f"Hit rate over most-recent, {size} slots{note}"
                yield Row(work, lead, target if implicit else None, "points", at_least=True)
