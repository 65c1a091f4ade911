import json

import pytest

from skillmemd.agents.registry import known_agents
from skillmemd.config import Config, load_config
from tests.install.helpers import add_skills, claude_settings, snapshot


@pytest.fixture
def home(home):
    add_skills(home)
    (home.path / ".claude/settings.json").write_text('{\n\t"theme" : "dark"\n}\n')
    return home


@pytest.mark.parametrize("daemon", ["running", "killed"])
def test_every_agent_is_left_as_it_was(home, daemon):
    for agent in known_agents(Config(), home.path).values():
        agent.home.mkdir(parents=True, exist_ok=True)
    add_skills(home, 15, into=".agents/skills")
    home.add_skill("shelved", into=home.paths.library)
    before = snapshot(home.path)
    home.setup()
    home.ctl("pin", "shelved")
    home.ctl("adopt", "skill-19")
    home.ctl("emit", "skill-3")
    assert snapshot(home.path) != before
    if daemon == "killed":
        home.kill()
    assert "Give back 1 adopted skill" in home.ctl("uninstall", "--yes").stdout
    assert snapshot(home.path) == before
    assert not home.pid()
    assert not home.paths.bin.exists()
    assert not load_config(home.paths.config)[0].memory.enabled
    home.ctl("uninstall", "--yes")
    assert home.start().uses() == {"skill-3": 1}
    assert snapshot(home.path) == before


def test_the_users_later_edits_are_kept(home):
    file = home.path / ".claude/settings.json"
    file.write_text("{}")
    home.setup()
    home.ctl("block", "skill-0", "skill-1")
    home.stop()
    settings = claude_settings(home)
    turned_off = min(settings["skillOverrides"])
    settings["skillOverrides"][turned_off] = "off"
    file.write_text(json.dumps(settings | {"model": "opus"}))
    home.ctl("uninstall", "--yes")
    assert claude_settings(home) == {"skillOverrides": {turned_off: "off"}, "model": "opus"}


@pytest.mark.parametrize("typed", ["\n", ""])
def test_it_asks_first(home, typed):
    home.setup()
    before = snapshot(home.path)
    assert "~/.claude/settings.json" in home.ctl("uninstall", input=typed, status=1).stdout
    assert snapshot(home.path) == before
    assert home.pid()


def test_a_file_that_does_not_parse_is_left_until_it_is_mended(home):
    file = home.path / ".claude/settings.json"
    original = file.read_text()
    home.setup()
    home.stop()
    wired = file.read_text()
    file.write_text(wired + "}")
    assert str(file) in home.ctl("uninstall", "--yes", status=1).stderr
    assert file.read_text() == wired + "}"
    file.write_text(wired)
    home.ctl("uninstall", "--yes")
    assert file.read_text() == original


def test_a_bad_config_keeps_no_skill_hidden(home):
    before = snapshot(home.path)
    home.setup()
    home.paths.config.write_text("[memory")
    assert "config.toml" in home.ctl("uninstall", "--yes", status=1).stderr
    assert snapshot(home.path) == before


def test_with_a_damaged_manifest_nothing_is_guessed(home):
    home.setup()
    home.stop()
    (home.paths.state / "manifest.json").write_text("{")
    before = snapshot(home.path)
    assert "manifest" in home.ctl("uninstall", "--yes", status=1).stderr
    assert snapshot(home.path) == before


def test_before_any_setup_there_is_nothing_to_undo(make_home):
    home = make_home(xdg=True)
    before = snapshot(home.root)
    assert "nothing to undo" in home.ctl("uninstall").stdout
    assert snapshot(home.root) == before


def test_setup_works_again_afterwards(home):
    home.setup()
    wired = snapshot(home.path)
    home.ctl("uninstall", "--yes")
    home.setup()
    assert snapshot(home.path) == wired
