import json
import time

import pytest

from skillmemd.config import MemoryConfig
from skillmemd.core.replay import Use, latest_uses, replay
from skillmemd.durations import HOUR
from tests.support.evidence import NOW, totals_of, used, write_history
from tests.support.traces import mean_hit_rates

pytestmark = pytest.mark.in_process

ONE_SLOT = MemoryConfig(working_memory_max=1)


def test_a_set_is_chosen_from_earlier_uses_and_stays_for_the_session():
    sessions = ["aaab", "bba", "ccc"]
    uses = [
        Use(NOW + number * HOUR + place * 100, name, str(number))
        for number, names in enumerate(sessions)
        for place, name in enumerate(names)
    ]
    result = replay(uses[::-1], ONE_SLOT)
    rates = result.hit_rate
    assert (result.uses, result.skills, result.sessions) == (10, 3, 3)
    assert (rates.skillmem, rates.most_recent, rates.most_frequent, rates.optimum) == (
        0.1,
        0.2,
        0.1,
        0.2,
    )


def test_without_ids_a_pause_starts_a_session_and_each_project_has_its_own_set():
    assert replay([Use(NOW + at, "a") for at in (0, 1700, 3400, 5300)], ONE_SLOT).sessions == 2
    alternating = [Use(NOW + n * HOUR, f"for-{n % 2}", "", f"p{n % 2}") for n in range(10)]
    rates = replay(alternating, ONE_SLOT).hit_rate
    assert (rates.skillmem, rates.most_recent) == (0.8, 0)


def test_the_latest_uses_are_counted_once_and_come_oldest_first():
    events = [*used("a", 3), *used("b", 2, times=4, session="s"), *used("a", 1), *used("c", 0)]
    assert [use.skill for use in latest_uses(totals_of(events), "ab", 2)] == ["b", "a"]


def test_a_pause_is_no_session_to_the_feedback_rules_as_in_the_daemon():
    def hit_rate(*sessions):
        thrice = [Use(NOW + n * HOUR, "a", session) for n, session in enumerate(sessions)]
        at_once = [Use(NOW + 3 * HOUR + n * 100, "b") for n in range(3)]
        return replay([*thrice, *at_once, Use(NOW + 5 * HOUR, "a")], ONE_SLOT).hit_rate.skillmem

    assert (hit_rate("1", "2", "3"), hit_rate("", "", "")) == (3 / 7, 2 / 7)


def test_names_that_end_alike_are_different_skills():
    names = ("x/a", "y/a", "x%2Fa", "x%2Fa")
    result = replay([Use(NOW + n * HOUR, name) for n, name in enumerate(names)], ONE_SLOT)
    assert (result.skills, result.hit_rate.skillmem) == (3, 0.25)


@pytest.mark.parametrize(
    ("size", "published"), [(12, (74.3, 75.2, 67.5, 82.7)), (5, (60.1, 55.6, 54.8, 76.7))]
)
def test_the_method_reproduces_the_published_figures(shared, size, published):
    rates = mean_hit_rates(MemoryConfig(working_memory_max=size, implicit_feedback=False))
    assert tuple(rates.values()) == pytest.approx(published, abs=0.1)


def test_with_twelve_slots_it_is_as_good_as_most_recent(shared):
    rates = mean_hit_rates(MemoryConfig())
    assert rates["skillmem"] >= rates["most_recent"] - 1.5


def test_own_history_and_a_saved_trace_give_the_same_answer(home):
    now = time.time()
    days = {5: "a", 4: "a", 3: "kit:b", 2: "a"}
    events = [e for day, ref in days.items() for e in used(ref, day, session=str(day), now=now)]
    write_history(home, events)
    lines = [
        json.dumps({"t": e.timestamp.isoformat(), "skill": e.skill_ref, "project": None})
        for e in events
    ]
    (home.path / "trace.jsonl").write_bytes(("\r\n".join(lines) + "\r\n\r\n").encode("utf-16"))
    own = home.start().json("replay", "--size", "1")
    assert own == home.json("replay", "--size", "1", "--trace", "trace.jsonl")
    assert (own["uses"], own["hit_rate"]["optimum"], own["hit_rate"]["most_recent"]) == (
        4,
        0.5,
        0.25,
    )
    assert "50.0%" in home.ctl("replay").stdout


def test_a_bad_trace_is_refused_with_its_line(home):
    assert home.start().json("replay")["uses"] == 0
    assert "no uses" in home.ctl("replay").stdout
    (home.path / "bad").write_text('{"t": "2026-01-05T10:00:00Z", "skill": "a"}\n{"t": "soon"}\n')
    assert "Line 2 of" in home.ctl("replay", "--trace", "bad", status=1).stderr
    assert "No such file" in home.ctl("replay", "--trace", "absent", status=1).stderr
    assert "not a file" in home.ctl("replay", "--trace", ".", status=1).stderr
    home.ctl("replay", "--size", "0", status=2)


def test_a_projects_own_skill_is_replayed_and_takes_a_slot_only_there(home):
    home.add_skill("review")
    shop, blog = home.add_project("shop"), home.add_project("blog")
    home.add_skill("own", into=shop / ".claude/skills")
    home.configure({"memory.working_memory_max": 1})
    home.start()
    turns = (("review", blog), ("own", shop), ("own", shop), ("review", blog))
    for session, (skill, project) in enumerate(turns):
        home.call("emit", skill=skill, dir=project, session=str(session))
    result = home.call("replay")
    assert (result["uses"], result["hit_rate"]["most_recent"]) == (4, 0.5)
