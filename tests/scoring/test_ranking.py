import json
import random

import pytest

from skillmemd.config import MemoryConfig, Weights
from skillmemd.context.stacks import stack_named
from skillmemd.core import feedback
from skillmemd.core.explain import explain
from skillmemd.core.working_set import Evidence, rank, score
from skillmemd.durations import DAY
from skillmemd.model import Affinity, Project
from tests.support.evidence import NOW, project, rating, skill, totals_of, used

SHOP, BLOG, TOOL = project("shop", "python"), project("blog", "python"), project("tool", "go")


def evidence(events=(), *, config=None, **known):
    return Evidence(
        MemoryConfig(**config or {}),
        NOW,
        totals_of(events).usage,
        stack_of=lambda one: stack_named(one.ref, one.description),
        **known,
    )


def library(count):
    return [skill(f"skill-{number:03}") for number in range(count)]


def statuses(board):
    return {row.skill_ref: row.status for row in board.rows if row.in_working_memory}


def test_the_formula_matches_every_reference_vector(shared):
    lines = (shared / "skillpm/score-vectors.jsonl").read_text().splitlines()
    assert lines
    for case in map(json.loads, lines):
        profile, declared = case["profile"], case["affinity"]
        known = evidence(
            used("a", case["days_since_use"], times=case["uses"]),
            config={"recency_half_life": f"{case['half_life_days']}d", "implicit_feedback": False},
            signals={"a": [rating("a", stars) for stars in case["ratings"]]},
        )
        where = Project("/p", "/p", "/p", **profile) if profile["project_type"] else None
        row = score(skill("a", affinity=declared and Affinity(**declared)), where, known)
        found = {
            "recency": row.recency,
            "frequency": row.frequency,
            "context": row.context_match,
            "feedback": row.feedback_boost,
            "score": row.activation_level,
        }
        assert found == pytest.approx(case["expected"], abs=1e-6), case["name"]


def test_old_uses_stop_counting_and_future_ones_are_only_fresh():
    known = evidence([*used("old", 91, times=50), *used("ahead", -3)])
    assert score(skill("old"), None, known).frequency == 0
    assert score(skill("ahead"), None, known).recency == 1


def test_weights_need_not_add_up_to_one():
    known = evidence(used("a", 7), config={"weights": Weights(0.5, 0, 0, 0)})
    assert score(skill("a"), None, known).activation_level == 0.5


def test_context_moves_with_where_a_skill_was_used():
    places = {"here": SHOP, "same-type": BLOG, "unplaced": None, "elsewhere": TOOL}
    known = evidence(e for ref, place in places.items() for e in used(ref, 1, times=3, at=place))
    here, same, unplaced, away = (score(skill(r), SHOP, known).context_match for r in places)
    assert 0.9 > here > same > unplaced == 0.5 > away > 0.1
    assert {score(skill(ref), None, known).context_match for ref in places} == {0.5}


def test_context_moves_with_the_stack_that_the_text_names():
    site = project("site", "python", frameworks=("django",))
    texts = ("Tune django queries.", "Lint Python.", "Write a letter.", "Fix Rust lifetimes.")
    fits = [score(skill("a", text), site, evidence()).context_match for text in texts]
    assert fits[0] > fits[1] > fits[2] == 0.5 > fits[3]


def test_context_alone_never_keeps_an_abandoned_skill_over_the_threshold():
    events = [e for n in range(300) for e in used("a", 200 + n, at=SHOP, session=str(n))]
    assert score(skill("a", "For Python."), SHOP, evidence(events)).activation_level < 0.3


def test_the_set_is_pins_then_trials_then_scores_then_standby():
    skills = [*library(6), skill("new-1"), skill("new-2")]
    known = evidence(
        used("skill-001", 1),
        config={"working_memory_max": 4},
        pins=["skill-000"],
        signals={"skill-002": [rating("skill-002", 5)]},
        first_seen={"new-1": NOW - 2 * DAY, "new-2": NOW - DAY, "skill-003": NOW - 3 * DAY},
        setup_at=NOW - 3 * DAY,
    )
    assert statuses(rank(skills, None, known)) == {
        "skill-000": "pinned",
        "new-2": "trial",
        "skill-001": "active",
        "skill-002": "standby",
    }


@pytest.mark.parametrize(("age", "stars", "on_trial"), [(6, 3, True), (8, 3, False), (1, 2, False)])
def test_a_trial_ends_after_a_week_or_a_bad_rating(age, stars, on_trial):
    known = evidence(
        config={"fill_spare_slots": False},
        first_seen={"new": NOW - age * DAY},
        setup_at=0,
        signals={"new": [rating("new", stars)]},
    )
    assert rank([skill("new")], None, known).members == ["new"] * on_trial


def test_a_new_skill_that_earns_its_place_frees_the_trial_slot():
    seen = {"hit": NOW - DAY, "untried": NOW - DAY}
    known = evidence(used("hit", 0), config={"working_memory_max": 4}, first_seen=seen, setup_at=0)
    found = statuses(rank([*library(9), skill("hit"), skill("untried")], None, known))
    assert (found["hit"], found["untried"]) == ("active", "trial")


def test_what_never_takes_a_slot():
    skills = [
        *map(skill, ("blocked", "hidden", "disliked", "plain")),
        skill("manual", model_invocable=False),
    ]
    known = evidence(
        [e for one in skills if one.ref != "disliked" for e in used(one.ref, 0)],
        pins=["blocked", "manual"],
        blocks={"blocked"},
        hidden={"hidden"},
        signals={"disliked": [rating("disliked", 2)]},
    )
    board = rank(skills, None, known)
    assert board.members == ["plain"]
    expected = ["blocked", "hidden", "dormant", "active", "manual"]
    causes = ["you blocked", "turned it off", "rated badly", "meets", "disable-model"]
    for one, status, cause in zip(skills, expected, causes, strict=True):
        explained = explain(one, board, None, known)
        assert explained.status == status
        assert cause in explained.why


def test_a_member_yields_only_to_a_clearly_better_skill():
    def members(challenger_age, previous):
        events = [*used("member", 2), *used("challenger", challenger_age)]
        known = evidence(events, config={"working_memory_max": 1})
        return rank([skill("member"), skill("challenger")], None, known, previous).members

    assert members(1.5, previous=()) == ["challenger"]
    assert members(1.5, previous=["member"]) == ["member"]
    assert members(1.0, previous=["member"]) == ["challenger"]


def test_ties_are_stable_and_blind_to_the_alphabet():
    skills = library(400)
    known = evidence(config={"working_memory_max": 100})
    members = rank(skills, None, known).members
    assert members == rank(skills[::-1], None, known).members
    assert 35 < sum(ref >= "skill-200" for ref in members) < 65


def test_any_library_gives_a_lawful_set_and_an_explanation_for_every_skill():
    rng = random.Random(7)
    for _ in range(150):
        skills = library(rng.randint(0, 25))
        refs = [one.ref for one in skills]

        def some(refs=refs):
            return rng.sample(refs, rng.randint(0, len(refs) // 2))

        size, fill = rng.randint(1, 14), rng.random() < 0.5
        known = evidence(
            [
                e
                for ref in some()
                for e in used(ref, rng.uniform(0, 40), at=rng.choice((SHOP, TOOL)))
            ],
            config={"working_memory_max": size, "fill_spare_slots": fill},
            signals={ref: [rating(ref, rng.randint(1, 5))] for ref in some()},
            pins=some(),
            blocks=some(),
            first_seen=dict.fromkeys(some(), NOW - DAY),
            setup_at=0,
        )
        board = rank(skills, SHOP, known)
        levels = [row.activation_level for row in board.rows]
        assert levels == sorted(levels, reverse=True) and all(0 <= n <= 1 for n in levels)
        assert len(board.members) <= size and set(board.members).isdisjoint(known.blocks)
        chosen = list(statuses(board).values())
        assert chosen.count("trial") <= size // 4
        assert chosen.count("pinned") == min(len(set(known.pins) - set(known.blocks)), size)
        assert fill or "standby" not in chosen
        assert rank(skills, SHOP, known, board.members).members == board.members
        for one in skills:
            why = explain(one, board, SHOP, known).why
            assert why.startswith("In the set" if one.ref in board.members else "Out of the set")


def rules(events=(), signals=(), visible_days=None):
    since = None if visible_days is None else NOW - visible_days * DAY
    held = feedback.infer(totals_of(events).usage.get("a"), signals, since, NOW)
    return {inference.rule: inference.rating for inference in held}


def test_each_implicit_rule_and_its_edge():
    assert rules(used("a", 6, times=5)) == {"frequent-use-positive": 0.5}
    assert rules(used("a", 6, times=4)) == rules(used("a", 8, times=5)) == {}
    sessions = [e for n in range(3) for e in used("a", 20 + n, session=str(n))]
    assert rules(sessions) == {"session-retention-positive": 0.3}
    assert rules(sessions[:2]) == {}
    assert rules(visible_days=30) == {"never-accessed-negative": -0.3}
    assert rules(visible_days=29) == rules() == rules(used("a", 200), visible_days=300) == {}
    removal = rating("a", 2, rule=feedback.RAPID_REMOVAL, days=5)
    assert rules(used("a", 6), [removal, removal]) == {"rapid-removal-negative": -0.5}
    assert rules(used("a", 4), [removal]) == {}


def test_reported_outcomes_count_by_their_balance():
    good, bad = used("a", 1, times=3, kind="complete"), used("a", 1, kind="error")
    assert rules([*good, *bad]) == {"reported-complete-positive": 0.25}
    assert rules(bad) == {"reported-error-negative": -0.5}


def test_the_users_rating_overrides_every_implicit_one():
    by_agent = [rating("a", 5, rule=feedback.AGENT_RATING)] * 9

    def boost(signals, **config):
        known = evidence(used("a", 1, times=5), signals={"a": signals}, config=config)
        return score(skill("a"), None, known).feedback_boost

    assert boost(by_agent) == ((0.5 + 1.0) / 2 + 1) / 2
    assert boost([*by_agent, rating("a", 1)]) == 0
    assert boost(by_agent, implicit_feedback=False) == 0.5


@pytest.mark.parametrize("seed", range(20))
def test_scoring_alike_skills_once_gives_each_its_own_score(seed):
    chance = random.Random(seed)
    skills = [
        skill(
            f"skill-{number}",
            chance.choice(["For Python.", "For Go.", ""]),
            model_invocable=chance.random() > 0.2,
            affinity=chance.choice([None, None, Affinity(project_types=("go",))]),
        )
        for number in range(60)
    ]

    def some():
        return [one.key for one in chance.sample(skills, 8)]

    known = evidence(
        [event for key in some() for event in used(key, chance.uniform(0, 60), at=SHOP)],
        signals={key: [rating(key, chance.randint(1, 5))] for key in some()},
        visible_since={key: NOW - chance.choice([1, 40]) * DAY for key in some() + some()},
        blocks=some(),
        hidden=some(),
    )
    here = chance.choice([SHOP, TOOL, None])
    rows = {row.skill_ref: row for row in rank(skills, here, known).rows}
    for one in skills:
        if (row := rows[one.ref]).in_working_memory:
            row.in_working_memory, row.status = False, "dormant"
        assert row == score(one, here, known)
