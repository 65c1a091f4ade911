"""Codex. It has no skill tool: the model prints SKILL.md in the shell, or the user types $name."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from skillmemd.agents.base import (
    COMMON_REFUSALS,
    OUR_NAME,
    SkillsDir,
    SparePlugin,
    cached_setting,
    setting,
)
from skillmemd.agents.codex_rollouts import Rollout
from skillmemd.agents.marketplaces import CLAUDE_MARKETPLACE, listed_in
from skillmemd.agents.payloads import (
    as_list,
    as_table,
    dig,
    shell_reads,
    subagent,
    text_at,
    typed_dollars,
)
from skillmemd.agents.plugin_folders import (
    CLAUDE_MANIFEST,
    declared_paths,
    manifest_of,
    plugins_inside,
    skill_dirs,
)
from skillmemd.agents.shared_hooks import COMMON_EVENTS, SharedHooksAgent
from skillmemd.agents.strict_json import strict_json_fault
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.mcp_tool import Tool
from skillmemd.model import HookKind, Mention, Project, Skill
from skillmemd.settings.files import read_bytes
from skillmemd.transcripts.base import Transcript
from skillmemd.transcripts.jsonl import json_lines_in

_REQUIREMENTS = Path("/etc/codex/requirements.toml")
_MANIFESTS = (".codex-plugin/plugin.json", CLAUDE_MANIFEST)
#: With its first MCP server, it gains three tools of its own for reading resources.
_RESOURCE_TOOLS = 1290
_MARKETPLACES = (".agents/plugins/marketplace.json", CLAUDE_MARKETPLACE)


class Codex(SharedHooksAgent):
    name = "codex"
    title = "Codex"
    folder = ".codex"
    takes_approvals = True
    home_variable = "CODEX_HOME"
    refuses = COMMON_REFUSALS | {
        "no-description",
        "duplicate-keys",
        "encoding",
        "bom",
        "linked-file",
    }
    instructions = project_instructions = ("AGENTS.override.md", "AGENTS.md")
    lists_descriptions = False
    describes_standby = False
    # Its tools for MCP servers take nearly as much again.
    set_budget = 1480
    shows_notices = True
    our_tools_size, hook_frame_size = 95, 70
    pays_for_changes = True
    events: ClassVar[Mapping[str, HookKind]] = {**COMMON_EVENTS, "SessionEnd": "session_end"}

    @property
    def hooks_file(self) -> Path:
        return self.file("hooks.json")

    @cached_property
    def settings_file(self) -> Path:
        return self.file("config.toml")

    def own_dirs(self) -> list[SkillsDir]:
        return [_searched(path) for path in (self.home / "skills", self.shared_skills)]

    def project_dirs(self, root: Path) -> list[SkillsDir]:
        return [_searched(root / name / "skills") for name in (".agents", ".codex")]

    def plugin_dirs(self) -> list[SkillsDir]:
        found = []
        for switch, table in as_table(cached_setting(self.settings_file, "plugins")).items():
            name, _, marketplace = switch.partition("@")
            folder = _version_in_use(self.home / "plugins/cache" / marketplace / name)
            if folder and dig(table, "enabled") is not False:
                found += _brought(folder, switch)
        return found

    def plugins_on_offer(self, project: Project | None) -> list[SparePlugin]:
        """With those that are off: it has one command for both."""
        plugins = as_table(cached_setting(self.settings_file, "plugins"))
        on = {switch for switch, table in plugins.items() if dig(table, "enabled") is not False}
        found = []
        for name, table in as_table(cached_setting(self.settings_file, "marketplaces")).items():
            local = text_at(table, "source_type") == "local"
            root = self.home / (text_at(table, "source") if local else f".tmp/marketplaces/{name}")
            file = next((file for file in _MARKETPLACES if os.path.isfile(root / file)), "")
            for switch, folder, entry in listed_in(root, file, name) if file else ():
                if folder and switch not in on:
                    command = ("codex", "plugin", "add", switch)
                    dirs, text = tuple(_brought(folder, switch)), text_at(entry, "description")
                    found.append(SparePlugin(switch, command, folder, dirs, text))
        return found

    def folder_plugin_dirs(self) -> list[SkillsDir]:
        # It would find these skills anyway. The manifest only puts a name before theirs.
        return [
            _searched(folder, text_at(manifest_of(folder, _MANIFESTS), "name") or folder.name)
            for own in self.own_dirs()
            for folder in plugins_inside(own.path, _MANIFESTS)
        ]

    def own_name(self, skill: Skill) -> str:
        copy = self.own_copy(skill)
        if copy and copy.root.plugin:
            return f"{copy.root.plugin}:{copy.name}"
        return super().own_name(skill)

    def wiring(self, launch: Launch, *, capture: bool) -> list[Entry | OwnedFile]:
        # Any edit of a hook revokes the user's trust in it, so `capture` only adds one.
        events = [event for event in self.events if capture or event != "PreToolUse"]
        server = self.mcp_command(launch)
        if self.approved_tools:
            server["tools"] = {tool: {"approval_mode": "approve"} for tool in self.approved_tools}
        return [
            *(self.hook_entry(self.hooks_file, launch, event) for event in events),
            Entry(self.settings_file, ("mcp_servers", OUR_NAME), server),
        ]

    def setup_advice(self) -> str:
        if self.hooks_trusted():
            return ""
        return (
            "Codex runs no hook until you trust it. Start `codex` and accept skillmem's hooks "
            'under "Hooks need review" (or type /hooks).'
        )

    def hooks_stopped(self, project: Project | None = None) -> str:
        file = Path(project.root, ".codex/config.toml") if project else self.settings_file
        for key in ("hooks", "codex_hooks"):
            if setting(file, "features", key) is False:
                return f"features.{key} in {file} stops its hooks. Take that key out."
        if project:
            return ""
        if setting(_REQUIREMENTS, "allow_managed_hooks_only") is True:
            return (
                f"allow_managed_hooks_only in {_REQUIREMENTS} stops its hooks. "
                "Ask its administrator to take that key out."
            )
        if any(state.get("enabled") is False for state in self._reviews()):
            return f"A hook of skillmem's is turned off in {file}. Turn it on under /hooks."
        hooks = as_table(setting(self.hooks_file))
        if unknown := sorted(hooks.keys() - {"hooks", "description"}):
            return f"It runs no hook of {self.hooks_file} for the key {unknown[0]!r}. Take it out."
        if hooks and not (read_bytes(self.hooks_file) or b"").lstrip().startswith((b"{", b"/")):
            return f"It cannot read {self.hooks_file}. Save it as UTF-8, with no byte-order mark."
        return strict_json_fault(self.hooks_file)

    def measure(self, text: str) -> int:
        return len(text.encode(errors="replace"))

    def block(self, blocked: Sequence[Skill]) -> list[Entry]:
        rules = ({"name": self.own_name(skill), "enabled": False} for skill in blocked)
        return [Entry(self.settings_file, ("skills", "config"), rule, item=True) for rule in rules]

    def hooks_trusted(self) -> bool:
        reviews = self._reviews()
        return bool(reviews) and all(text_at(review, "trusted_hash") for review in reviews)

    def _reviews(self) -> list[Mapping[str, Any]]:
        """What the user has said of each of our hooks."""
        reviewed = as_table(setting(self.settings_file, "hooks", "state"))
        installed = as_table(setting(self.hooks_file, "hooks"))
        file, name = self.home / "hooks.json", self.name_in("hooks.json")
        keys = [
            f"{file}:{re.sub('(?<=[a-z])(?=[A-Z])', '_', event).lower()}:{place}:0"
            for event in self.events
            for place, group in enumerate(as_list(installed.get(event)))
            if f" {name} {event} " in str(group)
        ]
        return [as_table(reviewed.get(key)) for key in keys]

    def turned_off(self) -> dict[str, Entry]:
        off = {}
        for rule in as_list(setting(self.settings_file, "skills", "config")):
            if as_table(rule).get("enabled") is False:
                for name in _ruled(rule):
                    off[name] = Entry(self.settings_file, ("skills", "config"), rule, item=True)
        return off

    def switch_files(self) -> list[Path]:
        return [self.settings_file]

    def switch_names(self, skill: Skill) -> tuple[str, ...]:
        # A rule may give a path instead, also that of a link or copy of ours that is now away.
        ours = [f"{self._real_skills}/{skill.ref}/SKILL.md"] if skill.user_level else []
        return (self.own_name(skill), *(copy.real for copy in skill.copies), *ours)

    @cached_property
    def _real_skills(self) -> str:
        return os.path.realpath(self.skill_dirs()[0].path)

    def load_fault(self) -> str:
        return self.mcp_server_fault(self.settings_file, "mcp_servers")

    def uses_in(self, event: str, payload: Mapping[str, Any]) -> tuple[Mention, ...]:
        if event == "UserPromptSubmit":
            return typed_dollars(text_at(payload, "prompt"))
        if event == "PostToolUse" and payload.get("tool_name") == "Bash":
            command = text_at(payload, "tool_input", "command")
            return shell_reads(command, text_at(payload, "cwd"), self.user_home)
        return ()

    def subagents_in(self, event: str, payload: Mapping[str, Any]) -> tuple[Mention, ...]:
        called = event == "PostToolUse" and text_at(payload, "tool_name").endswith("spawn_agent")
        return subagent(text_at(payload, "tool_input", "agent_type")) if called else ()

    def load_hint(self, skill: Skill, *, listed: bool) -> str:
        # Its own list has the path.
        return "read its SKILL.md" if listed else f"read {skill.path}"

    def listing_size(self, described: Sequence[Skill], dormant: Sequence[Skill]) -> int:
        return sum(
            len(f"- {skill.name}: (file: r0/{skill.ref}/SKILL.md)\n")
            for skill in (*described, *dormant)
        )

    def tools_size(self, optional: Sequence[Tool]) -> int:
        servers = as_table(cached_setting(self.settings_file, "mcp_servers"))
        others = (s for name, s in servers.items() if name != OUR_NAME)
        alone = all(dig(server, "enabled") is False for server in others)
        return self.our_tools_size + _RESOURCE_TOOLS * alone

    def listing_budget(self) -> int | None:
        return 20_000

    def transcripts(self) -> list[Transcript]:
        folders = ("sessions", "archived_sessions")
        paths = [path for folder in folders for path in json_lines_in(self.home, f"{folder}/**/*")]
        # Names begin with the date, so a session is read before its forks.
        return [Rollout(path, self.user_home) for path in sorted(paths, key=lambda p: p.name)]

    def owns_process(self, name: str, command: Sequence[str]) -> bool:
        # The app server is shared by all sessions, and stays in the first one's folder.
        return name == "codex" and not {"app-server", "mcp-server"} & set(command[1:2])


def _searched(path: Path, plugin: str = "") -> SkillsDir:
    return SkillsDir(path, nested=True, inside_skills=True, plugin=plugin)


def _brought(folder: Path, switch: str) -> list[SkillsDir]:
    manifest = manifest_of(folder, _MANIFESTS)
    paths = declared_paths(folder, manifest.get("skills")) or [folder / "skills"]
    name = text_at(manifest, "name") or switch.partition("@")[0]
    return skill_dirs(paths, name, switch, nested=True)


def _version_in_use(plugin: Path) -> Path | None:
    """Of those in its cache: the one called `local`, else the highest."""
    try:
        versions = [path for path in plugin.iterdir() if path.is_dir()]
    except (OSError, ValueError):
        return None

    def order(path: Path) -> tuple[bool, list[int], str]:
        numbers = re.match(r"[0-9]+(?:\.[0-9]+)+", path.name)
        release = [int(number) for number in numbers[0].split(".")] if numbers else []
        return path.name == "local", release, path.name

    return max(versions, key=order, default=None)


def _ruled(rule: object) -> set[str]:
    """What a rule of `skills.config` names: a skill, or a file both as a link and as its target."""
    if name := text_at(rule, "name"):
        return {name}
    path = Path(text_at(rule, "path"))
    if not path.is_absolute() or "\0" in str(path):
        return set()
    skills = os.path.realpath(path.parent.parent)
    return {os.path.realpath(path), os.path.join(skills, path.parent.name, path.name)}
