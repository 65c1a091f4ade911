"""The JavaScript plugins for agents that run no hook commands. They only call our hook."""

import json
from collections.abc import Mapping
from pathlib import Path

from skillmemd.core.wants import Launch
from skillmemd.model import HookKind

#: The words that the plugins give the hook.
PLUGIN_EVENTS: Mapping[str, HookKind] = {
    "session_start": "session_start",
    "prompt": "prompt",
    "command": "before_tool",
    "before_tool": "before_tool",
    "after_tool": "after_tool",
    "stop": "stop",
    "session_end": "session_end",
}


def plugin_source(agent: str, launch: Launch, *, capture: bool) -> str:
    here = Path(__file__).parent
    return "\n".join(
        (
            "// Written by `skillmemctl setup`, and removed by `skillmemctl uninstall`.",
            f"const HOOK = {json.dumps([*launch.hook, agent])};",
            f"const CAPTURE = {json.dumps(capture)};",
            (here / "call_hook.js").read_text(encoding="utf-8"),
            (here / f"{agent.partition('@')[0]}.js").read_text(encoding="utf-8"),
        )
    )
