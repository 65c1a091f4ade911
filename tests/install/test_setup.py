import json
import re
import shutil
import subprocess

import pytest

from skillmemd.config import load_config
from tests.install.helpers import (
    SETUP,
    Terminal,
    add_history,
    add_skills,
    claude_settings,
    names_alone,
    snapshot,
)
from tests.support.home import BIN
from tests.support.waiting import wait_for

TOOLS = ["mcp__skillmem__search_skills", "mcp__skillmem__load_skill"]


@pytest.fixture
def home(make_home):
    """A user of Claude Code with twenty skills, who has not set skillmem up."""
    home = make_home(xdg=True)
    home.configure({"memory.enabled": False})
    add_skills(home)
    (home.path / ".claude/settings.json").write_text('{\n  "theme": "dark"\n}\n')
    return home


def config(home):
    return load_config(home.paths.config)[0]


def test_setup_turns_everything_on(home):
    said = home.setup().stdout
    assert "Found Claude Code." in said
    assert "~/.claude/settings.json: add hooks" in said
    status = home.call("status")
    assert (status["enabled"], status["adaptive"]) == (True, True)
    settings = claude_settings(home)
    assert settings["theme"] == "dark"
    assert names_alone(home) and all(key in said for key in settings.keys() - {"theme"})
    assert sorted(settings["permissions"]["allow"]) == sorted(TOOLS)
    assert {path.name for path in home.path.iterdir()} == {
        ".claude",
        ".claude.json",
        ".config",
        ".local",
    }


def test_the_installed_hook_finds_the_daemon_with_no_environment(make_home, tmp_path):
    home = make_home(tmp_path / ("Zoë's home " + "x" * 100), xdg=True)
    home.env["XDG_RUNTIME_DIR"] = str(tmp_path / "run")
    add_skills(home, 1)
    home.setup()
    (group,) = claude_settings(home)["hooks"]["PostToolUse"]
    call = {"session_id": "s", "tool_name": "Skill", "tool_input": {"skill": "skill-0"}}
    command = ["/bin/sh", "-c", group["hooks"][0]["command"]]

    def counted():
        subprocess.run(command, env={}, input=json.dumps(call), text=True, check=True)
        return home.uses()

    assert wait_for(counted) == {"skill-0": 1}


@pytest.mark.parametrize("flags", [(), ("--yes",)])
def test_a_dry_run_writes_nothing(home, flags):
    before = snapshot(home.root)
    said = home.ctl(*SETUP, "--dry-run", *flags).stdout
    assert "hook.py claude SessionStart" in said
    assert "search_skills" in said
    assert snapshot(home.root) == before


@pytest.mark.parametrize(("typed", "advice"), [("n\n", "Nothing was changed"), ("", "--yes")])
def test_without_consent_nothing_is_written(home, typed, advice):
    before = snapshot(home.root)
    done = home.ctl(*SETUP, input=typed, status=1)
    assert "Setup will:" in done.stdout
    assert advice in done.stderr
    assert snapshot(home.root) == before


def test_under_make_the_advice_is_in_makes_words(home):
    assert "add ARGS=--yes" in home.ctl(*SETUP, env={"MAKELEVEL": "1"}, status=1).stderr


def test_a_second_run_asks_nothing_and_changes_nothing(home):
    add_history(home, home.add_project("shop"), ["skill-1", "skill-2"])
    home.setup()
    files = [home.paths.config, home.path / ".claude/settings.json", home.path / ".claude.json"]
    files += [home.paths.state / "manifest.json", *home.paths.bin.iterdir()]
    texts = {file.name: file.read_text() for file in files if not file.is_symlink()}
    times = {file.name: file.lstat().st_mtime_ns for file in files}
    before = home.pid(), home.uses()
    assert "in place already" in home.ctl(*SETUP).stdout
    assert {file.name: file.read_text() for file in files if not file.is_symlink()} == texts
    assert {file.name: file.lstat().st_mtime_ns for file in files} == times
    assert (home.pid(), home.uses()) == before


def test_a_running_daemon_is_used(home):
    home.start().setup()
    assert home.pid() == home.daemon.pid
    assert names_alone(home)


def test_the_users_config_is_kept(home):
    mine = (
        "# Mine.\n[memory]\nworking_memory_max = 5  # few\n[observe]\nprocesses = false\n"
        "[agents.claude]\napprove_mcp = false\n[agents.codex]\nenabled = false\n"
    )
    home.paths.config.write_text(mine)
    (home.path / ".codex").mkdir()
    home.setup()
    assert set(mine.splitlines()) < set(home.paths.config.read_text().splitlines())
    assert "permissions" not in claude_settings(home)
    assert len(home.call("working_set")) == 5
    assert not list((home.path / ".codex").iterdir())


def test_a_refused_pre_approval_is_remembered(home):
    home.ctl(*SETUP, input="y\nn\nn\n")
    assert "permissions" not in claude_settings(home)
    assert "search_skills" not in home.ctl(*SETUP).stdout


def test_the_summary_tells_the_history_and_the_saving(home):
    add_history(home, home.add_project("shop"), [f"skill-{n % 5}" for n in range(20)])
    said = home.ctl(*SETUP, input="y\ny\n").stdout
    assert "Found 20 skills and 20 past uses; 15 never used." in said
    assert "guess" not in said
    sizes = re.search(r"claude +([\d,]+) +([\d,]+)", said).groups()
    without, with_skillmem = (int(size.replace(",", "")) for size in sizes)
    assert without > 20 * 200 > with_skillmem
    assert with_skillmem == home.call("status")["agents"][0]["listing_size"]
    assert {f"skill-{n}" for n in range(5)} <= set(home.call("working_set"))


@pytest.mark.parametrize("only_observe", [True, False])
def test_with_few_uses_it_offers_to_only_observe(home, only_observe):
    add_history(home, home.add_project("shop"), ["skill-0"] * 19)
    said = home.ctl(*SETUP, input="y\ny\n" + ("y\n" if only_observe else "\n")).stdout
    assert "With 19 known uses, the first working set is a guess" in said
    assert config(home).memory.enabled
    assert config(home).memory.adaptive_inject != only_observe
    assert names_alone(home) != only_observe


def test_observe_only_shows_every_skill_again(home):
    home.setup()
    assert "guess" not in home.setup("--observe-only").stdout
    assert not names_alone(home)
    assert "hooks" in claude_settings(home)


def test_on_a_terminal_there_is_a_progress_bar_and_lines_fit(home):
    environment = home.env | {"TERM": "xterm", "COLUMNS": "70"}
    with Terminal([BIN / "skillmemctl", *SETUP], env=environment, cwd=home.path) as terminal:
        terminal.expect("ahead?")
        assert max(map(len, re.sub(r"\x1b\[\d*m", "", terminal.text).splitlines())) <= 70
        terminal.type("\n\n\n")
        terminal.expect("undo it all")
        assert re.search("Reading your agents' history.*━", terminal.text)


def test_an_agents_home_variable_is_recorded(home):
    moved = home.root / "elsewhere"
    shutil.move(home.path / ".claude", moved)
    variables = {"CLAUDE_CONFIG_DIR": "../elsewhere", "XDG_CONFIG_HOME": f"{home.path}/.config"}
    home.ctl(*SETUP, "--yes", env=variables)
    assert config(home).agent("claude").home == str(moved)
    assert "opencode" not in config(home).agents
    home.stop()
    assert home.start().call("status")["skills"] == 20
    assert "hooks" in json.loads((moved / "settings.json").read_text())
    assert not (home.path / ".claude").exists()


def test_it_says_that_a_skill_which_is_off_loses_its_slash_command(home):
    add_skills(home, into=".gemini/skills")
    said = " ".join(home.setup().stdout.split())
    assert "skills.disabled" in said and "loses its slash command" in said


@pytest.mark.parametrize("take_over", [True, False])
def test_entries_from_another_machine(home, make_home, take_over):
    laptop = make_home()
    add_skills(laptop)
    laptop.setup()
    shutil.copy(laptop.path / ".claude/settings.json", home.path / ".claude")
    said = home.ctl(*SETUP, "--observe-only", input=f"y\ny\n{'y' if take_over else 'n'}\n").stdout
    assert "another machine left entries in ~/.claude/settings.json" in said
    settings = claude_settings(home)
    assert str(home.paths.bin) in json.dumps(settings)
    assert (str(laptop.paths.bin) in json.dumps(settings)) != take_over
    assert names_alone(home) != take_over


def test_a_settings_file_that_does_not_parse_is_left_and_named(home):
    settings = home.path / ".claude/settings.json"
    settings.write_text('{"theme": ')
    (home.path / ".gemini").mkdir()
    assert str(settings) in home.ctl(*SETUP, "--yes", status=1).stderr
    assert settings.read_text() == '{"theme": '
    assert "hook.py" in (home.path / ".gemini/settings.json").read_text()


def test_a_bad_config_stops_it_before_any_change(home):
    home.paths.config.write_text("[memory]\nworking_memory_max = 0\n")
    before = snapshot(home.root)
    assert "working_memory_max" in home.ctl(*SETUP, "--yes", status=1).stderr
    assert snapshot(home.root) == before


@pytest.mark.parametrize("permission", ["allow", {"skill": "allow"}])
def test_opencode_s_permissions_are_left_as_they_are(home, permission):
    (file := home.path / ".config/opencode/opencode.json").parent.mkdir()
    file.write_text(json.dumps({"permission": permission}))
    home.setup()
    home.ctl("block", "skill-0")
    assert json.loads(file.read_text())["permission"] == permission
    reply = json.loads(home.hook("opencode", "listing_at_start", {"session_id": "s"}))
    assert reply["blocked"] == ["skill-0"] and len(reply["descriptions"]) == 12


def test_codex_users_are_told_to_trust_the_hooks(home):
    (home.path / ".codex").mkdir()
    assert "Hooks need review" in home.setup().stdout
    assert "trusted_hash" not in (home.path / ".codex/config.toml").read_text()


@pytest.mark.parametrize("wanted", [True, False])
def test_the_model_is_fetched_only_with_consent_and_may_fail(home, wanted):
    pytest.importorskip("onnxruntime")
    home.configure({"routing.model": "example/model"})
    typed = f"y\ny\n{'y' if wanted else 'n'}\nn\n"
    said = home.ctl("setup", "--no-service", input=typed, env={"HF_HUB_OFFLINE": "1"}).stdout
    assert "Download the embedding model example/model" in said
    assert ("Cannot download example/model" in said) == wanted
    assert home.call("search", query="job 7")[0]["skill_ref"].startswith("skill-")


def test_with_no_agent_it_says_so_and_creates_none(make_home):
    home = make_home()
    assert "No coding agent was found" in home.setup().stdout
    assert home.call("status")["enabled"]
    assert not list(home.path.iterdir())


def test_status_notices_hooks_that_were_taken_out(home):
    for folder in (".codex", ".copilot", ".gemini", ".config/opencode", ".openclaw", ".cursor"):
        (home.path / folder).mkdir()
    home.setup()
    home.hook("claude", "Stop", {"session_id": "s"})

    def hooks():
        return {row["agent"]: row["hooks"] for row in home.call("status")["agents"]}

    before = hooks()
    assert before["claude"] == "working" and "not installed" not in before.values()
    (home.path / ".claude/settings.json").write_text("{}")
    (home.path / ".copilot/hooks/skillmem.json").unlink()
    assert hooks() == before | dict.fromkeys(("claude", "copilot"), "not installed")
