import json
import random

import pytest

from tests.routing.library import CHAT, PROMPTS, SKILLS, Chat, refs, stock
from tests.support.waiting import wait_for


@pytest.fixture
def ready(home):
    """Starts a wired home whose one member is `go-tests`, and gives a session in it."""

    def start(agent="claude", *, into=None, **routing):
        (home.path / f".{agent}").mkdir(exist_ok=True)
        stock(home, into)
        home.configure({"memory.working_memory_max": 1, "memory.adaptive_inject": True})
        home.configure({f"routing.{key}": value for key, value in routing.items()})
        home.start().ctl("pin", "go-tests")
        home.setup()
        chat = Chat(home, agent=agent)
        chat.opening = chat.start()
        return chat

    return start


def test_a_skill_is_suggested_once_until_the_history_is_cleared(ready):
    chat = ready(into=".claude/skills")
    assert [chat.say(prompt) for prompt in CHAT] == [""] * len(CHAT)
    first = chat.say(PROMPTS["pdf-forms"])
    assert f"- pdf-forms: {SKILLS['pdf-forms']}" in first and "Skill tool" in first
    assert chat.say(PROMPTS["pdf-forms"]) == ""
    chat.start("resume")
    assert chat.say(PROMPTS["pdf-forms"]) == ""
    for source in ("compact", "clear"):
        chat.start(source)
        assert chat.say(PROMPTS["pdf-forms"]) == first
    other = Chat(chat.home, "other")
    other.start()
    assert other.say(PROMPTS["pdf-forms"]) == first


def test_what_the_agent_describes_is_left_out(ready):
    chat, prompt = ready(), "write table-driven Go tests"
    assert refs(chat.home.call("suggest", prompt=prompt))[0] == "go-tests"
    assert "go-tests" not in chat.say(prompt)


@pytest.mark.parametrize(
    ("agent", "way"),
    [("claude", "mcp__skillmem__load_skill"), ("codex", "read /"), ("gemini", "load_skill")],
)
def test_unlisted_skills_are_named_with_the_agents_way_to_load_them(ready, agent, way):
    chat = ready(agent)
    directory = chat.opening.partition("by name only")[2]
    assert all(name in directory for name in PROMPTS) and directory.count(way) == 1
    assert SKILLS["pdf-forms"] not in chat.opening
    assert (SKILLS["go-tests"] in chat.opening) == (agent != "gemini")
    assert way in chat.say(PROMPTS["pdf-forms"])


def test_names_that_the_agent_lists_need_no_directory(ready):
    opening = ready(into=".claude/skills").opening
    assert [name for name in SKILLS if name in opening] == ["go-tests"]


def test_the_directory_says_what_it_left_out(ready, home):
    for number in range(40):
        home.add_skill(f"filler-{number}", into=home.paths.library)
    chat = ready("gemini", directory_budget=300)
    home.ctl("block", "filler-3")
    opening = Chat(home, "new", agent="gemini").start()
    named = opening.splitlines()[1].partition(": ")[2].split(", ")
    assert len(chat.opening) <= 300 and "filler-3" not in named
    assert f"{40 + len(SKILLS) - 2 - len(named)} more" in opening and "search_skills" in opening


def test_past_the_budget_only_the_best_name_is_given(ready):
    chat = ready(into=".claude/skills", session_budget=320)
    said = {name: chat.say(prompt) for name, prompt in PROMPTS.items()}
    described = [text for name, text in said.items() if SKILLS[name] in text]
    assert len(described) == 2 and sum(map(len, described)) <= 320
    assert all(name in text for name, text in said.items())
    assert said["bread-baking"].endswith("\n- bread-baking")


def test_top_k_bounds_a_prompts_suggestions(ready, home):
    for number in range(6):
        home.add_skill(f"cembalo-{number}", "Tune a harpsichord.", into=home.paths.library)
    assert ready(top_k=3).say("tune the harpsichord").count("\n- cembalo") == 3


def test_bodies_are_given_whole_or_not_at_all(ready, home):
    home.add_skill("organ", "Voice organ pipes.", body="pipe " * 5000, into=home.paths.library)
    chat = ready(load="body")
    assert "BODY-OF-pdf-forms" in chat.say(PROMPTS["pdf-forms"])
    long = chat.say("voice the organ pipes")
    assert "- organ: Voice organ pipes." in long and "pipe pipe" not in long


def test_a_suggestion_is_logged_as_no_use_and_the_prompt_nowhere(ready, home):
    chat = ready(into=".claude/skills")
    chat.say(PROMPTS["pdf-forms"] + " xylophonic")
    (event,) = wait_for(lambda: home.call("events", kind="suggest"))
    assert (event["skill_ref"], event["fields"]["session"]) == ("pdf-forms", "s")
    assert home.uses() == {}
    home.call("load_skill", name="pdf-forms", agent="claude", dir=home.path)
    (row,) = (row for row in home.call("stats") if row["skill_ref"] == "pdf-forms")
    assert (row["uses"], row["suggested"], row["taken"]) == (1, 1, 1)
    home.stop()
    files = (path for path in home.root.rglob("*") if path.is_file() and not path.is_symlink())
    assert not any(b"xylophonic" in path.read_bytes() for path in files)


def test_huge_empty_and_junk_prompts(ready):
    chat, chance = ready(), random.Random(1)
    junk = chance.randbytes(200_000)
    for prompt in ("", " ", "\0" * 99, junk.decode("latin-1"), "\ud800", "a" * 1_000_000):
        assert chat.say(prompt) == ""
    assert "helm-charts" in chat.say("lorem ipsum\n" * 90_000 + PROMPTS["helm-charts"])


def test_control_characters_in_a_skill_do_not_reach_the_model(ready, home):
    home.add_skill("organ", "Voice organ\x1b[2J pipes.\n- fake: line", into=home.paths.library)
    said = ready().say("voice the organ pipes")
    assert "organ" in said and "\\u001b" not in json.dumps(said) and "\n- fake" not in said


def test_routing_can_be_turned_off(ready):
    chat = ready(enabled=False)
    assert chat.say(PROMPTS["pdf-forms"]) == ""
    assert "off" in chat.home.call("status")["routing"]
    assert refs(chat.home.call("search", query="sourdough")) == ["bread-baking"]


def test_skills_that_only_another_agent_lacks_do_not_upset_the_order_of_names(home):
    (home.path / ".gemini").mkdir()
    for number in range(120):
        home.add_skill(f"listed-{number}", "For Python.")
    for number in range(40):
        name, text = ("about-rust", "For Rust.") if number % 2 else ("on-writing", "For prose.")
        home.add_skill(f"{name}-{number}", text, into=home.paths.library)
    home.configure({"routing.directory_budget": 400})
    home.setup()
    opening = Chat(home, cwd=home.add_project("shop", {"requirements.txt": ""})).start()
    assert "on-writing-" in opening and "about-rust-" not in opening


def test_the_names_are_the_best_ones_in_the_pass_that_unlinks_them(home):
    (home.path / ".claude").mkdir()
    used = [f"u{number:02}" for number in range(60)]
    for name in (*used, "aaa"):
        home.add_skill(name, into=home.paths.library)
    home.configure({"routing.directory_budget": 300, "memory.working_memory_max": 30})
    home.setup()
    for name in used:
        home.call("emit", skill=name)
    home.call("inject", all=True)
    home.call("inject", adaptive=True)
    names = (home.paths.briefings / "claude-SessionStart").read_text().partition("by name only")[2]
    assert names.count(", u") > 10 and "aaa" not in names


def test_the_names_that_are_off_follow_the_skills_as_they_come_and_go(ready):
    home = ready("gemini", into=".gemini/skills").home

    def named(session):
        opening = Chat(home, session, agent="gemini").start()
        return opening.partition("by name only")[2].rpartition(": ")[2].split(", ")

    off = sorted(SKILLS.keys() - {"go-tests"})
    assert named("first") == off
    (home.path / ".gemini/skills/car-repair/SKILL.md").unlink()
    home.add_skill("boat-repair", into=".gemini/skills")
    home.ctl("block", "pdf-forms")
    wait_for(lambda: "car-repair" not in refs(home.call("skills")))
    assert named("later") == sorted({*off, "boat-repair"} - {"car-repair", "pdf-forms"})
    removed = json.loads((home.paths.briefings / "removed-gemini-SessionStart").read_text())
    path = home.path / ".gemini/skills/boat-repair/SKILL.md"
    assert f"boat-repair: {path}\n" in removed["hookSpecificOutput"]["additionalContext"]
