import random

import pytest

from skillmemd.core.sweeps import Reads


def lone(timeline, whole_folder=lambda files: False):
    reads = Reads(whole_folder)
    for at, action, file in timeline:
        getattr(reads, action)(file, at)
    return [file for file, _ in reads.settle(float("inf"))]


def sweep(start, files="abcdef", gap=0.001):
    return [(start + gap * index, "read", file) for index, file in enumerate(files)]


def test_a_read_is_given_out_only_after_the_hold():
    reads = Reads(lambda files: False)
    reads.read("a", 10.0)
    assert reads.settle(10.1) == []
    assert reads.settle(reads.due) == [("a", 10.0)]
    assert reads.due is None


def test_a_read_soon_after_a_scan_counts():
    assert lone([*sweep(10), (10.4, "read", "b")]) == ["b"]


def test_a_scan_that_stalls_is_still_one_scan():
    assert lone([*sweep(10, "abc"), (11, "read", "d"), (12, "read", "e")]) == []


def test_two_skills_are_a_sweep_only_where_they_are_all_there_is():
    assert lone(sweep(10, "ab")) == ["a", "b"]
    assert lone(sweep(10, "ab"), lambda files: True) == []


def test_an_edit_is_no_read():
    assert lone([(10, "read", "a"), (10.01, "wrote", "a"), (10.02, "read", "a")]) == []


@pytest.mark.parametrize("seed", range(30))
def test_exactly_the_lone_reads_come_out_of_any_mix(seed):
    chance, files = random.Random(seed), [f"f{n}" for n in range(40)]
    timeline, expected, now = [], [], 100.0
    for _ in range(50):
        if chance.random() < 0.5:
            swept = chance.sample(files, chance.randint(3, 40))
            timeline += sweep(now, swept, chance.uniform(0, 0.1))
        else:
            expected.append(chance.choice(files))
            timeline += [(now, "read", expected[-1])] * chance.randint(1, 3)
        now = timeline[-1][0] + chance.uniform(1.6, 60)
    assert lone(timeline) == expected
