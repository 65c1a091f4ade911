"""Cursor, from its documentation; it has not been run."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from skillmemd.agents.base import OUR_NAME, Agent, SkillsDir, with_notice
from skillmemd.agents.payloads import as_text, file_read, first_text, text_at, typed_slash
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.model import HookEvent, HookKind

# There is no preToolUse here: that hook decides on permission, and ours has no opinion.
_EVENTS: Mapping[str, HookKind] = {
    "sessionStart": "session_start",
    "beforeSubmitPrompt": "prompt",
    "postToolUse": "after_tool",
    "stop": "stop",
    "sessionEnd": "session_end",
}
_BORROWED = (".agents/skills", ".claude/skills", ".codex/skills")


class Cursor(Agent):
    name = "cursor"
    title = "Cursor"
    folder = ".cursor"
    has_hooks = True
    hooks_see_uses = True
    events: ClassVar[Mapping[str, HookKind]] = _EVENTS
    project_instructions = ("AGENTS.md", "CLAUDE.md", ".cursorrules", ".cursor/rules/**/*.md*")

    def own_dirs(self) -> list[SkillsDir]:
        borrowed = (SkillsDir(self.user_home / name) for name in _BORROWED)
        return [SkillsDir(self.home / "skills"), *borrowed]

    def project_dirs(self, root: Path) -> list[SkillsDir]:
        return [SkillsDir(root / name) for name in (".cursor/skills", *_BORROWED)]

    def wiring(self, launch: Launch, *, capture: bool) -> list[Entry | OwnedFile]:
        file = self.home / "hooks.json"
        wants: list[Entry | OwnedFile] = [Entry(file, ("version",), 1)]
        for event in _EVENTS:
            hook = {"command": launch.hook_command(self.name, event)}
            wants.append(Entry(file, ("hooks", event), hook, item=True))
        server = self.mcp_command(launch)
        return [*wants, Entry(self.home / "mcp.json", ("mcpServers", OUR_NAME), server)]

    def load_fault(self) -> str:
        return self.mcp_server_fault(self.home / "mcp.json", "mcpServers")

    def parse_hook(self, event: str, payload: Mapping[str, Any]) -> HookEvent | None:
        kind = _EVENTS.get(event)
        if kind is None:
            return None
        cwd = first_text(payload.get("workspace_roots")) or text_at(payload, "cwd")
        prompt, tool = text_at(payload, "prompt"), text_at(payload, "tool_name")
        read = text_at(payload, "tool_input", "file_path") if tool == "Read" else ""
        uses = typed_slash(prompt) + file_read(read, cwd, self.user_home)
        return HookEvent(
            agent=self.name,
            kind=kind,
            session=text_at(payload, "conversation_id") or text_at(payload, "session_id"),
            cwd=cwd,
            uses=uses,
            takes_context=kind == "session_start" or (kind == "after_tool" and bool(uses)),
            prompt=prompt,
            tool=tool,
            tool_input=as_text(payload.get("tool_input")),
            tool_output=as_text(payload.get("tool_output")),
        )

    def hook_reply(
        self, event: str, context: str, *, links_changed: bool = False, notice: str = ""
    ) -> bytes:
        context = with_notice(context, notice)
        return json.dumps({"additional_context": context}).encode() if context else b""
