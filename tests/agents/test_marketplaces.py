"""With real agents: the command that `search --available` prints puts the skill to use."""

import json
import shlex

import pytest

from tests.support.marketplace import write_marketplace
from tests.support.stage import Stage

KIT = {"go-tests": "Write table-driven tests for Go packages."}


def obtain(stage):
    (row,) = stage.home.json("search", "--available", "table tests", cwd=stage.project)
    program, *arguments = shlex.split(row["command"])
    assert (program, row["name"]) == (stage.name, "go-tests")
    stage.command(*arguments)
    assert stage.home.json("search", "--available", "table tests", cwd=stage.project) == []


def test_claude_installs_and_enables_with_our_commands(rig, home):
    stage = Stage(rig, home, "claude", 5)
    stage.command("plugin", "marketplace", "add", str(write_marketplace(home, {"kit": KIT})))
    home.setup()
    assert "go-tests" not in stage.turn("write table-driven tests for my Go packages").first
    obtain(stage)
    for scope in ("user", "local"):
        stage.command("plugin", "disable", "kit@bazaar", "--scope", scope)
        obtain(stage)
    assert "kit:go-tests" in stage.turn("hello").first


@pytest.mark.parametrize("name", ["codex", "gemini"])
def test_other_agents_take_our_commands(rig, home, name):
    stage = Stage(rig, home, name, 5)
    home.start()
    if name == "codex":
        stage.command("plugin", "marketplace", "add", str(write_marketplace(home, {"kit": KIT})))
        obtain(stage)
        stage.settings.write_text(stage.settings.read_text().replace("= true", "= false"))
    else:
        extension = home.path / ".gemini/extensions/kit"
        home.add_skill("go-tests", KIT["go-tests"], into=extension / "skills")
        manifest = {"name": "kit", "version": "1.0.0"}
        (extension / "gemini-extension.json").write_text(json.dumps(manifest))
        # The user's scope covers only what is below the home, and this project is not.
        stage.command("extensions", "disable", "kit", "--scope", "workspace")
    obtain(stage)
    assert "go-tests" in stage.turn("hello").first
