"""The hook dialect that Claude Code began, and that most other agents and our plugins speak."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from skillmemd.agents.base import Agent, with_notice
from skillmemd.agents.payloads import as_text, text_at
from skillmemd.core.wants import Entry, Launch
from skillmemd.durations import DAY
from skillmemd.model import HookEvent, HookKind, Mention

COMMON_EVENTS: Mapping[str, HookKind] = {
    "SessionStart": "session_start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "Stop": "stop",
}


class SharedHooksAgent(Agent):
    has_hooks = True
    hooks_see_uses = True
    #: Whether it takes the hook's output as context, with no JSON around it.
    plain_replies = False
    #: Whether its model sees what we answer after a tool has run.
    context_after_tools = True
    events: ClassVar[Mapping[str, HookKind]] = COMMON_EVENTS

    def hook_entry(self, file: Path, launch: Launch, event: str, matcher: str = "") -> Entry:
        or_saved = bool(self.our_switch) and self.events[event] == "session_start"
        command = launch.hook_command(self.name_in(file.name), event, or_saved=or_saved)
        hooks = [{"type": "command", "command": command}]
        group = {"matcher": matcher, "hooks": hooks} if matcher else {"hooks": hooks}
        return Entry(file, ("hooks", event), group, item=True)

    def uses_in(self, event: str, payload: Mapping[str, Any]) -> tuple[Mention, ...]:
        """The skills that this hook call shows being used."""
        return ()

    def subagents_in(self, event: str, payload: Mapping[str, Any]) -> tuple[Mention, ...]:
        """The subagents that this hook call shows being called."""
        return ()

    def prompt_in(self, payload: Mapping[str, Any]) -> str:
        return text_at(payload, "prompt")

    def reply_in(self, payload: Mapping[str, Any]) -> str:
        return text_at(payload, "last_assistant_message")

    def parse_hook(self, event: str, payload: Mapping[str, Any]) -> HookEvent | None:
        kind = self.events.get(event)
        if kind is None:
            return None
        took_ms = payload.get("duration_ms")
        uses = self.uses_in(event, payload)
        after_load = kind == "after_tool" and bool(uses) and self.context_after_tools
        return HookEvent(
            agent=self.keeper_of(text_at(payload, "transcript_path")).name,
            kind=kind,
            session=text_at(payload, "session_id"),
            cwd=text_at(payload, "cwd"),
            source=text_at(payload, "source") or "startup",
            uses=uses,
            subagents=self.subagents_in(event, payload),
            takes_context=kind in ("session_start", "subagent_start", "prompt") or after_load,
            in_subagent=bool(text_at(payload, "agent_id")),
            prompt=self.prompt_in(payload) if kind == "prompt" else "",
            reply=self.reply_in(payload) if kind == "stop" else "",
            tool=text_at(payload, "tool_name"),
            tool_input=as_text(payload.get("tool_input")),
            tool_output=as_text(payload.get("tool_response")),
            took_s=took_ms / 1000 if isinstance(took_ms, int) and 0 < took_ms < DAY * 1000 else 0,
        )

    def hook_reply(
        self, event: str, context: str, *, links_changed: bool = False, notice: str = ""
    ) -> bytes:
        if self.plain_replies:
            return with_notice(context, notice).encode(errors="replace")
        output: dict[str, object] = {"additionalContext": context} if context else {}
        if links_changed and self.reloads_links and self.events.get(event) == "session_start":
            output["reloadSkills"] = True
        reply: dict[str, object] = {"systemMessage": notice} if notice else {}
        if output:
            reply["hookSpecificOutput"] = {"hookEventName": event, **output}
        return json.dumps(reply, ensure_ascii=False).encode(errors="replace") if reply else b""
