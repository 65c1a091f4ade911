"""Project memory with real agents, judged by what the model received."""

import json
import re
import subprocess

import pytest

from tests.project_memory.project import SHOP, Project
from tests.support.home import GIT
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
#: A user who lets the agent run shell commands, which says nothing of our tools.
SETTINGS = {
    ".claude": {"permissions": {"allow": ["Bash"]}},
    ".gemini": {
        "security": {"auth": {"selectedType": "vertex-ai"}},
        "tools": {"allowed": ["run_shell_command"]},
    },
}
TOOL_NAMES = {"claude": "mcp__skillmem__memory_{}", "gemini": "mcp_skillmem_memory_{}"}


def step(**fields):
    return "--step", json.dumps(fields)


def call(tool, agent="claude", **arguments):
    return step(tool=TOOL_NAMES[agent].format(tool), args=arguments)


def commit(name):
    git = " ".join(GIT)
    return step(shell=f"touch {name}.py && git add -A && {git} commit -qm 'Add {name}'")


def set_up(home, *folders):
    for folder in folders:
        (home.path / folder).mkdir(parents=True)
        if folder in SETTINGS:
            (home.path / folder / "settings.json").write_text(json.dumps(SETTINGS[folder]))
    home.setup()
    return Project(home, SHOP)


def test_a_decision_of_one_session_is_in_the_first_request_of_the_next(rig, home):
    shop = set_up(home, ".claude", ".gemini")
    before = rig.run("claude", home, shop.root, "hello").first
    assert "memory_knowledge" not in before and "repository-notes" not in before
    home.ctl("memory", "init", "--yes", cwd=shop.root)

    steps = (
        *call("knowledge", topic="Money", approach=DECISION),
        *call("log", summary="Settled how prices are stored."),
    )
    run = rig.run("claude", home, shop.root, "How shall we store prices?", *steps)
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


@pytest.mark.parametrize("flags", [(), ("--local",)], ids=["shared", "local"])
@pytest.mark.parametrize("agent", TOOL_NAMES)
def test_a_turn_that_commits_leaves_git_clean_and_opens_the_next_session(rig, home, agent, flags):
    shop = set_up(home, f".{agent}")
    home.ctl("memory", "init", "--yes", *flags, cwd=shop.root)
    shop.commit()

    rig.run(agent, home, shop.root, "Add tax", *commit("tax"), *step(text="Next come the rates."))
    wait_for(lambda: home.call("memory_show", dir=shop.root)["task"] == 2)
    assert shop.status() == ""

    logged = call("log", agent, summary="Rates are by country.")
    run = rig.run(agent, home, shop.root, "Go on", *commit("rates"), *logged)
    assert "Committed: Add tax." in run.first and "Next come the rates." in run.first
    assert "Logged task 3." in run.last

    assert "Rates are by country." in rig.run(agent, home, shop.root, "hello").first
    assert home.call("memory_show", dir=shop.root)["task"] == 3 and shop.status() == ""


def test_two_clones_that_each_do_ten_tasks_merge_without_a_conflict(rig, home):
    shop = set_up(home, ".claude", ".gemini")
    home.ctl("memory", "init", "--yes", cwd=shop.root)
    shop.commit()
    other = shop.clone("other")
    home.ctl("memory", "init", cwd=other.root)
    for agent, project in (("claude", shop), ("gemini", other)):
        steps = []
        for name in (f"{agent}{number}" for number in range(10)):
            steps += call("knowledge", agent, topic=f"Topic {name}", approach=f"Way {name}.")
            steps += (*commit(name), *call("log", agent, summary=f"Did {name}."))
        assert "Logged task 11." in rig.run(agent, home, project.root, "Work", *steps).last
        assert project.status() == ""
    other.git("pull", "-q", "--rebase")
    topics = re.findall(r"## Topic (\w+)\n\n.*Way \1\.\n", other.read("knowledge-base.md"))
    assert len(set(topics)) == 20
    assert not home.call("memory_cycle", dir=other.root)["counted"] and other.status() == ""
    assert home.call("memory_check", dir=other.root)["ok"]
