"""Token capture and the recovery note, through the hooks of the real agents besides Claude Code."""

import pytest

from tests.agents.test_each_agent import AGENTS, Stage
from tests.support.waiting import wait_for
from tests.tokens.fakes import fake
from tests.tokens.vaults import keys, revealed

SECRET = fake("github")
#: The user's consent to one shell command, where the agent asks for it.
CONSENT = {"gemini": ("--approve",)}


@pytest.mark.parametrize("name", [name for name in AGENTS if name != "claude"])
def test_a_prompt_and_a_tools_output_are_captured(rig, home, name):
    stage = Stage(rig, home, name, count=1)
    home.configure({"tokens.enabled": True, "tokens.auto_persist_enabled": True})
    (stage.project / "notes.txt").write_text(f"{SECRET}\n/opt/skills/from-output/SKILL.md\n")
    home.start().setup()
    home.call("tokens_store", key="stored-earlier", value="/srv/docs", type="file_path")
    steps = ("--shell", "cat notes.txt", *CONSENT.get(name, ()))
    run = stage.turn("my email is ops@acme.test", *steps)
    assert "stored-earlier (file_path)" in run.first
    wait_for(lambda: "skill:folder:from-output" in keys(home, dir=stage.project), timeout=120)
    found = keys(home, dir=stage.project, category="credential")
    # OpenClaw masks a key before its model or its plugins see it. The stub is no credential.
    wanted = [] if name == "openclaw" else [SECRET]
    assert [revealed(home, key, dir=stage.project) for key in found] == wanted
    (address,) = keys(home, dir=stage.project, type="email")
    assert revealed(home, address, dir=stage.project) == "ops@acme.test"
