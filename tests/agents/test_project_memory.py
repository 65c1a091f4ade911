"""Project memory with real agents, judged by what the model received."""

import json
import subprocess

import pytest

from tests.project_memory.project import SHOP, Project
from tests.support.waiting import wait_for

DECISION = "Keep every price in whole cents."
#: The agent's folder, and the rig's options that stand for the user's answers.
OTHERS = {
    "codex": (".codex", "--", "--dangerously-bypass-hook-trust"),
    "gemini": (".gemini",),
    "opencode": (".config/opencode",),
    "copilot": (".copilot",),
    "openclaw": (".openclaw",),
}
GEMINI_SETTINGS = '{"security": {"auth": {"selectedType": "vertex-ai"}}}'


def call(tool, **arguments):
    return "--step", json.dumps({"tool": f"mcp__skillmem__memory_{tool}", "args": arguments})


def set_up(home, *folders):
    for folder in folders:
        (home.path / folder).mkdir(parents=True)
    if ".gemini" in folders:
        (home.path / ".gemini/settings.json").write_text(GEMINI_SETTINGS)
    home.setup()
    return Project(home, SHOP)


def test_a_decision_of_one_session_is_in_the_first_request_of_the_next(rig, home):
    shop = set_up(home, ".claude", ".gemini")
    before = rig.run("claude", home, shop.root, "hello").first
    assert "memory_knowledge" not in before and "repository-notes" not in before
    home.ctl("memory", "init", cwd=shop.root)

    steps = (
        *call("knowledge", topic="Money", approach=DECISION),
        *call("log", summary="Settled how prices are stored."),
    )
    allowed = ("--", "--allowedTools", "mcp__skillmem")
    run = rig.run("claude", home, shop.root, "How shall we store prices?", *steps, *allowed)
    assert "Shop sells bicycle parts" in run.first and DECISION not in run.first
    assert "Logged task 2." in run.last

    assert DECISION in rig.run("claude", home, shop.root, "hello").first
    assert DECISION in rig.run("gemini", home, shop.root, "hello").first
    assert home.call("memory_show", dir=shop.root)["task"] == 2


def test_claude_code_is_given_the_state_again_after_compaction(rig, home):
    shop = set_up(home, ".claude").init()
    rig.run("claude", home, shop.root, "hello")
    requests = home.root / "compaction.jsonl"
    compact = rig.command("claude", home, shop.root, requests, "--resume", "--prompt", "/compact")
    shop.know("Money", approach=DECISION)
    subprocess.run(compact, env=home.env, capture_output=True, check=True)
    # Resuming gives the state too, so the decision must have left it by then.
    shop.update(resolve=["Money"])
    request = rig.run("claude", home, shop.root, "go on", "--resume").first
    assert "continued from a previous conversation" in request and DECISION in request


@pytest.mark.parametrize("agent", ["claude", *OTHERS])
def test_each_agent_is_given_the_state_and_its_stop_ends_a_task(rig, home, agent):
    folder, *options = OTHERS.get(agent, (".claude",))
    shop = set_up(home, folder).init()
    shop.know("Money", approach=DECISION)
    shop.write("shop/tax.py", '"""Sales tax."""\n')

    assert rig.run(agent, home, shop.root, "hello", *options).first.count(DECISION) == 1
    wait_for(lambda: home.call("memory_show", dir=shop.root)["task"] == 2)
    assert "`shop/tax.py`" in shop.logs() and shop.line_of("shop/tax.py") == "Sales tax."
