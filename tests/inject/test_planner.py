"""The planners' rules, over many random states."""

import copy
import random

from skillmemd.core.entries import Claim, Contents, plan_entries
from skillmemd.core.plan import (
    Folder,
    Found,
    Placement,
    choose_folders,
    is_intact,
    plan_placements,
)

NAMES = "abcdef"


def applied(data, plan):
    data = copy.deepcopy(data)
    for claim in plan.remove:
        if claim.item:
            data["list"].remove(claim.value)
        else:
            del data["table"][claim.keys[1]]
    for claim in plan.add:
        if claim.item:
            data["list"].append(claim.value)
        else:
            assert claim.keys[1] not in data["table"]
            data["table"][claim.keys[1]] = claim.value
    return data


def random_claims(rng):
    keyed = [Claim(("table", n), rng.choice(["x", "y"]), "a") for n in rng.sample(NAMES, 3)]
    return keyed + [Claim(("list",), n, "a", item=True) for n in rng.sample(NAMES, 3)]


def test_entries_converge_at_once_and_leave_the_user_s_values():
    for seed in range(500):
        rng = random.Random(seed)
        users = {
            "table": {n: rng.choice(["x", "mine", None]) for n in rng.sample(NAMES, 2)},
            "list": rng.sample(NAMES, 2),
        }
        data, claims = copy.deepcopy(users), []
        for _ in range(5):
            wanted = random_claims(rng)
            plan = plan_entries(data, claims, wanted)
            data, claims = applied(data, plan), plan.claims
            assert all(Contents(data).holds(c) or c in plan.overruled for c in wanted), seed
            again = plan_entries(data, claims, wanted)
            assert (again.add, again.remove, again.claims) == ([], [], claims), seed
            name = rng.choice(NAMES)
            data["table"][name] = users["table"][name] = "set over us"
        assert applied(data, plan_entries(data, claims, [])) == users, seed


def random_placements(rng):
    return {
        name: Placement(name, rng.choice(["/one", "/two"]), "/", "a", rng.choice(["", "d1", "d2"]))
        for name in rng.sample(NAMES, 4)
    }


def test_placements_converge_at_once_and_withdraw_only_what_is_ours():
    things = [None, Found("link", "/one"), Found("folder", "d1"), Found("folder", "edited")]
    for seed in range(1000):
        rng = random.Random(seed)
        wanted, placed = random_placements(rng), random_placements(rng)
        disk = {name: rng.choice([*things, Found("other")]) for name in NAMES}
        frozen = rng.sample(NAMES, rng.randrange(2))
        plan = plan_placements(wanted, placed, disk, frozen)
        assert not set(frozen) & {*plan.withdraw, *plan.place}, seed
        for path in plan.withdraw:
            assert is_intact(placed[path], disk[path]), seed
            disk[path] = None
        for path in plan.place:
            assert disk[path] is None, seed
            want = wanted[path]
            disk[path] = Found("folder", want.digest) if want.digest else Found("link", want.source)
        for path in wanted.keys() - {*frozen, *plan.edited, *plan.occupied}:
            assert is_intact(wanted[path], disk[path]), seed
        again = plan_placements(wanted, plan.placements, disk, frozen)
        assert (again.withdraw, again.place, again.placements) == ([], [], plan.placements), seed


def test_every_agent_that_wants_a_skill_meets_it_and_no_folder_is_used_in_vain():
    for seed in range(500):
        rng = random.Random(seed)
        folders = [
            Folder(n, n, frozenset({n, *rng.sample(NAMES, rng.randrange(3))})) for n in NAMES
        ]
        wanting, met = set(rng.sample(NAMES, 4)), set(rng.sample(NAMES, 1))
        for folder in choose_folders(folders, wanting, set(met)):
            assert folder.agent in wanting - met, seed
            met |= folder.readers
        assert wanting <= met, seed
