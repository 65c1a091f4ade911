"""The shortlist against the ranking of every skill."""

import random
from pathlib import Path

import pytest

from skillmemd.config import MemoryConfig, Weights
from skillmemd.context.stacks import stack_named
from skillmemd.core.shortlist import Field, Shelf, rank_leaders
from skillmemd.core.working_set import Evidence, rank
from skillmemd.durations import DAY
from skillmemd.model import Affinity, Copy, Root
from tests.support.evidence import NOW, project, rating, skill, totals_of, used

SHOP = project("shop", "python", frameworks=("django",))
TOOL = project("tool", "go")
TEXTS = ("For Python.", "For django.", "For Rust.", "For prose.", "For Go.")


def library(chance, manual_share):
    def one(number):
        plugin = chance.choice(["", "", f"kit{number % 9}"])
        root = Root(Path("/plugins"), "plugin", plugin=plugin)
        return skill(
            f"{plugin}:s{number}".lstrip(":"),
            chance.choice(TEXTS),
            model_invocable=chance.random() > manual_share,
            affinity=Affinity(("python",)) if chance.random() < 0.01 else None,
            copies=(Copy("", "", root, "", ""),),
        )

    return {made.key: made for made in map(one, range(200))}


def evidence_on(keys, chance):
    def some(most):
        return chance.sample(keys, chance.randint(0, most))

    events = [
        event
        for key in some(chance.choice((2, 30, 150)))
        for event in used(key, chance.uniform(0, 200), at=chance.choice((SHOP, TOOL)))
    ]
    config = MemoryConfig(
        working_memory_max=chance.randint(1, 12),
        threshold=chance.choice((0.05, 0.3)),
        fill_spare_slots=chance.random() < 0.9,
        implicit_feedback=chance.random() < 0.8,
        weights=chance.choice((Weights(), Weights(context=0), Weights(feedback=0))),
    )
    return Evidence(
        config,
        NOW,
        totals_of(events).usage,
        signals={key: [rating(key, chance.randint(1, 5))] for key in some(4)},
        visible_since={key: NOW - chance.choice((1, 40)) * DAY for key in some(len(keys))},
        first_seen=dict.fromkeys(keys, 1.0) | {key: NOW - chance.random() for key in some(4)},
        setup_at=1.0,
        pins=some(2),
        blocks=some(5),
        hidden=some(5),
        stack_of=lambda one: stack_named(one.ref, one.description),
    )


@pytest.mark.parametrize("seed", range(4))
def test_it_gives_the_same_set_and_the_same_first_rows(seed):
    chance, shorter = random.Random(seed), 0
    shared = library(chance, manual_share=0.6 if seed % 2 else 0.1)
    shelf = Shelf(shared, lambda one: stack_named(one.ref, one.description))
    for _ in range(100):
        own = [skill(f"shop/own{n}", owner=SHOP.id) for n in range(chance.randint(0, 3))]
        differing = dict.fromkeys(chance.sample(list(shared), 9)) | {one.key: one for one in own}
        here = {key: one for key, one in (shared | differing).items() if one}
        evidence, where = evidence_on(list(here), chance), chance.choice((SHOP, TOOL, None))
        calls = {key: [chance.choice([*here.values()])] for key in chance.sample([*here], 60)}
        previous = [here[key].ref for key in chance.sample([*here], chance.choice((0, 8)))]
        depth, scored = chance.choice((0, 40)), {}

        def calls_for(caller, calls=calls):
            return calls.get(caller.key, ())

        for gone in ((), set(chance.sample([*here], 120))):
            field = Field(shelf, differing, lambda one, gone=gone: one.key in gone)
            every = [one for key, one in here.items() if key not in gone]
            whole = rank(every, where, evidence, previous, calls_for)
            short = rank_leaders(
                field, where, evidence, previous, calls_for, depth=depth, scored=scored
            )
            assert short.members == whole.members
            assert short.rows[:depth] == whole.rows[:depth]
            assert [row for row in short.rows if row.in_working_memory] == [
                row for row in whole.rows if row.in_working_memory
            ]
            shorter += len(short.rows) < len(whole.rows)
    assert shorter > 100
