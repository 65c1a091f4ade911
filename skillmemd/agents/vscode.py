"""VS Code, from its documentation; it has not been run.

It has no folders or hook files of its own, but reads those of Copilot CLI and Claude Code.
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from skillmemd.agents.base import OUR_NAME, SkillsDir
from skillmemd.agents.payloads import file_read, text_at, typed_slash
from skillmemd.agents.shared_hooks import SharedHooksAgent
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.model import HookEvent, Mention


class VSCode(SharedHooksAgent):
    name = "vscode"
    title = "VS Code"
    folder = ".vscode"
    hooks_see_uses = False
    project_instructions = (
        "AGENTS.md",
        "CLAUDE.md",
        ".github/copilot-instructions.md",
        ".github/instructions/**/*.instructions.md",
    )

    @property
    def mcp_file(self) -> Path:
        """In its default profile."""
        settings = "Library/Application Support" if sys.platform == "darwin" else ".config"
        return self.user_home / settings / "Code/User/mcp.json"

    def own_dirs(self) -> list[SkillsDir]:
        copilot = self.user_home / ".copilot"
        # Links placed there would create the folder, and Copilot CLI would seem installed.
        first = [copilot / "skills"] if copilot.is_dir() else []
        paths = (*first, self.shared_skills, self.user_home / ".claude/skills")
        return [SkillsDir(path) for path in paths]

    def project_dirs(self, root: Path) -> list[SkillsDir]:
        return [SkillsDir(root / name / "skills") for name in (".github", ".claude", ".agents")]

    def wiring(self, launch: Launch, *, capture: bool) -> list[Entry | OwnedFile]:
        server = {"type": "stdio", **self.mcp_command(launch)}
        return [Entry(self.mcp_file, ("servers", OUR_NAME), server)]

    def runs_copilot_hooks(self) -> bool:
        return (self.user_home / f".copilot/hooks/{OUR_NAME}.json").exists()

    def load_fault(self) -> str:
        return self.mcp_server_fault(self.mcp_file, "servers")

    def parse_hook(self, event: str, payload: Mapping[str, Any]) -> HookEvent | None:
        parsed = super().parse_hook(event, payload)
        if parsed is None:
            return None
        return replace(
            parsed,
            session=parsed.session or text_at(payload, "sessionId"),
            source="startup",
            takes_context=parsed.kind == "session_start",
        )

    def uses_in(self, event: str, payload: Mapping[str, Any]) -> tuple[Mention, ...]:
        if event == "UserPromptSubmit":
            return typed_slash(text_at(payload, "prompt"))
        if event == "PostToolUse" and "read" in text_at(payload, "tool_name").lower():
            path = text_at(payload, "tool_input", "filePath")
            return file_read(path, text_at(payload, "cwd"), self.user_home)
        return ()

    def hook_reply(
        self, event: str, context: str, *, links_changed: bool = False, notice: str = ""
    ) -> bytes:
        # `event` may be Copilot's word, and only this one takes context.
        return super().hook_reply(
            "SessionStart", context, links_changed=links_changed, notice=notice
        )
