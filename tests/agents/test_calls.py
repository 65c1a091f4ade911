"""Calls of subagents and bundled skills: counted once, and never as uses."""

import json
import time

import anyio
import pytest

from skillmemd.core.calls import Call
from skillmemd.engine.calls import Calls
from skillmemd.wiring import running_daemon
from tests.agents.histories import (
    Claude,
    Copilot,
    Gemini,
    OpenCode,
    iso,
    new_call,
    read_history,
)
from tests.support import claude
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process

LAST_WEEK = int(time.time()) - 7 * 24 * 3600


def stored(home, agent, kind):
    """As the next daemon would answer."""
    calls = Calls(home.paths, None)
    anyio.run(calls.start)
    return calls.of(agent, kind)


def counts(home, agent, kind):
    return {name: called.count for name, called in stored(home, agent, kind).items()}


def claude_row(history, name, at, tool="Agent"):
    call = {"type": "tool_use", "id": new_call(), "name": tool, "input": {"subagent_type": name}}
    return history.row("assistant", [call], at)


def gemini_row(history, name, at):
    call = {"id": new_call(), "name": "invoke_agent", "args": {"agent_name": name}}
    return {"toolCalls": [call | {"status": "success", "timestamp": iso(at)}]}


def copilot_row(history, name, at):
    data = {"toolCallId": new_call(), "toolName": "task", "arguments": {"agent_type": name}}
    return {"type": "tool.execution_start", "data": data, "timestamp": iso(at)}


def opencode_row(history, name, at):
    state = {"status": "completed", "input": {"subagent_type": name}, "time": {"end": at * 1000}}
    return {"type": "tool", "tool": "task", "callID": new_call(), "state": state}


DIALECTS = [
    (Claude, claude_row, "SubagentStart", {"agent_type": "review"}),
    (
        Gemini,
        gemini_row,
        "AfterTool",
        {"tool_name": "invoke_agent", "tool_input": {"agent_name": "review"}},
    ),
    (
        Copilot,
        copilot_row,
        "postToolUse",
        {"toolName": "task", "toolArgs": {"agent_type": "review"}},
    ),
    (
        OpenCode,
        opencode_row,
        "after_tool",
        {"tool_name": "task", "tool_input": {"subagent_type": "review"}},
    ),
]


@pytest.mark.parametrize(("kind", "row", "event", "payload"), DIALECTS)
def test_a_subagents_call_counts_once_and_is_no_use_of_the_skill_of_its_name(
    home, kind, row, event, payload
):
    home.add_skill("review", into=kind.skills)
    shop = home.add_project("shop")
    history = kind(home.path, shop)
    history.add(*[row(history, "review", LAST_WEEK)] * 2)
    read_history(home.start())
    [called] = stored(home, kind.agent, "subagent").values()
    assert (called.count, called.last_at, called.projects) == (1, LAST_WEEK, {str(shop): LAST_WEEK})

    for _ in range(2):
        home.hook(kind.agent, event, {"session_id": "s2", "sessionId": "s2", "cwd": shop} | payload)
    wait_for(lambda: counts(home, kind.agent, "subagent") == {"review": 3})
    home.stop()
    later = kind(home.path, shop, "s2")
    later.add(*(row(later, "review", int(time.time())) for _ in range(2)))
    (home.paths.memory / "transcripts.json").unlink()
    read_history(home.start())
    assert counts(home, kind.agent, "subagent") == {"review": 3}
    assert home.call("events") == []


def test_bundled_skills_are_counted_and_no_word_of_a_prompt(home):
    home.add_skill("deploy")
    history = Claude(home.path, home.path, "old")
    history.use(home.path / "simplify/SKILL.md", LAST_WEEK)
    history.add(claude_row(history, "kit:tester", LAST_WEEK, tool="Task"))
    counter = {"init": {"usageCount": 4, "lastUsedAt": LAST_WEEK * 1000}}
    (home.path / ".claude.json").write_text(json.dumps({"skillUsage": counter}))
    read_history(home.start())
    claude.prompt(home, "/hunter2 is my password")
    claude.prompt(home, "/loop 5m")
    claude.expand_slash(home, "loop")
    claude.use_skill(home, "deploy")
    claude.use_skill(home, "simplify")
    wait_for(lambda: counts(home, "claude", "skill") == {"simplify": 2, "loop": 1, "init": 4})
    assert counts(home, "claude", "subagent") == {"kit:tester": 1}
    assert home.uses() == {"deploy": 1}


def test_a_call_during_a_purge_does_not_bring_back_the_earlier_ones(home):
    async def scenario():
        async with running_daemon(home.paths) as daemon, anyio.create_task_group() as purging:

            async def call(name):
                made = Call(agent="claude", kind="subagent", name=name, at=time.time())
                await daemon.calls.record([made])

            await call("earlier")
            purging.start_soon(daemon.dispatcher.answer, "purge", b"{}")
            while (home.paths.memory / "calls.json").exists():
                await anyio.lowlevel.checkpoint()
            await call("meanwhile")

    anyio.run(scenario)
    assert "earlier" not in counts(home, "claude", "subagent")


def test_lost_calls_are_read_again_but_purged_ones_are_not(home):
    history = Claude(home.path, home.path)
    history.add(claude_row(history, "review", LAST_WEEK))
    read_history(home.start())
    home.stop()
    (home.paths.memory / "calls.json").write_text("{damaged")
    read_history(home.start())
    assert counts(home, "claude", "subagent") == {"review": 1}
    home.call("purge")
    home.stop()
    read_history(home.start())
    assert counts(home, "claude", "subagent") == {}
