"""The five editors, with payloads as documented, and an agent added in the config."""

import json
import os

import pytest

from tests.support.waiting import wait_for

FOLDERS = {
    "cursor": (".cursor", ".cursor/skills"),
    "vscode": (".vscode", ".agents/skills"),
    "kiro": (".kiro", ".kiro/skills"),
    "trae": (".trae", ".trae/skills"),
    "antigravity": (".gemini/antigravity", ".gemini/config/skills"),
    "mine": (".mine", ".mine/abilities"),
}


def install(home, *folders):
    for folder in folders:
        (home.path / folder).mkdir(parents=True, exist_ok=True)


def tree(home):
    return {path: path.is_file() and path.read_bytes() for path in home.path.rglob("*")}


def invocations(home, count):
    wait_for(lambda: len(home.call("events", kind="invoke")) >= count)
    events = home.call("events", kind="invoke")
    return [(e["skill_ref"], e["agent"], e["fields"]["session"]) for e in events]


@pytest.mark.parametrize("name", FOLDERS)
def test_folders_are_injected_and_watched_and_then_left_as_they_were(home, name):
    folder, skills = FOLDERS[name]
    install(home, folder)
    # Antigravity lives in Gemini CLI's folder, which makes that seem installed.
    home.configure({"memory.working_memory_max": 2, "agents.gemini.enabled": False})
    home.configure({"agents.mine.skills_dirs": ["~/.mine/abilities"]})
    for skill in ("one", "two", "three"):
        home.add_skill(skill, into=home.paths.library)
    before = tree(home)
    home.setup()
    home.call("pin", skill="three")
    home.call("focus", dir=home.add_project("shop"))
    linked = set(os.listdir(home.path / skills))
    assert len(linked) == 2 and "three" in linked
    assert (home.path / skills / "three/SKILL.md").read_text().endswith("BODY-OF-three\n")
    wait_for(lambda: home.uses() == {"three": 1})
    home.ctl("uninstall", "--yes")
    assert tree(home) == before


def test_cursor_runs_claudes_hooks_too_and_is_credited_once(home):
    install(home, ".cursor")
    skill, shop = home.add_skill("deploy"), home.add_project("shop")
    home.add_skill("review", into=home.paths.library)
    home.configure({"memory.working_memory_max": 1})
    home.setup()
    hooks = json.loads((home.path / ".cursor/hooks.json").read_text())
    assert hooks["version"] == 1
    assert hooks["hooks"]["sessionStart"][0]["command"].endswith("|| true")

    common = {"conversation_id": "c1", "cursor_version": "3", "workspace_roots": [shop]}
    assert home.hook("claude", "SessionStart", common) == ""
    assert json.loads(home.hook("cursor", "sessionStart", common))["additional_context"]
    read = common | {"tool_name": "Read", "tool_input": {"file_path": skill}}
    home.hook("claude", "PostToolUse", read)
    home.hook("cursor", "postToolUse", read)
    assert invocations(home, 1) == [("deploy", "cursor", "c1")]
    assert home.call("events", kind="invoke")[0]["context"]["project_root"] == str(shop)


@pytest.mark.parametrize("with_copilot", [False, True])
def test_vs_code_is_answered_and_credited_once_through_other_agents_hooks(home, with_copilot):
    install(home, ".vscode", *([".copilot"] if with_copilot else []))
    home.add_skill("deploy")
    for skill in ("one", "two"):
        home.add_skill(skill, into=home.paths.library)
    home.configure({"memory.working_memory_max": 1})
    home.setup()
    assert (home.path / ".copilot").exists() == with_copilot

    def run_all_hooks(event, copilots_word, **fields):
        payload = {"timestamp": "2026-02-09T10:30:00Z", "sessionId": "v1", "hookEventName": event}
        calls = [("claude", event), *([("copilot", copilots_word)] if with_copilot else [])]
        return [reply for call in calls if (reply := home.hook(*call, payload | fields))]

    [reply] = run_all_hooks("SessionStart", "sessionStart", source="new")
    assert json.loads(reply)["hookSpecificOutput"]["hookEventName"] == "SessionStart"
    assert run_all_hooks("UserPromptSubmit", "userPromptSubmitted", prompt="/deploy") == []
    assert invocations(home, 1) == [("deploy", "vscode", "v1")]


@pytest.mark.parametrize("name", ["kiro", "trae"])
def test_suggestions_reach_kiro_and_trae_as_plain_text(home, name):
    install(home, FOLDERS[name][0])
    skills = {
        "invoices": "Reconcile supplier invoices against purchase orders.",
        "kubernetes": "Roll out containers to a cluster.",
        "poetry": "Write a sonnet.",
    }
    files = {
        skill: home.add_skill(skill, text, into=home.paths.library)
        for skill, text in skills.items()
    }
    home.configure({"memory.working_memory_max": 1})
    home.setup()
    home.call("pin", skill="poetry")
    home.call("index", wait=True)
    session = {"session_id": "k1", "cwd": home.path}
    home.hook(name, "SessionStart", session)
    reply = home.hook(name, "UserPromptSubmit", session | {"prompt": "reconcile supplier invoices"})
    assert str(files["invoices"]) in reply and not reply.startswith("{")


def test_antigravitys_read_of_a_skill_is_a_use_unless_it_failed(home):
    install(home, ".gemini/antigravity")
    files = [home.add_skill(name, into=".gemini/config/skills") for name in ("failed", "deploy")]
    home.setup()
    hooks = json.loads((home.path / ".gemini/config/hooks.json").read_text())
    assert hooks["skillmem"]["PostToolUse"][0]["matcher"] == "view_file"
    for file, error in zip(files, ("denied", ""), strict=True):
        call = {"name": "view_file", "args": {"AbsolutePath": file}}
        payload = {"conversationId": "a1", "toolCall": call, "error": error}
        assert home.hook("antigravity", "PostToolUse", payload) == ""
    assert invocations(home, 1) == [("deploy", "antigravity", "a1")]
