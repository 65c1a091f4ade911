"""OpenCode."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, ClassVar

from skillmemd.agents.base import COMMON_REFUSALS, OUR_NAME, SkillsDir, cached_setting, setting
from skillmemd.agents.payloads import (
    SKILL_FILE,
    as_table,
    dig,
    file_read,
    loaded_by_us,
    named,
    subagent,
    text_at,
    typed_slash,
)
from skillmemd.agents.plugins import PLUGIN_EVENTS, plugin_source
from skillmemd.agents.shared_hooks import SharedHooksAgent
from skillmemd.core.wants import Entry, Launch, OwnedFile
from skillmemd.durations import DAY
from skillmemd.json_text import json_or_none
from skillmemd.model import HookKind, Mention, Project, Skill
from skillmemd.transcripts.base import PastUse, Transcript, moment
from skillmemd.transcripts.sqlite import Page, SqliteTable

#: Ends a skill's body wherever OpenCode has put one into the conversation.
_BASE_DIRECTORY = "Base directory for this skill: "
#: The markup around one skill in the listing.
_MARKUP = 97
_PLUGIN = f"plugins/{OUR_NAME}.js"
_OUR_TOOL = f"{OUR_NAME}_load_skill"
#: A tool call that is still open after this long was cut short.
_ABANDONED_AFTER_S = DAY


class OpenCode(SharedHooksAgent):
    name = "opencode"
    title = "OpenCode"
    folder = ".config/opencode"
    home_variable = "XDG_CONFIG_HOME"
    path_variables = ("XDG_DATA_HOME",)
    refuses = COMMON_REFUSALS | {"no-description", "no-name", "duplicate-keys", "encoding"}
    dormant_listing = "name"
    rewrites_list = True
    our_tools_size = 460
    reloads_links = True
    plain_replies = True
    project_instructions = ("AGENTS.md", "CLAUDE.md")
    events: ClassVar[Mapping[str, HookKind]] = {**PLUGIN_EVENTS, "listing_at_start": "listing"}

    @property
    def home(self) -> Path:
        return super().home / "opencode" if self.config.home else super().home

    def look_alikes(self) -> list[Path]:
        return []

    @property
    def settings_file(self) -> Path:
        plain, commented = self.switch_files()
        # It reads both. Preferring the one that we create keeps our entries in one place.
        return commented if commented.exists() and not plain.exists() else plain

    def own_dirs(self) -> list[SkillsDir]:
        others = (self.user_home / ".opencode/skills", self.user_home / ".claude/skills")
        paths = (self.home / "skills", self.home / "skill", *others, self.shared_skills)
        added = [
            folder.path
            for file in self.switch_files()
            for folder in self.added_dirs(file, "skills", "paths")
        ]
        return [SkillsDir(path, nested=True, inside_skills=True) for path in (*paths, *added)]

    def project_dirs(self, root: Path) -> list[SkillsDir]:
        names = (".opencode/skills", ".opencode/skill", ".claude/skills", ".agents/skills")
        return [SkillsDir(root / name, nested=True, inside_skills=True) for name in names]

    def instruction_files(self) -> list[Path]:
        return [self.home / "AGENTS.md", self.user_home / ".claude/CLAUDE.md"]

    def wiring(self, launch: Launch, *, capture: bool) -> list[Entry | OwnedFile]:
        server = {
            "type": "local",
            "command": [*launch.mcp, "--agent", self.program],
            "environment": dict(launch.environment),
            # Also what tells this entry from that of a release which denied dormant skills.
            "enabled": True,
        }
        plugin = plugin_source(self.name_in(_PLUGIN), launch, capture=capture)
        return [
            OwnedFile(self.file(_PLUGIN), plugin),
            Entry(self.settings_file, ("mcp", OUR_NAME), server),
        ]

    def listing_reply(self, descriptions: Mapping[str, str] | None, blocked: list[str]) -> bytes:
        # Not `permission.skill`: the last rule there wins, and `{file:x}` in it is expanded.
        return json.dumps({"descriptions": descriptions, "blocked": blocked}).encode()

    def switches_like_ours(self) -> list[Entry]:
        if "enabled" in as_table(setting(self.settings_file, "mcp", OUR_NAME)):
            return []
        return list(self.turned_off().values())

    def denied_by_pattern(self) -> Callable[[str], bool] | None:
        rules = [rule for file in self.switch_files() for rule in _skill_rules(setting(file))]
        if not any(rule == "deny" and _is_pattern(name) for name, rule in rules):
            return None

        def denies(name: str) -> bool:
            last = (one for one in reversed(rules) if fnmatchcase(name, one[0]))
            pattern, rule = next(last, ("", "allow"))
            return rule == "deny" and _is_pattern(pattern)

        return denies

    def project_rules(self, project: Project) -> list[tuple[str, bool]]:
        names = [f"{inner}opencode.json{c}" for inner in ("", ".opencode/") for c in ("", "c")]
        files = (folder / name for folder in project.folders for name in names)
        rules = (rule for file in files for rule in _skill_rules(cached_setting(file)))
        return [(pattern, rule == "deny") for pattern, rule in rules]

    def turned_off(self) -> dict[str, Entry]:
        return {
            name: Entry(file, ("permission", "skill", name), "deny")
            for file in self.switch_files()
            for name, rule in as_table(setting(file, "permission", "skill")).items()
            if rule == "deny" and not _is_pattern(name)
        }

    def switch_files(self) -> list[Path]:
        return [self.file("opencode.json"), self.file("opencode.jsonc")]

    def load_fault(self) -> str:
        return self.mcp_server_fault(self.settings_file, "mcp")

    def is_warm_up(self, session_id: str) -> bool:
        return session_id.startswith("startup-")

    def prompt_in(self, payload: Mapping[str, Any]) -> str:
        # A slash command arrives as the skill's whole body, which is not what the user asked.
        prompt = text_at(payload, "prompt")
        _, expanded, rest = prompt.partition(_BASE_DIRECTORY)
        return rest.partition("\n\n")[2] if expanded else prompt

    def uses_in(self, event: str, payload: Mapping[str, Any]) -> tuple[Mention, ...]:
        match event, text_at(payload, "tool_name"):
            case "command", _:
                return typed_slash("/" + text_at(payload, "command"))
            case "after_tool", "skill":
                return named(text_at(payload, "tool_input", "name"))
            case "after_tool", "read":
                path = text_at(payload, "tool_input", "filePath")
                return file_read(path, text_at(payload, "cwd"), self.user_home)
        return ()

    def subagents_in(self, event: str, payload: Mapping[str, Any]) -> tuple[Mention, ...]:
        called = event == "after_tool" and payload.get("tool_name") == "task"
        return subagent(text_at(payload, "tool_input", "subagent_type")) if called else ()

    def load_hint(self, skill: Skill, *, listed: bool) -> str:
        return "use the skill tool" if listed else f"call {_OUR_TOOL}"

    def listing_size(self, described: Sequence[Skill], dormant: Sequence[Skill]) -> int:
        return sum(
            _MARKUP + len(skill.name) + len(skill.description) + len(skill.path)
            for skill in described
        )

    def shortened_size(self, described: Sequence[Skill], listed: Sequence[Skill]) -> int:
        texts = sum(min(len(skill.description), 300) + 3 for skill in described)
        return texts + super().shortened_size(described, listed)

    def transcripts(self) -> list[Transcript]:
        moved = self.path_in("XDG_DATA_HOME") or os.environ.get("XDG_DATA_HOME")
        usual = self.user_home / ".local/share"
        folders = dict.fromkeys((Path(moved or usual), usual))
        return [_Parts(path) for data in folders for path in data.glob("opencode/opencode*.db")]

    def owns_process(self, name: str, command: Sequence[str]) -> bool:
        serving = {"serve", "web"} & set(command[1:2])
        return name in ("opencode", "opencode.exe", ".opencode") and not serving


def _skill_rules(settings: Any) -> Iterator[tuple[str, Any]]:
    """Each pattern and its verdict, in order. One word stands for `{"*": word}` at any level."""

    def table(value: Any) -> Mapping[str, Any]:
        return {"*": value} if isinstance(value, str) else as_table(value)

    if dig(settings, "tools", "skill") is False:
        yield "*", "deny"
    for tool, rules in table(dig(settings, "permission")).items():
        if fnmatchcase("skill", tool):
            yield from ((name.replace("[", "[[]"), rule) for name, rule in table(rules).items())


def _is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def _was_copied(database: sqlite3.Connection, part: int) -> bool:
    """Whether a fork took this part over: its message is then older than its session."""
    query = """
        SELECT json_extract(message.data, '$.time.created') < session.time_created
        FROM part JOIN message ON message.id = message_id
        JOIN session ON session.id = part.session_id WHERE part.rowid = ?
    """
    with suppress(sqlite3.OperationalError):
        return database.execute(query, (part,)).fetchall() == [(1,)]
    return False


class _Parts(SqliteTable):
    table = "part"
    row_identity = "id"
    sessions_query = "SELECT count(*) FROM session WHERE time_updated >= ? AND parent_id IS NULL"

    def page(self, database: sqlite3.Connection, after: int, last: int) -> Page:
        page, written = Page(), self.path.stat().st_mtime
        query = f"""
            SELECT part.rowid, part.id, session_id, part.time_created, directory, CAST(data AS TEXT)
            FROM part LEFT JOIN session ON session.id = session_id
            WHERE part.rowid > ? AND part.rowid <= ? AND CASE WHEN {self.fits("data")}
                THEN instr(data, 'skill"') OR instr(data, '"subagent_type"') OR instr(data, ?) END
        """
        rows = database.execute(query, (after, last, _BASE_DIRECTORY))
        for number, part_id, session, created, cwd, text in rows:
            part = as_table(json_or_none(text))
            at = moment(dig(part, "state", "time", "end")) or moment(created)
            if at is None:
                continue
            still_open = dig(part, "state", "status") in ("pending", "running")
            if still_open and at > written - _ABANDONED_AFTER_S:
                page.unfinished.append(number)
            # A forked session has new ids for its parts, and the old ones for its calls.
            call = text_at(part, "callID") or str(part_id)
            page.uses += [
                PastUse(mention=mention, at=at, call=call, session=str(session), cwd=str(cwd or ""))
                for mention in self._mentions(part)
                if mention.trigger != "slash" or not _was_copied(database, number)
            ]
        return page

    @staticmethod
    def _mentions(part: Mapping[str, Any]) -> tuple[Mention, ...]:
        if part.get("type") == "text" and not part.get("synthetic"):
            _, expanded, rest = text_at(part, "text").rpartition(_BASE_DIRECTORY)
            folder = rest.partition("\n")[0]
            # By name too, since the folder may have moved since.
            mention = Mention(os.path.basename(folder), os.path.join(folder, SKILL_FILE), "slash")
            return (mention,) if expanded else ()
        if dig(part, "state", "status") != "completed":
            return ()
        arguments = dig(part, "state", "input")
        if part.get("tool") == _OUR_TOOL:
            return loaded_by_us(arguments)
        if part.get("tool") == "task":
            return subagent(text_at(arguments, "subagent_type"))
        return named(text_at(arguments, "name")) if part.get("tool") == "skill" else ()
