"""The verdict on each skill for a prompt."""

import pytest

from skillmemd.model import Skill
from skillmemd.routing.decision import Audience, decide, hear
from skillmemd.routing.indexer import index_words
from skillmemd.routing.segments import SegmentStore
from skillmemd.skills.reader import read_skill
from tests.routing.library import PROMPTS, SKILLS

HARPSICHORDS = {f"cembalo-{number}": "Tune a harpsichord." for number in range(4)}
EVERYDAY = "pull, then merge"


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    folder, skills = tmp_path_factory.mktemp("skills"), []
    for name, description in (SKILLS | HARPSICHORDS).items():
        (file := folder / name / "SKILL.md").parent.mkdir()
        file.write_text(f"---\nname: {name}\ndescription: '{description}'\n---\n")
        skills.append(
            Skill(name, name, description, str(file), digest=read_skill(str(file)).digest)
        )
    router = index_words(SegmentStore(folder), skills, lambda: None)

    def ask(prompt, *, seen=True, known=(), blocked=(), first=False, **options):
        audience = Audience(
            allowed=lambda skill: skill.ref not in blocked,
            sees_name=lambda skill: seen,
            knows=lambda skill: skill.ref in known,
            standing=lambda skill: 0,
            limit=5,
            visible_limit=2,
            first_prompt=first,
        )
        return {c.skill.ref: c for c in decide(hear(router, prompt), audience, **options)}

    return ask


def offers(candidates):
    return [ref for ref, candidate in candidates.items() if candidate.offered]


def test_everyday_talk_opens_only_the_generous_gate(verdicts):
    strict, generous = (verdicts(EVERYDAY, seen=seen)["release-notes"] for seen in (True, False))
    assert (strict.gate, strict.verdict) == ("strict", "below the gate")
    assert (generous.gate, generous.verdict) == ("generous", "offered")
    assert strict.margin < 0 < generous.margin
    assert verdicts(EVERYDAY, first=True)["release-notes"].margin > strict.margin


def test_two_skills_at_most_of_those_that_the_model_sees(verdicts):
    seen = verdicts("tune the harpsichord")
    assert [c.verdict for c in seen.values()] == ["offered"] * 2 + ["outranked"] * 2
    assert len(offers(verdicts("tune the harpsichord", seen=False))) == 4


def test_a_known_skill_gives_its_place_to_no_other(verdicts):
    best = offers(verdicts("tune the harpsichord"))
    again = verdicts("tune the harpsichord", known=best)
    assert offers(again) == [] and again[best[0]].verdict == "known"


def test_named_skills_are_offered_past_gate_and_limit_unless_withheld(verdicts):
    names = ["car-repair", "go-tests", "css-layout"]
    prompt = f"{PROMPTS['pdf-forms']}, with {', '.join(names)} and helm-charts"
    found = verdicts(prompt, known=["go-tests"], blocked=["helm-charts"])
    assert offers(found) == names and found["helm-charts"].verdict == "withheld"


def test_a_pasted_log_does_not_outvote_the_request(verdicts):
    log = "12:00:01 Kubernetes deployments: the helm-charts package failed\n" * 40
    assert offers(verdicts(f"{log}{PROMPTS['bread-baking']}\n{log}")) == ["bread-baking"]


def test_an_explanation_adds_words_and_far_skills_and_changes_no_offer(verdicts):
    prompt = PROMPTS["pdf-forms"]
    found = verdicts(prompt, explain=5, also=["car-repair"])
    assert offers(found) == offers(verdicts(prompt)) == ["pdf-forms"]
    assert set(found["pdf-forms"].words) == {"merge", "pdf", "files", "fill", "form"}
    assert found["release-notes"].words == ["merge"]
    assert (found["car-repair"].words, found["car-repair"].verdict) == ([], "below the gate")


def test_a_question_of_fact_must_be_clearer_than_a_request(verdicts):
    def margin(prompt, **options):
        return verdicts(prompt, also=["cembalo-0"], **options)["cembalo-0"].margin

    question = "so, why did you tune the harpsichord?"
    request = "so, can you tune the harpsichord?"
    assert margin(question) < margin(request) == margin("tune the harpsichord")
    assert margin(question, seen=False) == margin(request, seen=False)
