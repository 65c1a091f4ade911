"""Claude Code's plugins, subagents and records of first requests, as files."""

import json
import os
import time
import uuid

from skillmemd.agents.claude_extras import BUNDLED
from skillmemd.model import utc

ABOUT = "Use it when the work calls for a second look at one part of the code. " * 4


def add_subagent(folder, name, *, extra="", body="Do the work."):
    file = folder / "agents" / f"{name}.md"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"---\nname: {name}\ndescription: {ABOUT.strip()}\n{extra}---\n{body}\n")
    return file


def add_kit(home, name, *, skills=5, subagents=2):
    """A plugin with the skills `NAME-skill-N` and the subagents `NAME-helper-N`."""
    described = {f"{name}-skill-{n}": f"Job {n} of {name}. {ABOUT}" for n in range(skills)}
    folder = home.add_plugin(name, described)
    for number in range(subagents):
        add_subagent(folder, f"{name}-helper-{number}")
    return folder


def record_session(home, cwd, entries, *, model="claude-opus-5-6", ours=None, ago=60):
    """A transcript's first rows. `entries` maps names to descriptions, or to "" for none."""
    at, session = time.time() - ago, str(uuid.uuid4())
    entries = entries | {name: "x" * max(size - len(name) - 5, 0) for name, size in BUNDLED.items()}
    content = "\n".join(f"- {name}{': ' * bool(text)}{text}" for name, text in entries.items())
    parts = [{"type": "model", "identity": {"modelId": model}}]
    if ours is not None:
        reply = json.dumps({"hookSpecificOutput": {"additionalContext": ours}})
        hook = {"hookEvent": "SessionStart", "command": "python /bin/hook.py claude SessionStart"}
        parts.append({"type": "hook_success", "stdout": reply, **hook})
    parts.append({"type": "skill_listing", "content": content, "names": list(entries)})
    common = {"timestamp": utc(at).isoformat(), "cwd": str(cwd), "sessionId": session}
    file = home.path / ".claude/projects" / str(cwd).replace("/", "-") / f"{session}.jsonl"
    file.parent.mkdir(parents=True, exist_ok=True)
    rows = ({"attachment": part, "type": "attachment", **common} for part in parts)
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    os.utime(file, (at, at))
    return file


def call_tool(home, cwd, tool, **arguments):
    """Claude Code's hooks around one call of a tool."""
    payload = {"session_id": "s", "cwd": cwd, "tool_name": tool, "tool_input": arguments}
    if tool == "Agent":
        home.hook("claude", "SubagentStart", {**payload, "agent_type": arguments["subagent_type"]})
    home.hook("claude", "PostToolUse", payload)
