"""Claude Code."""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from skillmemd.agents.base import OUR_NAME, READING_TOOLS, SkillsDir, setting
from skillmemd.agents.payloads import (
    as_list,
    as_table,
    dig,
    file_read,
    loaded_by_us,
    named,
    text_at,
    typed_slash,
)
from skillmemd.agents.shared_hooks import SharedHooksAgent
from skillmemd.agents.vscode import VSCode
from skillmemd.config import AgentConfig
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.model import HookEvent, HookKind, Mention, Skill
from skillmemd.transcripts.base import (
    PastUse,
    Position,
    Transcript,
    UseCount,
    decode_row,
    moment,
)
from skillmemd.transcripts.jsonl import JsonLines, holds

_FRACTION = "skillListingBudgetFraction"
#: The default share of the context window that the listing may take, in percent.
_DEFAULT_PERCENT = 1
#: What one percent holds with a 200k window, the smallest in use.
_CHARACTERS_PER_PERCENT = 8000
#: The skills that come with Claude Code take about 6,500 characters; the rest is headroom.
_BUNDLED = 7500
#: What the default share leaves for the user's skills with a 1M window.
_LONGEST_LISTING = 23_500
#: It cuts a longer description.
_LONGEST_DESCRIPTION = 1536
_COMMAND = re.compile(
    r"\s*(?:<command-message>[^<]*</command-message>\s*)?<command-name>/?([^<]+)</command-name>"
)


class Claude(SharedHooksAgent):
    name = "claude"
    title = "Claude Code"
    folder = ".claude"
    home_variable = "CLAUDE_CONFIG_DIR"
    dormant_listing = "name"
    reloads_links = True
    prefers_project = False
    refuses = frozenset(("lowercase-file",))
    events: ClassVar[Mapping[str, HookKind]] = {
        "SessionStart": "session_start",
        "UserPromptSubmit": "prompt",
        "UserPromptExpansion": "before_tool",
        "PreToolUse": "before_tool",
        "PostToolUse": "after_tool",
        "PostToolUseFailure": "after_tool",
        "Stop": "stop",
        "SessionEnd": "session_end",
    }

    @cached_property
    def settings_file(self) -> Path:
        return self.home / "settings.json"

    @property
    def state_file(self) -> Path:
        """Holds its MCP servers and its own count of skill uses."""
        return (self.home if self.config.home else self.user_home) / ".claude.json"

    def project_dirs(self, root: Path) -> list[SkillsDir]:
        return [SkillsDir(root / ".claude/skills")]

    def plugin_dirs(self) -> list[SkillsDir]:
        enabled = as_table(setting(self.settings_file, "enabledPlugins"))
        installed = as_table(setting(self.home / "plugins/installed_plugins.json", "plugins"))
        found = []
        for plugin, installs in installed.items():
            # The first format of that file held one install, the second a list of them.
            for install in as_list(installs) or [installs]:
                folder = text_at(install, "installPath")
                for_user = text_at(install, "scope") in ("", "user", "managed")
                if enabled.get(plugin) and for_user and os.path.isabs(folder):
                    found += _plugin_skills(Path(folder), plugin.partition("@")[0])
        return found

    def own_name(self, skill: Skill) -> str:
        return skill.ref.rpartition("/")[2]

    def withholds(self, skill: Skill) -> bool:
        # One with `paths` is "Unknown skill" until a matching file has been touched.
        return skill.conditional or super().withholds(skill)

    def wiring(self, launch: Launch, *, capture: bool) -> list[Entry | OwnedFile]:
        matchers = dict.fromkeys(self.events, "")
        if not capture:
            del matchers["PreToolUse"], matchers["PostToolUseFailure"]
            matchers["PostToolUse"] = "Skill|Read"
        wants: list[Entry | OwnedFile] = [
            self.hook_entry(self.settings_file, launch, event, matcher)
            for event, matcher in matchers.items()
        ]
        server = {"type": "stdio", **self.mcp_command(launch)}
        wants.append(Entry(self.state_file, ("mcpServers", OUR_NAME), server))
        if self.config.approve_mcp:
            wants += [
                Entry(self.settings_file, ("permissions", "allow"), _mcp_tool(tool), item=True)
                for tool in READING_TOOLS
            ]
        return wants

    def hide(self, dormant: Sequence[Skill], described: Sequence[Skill]) -> list[Entry]:
        entries = [self._override(self.own_name(skill), "name-only") for skill in dormant]
        # Whole percents, so that a change of members seldom changes this value too.
        needed = _BUNDLED + self.listing_size(described, dormant)
        percent = min(math.ceil(needed / _CHARACTERS_PER_PERCENT), 100)
        if described and percent > _DEFAULT_PERCENT:
            entries.append(Entry(self.settings_file, (_FRACTION,), percent / 100))
        return entries

    def turned_off(self) -> dict[str, Entry]:
        overrides = as_table(setting(self.settings_file, "skillOverrides"))
        return {
            name: self._override(name, value)
            for name, value in overrides.items()
            if value in ("name-only", "user-invocable-only", "off")
        }

    def _override(self, name: str, value: str) -> Entry:
        return Entry(self.settings_file, ("skillOverrides", name), value)

    def parse_hook(self, event: str, payload: Mapping[str, Any]) -> HookEvent | None:
        # Editors load this file too. Most have told us the same through hooks of their own.
        if "cursor_version" in payload or "workspace_roots" in payload:
            return None
        if "timestamp" in payload and "/projects/" not in text_at(payload, "transcript_path"):
            editor = VSCode(self.user_home, AgentConfig())
            return None if editor.runs_copilot_hooks() else editor.parse_hook(event, payload)
        if event == "PostToolUseFailure":
            payload = {**payload, "tool_response": payload.get("error")}
        return super().parse_hook(event, payload)

    def uses_in(self, event: str, payload: Mapping[str, Any]) -> tuple[Mention, ...]:
        match event, text_at(payload, "tool_name"):
            case "UserPromptSubmit", _:
                return typed_slash(text_at(payload, "prompt"))
            case "UserPromptExpansion", _:
                return typed_slash("/" + text_at(payload, "command_name"))
            case "PostToolUse", "Skill":
                return named(text_at(payload, "tool_input", "skill"))
            case "PostToolUse", "Read":
                path = text_at(payload, "tool_input", "file_path")
                return file_read(path, text_at(payload, "cwd"), self.user_home)
        return ()

    def load_hint(self, skill: Skill, *, listed: bool) -> str:
        if listed:
            return "use the Skill tool"
        return f"call {_mcp_tool('load_skill')}, or read {skill.path}"

    def listing_size(self, described: Sequence[Skill], dormant: Sequence[Skill]) -> int:
        described = [skill for skill in described if not self.withholds(skill)]
        dormant = [skill for skill in dormant if not self.withholds(skill)]
        names = sum(len(f"- {self.own_name(skill)}\n") for skill in (*described, *dormant))
        texts = (f": {skill.description} {skill.triggers}".rstrip() for skill in described)
        return names + sum(min(len(text), _LONGEST_DESCRIPTION) for text in texts)

    def listing_budget(self) -> int | None:
        fraction = setting(self.settings_file, _FRACTION)
        valid = isinstance(fraction, int | float) and 0 < fraction <= 1
        percent = fraction * 100 if valid else _DEFAULT_PERCENT
        return max(round(percent * _CHARACTERS_PER_PERCENT) - _BUNDLED, 0)

    def longest_listing(self) -> int | None:
        return _LONGEST_LISTING

    def transcripts(self) -> list[Transcript]:
        return [_Transcript(path) for path in self.home.glob("projects/**/*.jsonl")]

    def use_counts(self) -> list[UseCount]:
        counts = []
        for name, counter in as_table(setting(self.state_file, "skillUsage")).items():
            uses, last_at = dig(counter, "usageCount"), moment(dig(counter, "lastUsedAt"))
            if isinstance(uses, int) and 0 < uses < 10**9 and last_at:
                counts.append(UseCount(name, uses, last_at))
        return counts

    def owns_process(self, name: str, command: Sequence[str]) -> bool:
        return name in ("claude", "claude.exe") and "mcp" not in command[1:2]


class _Transcript(JsonLines):
    words: ClassVar[Sequence[bytes]] = (b'"Skill"', b"<command-name>", b'_load_skill"')

    def worth_parsing(self, line: bytes) -> bool:
        # Each session also has long rows that only describe the tools.
        return holds(line, (b'"tool_use"', b"<command-name>"))

    def uses_in(self, row: Any, position: Position) -> Iterator[PastUse]:
        at, content = moment(dig(row, "timestamp")), dig(row, "message", "content")
        if at is None:
            return
        session, cwd = text_at(row, "sessionId"), text_at(row, "cwd")
        for block in as_list(content) or [{"text": content}]:
            call = text_at(block, "id") or text_at(row, "uuid")
            for mention in self._mentions(text_at(row, "type"), block):
                yield PastUse(mention=mention, at=at, call=call, session=session, cwd=cwd)

    @staticmethod
    def _mentions(speaker: str, block: Any) -> tuple[Mention, ...]:
        if speaker == "user" and (command := _COMMAND.match(text_at(block, "text"))):
            return typed_slash("/" + command[1])
        if speaker == "assistant" and dig(block, "type") == "tool_use":
            if block.get("name") == "Skill":
                return named(text_at(block, "input", "skill"))
            if block.get("name") == _mcp_tool("load_skill"):
                return loaded_by_us(block.get("input"))
        return ()

    def failed(self, use: PastUse, later: bytes) -> bool:
        if b'"is_error"' not in later:
            return False
        rows = (decode_row(line) for line in later.split(b"\n") if b'"is_error"' in line)
        return any(
            dig(block, "tool_use_id") == use.call and dig(block, "is_error")
            for row in rows
            for block in as_list(dig(row, "message", "content"))
        )


def _mcp_tool(tool: str) -> str:
    return f"mcp__{OUR_NAME}__{tool}"


def _plugin_skills(folder: Path, name: str) -> list[SkillsDir]:
    manifest = setting(folder / ".claude-plugin/plugin.json")
    declared = as_table(manifest).get("skills")
    paths = dict.fromkeys([folder / "skills"])
    for relative in as_list(declared) or [declared]:
        if isinstance(relative, str) and "\0" not in relative:
            path = Path(os.path.normpath(folder / relative))
            # An entry names either a folder of skills or one skill.
            path = path.parent if os.path.isfile(path / "SKILL.md") else path
            if path.is_relative_to(folder):
                paths[path] = None
    return [SkillsDir(path, plugin=text_at(manifest, "name") or name) for path in paths]
