"""Hook calls as Claude Code makes them."""

import json


def _call(home, event, session, cwd, **fields):
    payload = {"session_id": session, "cwd": str(cwd or home.path), "hook_event_name": event}
    reply = home.hook("claude", event, payload | fields)
    return json.loads(reply)["hookSpecificOutput"].get("additionalContext", "") if reply else ""


def start_session(home, session="s1", cwd=None, source="startup"):
    return _call(home, "SessionStart", session, cwd, source=source)


def end_session(home, session="s1", cwd=None):
    return _call(home, "SessionEnd", session, cwd)


def prompt(home, text, session="s1", cwd=None):
    return _call(home, "UserPromptSubmit", session, cwd, prompt=text)


def use_skill(home, skill, session="s1", cwd=None):
    return _call(home, "PostToolUse", session, cwd, tool_name="Skill", tool_input={"skill": skill})


def expand_slash(home, skill, session="s1", cwd=None):
    return _call(home, "UserPromptExpansion", session, cwd, command_name=skill)
