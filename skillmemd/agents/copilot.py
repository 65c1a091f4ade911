"""GitHub Copilot CLI."""

import json
import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from html import escape
from itertools import accumulate
from pathlib import Path
from typing import Any, ClassVar

from skillmemd.agents.base import (
    COMMON_REFUSALS,
    OUR_NAME,
    Agent,
    SkillsDir,
    cached_setting,
    setting,
    with_notice,
)
from skillmemd.agents.payloads import (
    as_list,
    as_text,
    dig,
    file_read,
    loaded_by_us,
    named,
    runs_script,
    subagent,
    text_at,
)
from skillmemd.agents.plugin_folders import (
    CLAUDE_MANIFEST,
    command_dirs,
    declared_paths,
    manifest_of,
    skill_dirs,
)
from skillmemd.agents.vscode import VSCode
from skillmemd.config import AgentConfig
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.json_text import json_or_none
from skillmemd.model import HookEvent, HookKind, Mention, Project, Skill
from skillmemd.transcripts.base import PastUse, Position, Transcript, moment
from skillmemd.transcripts.jsonl import JsonLines, json_lines_in

_EVENTS: Mapping[str, HookKind] = {
    "sessionStart": "session_start",
    "userPromptSubmitted": "prompt",
    "preToolUse": "before_tool",
    "postToolUse": "after_tool",
    "preCompact": "compact",
    "agentStop": "stop",
    "sessionEnd": "session_end",
}
#: A slash command reaches the hook with the skill's whole body in the prompt.
_EXPANDED = re.compile(r'<skill-context name="([^"\n]{1,200})">')
#: The markup around one skill in the listing.
_MARKUP = 90
#: What its own two skills take of the budget. They come last.
_BUNDLED = 1150
_LONGEST_DESCRIPTION = 1024
_MANIFESTS = (".plugin/plugin.json", "plugin.json", ".github/plugin/plugin.json", CLAUDE_MANIFEST)
_HOOKS = f"hooks/{OUR_NAME}.json"
_OUR_TOOL = f"{OUR_NAME}-load_skill"


class Copilot(Agent):
    name = "copilot"
    title = "Copilot CLI"
    folder = ".copilot"
    home_variable = "COPILOT_HOME"
    refuses = COMMON_REFUSALS | {"invalid-yaml", "duplicate-keys", "encoding"}
    dormant_listing = "nothing"
    our_switch = "disabledSkills"
    our_tools_size = 330
    # It was seen to take this much.
    context_limit = 60_000
    has_hooks = True
    hooks_see_uses = True
    events: ClassVar[Mapping[str, HookKind]] = _EVENTS
    instructions = ("copilot-instructions.md", "instructions/**/*.instructions.md")
    project_instructions = (
        "AGENTS.md",
        "CLAUDE.md",
        "GEMINI.md",
        ".github/copilot-instructions.md",
        ".github/instructions/**/*.instructions.md",
    )

    @cached_property
    def settings_file(self) -> Path:
        return self.file("settings.json")

    @property
    def mcp_file(self) -> Path:
        return self.file("mcp-config.json")

    def own_dirs(self) -> list[SkillsDir]:
        # With its folder moved, it keeps away from the user's shared one.
        paths = (self.home / "skills", *[self.shared_skills] * (not self.config.home))
        own = [SkillsDir(path, nested=True) for path in paths]
        return own + self.added_dirs(self.settings_file, "skillDirectories")

    def project_dirs(self, root: Path) -> list[SkillsDir]:
        names = (".github", ".agents", ".claude")
        skills = [SkillsDir(root / name / "skills", nested=True) for name in names]
        return [*skills, SkillsDir(root / ".claude/commands", layout="commands")]

    def plugin_dirs(self) -> list[SkillsDir]:
        found = []
        for plugin in as_list(cached_setting(self.home / "config.json", "installedPlugins")):
            name, path = text_at(plugin, "name"), text_at(plugin, "cache_path")
            switch = f"{name}@{text_at(plugin, 'marketplace')}"
            chosen = cached_setting(self.settings_file, "enabledPlugins", switch)
            on = dig(plugin, "enabled") if chosen is None else chosen
            if name and os.path.isabs(path) and on is not False:
                manifest = manifest_of(folder := Path(path), _MANIFESTS)
                paths = declared_paths(folder, manifest.get("skills")) or [folder / "skills"]
                found += skill_dirs(paths, name, switch)
                found += command_dirs(folder, manifest.get("commands"), name, switch)
        return found

    def subagent_dirs(self, project: Project | None) -> list[Path]:
        folders = project.folders if project else ()
        own = [folder / name / "agents" for folder in folders for name in (".github", ".claude")]
        return [*own, self.home / "agents"]

    def wiring(self, launch: Launch, *, capture: bool) -> list[Entry | OwnedFile]:
        name = self.name_in(_HOOKS)
        hooks = {
            event: [
                {
                    "type": "command",
                    "bash": launch.hook_command(name, event, or_saved=event == "sessionStart"),
                    "timeoutSec": 10,
                }
            ]
            for event in _EVENTS
            if capture or event != "preToolUse"
        }
        text = json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n"
        server = {"type": "local", **self.mcp_command(launch), "tools": ["*"]}
        return [
            OwnedFile(self.file(_HOOKS), text),
            Entry(self.mcp_file, ("mcpServers", OUR_NAME), server),
        ]

    def hide(self, dormant: Sequence[Skill]) -> list[Entry]:
        return [self._disabled(self.own_name(skill)) for skill in dormant]

    def switch_files(self) -> list[Path]:
        return [self.settings_file]

    def hooks_stopped(self, project: Project | None = None) -> str:
        files = [self.settings_file, self.home / "config.json"]
        if project:
            folder = Path(project.root, ".github/copilot")
            files = [folder / "settings.json", folder / "settings.local.json"]
        file = next((file for file in files if setting(file, "disableAllHooks") is True), None)
        return f"disableAllHooks in {file} stops its hooks. Take that key out." if file else ""

    def turned_off(self) -> dict[str, Entry]:
        names = as_list(setting(self.settings_file, "disabledSkills"))
        return {name: self._disabled(name) for name in names if isinstance(name, str)}

    def _disabled(self, name: str) -> Entry:
        return Entry(self.settings_file, ("disabledSkills",), name, item=True)

    def load_fault(self) -> str:
        if OUR_NAME in as_list(setting(self.settings_file, "disabledMcpServers")):
            return f"skillmem's MCP server is turned off. In Copilot, type /mcp enable {OUR_NAME}."
        return self.mcp_server_fault(self.mcp_file, "mcpServers")

    def parse_hook(self, event: str, payload: Mapping[str, Any]) -> HookEvent | None:
        # VS Code loads our hook file too. Unlike the CLI, it names the event in the payload.
        if own_word := text_at(payload, "hook_event_name") or text_at(payload, "hookEventName"):
            return VSCode(self.user_home, AgentConfig()).parse_hook(own_word, payload)
        kind = _EVENTS.get(event)
        if kind is None:
            return None
        prompt = text_at(payload, "prompt")
        told = self._tool_uses(payload) if kind == "after_tool" else ()
        uses = tuple(mention for mention in told if not mention.is_subagent)
        if slash := _EXPANDED.search(prompt):
            uses = (Mention(name=slash[1], trigger="slash"),)
            _, marked, arguments = prompt.rpartition("\nARGUMENTS: ")
            prompt = arguments.partition("\n</skill-context>")[0] if marked else ""
        return HookEvent(
            agent=self.name,
            kind=kind,
            session=text_at(payload, "sessionId"),
            cwd=text_at(payload, "cwd"),
            source="resume" if payload.get("source") == "resume" else "startup",
            uses=uses,
            subagents=tuple(mention for mention in told if mention.is_subagent),
            takes_context=kind in ("session_start", "prompt") or bool(uses),
            prompt=prompt,
            tool=text_at(payload, "toolName"),
            tool_input=as_text(payload.get("toolArgs")),
            tool_output=text_at(payload, "toolResult", "textResultForLlm"),
        )

    def _tool_uses(self, payload: Mapping[str, Any]) -> tuple[Mention, ...]:
        if text_at(payload, "toolResult", "resultType") not in ("", "success"):
            return ()
        arguments = payload.get("toolArgs")
        # Its documentation shows the arguments as JSON in a string.
        arguments = json_or_none(arguments) if isinstance(arguments, str) else arguments
        match text_at(payload, "toolName"):
            case "skill":
                return named(text_at(arguments, "skill"))
            case "task":
                return subagent(text_at(arguments, "agent_type"))
            case "view":
                path = text_at(arguments, "path")
                return file_read(path, text_at(payload, "cwd"), self.user_home)
        return ()

    def hook_reply(
        self, event: str, context: str, *, links_changed: bool = False, notice: str = ""
    ) -> bytes:
        context = with_notice(context, notice)
        return json.dumps({"additionalContext": context}).encode() if context else b""

    def load_hint(self, skill: Skill, *, listed: bool) -> str:
        if listed:
            return "use the skill tool"
        # It reads its own folder without asking, and asks before any other.
        for copy in skill.copies:
            if Path(copy.real).is_relative_to(self.home / "skills"):
                return f"read {copy.real}"
        return f"call {_OUR_TOOL}"

    def listing_size(self, described: Sequence[Skill], dormant: Sequence[Skill]) -> int:
        return sum(
            _MARKUP + len(skill.name) + len(escape(skill.description)) for skill in described
        )

    def capped_size(self, listed: Sequence[Skill], budget: int | None) -> int:
        # In the order of their names, skills are described until the budget is spent.
        ordered = sorted(listed, key=lambda skill: skill.name)
        ends = [0, *accumulate(self.listing_size([skill], ()) for skill in ordered)]
        count = bisect_right(ends, budget) - 1 if budget else len(ordered)
        if count == len(ordered):
            return ends[-1]
        return ends[count] + self.shortened_size((), ordered[count:]) - _BUNDLED

    def listing_budget(self) -> int | None:
        return 15_000

    def rejection(self, skill: Skill, faults: Sequence[str]) -> str:
        if len(skill.description) > _LONGEST_DESCRIPTION:
            return f"its description is longer than {_LONGEST_DESCRIPTION} characters"
        if " " in skill.name:
            return "its name has a space in it"
        return super().rejection(skill, faults)

    def transcripts(self) -> list[Transcript]:
        # Early releases have a file for each session, and no folder.
        patterns = ("session-state/*/events", "session-state/*")
        paths = (path for pattern in patterns for path in json_lines_in(self.home, pattern))
        return [_Events(path, self.user_home) for path in paths]

    def owns_process(self, name: str, command: Sequence[str]) -> bool:
        return runs_script(command, "copilot")


class _Events(JsonLines):
    words: ClassVar[Sequence[bytes]] = (
        b'"skill.invoked"',
        b'SKILL.md"',
        b'-load_skill"',
        b'"agent_type"',
    )
    has_header = True

    def __init__(self, path: Path, user_home: Path) -> None:
        super().__init__(path)
        self._user_home = user_home

    def uses_in(self, row: Any, position: Position) -> Iterator[PastUse]:
        data, at = dig(row, "data"), moment(dig(row, "timestamp"))
        mentions: tuple[Mention, ...] = ()
        match text_at(row, "type"), text_at(data, "toolName"):
            case "session.start", _:
                position.session = text_at(data, "sessionId")
                position.cwd = text_at(data, "context", "cwd")
            case "skill.invoked", _ if text_at(data, "name"):
                typed = dig(data, "trigger") == "user-invoked"
                name, path = text_at(data, "name"), text_at(data, "path")
                mentions = (Mention(name, path, "slash" if typed else "model"),)
            case "tool.execution_start", "view":
                path = text_at(data, "arguments", "path")
                mentions = file_read(path, position.cwd, self._user_home)
            case "tool.execution_start", "task":
                mentions = subagent(text_at(data, "arguments", "agent_type"))
            case "tool.execution_start", tool if tool == _OUR_TOOL:
                mentions = loaded_by_us(data.get("arguments"))
        if at is None:
            return
        call = text_at(data, "toolCallId") or text_at(row, "id")
        session = position.session or self.path.parent.name
        for mention in mentions:
            yield PastUse(mention=mention, at=at, call=call, session=session, cwd=position.cwd)

    def failed(self, use: PastUse, later: bytes) -> bool:
        ends = (json_or_none(line) for line in later.split(b"\n") if b"execution_complete" in line)
        return any(
            dig(row, "data", "toolCallId") == use.call and dig(row, "data", "success") is False
            for row in ends
        )
