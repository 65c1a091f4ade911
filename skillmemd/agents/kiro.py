"""Kiro, from its documentation; it has not been run."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skillmemd.agents.base import OUR_NAME, SkillsDir
from skillmemd.agents.payloads import text_at, typed_slash
from skillmemd.agents.shared_hooks import SharedHooksAgent
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.model import Mention

_HOOKS = f"hooks/{OUR_NAME}.json"


class Kiro(SharedHooksAgent):
    name = "kiro"
    title = "Kiro"
    folder = ".kiro"
    takes_approvals = True
    home_variable = "KIRO_HOME"
    hooks_see_uses = False
    plain_replies = True
    follows_links = False
    context_after_tools = False
    instructions = ("steering/*.md",)
    project_instructions = ("AGENTS.md", ".kiro/steering/*.md")

    @property
    def mcp_file(self) -> Path:
        return self.file("settings/mcp.json")

    def project_dirs(self, root: Path) -> list[SkillsDir]:
        return [SkillsDir(root / ".kiro/skills")]

    def wiring(self, launch: Launch, *, capture: bool) -> list[Entry | OwnedFile]:
        name = self.name_in(_HOOKS)
        hooks = [
            {
                "name": f"{OUR_NAME} {event}",
                "trigger": event,
                "action": {"type": "command", "command": launch.hook_command(name, event)},
            }
            for event in self.events
            if capture or not event.endswith("ToolUse")
        ]
        server = self.mcp_command(launch)
        if self.approved_tools:
            server["autoApprove"] = self.approved_tools
        text = json.dumps({"version": "v1", "hooks": hooks}, indent=2) + "\n"
        return [
            OwnedFile(self.file(_HOOKS), text),
            Entry(self.mcp_file, ("mcpServers", OUR_NAME), server),
        ]

    def load_fault(self) -> str:
        return self.mcp_server_fault(self.mcp_file, "mcpServers")

    def uses_in(self, event: str, payload: Mapping[str, Any]) -> tuple[Mention, ...]:
        return typed_slash(text_at(payload, "prompt")) if event == "UserPromptSubmit" else ()
