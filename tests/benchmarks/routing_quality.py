"""How often routing finds the right skill, asked through a real daemon's socket.

    python -m tests.benchmarks.routing_quality DATA_FOLDER [--model FOLDER] [--draws N]

The folder holds `skills.jsonl.gz` ({id, text} a line) and the queries ({prompt, skills, source}).
"""

import argparse
import json
import os
import random
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import mean

from tests.benchmarks.measure import Row, scratch_home
from tests.support.reference import skill_pool

SMALL = 100
NEGATIVES_PER_LIBRARY = 20
#: Words only, and with the model.
TARGETS = {
    "Hit@1": (0.70, 0.75),
    "Hit@5": (0.87, 0.92),
    f"Hit@5, libraries of {SMALL}": (0.96, 0.98),
    f"suggest Hit@5, libraries of {SMALL}": (0.85, 0.90),
    f"false fires, libraries of {SMALL}": (0.07, 0.07),
}


def write_pool(data, folder):
    pool = skill_pool(data)
    for skill in pool:
        (folder / skill["id"]).mkdir(parents=True)
        (folder / skill["id"] / "SKILL.md").write_text(skill["text"], encoding="utf-8")
    return [skill["id"] for skill in pool]


def use_library(home, folder, size):
    home.configure({"library.paths": [str(folder)]})
    state = home.call("index", wait=True)
    assert state["skills"] == size, state
    return state


def rank(home, query):
    """The place of the best gold skill, with ties counted against it; None past 100."""
    rows = home.call("search", query=query["prompt"], limit=100)
    gold = [row["score"] for row in rows if row["skill_ref"] in query["skills"]]
    others = [row["score"] for row in rows if row["skill_ref"] not in query["skills"]]
    return 1 + sum(score >= gold[0] for score in others) if gold else None


def suggested(home, query):
    return {row["skill_ref"] for row in home.call("suggest", prompt=query["prompt"])}


def hits(ranks, k):
    return mean(place is not None and place <= k for place in ranks)


def whole_pool(home, positives, negatives, by_source):
    ranks = [rank(home, query) for query in positives]
    yield "Hit@1", hits(ranks, 1)
    yield "Hit@5", hits(ranks, 5)
    yield "MRR", mean(1 / place if place else 0 for place in ranks)
    yield "suggest Hit@5", mean(bool(suggested(home, q) & set(q["skills"])) for q in positives)
    yield "false fires", mean(bool(suggested(home, query)) for query in negatives)
    for source in sorted({query["source"] for query in positives}) if by_source else ():
        own = [r for r, query in zip(ranks, positives, strict=True) if query["source"] == source]
        yield f"Hit@1, {source}", hits(own, 1)
        yield f"Hit@5, {source}", hits(own, 5)


def small_libraries(home, pool, ids, positives, negatives, draws):
    """Queries with the same gold skills share each draw of the other skills."""
    groups = defaultdict(list)
    for query in positives:
        groups[frozenset(query["skills"])].append(query)
    chance = random.Random(0)
    ranks, found, fired = [], [], []
    for number, gold in enumerate(list(groups) * draws):
        others = chance.sample([name for name in ids if name not in gold], SMALL - len(gold))
        folder = home.root / f"library-{number}"
        for name in (*gold, *others):
            shutil.copytree(pool / name, folder / name, copy_function=os.link)
        use_library(home, folder, SMALL)
        ranks += [rank(home, query) for query in groups[gold]]
        found += [bool(suggested(home, query) & gold) for query in groups[gold]]
        some = chance.sample(negatives, min(NEGATIVES_PER_LIBRARY, len(negatives)))
        fired += [bool(suggested(home, query)) for query in some]
    yield f"Hit@1, libraries of {SMALL}", hits(ranks, 1)
    yield f"Hit@5, libraries of {SMALL}", hits(ranks, 5)
    yield f"suggest Hit@5, libraries of {SMALL}", mean(found)
    yield f"false fires, libraries of {SMALL}", mean(fired)


def measure(data, model, *, queries="dev.jsonl", draws=1, by_source=False):
    asked = [json.loads(line) for line in (data / queries).read_bytes().splitlines()]
    positives = [query for query in asked if query["skills"]]
    negatives = [query for query in asked if not query["skills"]]
    with scratch_home() as home:
        pool = home.root / "pool"
        ids = write_pool(data, pool)
        home.configure({"routing.model": model})
        state = use_library(home.start(), pool, len(ids))
        assert state["embedded"] == (len(ids) if model else 0), state
        figures = list(whole_pool(home, positives, negatives, by_source))
        if draws:
            figures += small_libraries(home, pool, ids, positives, negatives, draws)
    for name, value in figures:
        yield Row(
            f"Routing {'with the model' if model else 'by words'}: {name}",
            value,
            TARGETS[name][bool(model)] if name in TARGETS else None,
            unit="",
            at_least="false" not in name,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=os.path.abspath, help="a model's folder; else words only")
    parser.add_argument("--queries", default="dev.jsonl")
    parser.add_argument("--draws", type=int, default=5, help=f"libraries of {SMALL} for each query")
    given = parser.parse_args()
    options = {"queries": given.queries, "draws": given.draws, "by_source": True}
    for row in measure(given.data, given.model or "", **options):
        target = "" if row.target is None else f"  (target {row.target:.2f})"
        print(f"{row.value:.3f}  {row.work}{target}{'' if row.met else '  MISSED'}")


if __name__ == "__main__":
    main()
