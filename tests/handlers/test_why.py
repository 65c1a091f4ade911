"""`why`: it says what the hook then does, and its advice works."""

import json
import re

import pytest

from tests.support import claude
from tests.support.reference import install_real_skills

pytestmark = pytest.mark.in_process

SKILLS = {
    "pdf-forms": "Fill in PDF forms, merge PDF files and extract their tables.",
    "sql-migrations": "Write reversible SQL migrations that add a column or an index.",
    "css-layout": "Lay out pages with CSS grid and flexbox.",
    "ledger": "Keeps the books.",
    "favourite": "Brews coffee for the whole office.",
}
MERGE = "merge these PDF files and extract the tables"
INVOICES = "reconcile quarterly invoices against bank statements"


@pytest.fixture
def stocked(home):
    for name, description in SKILLS.items():
        home.add_skill(name, description)
    for number in range(12):
        home.add_skill(f"filler{number}")
    home.configure({"memory.working_memory_max": 1})
    home.setup()
    home.call("pin", skill="favourite")
    return home


def faults(home, prompt, skill, **more):
    checks = home.call("why", prompt=prompt, skill=skill, **more)["checks"]
    return {check["check"]: check["message"] for check in checks if not check["ok"]}


@pytest.mark.parametrize(
    ("agent", "start", "prompt"),
    [
        ("claude", "SessionStart", "UserPromptSubmit"),
        ("codex", "SessionStart", "UserPromptSubmit"),
        ("gemini", "SessionStart", "BeforeAgent"),
    ],
)
def test_it_foretells_the_hook_word_for_word(home, shared, agent, start, prompt, monkeypatch):
    monkeypatch.setattr("skillmemd.agents.codex.Codex.hooks_trusted", lambda self: True)
    monkeypatch.setattr("skillmemd.engine.suggestions._WAIT_S", 60)
    names = install_real_skills(home.path / f".{agent}/skills", 30)
    project = home.add_project("shop", {"go.mod": "module shop\n"})
    home.add_skill("deploy", "Deploy the shop to staging.", into=project / f".{agent}/skills")
    home.setup()
    asked = [row["description"][:150] for row in home.call("skills")]
    asked += ["yes, go on", "deploy the shop to staging", f"/{names[0]} now", f"use {names[1]}"]
    spoke = 0
    for number, text in enumerate(asked):
        answer = home.call("why", prompt=text, agent=agent, dir=project)
        call = {"session_id": f"s{number}", "cwd": project}
        home.hook(agent, start, call)
        reply = home.hook(agent, prompt, call | {"prompt": text})
        told = json.loads(reply)["hookSpecificOutput"]["additionalContext"] if reply else ""
        assert answer["text"] == told
        logged = home.call("events", session=f"s{number}", kind="suggest")
        assert answer["suggested"] == [event["skill_ref"] for event in logged]
        home.hook(agent, "SessionEnd", call)
        spoke += bool(told)
    assert 5 < spoke < len(asked)


def test_it_shows_words_and_distances_and_records_nothing(stocked):
    answer = stocked.json("why", MERGE)
    best = answer["candidates"][0]
    assert answer["suggested"] == [best["skill_ref"]] == ["pdf-forms"]
    assert {"pdf", "merge", "tables"} <= set(best["words"]) and best["margin"] > 0
    assert stocked.call("events") == stocked.call("session", list=True) == []
    assert "pdf-forms" in claude.prompt(stocked, MERGE)


@pytest.mark.parametrize(
    ("prompt", "said"),
    [
        ("brew coffee for the whole office", "already has the description of favourite"),
        ("why does my job bore me on rainy mornings", "no skill is through its gate"),
        ("zzz", "anything in common"),
        ("", "empty"),
        ("/ledger now", "starts ledger as a command"),
    ],
)
def test_it_says_why_the_hook_is_silent(stocked, prompt, said):
    answer = stocked.json("why", prompt)
    assert answer["suggested"] == [] and said in answer["outcome"]


def test_adding_the_words_that_it_names_makes_the_skill_fire(stocked):
    advice = faults(stocked, INVOICES, "ledger")
    assert list(advice) == ["match"]
    words = re.search(r"that fit: ([^.]+)\.", advice["match"])[1]
    stocked.add_skill("ledger", f"Keeps the books: {words}.")
    assert faults(stocked, INVOICES, "ledger") == {}
    assert stocked.call("why", prompt=INVOICES)["suggested"] == ["ledger"]


def test_it_names_the_rival_that_wins(stocked):
    stocked.add_skill("tables", "Draws tables.")
    assert "pdf-forms wins" in faults(stocked, MERGE, "tables")["match"]


def test_a_block_and_the_command_that_lifts_it(stocked):
    stocked.call("block", skill="pdf-forms")
    cure = re.search("`skillmemctl (.*)`", faults(stocked, MERGE, "pdf-forms")["allowed"])[1]
    stocked.ctl(*cure.split())
    assert faults(stocked, MERGE, "pdf-forms") == {}


def test_a_skill_that_the_user_has_just_turned_off(stocked):
    settings = stocked.path / ".claude/settings.json"
    off = {"skillOverrides": {"pdf-forms": "off"}}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | off))
    assert str(settings) in faults(stocked, MERGE, "pdf-forms")["allowed"]


@pytest.mark.parametrize(
    ("extra", "check", "said"),
    [
        ("disable-model-invocation: true\n", "allowed", "disable-model-invocation"),
        ("paths: ['*.pdf']\n", "listed", "`paths`"),
    ],
)
def test_front_matter_that_keeps_a_skill_back(stocked, extra, check, said):
    stocked.add_skill("pdf-forms", SKILLS["pdf-forms"], extra=extra)
    assert said in faults(stocked, MERGE, "pdf-forms")[check]


def test_a_file_that_the_agent_skips_or_that_cannot_be_read(stocked):
    file = stocked.add_skill("lower")
    file.rename(file.with_name("skill.md"))
    assert "in capitals" in faults(stocked, MERGE, "lower")["listed"]
    stocked.add_skill("empty").write_text("")
    assert "empty/SKILL.md" in faults(stocked, MERGE, "empty")["found"]


def test_a_description_whose_telling_words_are_cut_off(stocked):
    stocked.add_skill("favourite", f"{'Is very good to have around. ' * 12}Use it to {INVOICES}.")
    advice = faults(stocked, INVOICES, "favourite")["description"]
    assert "invoices" in advice and "to the front" in advice
    stocked.add_skill("favourite", f"Use it to {INVOICES}. {'Is very good to have around. ' * 12}")
    assert faults(stocked, INVOICES, "favourite") == {}


def test_a_projects_skill_that_the_users_own_shadows(stocked):
    project = stocked.add_project("shop")
    stocked.add_skill("ledger", INVOICES, into=project / ".claude/skills")
    advice = faults(stocked, INVOICES, "shop/ledger", dir=project)["name"]
    assert str(stocked.path / ".claude/skills/ledger/SKILL.md") in advice
    assert "name" not in faults(stocked, INVOICES, "ledger", dir=project)


def test_hooks_that_cannot_run_suggest_nothing(stocked):
    project = stocked.add_project("shop", {".claude/settings.json": '{"disableAllHooks": true}'})
    answer = stocked.json("why", MERGE, cwd=project)
    assert answer["suggested"] == [] and "disableAllHooks" in answer["outcome"]
    stocked.configure({"routing.enabled": False})
    assert "routing.enabled" in faults(stocked, MERGE, "pdf-forms")["hook"]


def test_the_default_agent_is_the_one_last_used(stocked):
    (stocked.path / ".cursor").mkdir()
    stocked.setup()
    stocked.hook("cursor", "sessionStart", {"conversation_id": "c"})
    answer = stocked.json("why", MERGE)
    assert (answer["agent"], answer["suggested"]) == ("cursor", [])
    assert "lets no hook add to a prompt" in answer["outcome"]
    claude.start_session(stocked)
    assert stocked.json("why", MERGE)["agent"] == "claude"


def test_it_reads_well_in_80_columns(stocked):
    stocked.add_skill("pdf-" + "very-long-" * 5 + "name", "Merges \x1b[31m PDF files.")
    text = stocked.ctl("why", "-", "--skill", "ledger", input=MERGE).stdout
    lines = [line for line in text.splitlines() if str(stocked.root) not in line]
    assert "FIX match" in text and max(map(len, lines)) <= 80


def test_clear_refusals(stocked, make_home):
    assert "These are: claude" in stocked.ctl("why", "x", "--agent", "codex", status=1).stderr
    assert "Did you mean 'ledger'" in stocked.ctl("why", "x", "--skill", "ledgr", status=1).stderr
    assert "No agent is installed" in make_home().start().ctl("why", "x", status=1).stderr
