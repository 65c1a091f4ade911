"""What each agent's hooks say, and what we put into and read from its settings."""

import json
import random
import tomllib
from pathlib import Path

import pytest

from skillmemd.agents.payloads import shell_reads, typed_dollars, typed_slash
from skillmemd.agents.registry import BUILT_IN, known_agents
from skillmemd.config import AgentConfig, Config
from skillmemd.core.wants import Entry, Launch
from skillmemd.model import Skill
from tests.agents.mangling import mangle

LAUNCH = Launch(("/my bin/python", "/my bin/hook.py"), ("/bin/sh", "mcp"), {})
NAMES = [kind.name for kind in BUILT_IN]


def agent(name, user_home=Path("/home/user"), **config):
    return known_agents(Config(agents={name: AgentConfig(**config)}), user_home)[name]


def captured_calls(shared, name, file):
    for line in (shared / "agents/captures" / name / file).read_text().splitlines():
        row = json.loads(line)
        yield (row["hook"], row["stdin"]) if "stdin" in row else (row["hook_event_name"], row)


def used(event):
    return [use.name or Path(use.path).parent.name for use in event.uses]


@pytest.mark.parametrize(
    ("name", "file", "expected"),
    [
        ("claude", "hooks-model-use.jsonl", ["alpha", "linked", "late"]),
        ("claude", "hooks-slash-use.jsonl", ["beta", "beta"]),
        ("codex", "hooks-model-use.jsonl", ["alpha", "linked"]),
        ("codex", "hooks-code-mode.jsonl", ["alpha", "cold"]),
        ("codex", "hooks-slash-use.jsonl", ["beta"]),
        ("gemini", "hooks-model-use.jsonl", ["alpha", "linked"]),
        ("gemini", "hooks-slash-use.jsonl", ["beta"]),
        ("copilot", "hooks-model-use.jsonl", ["alpha", "linked"]),
        ("copilot", "hooks-slash-use.jsonl", ["beta"]),
    ],
)
def test_calls_that_the_real_agents_made(shared, name, file, expected):
    parsed = (agent(name).parse_hook(*call) for call in captured_calls(shared, name, file))
    events = [event for event in parsed if event]
    assert [skill for event in events for skill in used(event)] == expected
    assert all(e.agent == name and e.session and e.cwd == "/home/user/proj" for e in events)
    # Neither our own words nor a skill's body may pass for the user's.
    prompts = {event.prompt for event in events if event.prompt}
    assert prompts <= {"use alpha", "some args", "/beta some args", "$beta some args"}
    assert prompts


@pytest.mark.parametrize("name", NAMES)
def test_a_payload_of_any_shape_raises_nothing(name):
    reading = dict.fromkeys(("path", "file_path", "filePath", "AbsolutePath"), "a/SKILL.md")
    arguments = reading | {"skill": "a", "name": "a", "command": "cat a/SKILL.md"}
    words = "PostToolUse postToolUse AfterTool after_tool UserPromptSubmit prompt command unknown"
    chance, dialect, understood = random.Random(1), agent(name), 0
    for _ in range(1500):
        tool = chance.choice(["Skill", "skill", "Read", "read", "Bash", "view", "view_file"])
        payload = {
            **dict.fromkeys(("session_id", "cwd", "prompt", "command", "source"), "/a $b"),
            **dict.fromkeys(("tool_input", "toolArgs", "tool_response", "toolResult"), arguments),
            **dict.fromkeys(("tool_name", "toolName"), tool),
            "toolCall": {"name": tool, "args": arguments},
            "workspacePaths": ["/a"],
        }
        payload = {key: mangle(value, chance) for key, value in payload.items()}
        if event := dialect.parse_hook(chance.choice(words.split()), payload):
            assert all(isinstance(text, str) for text in (event.session, event.cwd, event.prompt))
            understood += 1
    assert understood


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cat /s/a/SKILL.md", ["/s/a"]),
        ("sed -n '1,200p' ~/s/a/SKILL.md 2>/dev/null | head", ["/home/user/s/a"]),
        ('cat "$HOME/my skills/a/SKILL.md"', ["/home/user/my skills/a"]),
        ("cd ../s/a && cat SKILL.md\nhead -5 ../b/SKILL.md", ["/s/a", "/s/b"]),
        ("grep -r deploy /s/a/SKILL.md; ls /s/a/SKILL.md", []),
        ("sed -i s/a/b/ /s/a/SKILL.md", []),
        ("cat > /s/a/SKILL.md <<EOF\nnew\nEOF", []),
        ("cat /s/*/SKILL.md", []),
        ("cat " + " ".join(f"/s/{n}/SKILL.md" for n in range(6)), []),
        ("cat '/s/a/SKILL.md", []),
    ],
)
def test_only_printing_a_skill_in_the_shell_is_a_use(command, expected):
    uses = shell_reads(command, "/project", Path("/home/user"))
    assert [use.path for use in uses] == [f"{folder}/SKILL.md" for folder in expected]


def test_typed_names():
    assert [use.name for use in typed_slash(" /kit:deploy now")] == ["kit:deploy"]
    assert typed_slash("/etc/hosts is wrong") == typed_slash("see /deploy") == ()
    assert [use.name for use in typed_dollars("try $a, then $b-c. US$5")] == ["a", "b-c"]


def test_a_slash_commands_expansion_is_not_taken_for_the_prompt():
    expanded = "BODY\n\nBase directory for this skill: /s/a\nRelative paths...\n\nship it"
    assert agent("opencode").parse_hook("prompt", {"prompt": expanded}).prompt == "ship it"
    rewritten = "Read each skill's SKILL.md:\n- a\n\nUser request:\n/a ship it"
    assert agent("openclaw").parse_hook("prompt", {"prompt": rewritten}).prompt == "/a ship it"


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "copilot", "kiro", "trae"])
def test_hooks_before_tools_are_there_only_to_capture(name):
    plain, capturing = (repr(agent(name).wiring(LAUNCH, capture=on)) for on in (False, True))
    words = ("PreToolUse", "preToolUse", "BeforeTool")
    assert any(word in capturing for word in words)
    if name == "claude":
        # It refuses a blocked skill that has no switch, and runs before no other tool.
        (entry,) = (e for e in agent(name).wiring(LAUNCH, capture=False) if e.keys[-1] in words)
        assert entry.value["matcher"] == "Skill"
    else:
        assert not any(word in plain for word in words)


def test_capturing_edits_none_of_the_hooks_that_codex_was_told_to_trust():
    plain, capturing = (agent("codex").wiring(LAUNCH, capture=on) for on in (False, True))
    assert all(want in capturing for want in plain)


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "kiro"])
def test_mcp_tools_are_approved_only_with_consent_and_only_those_that_read(name):
    asked, approved = (
        repr(agent(name, approve_mcp=consent).wiring(LAUNCH, capture=False))
        for consent in (False, True)
    )
    assert "load_skill" not in asked
    assert "load_skill" in approved and "search_skills" in approved
    assert "rate_skill" not in approved


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("claude", "/moved"),
        ("codex", "/moved"),
        ("gemini", "/moved/.gemini"),
        ("opencode", "/moved/opencode"),
        ("copilot", "/moved"),
        ("openclaw", "/moved"),
        ("kiro", "/moved"),
    ],
)
def test_everything_follows_an_agents_home_variable(name, folder):
    moved = agent(name, home="/moved", approve_mcp=True)
    wants = moved.wiring(LAUNCH, capture=True)
    files = [want.file if isinstance(want, Entry) else want.path for want in wants]
    assert all(path.is_relative_to(folder) for path in (*files, moved.skill_dirs()[0].path))


def skills(count, length):
    return [Skill(f"s{n}", f"s{n}", "d" * length, f"/s/s{n}/SKILL.md") for n in range(count)]


def test_claudes_enabled_plugins_bring_their_skill_folders(tmp_path):
    folders = {name: tmp_path / "cache" / name for name in ("kit", "off", "local")}
    installed = {
        f"{name}@market": [{"installPath": str(folder), "scope": scope}]
        for (name, folder), scope in zip(folders.items(), ("user", "user", "local"), strict=True)
    }
    files = {
        ".claude/plugins/installed_plugins.json": {"version": 2, "plugins": installed},
        ".claude/settings.json": {"enabledPlugins": {"kit@market": True, "local@market": True}},
        "cache/kit/.claude-plugin/plugin.json": {"name": "kit", "skills": ["./more", "../../.."]},
    }
    for name, value in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(value))
    for folder in folders.values():
        (folder / "skills").mkdir(parents=True)
        (folder / "more").mkdir()
    found = [(folder.path, folder.plugin) for folder in agent("claude", tmp_path).plugin_dirs()]
    assert found == [(folders["kit"] / "skills", "kit"), (folders["kit"] / "more", "kit")]


@pytest.mark.parametrize(
    ("name", "file", "text"),
    [
        ("claude", ".claude/settings.json", '{"skillOverrides": {"a": "off", "b": "on"}}'),
        ("codex", ".codex/config.toml", '[[skills.config]]\nname="a"\nenabled=false'),
        ("gemini", ".gemini/settings.json", '{"skills": {"disabled": ["a", 1]}} // mine'),
        ("opencode", ".config/opencode/opencode.jsonc", '{"permission": {"skill": {"a": "deny"}}}'),
        ("copilot", ".copilot/settings.json", '{"disabledSkills": ["a"]}'),
        (
            "openclaw",
            ".openclaw/openclaw.json",
            "{skills: {entries: {a: {enabled: false}}}}",
        ),
    ],
)
def test_the_users_own_switches_are_read(tmp_path, name, file, text):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(text)
    assert list(agent(name, tmp_path).turned_off()) == ["a"]
    (tmp_path / file).write_text("{[ broken")
    assert agent(name, tmp_path).turned_off() == {}


def test_geminis_approval_is_a_policy_file():
    policy = agent("gemini", approve_mcp=True).wiring(LAUNCH, capture=False)[-1]
    rules = tomllib.loads(policy.text)["rule"]
    assert {(rule["mcpName"], rule["decision"]) for rule in rules} == {("skillmem", "allow")}


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode", "copilot", "openclaw"])
def test_real_processes_belong_to_their_agent_alone(shared, name):
    agents = known_agents(Config(), Path("/home/user")).values()
    owners = set()
    for file in (shared / "agents/captures" / name).glob("process*.json"):
        for process in json.loads(file.read_text())["processes"]:
            found = {a.name for a in agents if a.owns_process(process["name"], process["cmdline"])}
            assert not found or not {"app-server", "/home/user/mcp.py"} & set(process["cmdline"])
            owners |= found
    assert owners == {name}
