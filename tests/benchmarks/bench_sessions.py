"""How often the prompt hook speaks in real sessions, and how often the needed skill is at hand.

    python -m tests.benchmarks.bench_sessions [--size N] [--model FOLDER] [--firings FILE]

The rows with the model need SKILLMEM_MODEL, or --model, to name its folder.
"""

import argparse
import json
import os
import random
import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

from tests.benchmarks.bench_routing import MODEL
from tests.benchmarks.measure import Row, scratch_home
from tests.benchmarks.routing_quality import write_pool
from tests.benchmarks.session_replay import Replay, share_vectors
from tests.routing.library import Chat, offered
from tests.support.reference import SHARED

SIZES = (100, 300)


def run():
    with tempfile.TemporaryDirectory() as vectors:
        for size in SIZES:
            for model in dict.fromkeys((MODEL, "")):
                yield from measure(size, model, vectors)


def measure(size, model, vectors, firings=None):
    """Only the smaller library with the model has bounds. `firings` gets every suggestion."""
    counts = Counter()
    for file in sorted((SHARED / "sessions").glob("*.json.gz")):
        replay = Replay(file, size, model, vectors)
        counts += replay.counts
        if firings is not None:
            firings += replay.firings
    first, later = tasks_offered(size, model, vectors)
    label = f"{size} skills, {'with the model' if model else 'words only'}"
    for work, value, bound, unit, at_least in (
        ("fires on ordinary turns", 100 * counts["human fired"] / counts["human"], 8, "%", False),
        ("fires on automatic turns", 100 * counts["auto fired"] / counts["auto"], 3, "%", False),
        ("characters a session", counts["characters"] / counts["sessions"], 200, "", False),
        ("uses at hand", 100 * counts["at hand"] / counts["uses"], 89, "%", True),
        ("a task's skill offered", first, 70, "%", True),
        ("the same, later in a session", later, 70, "%", True),
    ):
        bounded = model and size == SIZES[0]
        yield Row(f"{label}: {work}", value, bound if bounded else None, unit, at_least)


def tasks_offered(size, model, vectors):
    """The percentage of tasks whose skill the hook offers: as a first prompt, and as a later one.

    Each library has the task's skills and random others. A member of the set needs no offer, so
    its tasks are left out.
    """
    tasks = defaultdict(list)
    for query in map(json.loads, (SHARED / "routing/dev.jsonl").read_bytes().splitlines()):
        if query["skills"]:
            tasks[frozenset(query["skills"])].append(query["prompt"])
    chance, found = random.Random(0), {True: [], False: []}
    with scratch_home() as home:
        pool, folder = home.root / "pool", home.path / ".claude/skills"
        names = write_pool(SHARED / "routing", pool)
        folder.mkdir(parents=True)
        share_vectors(home, vectors)
        home.configure({"routing.model": model, "observe.files": False})
        home.setup()
        for wanted, prompts in tasks.items():
            others = chance.sample([n for n in names if n not in wanted], size - len(wanted))
            shutil.rmtree(folder)
            for name in (*wanted, *others):
                shutil.copytree(pool / name, folder / name, copy_function=os.link)
            home.call("observe")
            assert home.call("index", wait=True)["skills"] == size
            if wanted & set(home.call("working_set")):
                continue
            for first, hits in found.items():
                for prompt in prompts:
                    chat = Chat(home)
                    chat.event("SessionStart", source="clear")
                    if not first:
                        chat.say("hello")
                    hits.append(bool(wanted.intersection(offered(chat.say(prompt)))))
    return 100 * mean(found[True]), 100 * mean(found[False])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=SIZES[0])
    parser.add_argument("--model", default=MODEL, help='a model\'s folder, or "" for words only')
    parser.add_argument("--firings", type=Path, help="write every suggestion and its prompt here")
    given, firings = parser.parse_args(), []
    model = given.model and os.path.abspath(given.model)
    with tempfile.TemporaryDirectory() as vectors:
        for row in measure(given.size, model, vectors, firings):
            print(f"{row.value:8.1f} {row.unit:<2}{row.work}{'' if row.met else '  MISSED'}")
    if given.firings:
        given.firings.write_text("".join(json.dumps(firing) + "\n" for firing in firings))


if __name__ == "__main__":
    main()
