"""Skills that an agent skips or cuts are named, and those with odd fields or names are read."""

import random
import unicodedata

import pytest

from skillmemd.skills.reader import parse_skill
from tests.agents.histories import Claude, read_history
from tests.support import claude
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process

TIDES = "Draws a tide chart."


def read(text):
    return parse_skill(text.encode(), "/skills/folder/SKILL.md")


def check(home, name, **request):
    [row] = [row for row in home.call("doctor", **request) if row["check"] == name]
    return "" if row["ok"] else row["message"]


@pytest.mark.parametrize(
    "text",
    [
        f"# Tides\n\n**Name:** tides\n\n**Description:** {TIDES}\n\nAsk first.",
        f"# Tides\r\n- **Name**: `tides`\r\n- **Description**: {TIDES}\r\n- **Version**: 1\r\n",
        f"name: tides\ndescription: {TIDES}\nlicense: MIT\n---\nAsk first.",
        f'# Tides\n\n---\nname: tides\ndescription: "{TIDES}"\n---\nAsk first.',
        "```yaml\nname: tides\ndescription: >\n  Draws a\n  tide chart.\n```\nAsk first.",
        f"## Name\ntides\n\n## Description\n\n{TIDES}\n\n## Steps\nAsk first.",
        f"| Field | Value |\n|---|---|\n| Name | tides |\n| Description | {TIDES} |\n",
        f'+++\nname = "tides"\ndescription = "{TIDES}"\n+++\nAsk first.',
        f"---\nname: tides\n---\nAsk first.\n\nName: other\nDescription: {TIDES}",
        f"---\nname: tides\nmetadata:\n  description: {TIDES}\n---\nAsk first.",
    ],
)
def test_misplaced_but_labelled_fields_are_read(text):
    skill = read(text)
    assert (skill.name, skill.description) == ("tides", TIDES)
    assert {"no-description", "misplaced-description"} <= set(skill.faults)


def test_a_label_in_the_instructions_is_no_field():
    assert read(f"---\ndescription: {TIDES}\n---\nName: x\nDescription: y").description == TIDES
    skill = read(f"{TIDES}\n\nName: the harbour's\n" + "Step.\n" * 40 + "Description: of the boat")
    assert (skill.name, skill.description) == ("folder", TIDES)


def test_any_mix_of_labels_and_marks_is_read_without_error():
    chance = random.Random(5)
    pieces = ["name", "Description", ":", "**", "|", "\n", " #", "x", " ", "```", '"', "> "]
    for _ in range(500):
        text = "".join(chance.choices(pieces, k=30))
        assert read(f"Words.\n{text}").description
        assert read(f"---\nname: a\ndescription: b {text}\n---\nWords.").description


@pytest.mark.parametrize(
    ("written", "cut"),
    [
        ("Tell the #ops room.", True),
        ("Start headings with # and a space.", True),
        ("#1 way to chart tides.", True),
        ("Charts tides\n  for issue #12 too.", True),
        ("Reviews C# code.", False),
        ('"Tell the #ops room."', False),
        (">\n  Tell the #ops room.", False),
    ],
)
def test_a_description_is_read_past_a_hash(written, cut):
    skill = read(f"---\nname: a\ndescription: {written}\nlicense: MIT # or so\n---\nBody.")
    assert skill.description == " ".join(written.strip('">').split())
    assert ("cut-at-hash" in skill.faults) == cut


def test_a_comment_that_was_meant_stays_one():
    skill = read(f"---\nname: a\ndescription: {TIDES}  # keep it short\n---\nBody.")
    assert (skill.description, skill.faults) == (TIDES, ())


def test_doctor_names_a_cut_description_also_in_a_project_and_search_reads_on(home):
    shop = home.add_project("shop")
    files = [home.add_skill("notice"), home.add_skill("own", into=shop / ".claude/skills")]
    for file in files:
        file.write_text("---\ndescription: Tell the #ops room of a rollout.\n---\nBody.\n")
    message = check(home.start(), "skipped or cut", dir=shop)
    assert all(f"{file} at ` #`" in message for file in files)
    assert [row["skill_ref"] for row in home.call("search", query="rollout")] == ["notice"]


def test_a_category_folder_is_named_for_each_agent_that_does_not_search_it(home):
    for folder in (".codex", ".gemini", ".config/opencode"):
        (home.path / folder).mkdir(parents=True)
    colours = home.add_skill("colours", into=".claude/skills/design").parent
    fonts = home.add_skill("fonts", into=".agents/skills/design").parent
    home.add_skill("part", into=home.add_skill("pack").parent)
    lines = check(home.start(), "skipped or cut").splitlines()
    assert sorted(line.partition(": ")[0] for line in lines) == [
        f"Claude Code will never list {colours}",
        f"Gemini CLI will never list {fonts}",
    ]
    assert len(home.call("skills", problems=True)) == 2
    for folder in (colours, fonts):
        (folder.parents[1] / folder.name).symlink_to(folder)
    assert check(home, "skipped or cut") == ""


@pytest.mark.parametrize("into", [".agents/skills", "library"])
def test_a_linked_file_is_named_for_each_agent_that_skips_it(home, into):
    for folder in (".codex", ".gemini", ".openclaw"):
        (home.path / folder).mkdir()
    file = home.add_skill("tidy", into=home.paths.library if into == "library" else into)
    file.symlink_to(file.rename(home.path / "tidy.md"))
    lines = check(home.start(), "rejected skills").splitlines()
    assert sorted(line.split()[0] for line in lines) == ["Codex", "OpenClaw"]
    assert all("is a link" in line for line in lines)


@pytest.mark.parametrize(("stored", "typed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_names_in_any_script_are_counted_however_they_are_composed(home, stored, typed):
    names = ["अनुवाद", "c++", "c#", "résumé", "번역", "แปลภาษา", "ترجمة", "می\u200cنویسم", "ガイド"]
    names += ["col·lecció", "node.js", "🚀ship"]
    (home.path / ".codex").mkdir()
    refs = [unicodedata.normalize(stored, name) for name in names]
    history = Claude(home.path, home.path, "old")
    for ref in refs:
        home.add_skill(ref)
        home.add_skill(ref, into=".agents/skills")
    home.start()
    for name in (unicodedata.normalize(typed, name) for name in names):
        history.add(history.row("user", f"<command-name>/{name}</command-name>", 1.7e9))
        claude.prompt(home, f"/{name} please")
        home.hook("codex", "UserPromptSubmit", {"session_id": "s2", "prompt": f"Use ${name}."})
        home.call("pin", skill=name)
    read_history(home)
    wait_for(lambda: home.uses() == dict.fromkeys(refs, 3))
