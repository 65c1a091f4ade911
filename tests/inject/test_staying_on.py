"""A dormant skill that something calls for is not turned off or unlinked."""

from pathlib import Path

import pytest

from tests.inject.live import ALL
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process
CALL = "Always use the `lint-fix` skill first.\n"
SUBAGENT = "---\nname: checker\ndescription: Checks.\nskills: [lint-fix]\n---\nCheck.\n"


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


@pytest.mark.parametrize(
    ("where", "file", "text"),
    [
        ("home", ".gemini/GEMINI.md", CALL),
        ("home", ".claude/CLAUDE.md", CALL),
        ("home", ".claude/agents/checker.md", SUBAGENT),
        ("project", "GEMINI.md", CALL),
        ("project", ".claude/agents/checker.md", SUBAGENT),
    ],
)
def test_instructions_and_subagents_keep_a_skill_on(live, scene, where, file, text):
    scene.add("lint-fix", ".gemini/skills")
    live = live(".gemini/skills")
    assert "lint-fix" in scene.disabled()
    write((live.two if where == "project" else scene.home.path) / file, text)
    live.home.call("focus", dir=live.two)
    assert "lint-fix" not in scene.disabled()
    assert Path(file).stem in live.home.ctl("explain", "lint-fix", cwd=live.two).stdout
    assert live.home.call("focus", dir=live.one)["changes"] == []


def test_an_adopted_skill_that_a_subagent_preloads_keeps_its_link(live, scene):
    scene.add("lint-fix unused")
    write(scene.home.path / ".claude/agents/checker.md", SUBAGENT)
    live = live()
    live.home.call("adopt", skills=["lint-fix", "unused"])
    assert live.linked() == ALL | {"lint-fix"}


def test_what_a_skill_that_is_on_calls_for_stays_on_unless_it_is_blocked(live, scene):
    scene.home.add_skill("ship-it", into=".gemini/skills", body=CALL)
    scene.home.add_skill("lint-fix", into=".gemini/skills", body="Then use the `dry-run` skill.")
    scene.add("dry-run", ".gemini/skills")
    live, chain = live(".gemini/skills"), {"ship-it", "lint-fix", "dry-run"}
    assert chain <= scene.disabled()
    live.home.call("pin", skills=["ship-it", "a"])
    assert not chain & scene.disabled()
    assert live.home.call("explain", skill="dry-run")["called_for"] == "named by the skill lint-fix"
    live.home.call("block", skills=["lint-fix"])
    assert chain & scene.disabled() == {"lint-fix", "dry-run"}


def test_a_skill_that_was_typed_lately_keeps_its_link(live, scene):
    live = live(scene.library)
    live.home.call("pin", skills=["a", "b"])
    assert "f" not in live.linked()
    live.told("UserPromptSubmit", "s", live.one, prompt="/f")
    wait_for(lambda: "f" in live.linked())
    assert "typed" in live.home.call("explain", skill="f")["called_for"]
