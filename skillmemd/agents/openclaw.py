"""OpenClaw. It has no skill tool: the model reads SKILL.md, also after a slash command."""

import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

from msgspec.structs import replace

from skillmemd.agents.base import COMMON_REFUSALS, OUR_NAME, SkillsDir, cached_setting, setting
from skillmemd.agents.payloads import as_list, as_table, dig, file_read, shell_reads, text_at
from skillmemd.agents.plugin_folders import declared_paths, manifest_of, skill_dirs
from skillmemd.agents.plugins import PLUGIN_EVENTS, plugin_source
from skillmemd.agents.shared_hooks import SharedHooksAgent
from skillmemd.config import AgentConfig
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.json_text import json_or_none
from skillmemd.model import HookKind, Mention, Project, Skill
from skillmemd.transcripts.base import MAX_ROW_BYTES, PastUse, Position, Transcript, moment
from skillmemd.transcripts.jsonl import JsonLines, holds
from skillmemd.transcripts.sqlite import Page, SqliteTable

#: The markup around one skill in the listing.
_MARKUP, _BARE_MARKUP = 97, 66
#: How many rows past a call its result is looked for.
_RESULT_WITHIN = 8
_PROFILE = "OPENCLAW_PROFILE"
_PACKAGE = {"name": OUR_NAME, "type": "module", "openclaw": {"extensions": ["./index.js"]}}
_MANIFEST = {
    "id": OUR_NAME,
    "name": OUR_NAME,
    "activation": {"onStartup": True},
    "configSchema": {"type": "object", "additionalProperties": False},
}


class OpenClaw(SharedHooksAgent):
    name = "openclaw"
    title = "OpenClaw"
    folder = ".openclaw"
    our_tools_size, hook_frame_size = 50, 100
    home_variable = "OPENCLAW_STATE_DIR"
    path_variables = ("OPENCLAW_HOME", "OPENCLAW_CONFIG_PATH", "OPENCLAW_WORKSPACE_DIR")
    refuses = COMMON_REFUSALS | {"no-description", "duplicate-keys", "encoding", "linked-file"}
    reads_parent_folders = False
    project_instructions = ("AGENTS.md", "TOOLS.md", "SOUL.md", "USER.md", "HEARTBEAT.md")
    instructions = tuple(f"workspace/{name}" for name in project_instructions)
    describes_standby = False
    set_budget = 2400
    plain_replies = True
    context_after_tools = False
    fixed_openings = ("A new session was started via /new or /reset",)
    events: ClassVar[Mapping[str, HookKind]] = PLUGIN_EVENTS

    @classmethod
    def located_by(cls, environ: Mapping[str, str]) -> AgentConfig:
        config, profile = super().located_by(environ), environ.get(_PROFILE, "").strip()
        if profile.lower() == "default" or not re.fullmatch(r"[\w-]+", profile):
            return config
        return replace(config, variables={**config.variables, _PROFILE: profile})

    @property
    def home(self) -> Path:
        if self.config.home:
            return super().home
        profile = self.config.variables.get(_PROFILE)
        return self._base / (f"{self.folder}-{profile}" if profile else self.folder)

    @property
    def _base(self) -> Path:
        return self.path_in("OPENCLAW_HOME") or self.user_home

    @cached_property
    def settings_file(self) -> Path:
        return self.path_in("OPENCLAW_CONFIG_PATH") or self.file("openclaw.json")

    @cached_property
    def telltale_folders(self) -> tuple[str, ...]:
        elsewhere = self.path_in("OPENCLAW_CONFIG_PATH")
        return str(self.home), *([str(elsewhere.parent)] if elsewhere else [])

    def is_same_as(self, other: Self) -> bool:
        files = {os.path.realpath(one.settings_file) for one in (self, other)}
        return super().is_same_as(other) and sum(map(os.path.exists, files)) < 2

    def own_dirs(self) -> list[SkillsDir]:
        own = self.home
        if not (self.config.home or _PROFILE in self.config.variables):
            own = (self.path_in("OPENCLAW_CONFIG_PATH") or own / "openclaw.json").parent
        workspace = self.path_in("OPENCLAW_WORKSPACE_DIR") or self.home / "workspace"
        paths = [own / "skills", workspace / "skills"]
        # With its state moved, it keeps away from the user's shared folder.
        if self.home == self._base / self.folder:
            paths.append(self.shared_skills)
        added = self.added_dirs(self.settings_file, "skills", "load", "extraDirs")
        return [SkillsDir(path, nested=True) for path in paths] + added

    def plugin_dirs(self) -> list[SkillsDir]:
        rules = as_table(cached_setting(self.settings_file, "plugins"))
        loaded = [
            one.path for one in self.added_dirs(self.settings_file, "plugins", "load", "paths")
        ]
        found = []
        for folder in (*loaded, *sorted(self.home.glob("extensions/*"))):
            manifest = manifest_of(folder, ["openclaw.plugin.json"])
            name = text_at(manifest, "id")
            allowed = name in (as_list(rules.get("allow")) or [name])
            off = False in (rules.get("enabled"), dig(rules, "entries", name, "enabled"))
            if name and allowed and not off and name not in as_list(rules.get("deny")):
                paths = declared_paths(folder, manifest.get("skills"))
                found += skill_dirs(paths, name, name, nested=True)
        return found

    def project_dirs(self, root: Path) -> list[SkillsDir]:
        return [SkillsDir(root / name, nested=True) for name in ("skills", ".agents/skills")]

    def withholds(self, skill: Skill) -> bool:
        # It checks for the programs and variables that a skill requires, and we cannot.
        return "requirements" in self.faults_in(skill) or super().withholds(skill)

    def wiring(self, launch: Launch, *, capture: bool) -> list[Entry | OwnedFile]:
        # Folders that share their settings must share the plugin that those name.
        shared = f"{OUR_NAME}-plugin" if self.path_in("OPENCLAW_CONFIG_PATH") else "openclaw.json"
        plugin, name = self.file(shared).with_name(f"{OUR_NAME}-plugin"), self.name_in(shared)
        # `config` tells this entry from that of a release which turned dormant skills off.
        switch = {"enabled": True, "hooks": {"allowConversationAccess": True}, "config": {}}
        # The files come first: OpenClaw rejects settings that name a missing plugin.
        return [
            OwnedFile(plugin / "index.js", plugin_source(name, launch, capture=capture)),
            OwnedFile(plugin / "package.json", json.dumps(_PACKAGE, indent=2) + "\n"),
            OwnedFile(plugin / "openclaw.plugin.json", json.dumps(_MANIFEST, indent=2) + "\n"),
            Entry(self.settings_file, ("plugins", "load", "paths"), str(plugin), item=True),
            Entry(self.settings_file, ("plugins", "entries", OUR_NAME), switch),
            Entry(self.settings_file, ("mcp", "servers", OUR_NAME), self.mcp_command(launch)),
        ]

    def setup_advice(self) -> str:
        return self._plugin_shut_out() or "If OpenClaw's gateway is running, restart it."

    def _plugin_shut_out(self) -> str:
        plugins = as_table(setting(self.settings_file, "plugins"))
        allowed = as_list(plugins.get("allow")) or [OUR_NAME]
        denied = OUR_NAME not in allowed or OUR_NAME in as_list(plugins.get("deny"))
        if denied or False in (
            plugins.get("enabled"),
            dig(plugins, "entries", OUR_NAME, "enabled"),
        ):
            return f'`plugins` in {self.settings_file} keeps ours out. Allow "{OUR_NAME}" there.'
        return ""

    def hooks_stopped(self, project: Project | None = None) -> str:
        return "" if project else self._plugin_shut_out()

    def block(self, blocked: Sequence[Skill]) -> list[Entry]:
        return [self._disabled(self.switch_names(skill)[0]) for skill in blocked]

    def switch_files(self) -> list[Path]:
        return [self.settings_file]

    def switch_names(self, skill: Skill) -> tuple[str, ...]:
        return (skill.settings_key or self.own_name(skill),)

    def switches_like_ours(self) -> list[Entry]:
        if "config" in as_table(setting(self.settings_file, "plugins", "entries", OUR_NAME)):
            return []
        return list(self.turned_off().values())

    def turned_off(self) -> dict[str, Entry]:
        entries = as_table(setting(self.settings_file, "skills", "entries"))
        return {
            name: self._disabled(name)
            for name, entry in entries.items()
            if dig(entry, "enabled") is False
        }

    def _disabled(self, name: str) -> Entry:
        return Entry(self.settings_file, ("skills", "entries", name, "enabled"), False)

    def load_fault(self) -> str:
        # Our MCP tools are not in its first request: only the plugin tells of dormant skills.
        if setting(self.settings_file, "plugins", "entries", OUR_NAME, "enabled") is not True:
            return f"{self.settings_file} does not load skillmem's plugin. Run `skillmemctl setup`."
        return self._plugin_shut_out()

    def prompt_in(self, payload: Mapping[str, Any]) -> str:
        # After a slash command, its instruction to read the skill comes first.
        return text_at(payload, "prompt").rpartition("\n\nUser request:\n")[2]

    def uses_in(self, event: str, payload: Mapping[str, Any]) -> tuple[Mention, ...]:
        if event != "after_tool" or payload.get("failed"):
            return ()
        tool, cwd = text_at(payload, "tool_name"), text_at(payload, "cwd")
        return self.tool_reads(tool, payload.get("tool_input"), cwd)

    def tool_reads(self, tool: str, arguments: Any, cwd: str) -> tuple[Mention, ...]:
        if tool == "read":
            return file_read(text_at(arguments, "path"), cwd, self.user_home)
        if tool == "exec":
            return shell_reads(text_at(arguments, "command"), cwd, self.user_home)
        return ()

    def listing_size(self, described: Sequence[Skill], dormant: Sequence[Skill]) -> int:
        return sum(
            _MARKUP + len(skill.name) + len(skill.description) + len(skill.path)
            for skill in described
        )

    def capped_size(self, listed: Sequence[Skill], budget: int | None) -> int:
        size = self.listing_size(listed, ())
        if budget is None or size <= budget:
            return size
        # Past the budget, it drops every description, and then entries.
        home = len(str(self.user_home)) - len("~")
        return min(sum(_BARE_MARKUP + len(s.name) + len(s.path) - home for s in listed), budget)

    def listing_budget(self) -> int | None:
        limit = setting(self.settings_file, "skills", "limits", "maxSkillsPromptChars")
        return limit if isinstance(limit, int) else 18_000

    def transcripts(self) -> list[Transcript]:
        paths = self.home.glob("agents/*/agent/openclaw-agent.sqlite")
        # Earlier releases have a file for each session, which gains a suffix when it is reset.
        files = (path for path in self.home.glob("agents/*/sessions/*.jsonl*"))
        earlier = [_Session(path, self) for path in files if path.suffix != ".lock"]
        return [*earlier, *(_Events(path, self) for path in paths)]

    def owns_process(self, name: str, command: Sequence[str]) -> bool:
        return name == "openclaw-agent"


class _Session(JsonLines):
    words: ClassVar[Sequence[bytes]] = (b"SKILL.md",)
    has_header = True

    def __init__(self, path: Path, agent: OpenClaw) -> None:
        super().__init__(path)
        self._agent = agent

    def uses_in(self, row: Any, position: Position) -> Iterator[PastUse]:
        if dig(row, "type") == "session":
            position.session, position.cwd = text_at(row, "id"), text_at(row, "cwd")
        return _reads_in(row, self._agent, position.session, position.cwd)

    def failed(self, use: PastUse, later: bytes) -> bool:
        lines = (line for line in later.split(b"\n") if b'"isError"' in line)
        return use.call in _failed_calls(map(json_or_none, lines))


def _reads_in(row: Any, agent: OpenClaw, session: str, cwd: str) -> Iterator[PastUse]:
    if (at := moment(dig(row, "timestamp"))) is None:
        return
    for call in as_list(dig(row, "message", "content")):
        for mention in agent.tool_reads(text_at(call, "name"), dig(call, "arguments"), cwd):
            yield PastUse(
                mention=mention, at=at, call=text_at(call, "id"), session=session, cwd=cwd
            )


def _failed_calls(rows: Iterable[Any]) -> set[str]:
    return {text_at(row, "message", "toolCallId") for row in rows if dig(row, "message", "isError")}


class _Events(SqliteTable):
    table = "transcript_events"
    row_identity = "session_id || ' ' || seq"
    # Only the latest rows: the time has no index.
    sessions_query = f"""
        SELECT count(DISTINCT session_id) FROM {table}
        WHERE rowid > (SELECT max(rowid) - 10000 FROM {table}) AND created_at >= ?
    """

    def __init__(self, path: Path, agent: OpenClaw) -> None:
        super().__init__(path)
        self._agent = agent

    def page(self, database: sqlite3.Connection, after: int, last: int) -> Page:
        page = Page()
        # The text of a larger row is compressed, and so cannot be searched in the database.
        candidates = f"""
            rowid > ? AND rowid <= ?
            AND CASE WHEN {self.fits("event_json")} THEN instr(event_json, 'SKILL.md') ELSE 1 END
        """
        for session, seq, data in self._rows(database, candidates, after, last):
            row = json_or_none(data) if holds(data, (b"SKILL.md",)) else None
            at = moment(dig(row, "timestamp"))
            calls = [c for c in as_list(dig(row, "message", "content")) if dig(c, "arguments")]
            if at is None or not calls or not isinstance(seq, int):
                continue
            cwd = "".join(text_at(first, "cwd") for first in self._span(database, session, 0, 0))
            following = self._span(database, session, seq + 1, seq + _RESULT_WITHIN)
            failed, uses = _failed_calls(following), _reads_in(row, self._agent, str(session), cwd)
            page.uses += [use for use in uses if use.call not in failed]
        return page

    def _span(self, database: sqlite3.Connection, session: Any, first: int, last: int) -> list[Any]:
        rows = self._rows(database, "session_id = ? AND seq BETWEEN ? AND ?", session, first, last)
        return [json_or_none(data) for _, _, data in rows]

    def _rows(
        self, database: sqlite3.Connection, condition: str, *arguments: object
    ) -> Iterator[tuple[Any, Any, bytes]]:
        query = f"""
            SELECT session_id, seq,
                CASE WHEN {self.fits("event_json")} THEN CAST(event_json AS BLOB) END,
                CASE WHEN {self.fits("event_zstd")} THEN CAST(event_zstd AS BLOB) END
            FROM {self.table} WHERE {condition}
        """
        for session, seq, plain, packed in database.execute(query, arguments):
            yield session, seq, plain or _unpack(packed or b"")


def _unpack(data: bytes) -> bytes:
    import zstandard

    try:
        with zstandard.ZstdDecompressor().stream_reader(data) as stream:
            return stream.read(MAX_ROW_BYTES)
    except zstandard.ZstdError:
        return b""
