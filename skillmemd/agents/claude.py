"""Claude Code."""

import glob
import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from msgspec.structs import replace

from skillmemd.agents.base import (
    OUR_NAME,
    ProjectPlugins,
    SkillsDir,
    SparePlugin,
    cached_setting,
    setting,
)
from skillmemd.agents.claude_extras import BUNDLED, ClaudeExtras
from skillmemd.agents.claude_plugins import ClaudePlugins
from skillmemd.agents.claude_transcripts import ClaudeTranscript, mcp_tool_name
from skillmemd.agents.payloads import (
    as_list,
    as_table,
    dig,
    file_read,
    named,
    subagent,
    text_at,
    typed_slash,
)
from skillmemd.agents.shared_hooks import SharedHooksAgent
from skillmemd.agents.strict_json import strict_json_fault
from skillmemd.agents.vscode import VSCode
from skillmemd.config import AgentConfig
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.mcp_tool import Tool
from skillmemd.model import HookEvent, HookKind, Mention, Project, Skill
from skillmemd.transcripts.base import (
    Transcript,
    UseCount,
    moment,
)
from skillmemd.transcripts.jsonl import json_lines_in

_FRACTION = "skillListingBudgetFraction"
#: With this share of the context window, it lists names alone; its own skills stay whole.
_NAMES_ALONE = 0.0001
_DEFAULT_SHARE = 0.01
#: The characters that the whole of a 1M and of a 200k window stand for.
_WINDOW, _SMALL_WINDOW = 3_000_000, 800_000
_BUNDLED = sum(BUNDLED.values())
_SKILL_RULE = re.compile(r"Skill(?:\(/?(.*)\))?")
#: One value of the wrong type makes it skip the file. These are the ones that people type.
_CHECKED_SETTINGS: Mapping[str, tuple[type, str]] = {
    **dict.fromkeys(("permissions", "env", "enabledPlugins", "statusLine"), (dict, "an object")),
    **{f"permissions.{key}": (list, "a list") for key in ("allow", "deny", "ask")},
    "model": (str, "text"),
    "cleanupPeriodDays": (int, "a whole number"),
    "includeCoAuthoredBy": (bool, "true or false"),
}
_PLAIN_NAME = re.compile(r"[\w.:@+-]+")
#: It cuts a longer description.
_LONGEST_DESCRIPTION = 1536


class Claude(SharedHooksAgent):
    name = "claude"
    title = "Claude Code"
    folder = ".claude"
    takes_approvals = True
    home_variable = "CLAUDE_CONFIG_DIR"
    dormant_listing = "name"
    our_switch = _FRACTION
    shows_notices = True
    longest_description = _LONGEST_DESCRIPTION
    our_tools_size, hook_frame_size = 295, 40
    reloads_links = True
    expands = ("${HOME}",)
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
        "SubagentStart": "subagent_start",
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
        return self.file("settings.json")

    @property
    def state_file(self) -> Path:
        """Holds its MCP servers and its own count of skill uses."""
        return self.file(".claude.json") if self.config.home else self.user_home / ".claude.json"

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

    def plugins_off(self, project: Project | None) -> list[SparePlugin]:
        return self._plugins.off(project)

    def plugins_on_offer(self, project: Project | None) -> list[SparePlugin]:
        return self._plugins.on_offer(project)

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
            del matchers["PostToolUseFailure"]
            matchers["PreToolUse"] = "Skill"
            matchers["PostToolUse"] = "Skill|Read"
        wants: list[Entry | OwnedFile] = [
            self.hook_entry(self.settings_file, launch, event, matcher)
            for event, matcher in matchers.items()
        ]
        server = {"type": "stdio", **self.mcp_command(launch)}
        wants.append(Entry(self.state_file, ("mcpServers", OUR_NAME), server))
        if self.approved_tools:
            wants += [
                Entry(self.settings_file, ("permissions", "allow"), mcp_tool_name(tool), item=True)
                for tool in self.approved_tools
            ]
        return wants

    @property
    def _managed_files(self) -> list[Path]:
        drop_ins = sorted(self.managed_folder.glob("managed-settings.d/*.json"))
        return [self.managed_folder / "managed-settings.json", *drop_ins]

    @staticmethod
    def _project_files(project: Project) -> list[Path]:
        """The last one wins. In a subfolder, it reads the root's local file, but not its other."""
        tops = dict.fromkeys((project.root, project.start))
        local = (Path(top, ".claude/settings.local.json") for top in tops)
        return [Path(project.start, ".claude/settings.json"), *local]

    def hooks_stopped(self, project: Project | None = None) -> str:
        own = self._project_files(project) if project else [self.settings_file]
        managed = [] if project else self._managed_files
        for key, files in (("disableAllHooks", own + managed), ("allowManagedHooksOnly", managed)):
            last = next((file for file in reversed(files) if setting(file, key) is not None), None)
            if last and setting(last, key) is True:
                cure = "Ask its administrator to take" if last in managed else "Take"
                return f"{key} in {last} stops its hooks. {cure} that key out."
        if project:
            return ""
        if setting(self.settings_file, "env", "CLAUDE_CODE_SIMPLE") in ("1", "true", 1):
            return f"CLAUDE_CODE_SIMPLE in {self.settings_file} stops its hooks. Take that key out."
        for keys, (kind, words) in _CHECKED_SETTINGS.items():
            value = setting(self.settings_file, *keys.split("."))
            if value is not None and not isinstance(value, kind):
                return (
                    f"It ignores all of {self.settings_file}, hooks included, because {keys} is "
                    f"not {words}. Correct that value."
                )
        return strict_json_fault(self.settings_file)

    def shorten_listing(self) -> list[Entry]:
        return [Entry(self.settings_file, (_FRACTION,), _NAMES_ALONE)]

    def own_listing_setting(self) -> str:
        fraction = setting(self.settings_file, _FRACTION)
        return "" if fraction is None else f"{_FRACTION} = {json.dumps(fraction)[:40]}"

    def block(self, blocked: Sequence[Skill]) -> list[Entry]:
        # Both leave the slash command. An override does nothing to a plugin's skill.
        named_skills = [(self.own_name(skill), skill) for skill in blocked]
        return [
            self._denial(name) if skill.plugin else self._override(name, "user-invocable-only")
            for name, skill in named_skills
            if not skill.plugin or _PLAIN_NAME.fullmatch(name)
        ]

    def lists_blocked(self, skill: Skill) -> bool:
        return bool(skill.plugin)

    def switch_files(self) -> list[Path]:
        return [self.settings_file]

    def switches_like_ours(self) -> list[Entry]:
        fraction = setting(self.settings_file, _FRACTION)
        if fraction == _NAMES_ALONE:
            return self.shorten_listing()
        # Up to 0.2.0, each dormant skill had an override, and the share was raised.
        found = [entry for entry in self.turned_off().values() if entry.value == "name-only"]
        raised = found and isinstance(fraction, float) and fraction > _DEFAULT_SHARE
        return found + [Entry(self.settings_file, (_FRACTION,), fraction)] * bool(raised)

    def denied_by_pattern(self) -> Callable[[str], bool] | None:
        patterns = [_as_pattern(rule) for rule in self._denied() if "*" in rule]
        return (lambda name: any(fnmatchcase(name, p) for p in patterns)) if patterns else None

    def _denied(self) -> list[str]:
        files = (self.settings_file, *self._managed_files)
        return [name for file in files for name in _skills_in(setting(file, "permissions", "deny"))]

    def project_rules(self, project: Project) -> list[tuple[str, bool]]:
        settings = [cached_setting(file) for file in self._project_files(project)]
        overrides = [
            (glob.escape(name), value in ("user-invocable-only", "off"))
            for one in settings
            for name, value in as_table(dig(one, "skillOverrides")).items()
        ]
        denied = (name for one in settings for name in _skills_in(dig(one, "permissions", "deny")))
        return overrides + [(_as_pattern(name), True) for name in denied]

    def _denial(self, name: str) -> Entry:
        return Entry(self.settings_file, ("permissions", "deny"), f"Skill({name})", item=True)

    def turned_off(self) -> dict[str, Entry]:
        overrides = as_table(setting(self.settings_file, "skillOverrides"))
        return {name: self._denial(name) for name in self._denied() if "*" not in name} | {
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
        parsed = super().parse_hook(event, payload)
        if parsed and event == "PreToolUse" and parsed.tool == "Skill":
            loading = next(iter(named(text_at(payload, "tool_input", "skill"))), None)
            return replace(parsed, loading=loading)
        return parsed

    def refusal(self, event: str, reason: str) -> bytes:
        decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return json.dumps({"hookSpecificOutput": {"hookEventName": event, **decision}}).encode()

    def measure(self, text: str) -> int:
        # As JavaScript counts it, and with the escapes that it has in our reply.
        return len(json.dumps(text, ensure_ascii=False).encode("utf-16", "replace")) // 2 - 3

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

    def subagents_in(self, event: str, payload: Mapping[str, Any]) -> tuple[Mention, ...]:
        return subagent(text_at(payload, "agent_type")) if event == "SubagentStart" else ()

    def load_hint(self, skill: Skill, *, listed: bool) -> str:
        if listed:
            return "use the Skill tool"
        return f"call {mcp_tool_name('load_skill')}, or read {skill.path}"

    def listing_size(self, described: Sequence[Skill], dormant: Sequence[Skill]) -> int:
        described = [skill for skill in described if not self.withholds(skill)]
        dormant = [skill for skill in dormant if not self.withholds(skill)]
        names = sum(len(f"- {self.own_name(skill)}\n") for skill in (*described, *dormant))
        texts = (f": {skill.description} {skill.triggers}".rstrip() for skill in described)
        return names + sum(min(len(text), _LONGEST_DESCRIPTION) for text in texts)

    def shortened_size(self, described: Sequence[Skill], listed: Sequence[Skill]) -> int:
        return self.listing_size((), listed)

    def listing_budget(self) -> int | None:
        """With the 1M window: no hook is told which a session has."""
        fraction = setting(self.settings_file, _FRACTION)
        valid = isinstance(fraction, int | float) and 0 < fraction <= 1
        return _budget(fraction if valid else _DEFAULT_SHARE)

    def own_budget(self) -> int | None:
        ours = setting(self.settings_file, _FRACTION) == _NAMES_ALONE
        return _budget(_DEFAULT_SHARE) if ours else self.listing_budget()

    def in_small_window(self, budget: int | None) -> int | None:
        return budget and max((budget + _BUNDLED) * _SMALL_WINDOW // _WINDOW - _BUNDLED, 0)

    def tools_size(self, optional: Sequence[Tool]) -> int:
        # Their descriptions wait until the model asks.
        return self.our_tools_size + sum(len(mcp_tool_name(tool.name)) + 1 for tool in optional)

    @property
    def extras(self) -> ClaudeExtras:
        return ClaudeExtras(self.home, self.settings_file, self.managed_folder)

    def transcripts(self) -> list[Transcript]:
        return [ClaudeTranscript(path) for path in json_lines_in(self.home, "projects/**/*")]

    def use_counts(self) -> list[UseCount]:
        counts = []
        for name, counter in as_table(setting(self.state_file, "skillUsage")).items():
            uses, last_at = dig(counter, "usageCount"), moment(dig(counter, "lastUsedAt"))
            if isinstance(uses, int) and 0 < uses < 10**9 and last_at:
                counts.append(UseCount(name, uses, last_at))
        return counts

    def owns_process(self, name: str, command: Sequence[str]) -> bool:
        # On macOS the native program is named after its version, such as `2.1.50`.
        if name.replace(".", "").isdigit() and command:
            program = Path(command[0])
            name = program.parent.parent.name if program.parent.name == "versions" else program.name
        return name in ("claude", "claude.exe") and "mcp" not in command[1:2]


def _skills_in(rules: object) -> list[str]:
    matches = map(_SKILL_RULE.fullmatch, map(str, as_list(rules)))
    return [found[1] or "*" for found in matches if found]


def _as_pattern(rule: str) -> str:
    """`Skill(name *)` and `Skill(name:*)` are how its rules say "whatever follows"."""
    return re.sub(r"[: ]\*$", "*", rule).replace("[", "[[]")


def _budget(share: float) -> int:
    return max(round(share * _WINDOW) - _BUNDLED, 0)
