"""One agent with several folders, and the variables that move them."""

import json
import shutil

import pytest

from skillmemd.agents.registry import known_agents
from skillmemd.config import load_config
from tests.install.helpers import SETUP, add_history, add_skills, snapshot

pytestmark = pytest.mark.in_process

#: Each variable, the agent's usual folder, and its folder below the variable's value.
MOVES = [
    ("CLAUDE_CONFIG_DIR", ".claude", ""),
    ("CODEX_HOME", ".codex", ""),
    ("GEMINI_CLI_HOME", ".gemini", ".gemini"),
    ("XDG_CONFIG_HOME", ".config/opencode", "opencode"),
    ("COPILOT_HOME", ".copilot", ""),
    ("OPENCLAW_STATE_DIR", ".openclaw", ""),
    ("OPENCLAW_HOME", ".openclaw", ".openclaw"),
    ("KIRO_HOME", ".kiro", ""),
]


def setup(home, **variables):
    return home.ctl(*SETUP, "--yes", env={k: str(v) for k, v in variables.items()}).stdout


def is_wired(folder):
    return any("hook.py" in file.read_text() for file in folder.rglob("*.js*"))


def connected(home):
    return {row["agent"]: row["hooks"] for row in home.call("status")["agents"]}


def run_hooks(home, folder, event, **fields):
    """What the commands in this folder's settings print."""
    groups = json.loads((folder / "settings.json").read_text())["hooks"][event]
    assert len(groups) == 1
    name = groups[0]["hooks"][0]["command"].partition("hook.py ")[2].split()[0]
    transcript = folder / "projects/shop/s.jsonl"
    payload = {"session_id": folder.name, "cwd": home.path, "transcript_path": transcript}
    return home.hook(name, event, payload | fields)


@pytest.fixture
def two(home):
    add_skills(home)
    home.add_skill("hobby", "Plan a sourdough bake with a rye starter.")
    add_skills(home, into=".claude-work/skills")
    home.add_skill("office", "File the quarterly expense report.", into=".claude-work/skills")
    return home.path / ".claude", home.path / ".claude-work"


@pytest.mark.parametrize(("variable", "usual", "below"), MOVES)
def test_both_folders_are_connected_remembered_and_cleaned(home, variable, usual, below):
    folders = home.path / usual, home.path / "work" / below
    for name, folder in zip(("hobby", "office"), folders, strict=True):
        home.add_skill(name, into=folder / "skills")
    before = snapshot(home.path)
    setup(home)
    doctor = home.json("doctor", env={variable: str(home.path / "work")}, status=1)
    assert [row["check"] for row in doctor if not row["ok"]] == ["agent folders"]
    setup(home, **{variable: home.path / "work"})
    home.stop()
    assert "in place already" in setup(home)
    assert all(map(is_wired, folders))
    name = usual.rpartition("/")[2].lstrip(".")
    assert connected(home) == dict.fromkeys((name, f"{name}@work"), "not heard from")
    assert {row["skill_ref"] for row in home.call("skills")} == {"hobby", "office"}
    home.ctl("doctor", env={variable: str(home.path / "work")})
    home.call("unwire")
    assert snapshot(home.path) == before


def test_the_usual_folder_is_connected_when_it_comes_second(home):
    work = home.add_skill("office", into="work/skills").parents[2]
    setup(home, CLAUDE_CONFIG_DIR=work)
    home.add_skill("hobby")
    setup(home)
    assert list(connected(home)) == ["claude", "claude@default"]
    assert is_wired(work) and is_wired(home.path / ".claude")
    assert "skillmem" in json.loads((home.path / ".claude.json").read_text())["mcpServers"]


def test_a_likely_folder_is_named_and_not_touched(home, two):
    assert "CLAUDE_CONFIG_DIR=" in setup(home)
    assert not is_wired(two[1])
    assert "may be another" not in setup(home, CLAUDE_CONFIG_DIR=two[1])


def test_one_folder_by_two_paths_is_one(home, two):
    (home.path / "alias").symlink_to(two[1])
    setup(home, CLAUDE_CONFIG_DIR=two[1])
    assert "in place already" in setup(home, CLAUDE_CONFIG_DIR=f"{home.path}/alias/")


def test_a_disabled_agent_stays_so_in_a_new_folder(home, two):
    home.configure({"agents.claude.enabled": False})
    setup(home, CLAUDE_CONFIG_DIR=two[1])
    assert connected(home) == {} and not any(map(is_wired, two))


@pytest.mark.parametrize("second", ["apart", "linked", "linked later", "copied"])
def test_each_folder_has_its_own_sessions_and_one_history(home, two, second):
    personal, work = two
    (personal / "settings.json").write_text("{}")
    before = snapshot(personal)
    setup(home)
    if second == "copied":
        shutil.copy(personal / "settings.json", work)
    elif second == "linked later":
        setup(home, CLAUDE_CONFIG_DIR=work)
        (work / "settings.json").unlink()
    if second.startswith("linked"):
        (work / "settings.json").symlink_to(personal / "settings.json")
    setup(home, CLAUDE_CONFIG_DIR=work)
    for folder, own in zip(two, ("hobby", "office"), strict=True):
        run_hooks(home, folder, "PostToolUse", tool_name="Skill", tool_input={"skill": own})
    assert [row["agents"] for row in home.call("stats") if row["uses"]] == [{"claude": 1}] * 2
    for folder, own, other in ((personal, "hobby", "office"), (work, "office", "hobby")):
        said = run_hooks(home, folder, "SessionStart")
        assert f"- {own}" in said and other not in said
        assert "skillListingBudgetFraction" in (folder / "settings.json").read_text()
    asked = "Plan a sourdough bake with my rye starter, using the hobby skill"
    assert "hobby" not in run_hooks(home, work, "UserPromptSubmit", prompt=asked)
    assert set(connected(home).values()) == {"working"}
    assert not [row for row in home.json("doctor", status=None) if not row["ok"]]
    home.call("unwire")
    assert snapshot(personal) == before
    assert not is_wired(work)


def test_the_history_of_both_is_read_and_a_shared_one_counts_once(home, two):
    add_history(home, home.path, ["skill-1"])
    (two[1] / "projects").symlink_to(two[0] / "projects")
    for file, uses in ((home.path / ".claude.json", 3), (two[1] / ".claude.json", 4)):
        counter = {"usageCount": uses, "lastUsedAt": 1_700_000_000_000}
        file.write_text(json.dumps({"skillUsage": {"skill-2": counter}}))
    setup(home, CLAUDE_CONFIG_DIR=two[1])
    assert home.uses() == {"skill-1": 1, "skill-2": 7}


def remembered(home, name):
    return known_agents(load_config(home.paths.config)[0], home.path)[name]


def test_openclaws_profile_and_settings_path(home):
    home.add_skill("office", into=".openclaw-work/skills")
    setup(home, OPENCLAW_PROFILE="work")
    assert "skillmem" in (home.path / ".openclaw-work/openclaw.json").read_text()
    home.add_skill("hobby", into="etc/skills")
    (settings := home.path / "etc/claw.json").write_text("{}")
    setup(home, OPENCLAW_CONFIG_PATH=settings)
    assert "skillmem-plugin" in settings.read_text()
    assert "in place already" in setup(home)
    assert not (home.path / ".openclaw/openclaw.json").exists()
    assert {row["skill_ref"] for row in home.call("skills")} == {"hobby", "office"}


def test_a_moved_copilot_does_not_read_the_shared_folder(home):
    home.add_skill("office", into="work/skills")
    home.add_skill("shared", into=".agents/skills")
    setup(home, COPILOT_HOME=home.path / "work")
    assert [row["skill_ref"] for row in home.call("skills")] == ["office"]


def test_opencodes_data_folder_is_remembered(home):
    home.add_skill("office", into=".config/opencode/skills")
    (database := home.path / "data/opencode/opencode.db").parent.mkdir(parents=True)
    database.touch()
    setup(home, XDG_DATA_HOME=home.path / "data")
    assert [found.path for found in remembered(home, "opencode").transcripts()] == [database]


@pytest.mark.real_daemon
def test_real_claude_code_in_two_folders(rig, home, two):
    project = home.add_project("shop")
    setup(home)
    setup(home, CLAUDE_CONFIG_DIR=two[1])
    home.stop()
    home.start()
    at_work = ("--env", f"CLAUDE_CONFIG_DIR={two[1]}")
    for own, other, options in (("hobby", "office", ()), ("office", "hobby", at_work)):
        home.call("pin", skill=own)
        run = rig.run("claude", home, project, "hello", "--use-skill", own, *options)
        assert f"BODY-OF-{own}" in run.last
        assert f"- {own}: " in run.first and f"- {other}" not in run.first
        assert "mcp__skillmem__load_skill" in run.first
        assert run.first.count("Does job") <= 11
    home.call("observe")
    assert [row["agents"] for row in home.call("stats") if row["uses"]] == [{"claude": 1}] * 2
    assert connected(home) == {"claude": "working", "claude@work": "working"}
    home.ctl("uninstall", "--yes")
    for file in (*(folder / "settings.json" for folder in two), two[1] / ".claude.json"):
        assert not file.exists() or "skillmemctl" not in file.read_text()
        assert not file.exists() or "hook.py" not in file.read_text()
