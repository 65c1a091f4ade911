"""Gemini CLI."""

import glob
import hashlib
import mmap
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from msgspec.structs import replace

from skillmemd.agents.base import (
    COMMON_REFUSALS,
    OUR_NAME,
    ProjectPlugins,
    SkillsDir,
    SparePlugin,
    cached_setting,
    saved_text,
    setting,
)
from skillmemd.agents.marketplaces import is_switch
from skillmemd.agents.payloads import (
    as_list,
    as_table,
    dig,
    loaded_by_us,
    named,
    runs_script,
    subagent,
    text_at,
)
from skillmemd.agents.shared_hooks import SharedHooksAgent
from skillmemd.agents.strict_json import strict_json_fault
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.json_text import json_or_none
from skillmemd.model import HookEvent, HookKind, Mention, Project, Skill
from skillmemd.transcripts.base import PastUse, Position, Step, Transcript, moment
from skillmemd.transcripts.jsonl import JsonLines, holds, json_lines_in

_SKILL_TOOL = "activate_skill"
_SUBAGENT_TOOL = "invoke_agent"
_OUR_TOOL = f"mcp_{OUR_NAME}_load_skill"
#: Headless, it puts what the session-start hook said before the user's words.
_OUR_OWN_WORDS = re.compile(r"\A<hook_context>.*?</hook_context>\s*", re.DOTALL)
#: What it puts into the model's mouth after the summary that replaces a long history.
_AFTER_SUMMARY = b"Got it. Thanks for the additional context!"
#: The markup around one skill in the listing and in the skill tool's schema.
_MARKUP = 110
_LARGEST_WHOLE_CHAT = 64 << 20


class Gemini(SharedHooksAgent):
    name = "gemini"
    title = "Gemini CLI"
    folder = ".gemini"
    takes_approvals = True
    home_variable = "GEMINI_CLI_HOME"
    refuses = COMMON_REFUSALS | {"no-description", "no-name"}
    dormant_listing = "nothing"
    our_switch = "skills.disabled"
    shows_notices = True
    our_tools_size, hook_frame_size = 1200, 30
    # It was seen to take far more than this.
    context_limit = 60_000
    loads_typed_skills_as_tool = True
    resumes_with_context = False
    reads_parent_folders = False
    expands = ("$HOME", "${HOME}")
    events: ClassVar[Mapping[str, HookKind]] = {
        "SessionStart": "session_start",
        "BeforeAgent": "prompt",
        "BeforeTool": "before_tool",
        "AfterTool": "after_tool",
        "PreCompress": "compact",
        "AfterAgent": "stop",
        "SessionEnd": "session_end",
    }

    @property
    def home(self) -> Path:
        # Its variable stands for the user's home, not for its own folder.
        return super().home / self.folder if self.config.home else super().home

    def look_alikes(self) -> list[Path]:
        found = self.user_home.glob(f"{self.folder}[-_]*/{self.folder}")
        return sorted(path.parent for path in found)

    @property
    def shared_skills(self) -> Path:
        return self.home.parent / ".agents/skills"

    @cached_property
    def settings_file(self) -> Path:
        return self.file("settings.json")

    def own_dirs(self) -> list[SkillsDir]:
        return [SkillsDir(self.home / "skills"), SkillsDir(self.shared_skills)]

    def project_dirs(self, root: Path) -> list[SkillsDir]:
        return [SkillsDir(root / name / "skills") for name in (".gemini", ".agents")]

    def plugin_dirs(self) -> list[SkillsDir]:
        return [found for found in self._extensions() if self._is_on(found, self.home.parent)]

    def project_plugins(self, project: Project) -> ProjectPlugins:
        if not cached_setting(self._enablement_file):
            return ProjectPlugins()
        usual = self.plugin_dirs()
        here = [found for found in self._extensions() if self._is_on(found, Path(project.start))]
        off = frozenset(found.switch for found in usual if found not in here)
        return ProjectPlugins([found for found in here if found not in usual], off)

    def plugins_off(self, project: Project | None) -> list[SparePlugin]:
        here = Path(project.start) if project else self.home.parent
        scope = ("--scope", "workspace") if project else ()
        return [
            SparePlugin(
                one.switch,
                ("gemini", "extensions", "enable", one.switch, *scope),
                one.path.parent,
                (one,),
            )
            for one in self._extensions()
            if not self._is_on(one, here) and is_switch(one.switch)
        ]

    @property
    def _enablement_file(self) -> Path:
        return self.home / "extensions/extension-enablement.json"

    def _extensions(self) -> Iterator[SkillsDir]:
        for installed in sorted(self.home.glob("extensions/*")):
            source = cached_setting(installed / ".gemini-extension-install.json")
            linked = dig(source, "type") == "link"
            folder = installed / text_at(source, "source") if linked else installed
            name = text_at(cached_setting(folder / "gemini-extension.json"), "name")
            if os.path.isdir(folder / "skills"):
                yield SkillsDir(
                    folder / "skills", plugin=installed.name, switch=name or installed.name
                )

    def _is_on(self, extension: SkillsDir, folder: Path) -> bool:
        """The last rule that covers the folder decides: `!` turns off, `*` takes in subfolders."""
        here, on = os.path.join(os.path.realpath(folder), ""), True
        for rule in as_list(cached_setting(self._enablement_file, extension.switch, "overrides")):
            if isinstance(rule, str) and "\0" not in rule:
                top = os.path.join(os.path.realpath(rule.lstrip("!").rstrip("*") or "/"), "")
                if here == top or (rule.endswith("*") and here.startswith(top)):
                    on = not rule.startswith("!")
        return on

    def instruction_files(self) -> list[Path]:
        return self.project_instruction_files(self.home)

    def project_instruction_files(self, folder: Path) -> list[Path]:
        chosen = cached_setting(self.settings_file, "context", "fileName")
        names = [name for name in as_list(chosen) or [chosen] if isinstance(name, str)]
        return [folder / name for name in dict.fromkeys([*names, "GEMINI.md"])]

    def wiring(self, launch: Launch, *, capture: bool) -> list[Entry | OwnedFile]:
        matchers = dict.fromkeys(self.events, "")
        if not capture:
            del matchers["BeforeTool"]
            matchers["AfterTool"] = f"{_SKILL_TOOL}|{_SUBAGENT_TOOL}"
        wants: list[Entry | OwnedFile] = [
            self.hook_entry(self.settings_file, launch, event, matcher)
            for event, matcher in matchers.items()
        ]
        wants.append(Entry(self.settings_file, ("mcpServers", OUR_NAME), self.mcp_command(launch)))
        if self.approved_tools:
            # The server's own `trust` key would approve its other tools too.
            rules = "\n".join(
                f'[[rule]]\nmcpName = "{OUR_NAME}"\ntoolName = "{tool}"\n'
                'decision = "allow"\npriority = 100\n'
                for tool in self.approved_tools
            )
            wants.append(OwnedFile(self.file(f"policies/{OUR_NAME}.toml"), rules))
        return wants

    def hide(self, dormant: Sequence[Skill]) -> list[Entry]:
        return [self._disabled(self.own_name(skill)) for skill in dormant]

    def switch_files(self) -> list[Path]:
        return [self.settings_file]

    def hooks_stopped(self, project: Project | None = None) -> str:
        file = Path(project.start, ".gemini/settings.json") if project else self.settings_file
        if setting(file, "hooksConfig", "enabled") is False:
            return f"hooksConfig.enabled in {file} stops its hooks. Take that key out."
        disabled = as_list(setting(file, "hooksConfig", "disabled"))
        ours = f" {self.name_in('settings.json')} SessionStart "
        if any(ours in str(command) for command in disabled):
            return f"hooksConfig.disabled in {file} names skillmem's hook. Take it off that list."
        sandbox = setting(file, "tools", "sandbox")
        seatbelt = sys.platform == "darwin" and sandbox in (True, "sandbox-exec")
        if sandbox and sandbox != "false" and not seatbelt:
            return (
                f"tools.sandbox in {file} runs it in a container, where skillmem's hooks are out "
                "of reach. Take that key out, or set `enabled = false` under [agents.gemini]."
            )
        return strict_json_fault(file, comments=True) or (project and self._distrust(project)) or ""

    def _distrust(self, project: Project) -> str:
        """The longest rule that covers the folder decides."""
        if setting(self.settings_file, "security", "folderTrust", "enabled") is False:
            return ""
        rules, here = as_table(setting(self.home / "trustedFolders.json")), Path(project.start)
        covering = [
            rule
            for rule, level in rules.items()
            if here.is_relative_to(os.path.dirname(rule) if level == "TRUST_PARENT" else rule)
        ]
        if not covering or rules[max(covering, key=len)] != "DO_NOT_TRUST":
            return ""
        return (
            f"It runs no hook in {here}, which you have not trusted, so the skills that are off go "
            "unnamed there. Trust the folder with /permissions, or run `skillmemctl inject --all "
            f"--agent {self.name}`."
        )

    def reply_in(self, payload: Mapping[str, Any]) -> str:
        return text_at(payload, "prompt_response").removesuffix("[no response text]")

    def parse_hook(self, event: str, payload: Mapping[str, Any]) -> HookEvent | None:
        parsed = super().parse_hook(event, payload)
        # It reports this before every request, and only then looks whether the history is long.
        if parsed and event == "PreCompress" and payload.get("trigger") != "manual":
            return replace(parsed, transcript=text_at(payload, "transcript_path"))
        return parsed

    def was_compacted(self, transcript: str, offset: int) -> bool:
        with (
            suppress(OSError, ValueError),
            open(transcript, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
        ):
            return len(text) < offset or text.find(_AFTER_SUMMARY, offset) >= 0
        return True

    def project_rules(self, project: Project) -> list[tuple[str, bool]]:
        names = cached_setting(Path(project.start, ".gemini/settings.json"), "skills", "disabled")
        return [(glob.escape(name), True) for name in as_list(names) if isinstance(name, str)]

    def turned_off(self) -> dict[str, Entry]:
        names = as_list(setting(self.settings_file, "skills", "disabled"))
        switches = {name: self._disabled(name) for name in names if isinstance(name, str)}
        return {name.lower(): switch for name, switch in switches.items()} | switches

    def switch_names(self, skill: Skill) -> tuple[str, ...]:
        # It ignores case in that list.
        name = self.own_name(skill)
        return name, name.lower()

    def _disabled(self, name: str) -> Entry:
        return Entry(self.settings_file, ("skills", "disabled"), name, item=True)

    def load_fault(self) -> str:
        rules = as_table(setting(self.settings_file, "mcp"))
        allowed = as_list(rules.get("allowed")) or [OUR_NAME]
        if OUR_NAME not in allowed or OUR_NAME in as_list(rules.get("excluded")):
            return (
                f"mcp.allowed or mcp.excluded in {self.settings_file} keeps skillmem's MCP "
                f'server out. Allow "{OUR_NAME}" there.'
            )
        if setting(self.home / "mcp-server-enablement.json", OUR_NAME, "enabled") is False:
            return f"skillmem's MCP server is turned off. Run `gemini mcp enable {OUR_NAME}`."
        return self.mcp_server_fault(self.settings_file, "mcpServers")

    def prompt_in(self, payload: Mapping[str, Any]) -> str:
        return _OUR_OWN_WORDS.sub("", text_at(payload, "prompt"))

    def uses_in(self, event: str, payload: Mapping[str, Any]) -> tuple[Mention, ...]:
        activated = event == "AfterTool" and payload.get("tool_name") == _SKILL_TOOL
        if activated and not dig(payload, "tool_response", "error"):
            return named(text_at(payload, "tool_input", "name"))
        return ()

    def subagents_in(self, event: str, payload: Mapping[str, Any]) -> tuple[Mention, ...]:
        called = event == "AfterTool" and payload.get("tool_name") == _SUBAGENT_TOOL
        if called and not dig(payload, "tool_response", "error"):
            return subagent(text_at(payload, "tool_input", "agent_name"))
        return ()

    def load_hint(self, skill: Skill, *, listed: bool) -> str:
        # Its file tool refuses paths outside the project.
        return f"call {_SKILL_TOOL}" if listed else f"call {_OUR_TOOL}"

    def listing_size(self, described: Sequence[Skill], dormant: Sequence[Skill]) -> int:
        return sum(
            _MARKUP + 3 * len(skill.name) + len(skill.description) + len(skill.path)
            for skill in described
        )

    def transcripts(self) -> list[Transcript]:
        registered = as_table(setting(self.home / "projects.json", "projects"))
        folders = {slug: cwd for cwd, slug in registered.items() if isinstance(slug, str)}
        # Early releases name a project's folder by a hash of its path.
        folders |= {hashlib.sha256(os.fsencode(cwd)).hexdigest(): cwd for cwd in registered}
        found: list[Transcript] = []
        for chats in self.home.glob("tmp/*/chats"):
            slug = chats.parent
            cwd = folders.get(slug.name) or saved_text(slug / ".project_root").strip()
            found += (_Chat(path, cwd) for path in json_lines_in(chats, "**/*"))
            found += (_WholeChat(path, cwd) for path in chats.rglob("*.json"))
        return found

    def owns_process(self, name: str, command: Sequence[str]) -> bool:
        return runs_script(command, "gemini")


class _Chat(JsonLines):
    words: ClassVar[Sequence[bytes]] = (b'"activate_skill"', b'_load_skill"', b'"agent_name"')
    has_header = True

    def __init__(self, path: Path, cwd: str) -> None:
        super().__init__(path)
        self._cwd = cwd

    def uses_in(self, row: Any, position: Position) -> Iterator[PastUse]:
        position.session = text_at(row, "sessionId") or position.session
        # A whole chat, or a row that replaces the history, holds many messages.
        for message in as_list(dig(row, "messages") or dig(row, "$set", "messages")) or [row]:
            yield from self._uses_in_message(message, position)

    def _uses_in_message(self, row: Any, position: Position) -> Iterator[PastUse]:
        # A call is written again whenever its status changes.
        for call in as_list(dig(row, "toolCalls")):
            at = moment(dig(call, "timestamp")) or moment(row.get("timestamp"))
            if at is None or dig(call, "status") != "success":
                continue
            for mention in self._mentions(text_at(call, "name"), call.get("args")):
                yield PastUse(
                    mention=mention,
                    at=at,
                    call=text_at(call, "id"),
                    session=position.session,
                    cwd=self._cwd,
                )

    @staticmethod
    def _mentions(tool: str, arguments: Any) -> tuple[Mention, ...]:
        if tool == _OUR_TOOL:
            return loaded_by_us(arguments)
        if tool in (_SUBAGENT_TOOL, "delegate_to_agent"):
            return subagent(text_at(arguments, "agent_name"))
        return named(text_at(arguments, "name")) if tool == _SKILL_TOOL else ()


class _WholeChat(_Chat):
    """Early releases write one JSON document, anew after each message."""

    def read(self, position: Position) -> Iterator[Step]:
        data = self.path.read_bytes() if self.path.stat().st_size <= _LARGEST_WHOLE_CHAT else b""
        chat = json_or_none(data) if holds(data, self.words) else None
        yield Step(list(self.uses_in(chat, position)), 1)
