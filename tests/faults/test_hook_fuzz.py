"""Misshapen hook calls in every dialect, with all features on. SKILLMEM_FUZZ sets their number."""

import json
import os
import random
import socket

import pytest

from skillmemd.agents.registry import known_agents
from skillmemd.config import Config
from tests.agents.mangling import mangle

pytestmark = pytest.mark.in_process

CALLS = int(os.environ.get("SKILLMEM_FUZZ", "400"))
EVENTS = """SessionStart UserPromptSubmit UserPromptExpansion PreToolUse PostToolUse Stop SessionEnd
BeforeAgent AfterAgent AfterTool sessionStart userPromptSubmitted postToolUse cd"""


def payload(chance, project, skill):
    arguments = dict.fromkeys(("path", "file_path", "filePath"), str(skill))
    arguments |= {"skill": "review", "name": "review", "command": f"cat {skill}"}
    tool = chance.choice(["Skill", "skill", "activate_skill", "Read", "read", "Bash", "view"])
    fields = {
        **dict.fromkeys(("session_id", "sessionId"), f"s{chance.randrange(4)}"),
        **dict.fromkeys(("tool_input", "toolArgs", "tool_response", "toolResult"), arguments),
        **dict.fromkeys(("tool_name", "toolName"), tool),
        **dict.fromkeys(("cwd", "transcript_path"), str(project)),
        "prompt": chance.choice(["/review this", "$review", "look for bugs"]),
        "command_name": "review",
        "source": chance.choice(["startup", "resume", "compact"]),
        "duration_ms": 5,
    }
    return json.dumps({key: mangle(value, chance) for key, value in fields.items()})


def damaged(chance, call):
    at = chance.randrange(1, len(call)) if chance.random() < 0.7 else chance.randrange(1, 20)
    junk = chance.choice([b"", b"\0", b"\n", b" ", b"\xff", b"\\ud83d", chance.randbytes(4)])
    return call[:at] + junk + call[at + chance.choice([0, 1, 5, len(call)]) :]


def test_no_call_troubles_the_daemon_or_gets_an_error_for_a_reply(home):
    agents = known_agents(Config(), home.path)
    for agent in agents.values():
        os.makedirs(agent.telltale_folders[0], exist_ok=True)
    skill = home.add_skill("review", "Review a change for bugs.")
    project = home.add_project("shop", {"README.md": "# Shop\n"})
    home.configure({"tokens.enabled": True, "tokens.auto_persist_enabled": True})
    home.configure({"observe.files": False})
    home.start().call("memory_init", dir=project)
    chance = random.Random(3)
    for _ in range(CALLS):
        name, event = chance.choice([*agents, "shell"]), chance.choice(EVENTS.split())
        call = f"\0{name} {event}\n{payload(chance, project, skill)}".encode()
        with home.connect() as connection, connection.makefile("rb") as reply:
            connection.sendall(damaged(chance, call) if chance.random() < 0.3 else call)
            connection.shutdown(socket.SHUT_WR)
            assert not reply.read().startswith(b'{"ok"'), call
    assert home.call("status")["problems"] == []
    assert home.uses()["review"]
