"""Claude Code."""

import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from skillmemd.agents.base import OUR_NAME, READING_TOOLS, ProjectPlugins, SkillsDir, setting
from skillmemd.agents.claude_plugins import ClaudePlugins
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
from skillmemd.json_text import json_or_none
from skillmemd.model import HookEvent, HookKind, Mention, Project, Skill
from skillmemd.transcripts.base import (
    PastUse,
    Position,
    Transcript,
    UseCount,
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
    # A notification may have a line after its closing tag.
    fixed_openings = ("Implement the following plan:", "<task-notification>")
    refuses = frozenset(("lowercase-file",))
    instructions = ("CLAUDE.md", "rules/**/*.md")
    project_instructions = (
        "CLAUDE.md",
        "CLAUDE.local.md",
        ".claude/CLAUDE.md",
        ".claude/rules/**/*.md",
    )
    #: What an administrator sets for all users.
    managed_folder = Path(
        "/Library/Application Support/ClaudeCode"
        if sys.platform == "darwin"
        else "/etc/claude-code"
    )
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

    @property
    def _plugins(self) -> ClaudePlugins:
        return ClaudePlugins(self.home, self.managed_folder)

    def command_dirs(self) -> list[SkillsDir]:
        return [SkillsDir(self.home / "commands", nested=True, layout="commands")]

    def project_dirs(self, root: Path) -> list[SkillsDir]:
        commands = SkillsDir(root / ".claude/commands", nested=True, layout="commands")
        return [SkillsDir(root / ".claude/skills"), commands]

    def plugin_dirs(self) -> list[SkillsDir]:
        return self._plugins.installed()

    def folder_plugin_dirs(self) -> list[SkillsDir]:
        return self._plugins.in_skills_folder()

    def project_plugins(self, project: Project) -> ProjectPlugins:
        return self._plugins.in_project(project)

    def subagent_dirs(self, project: Project | None) -> list[Path]:
        own = [folder / ".claude" for folder in (project.folders if project else ())]
        plugins = map(Path, self._plugins.folders(project).values())
        return [folder / "agents" for folder in (*own, self.home, *plugins)]

    def own_name(self, skill: Skill) -> str:
        copy = self.own_copy(skill)
        # It goes by the folder, except for a skill that a plugin's manifest names singly.
        if copy and copy.root.layout == "skill":
            return f"{copy.root.plugin}:{copy.name}"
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
        rows = (json_or_none(line) for line in later.split(b"\n") if b'"is_error"' in line)
        return any(
            dig(block, "tool_use_id") == use.call and dig(block, "is_error")
            for row in rows
            for block in as_list(dig(row, "message", "content"))
        )


def _mcp_tool(tool: str) -> str:
    return f"mcp__{OUR_NAME}__{tool}"
