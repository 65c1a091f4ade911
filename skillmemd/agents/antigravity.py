"""Antigravity, from its documentation; it has not been run."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from skillmemd.agents.base import OUR_NAME, Agent, SkillsDir
from skillmemd.agents.payloads import as_text, dig, file_read, first_text, text_at
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.model import HookEvent, HookKind

# No documented event carries the prompt, and PreToolUse must decide on permission.
_EVENTS: Mapping[str, HookKind] = {"PostToolUse": "after_tool", "Stop": "stop"}
_READ_TOOL = "view_file"


class Antigravity(Agent):
    name = "antigravity"
    title = "Antigravity"
    folder = ".gemini/antigravity"
    has_hooks = True
    hooks_see_uses = True
    follows_links = False
    instructions = ("../GEMINI.md",)
    project_instructions = ("AGENTS.md", "GEMINI.md", ".agents/rules/*.md")

    @property
    def settings_folder(self) -> Path:
        return self.home.with_name("config")

    @property
    def mcp_file(self) -> Path:
        return self.settings_folder / "mcp_config.json"

    @cached_property
    def telltale_folders(self) -> tuple[str, ...]:
        return str(self.home), str(self.settings_folder)

    def own_dirs(self) -> list[SkillsDir]:
        return [SkillsDir(self.settings_folder / "skills"), SkillsDir(self.home / "skills")]

    def project_dirs(self, root: Path) -> list[SkillsDir]:
        return [SkillsDir(root / ".agents/skills")]

    def wiring(self, launch: Launch, *, capture: bool) -> list[Entry | OwnedFile]:
        after_tool, stop = (
            {"type": "command", "command": launch.hook_command(self.name, event)}
            for event in _EVENTS
        )
        hooks = {
            "PostToolUse": [{"matcher": "*" if capture else _READ_TOOL, "hooks": [after_tool]}],
            "Stop": [stop],
        }
        return [
            Entry(self.settings_folder / "hooks.json", (OUR_NAME,), hooks),
            Entry(self.mcp_file, ("mcpServers", OUR_NAME), self.mcp_command(launch)),
        ]

    def load_fault(self) -> str:
        return self.mcp_server_fault(self.mcp_file, "mcpServers")

    def parse_hook(self, event: str, payload: Mapping[str, Any]) -> HookEvent | None:
        kind = _EVENTS.get(event)
        if kind is None:
            return None
        cwd = first_text(payload.get("workspacePaths"))
        tool, arguments = text_at(payload, "toolCall", "name"), dig(payload, "toolCall", "args")
        was_read = tool == _READ_TOOL and not payload.get("error")
        path = text_at(arguments, "AbsolutePath") if was_read else ""
        return HookEvent(
            agent=self.name,
            kind=kind,
            session=text_at(payload, "conversationId"),
            cwd=cwd,
            uses=file_read(path, cwd, self.user_home),
            tool=tool,
            tool_input=as_text(arguments),
        )
