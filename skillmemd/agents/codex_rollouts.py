"""Codex's transcripts, which it calls rollouts, as its releases have written them."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import unquote

from skillmemd.agents.base import OUR_NAME
from skillmemd.agents.payloads import (
    as_list,
    as_table,
    dig,
    file_read,
    files_read,
    loaded_by_us,
    shell_reads,
    subagent,
    text_at,
)
from skillmemd.context.root import remote_identity
from skillmemd.json_text import json_or_none
from skillmemd.model import Mention
from skillmemd.transcripts.base import PastUse, Position, moment
from skillmemd.transcripts.jsonl import JsonLines, holds

_NAMED_SKILL = re.compile(r"<skill>\s*<name>([^<]*)</name>\s*(?:<path>([^<]*)</path>)?")
_SHELLS = ("exec_command", "shell", "shell_command", "container.exec")
#: In code mode, the model writes JavaScript that calls the shell.
_SCRIPTED = re.compile(r"""\b(?:cmd|command)["']?\s*:\s*("(?:[^"\\]|\\.)*+"|'[^']*+'|`[^`]*+`)""")
#: How a call's output begins, before the command's own, if it printed no skill.
_FAILURE = re.compile(
    rb'"output": ?"(?:(?:(?:Chunk ID|Wall time|Command): [^\\]*\\n)*'
    rb"(?:Process exited with code|Exit code:) -?[1-9]"
    rb"|(?:\w+ )?(?:command )?(?:aborted|rejected|failed))"
    rb'|\\"metadata\\": ?\{\\"exit_code\\": ?-?[1-9]'
)
_TIMED_ID = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f-]{21}")
#: A fork writes its ancestors' rows in one go, with no pause as long as this.
_PAUSE_S = 2.0
_MOST_ANCESTORS = 100


class Rollout(JsonLines):
    words: ClassVar[Sequence[bytes]] = (b"SKILL.md", b'"<skill>', b'load_skill"', b'spawn_agent"')
    has_header = True

    def __init__(self, path: Path, user_home: Path) -> None:
        super().__init__(path)
        self._user_home = user_home

    def words_at(self, position: Position) -> Sequence[bytes]:
        more = (b'"session_meta"', b'"turn_context"', b'"task_started"')
        return (*self.words, *more) if position.copying_at else self.words

    def worth_parsing(self, line: bytes) -> bool:
        # Each session has long rows that list every skill's file.
        kinds = (b'_call"', b'"item_completed"', b'"<skill>', b'"session_meta"', b'"turn_id"')
        return holds(line, kinds)

    def uses_in(self, row: Any, position: Position) -> Iterator[PastUse]:
        payload, at = as_table(dig(row, "payload")), moment(dig(row, "timestamp"))
        _follow_sessions(text_at(row, "type"), payload, at or 0, position)
        if at is None:
            return
        mentions = [*self._named(payload), *self._completed(payload, position.cwd)]
        # Where rows are numbered, each command and MCP call has an `item_completed` too.
        called = self._called(payload, position.cwd)
        mentions += [one for one in called if one.is_subagent or "ordinal" not in row]
        call = text_at(payload, "item", "id") or text_at(payload, "call_id")
        first_at = moment(payload.get("completed_at_ms")) or _created(payload)
        copied = bool(position.copying_at and not first_at)
        for mention in mentions:
            yield PastUse(
                mention=mention,
                at=first_at if first_at and position.copying_at else at,
                call=call or text_at(payload, "id"),
                session=position.session,
                cwd=position.cwd,
                first_at=first_at,
                copied_from=position.ancestors if copied else (),
                remote=position.remote,
            )

    def failed(self, use: PastUse, later: bytes) -> bool:
        if use.first_at or not use.call:
            return False
        quoted = f'"{use.call}"'.encode(errors="replace")
        # An `item_completed` speaks for its call. A row may be cut short, so none is parsed.
        return any(
            _FAILURE.search(line) or (b'"item_completed"' in line and b'"parsed_cmd"' in line)
            for line in later.split(b"\n")
            if quoted in line
        )

    @staticmethod
    def _named(payload: Mapping[str, Any]) -> Iterator[Mention]:
        for block in as_list(payload.get("content")) if payload.get("role") == "user" else ():
            if found := _NAMED_SKILL.match(text_at(block, "text")):
                yield Mention(found[1], found[2] or "", "slash")

    def _completed(self, payload: Mapping[str, Any], cwd: str) -> Iterator[Mention]:
        item = as_table(payload.get("item"))
        succeeded = item.get("status", "completed") == "completed" and not item.get("exit_code")
        if payload.get("type") != "item_completed" or not succeeded:
            return
        if (item.get("server"), item.get("tool")) == (OUR_NAME, "load_skill"):
            yield from loaded_by_us(item.get("arguments"))
        folder = unquote(text_at(item, "cwd").removeprefix("file://")) or cwd
        paths = [
            text_at(part, "path")
            for part in as_list(item.get("parsed_cmd"))
            if dig(part, "type") == "read"
        ]
        yield from files_read(paths, folder, self._user_home)

    def _called(self, payload: Mapping[str, Any], cwd: str) -> tuple[Mention, ...]:
        tool, arguments = text_at(payload, "name"), json_or_none(text_at(payload, "arguments"))
        match text_at(payload, "type"):
            case "local_shell_call":
                return self._shell_reads(payload.get("action"), cwd)
            case "custom_tool_call" if tool == "exec":
                quoted = _SCRIPTED.findall(text_at(payload, "input"))
                commands = (str(json_or_none(text) or text[1:-1]) for text in quoted)
                return shell_reads("\n".join(commands), cwd, self._user_home)
            case "function_call" if tool in _SHELLS:
                return self._shell_reads(arguments, cwd)
            case "function_call" if tool == "read_file":
                return file_read(text_at(arguments, "file_path"), cwd, self._user_home)
            case "function_call" if tool == "spawn_agent":
                return subagent(text_at(arguments, "agent_type"))
            case "function_call" if tool.endswith("load_skill"):
                if OUR_NAME in text_at(payload, "namespace") + tool:
                    return loaded_by_us(arguments)
        return ()

    def _shell_reads(self, arguments: Any, cwd: str) -> tuple[Mention, ...]:
        command = dig(arguments, "cmd") or dig(arguments, "command")
        text = command if isinstance(command, str) else shlex.join(map(str, as_list(command)))
        folder = text_at(arguments, "workdir") or text_at(arguments, "working_directory")
        return shell_reads(text, str(Path(cwd, folder)), self._user_home)


def _follow_sessions(kind: str, payload: Mapping[str, Any], at: float, position: Position) -> None:
    """Note whose rollout this is and, in a fork, where the rows of its ancestors end."""
    if kind == "session_meta" and not position.session:
        position.session, position.cwd = text_at(payload, "id"), text_at(payload, "cwd")
        position.remote = remote_identity(text_at(payload, "git", "repository_url")[:2048])
        if parent := text_at(payload, "forked_from_id"):
            position.ancestors, position.copying_at = (parent,), at
    elif position.copying_at:
        # The ids of turns and sessions begin with their time, which a copy leaves as it was.
        turn, fork = _TIMED_ID.match(text_at(payload, "turn_id")), _TIMED_ID.match(position.session)
        own = turn.groups() >= fork.groups() if turn and fork else None
        if own or (own is None and at - position.copying_at > _PAUSE_S):
            position.ancestors, position.copying_at = (), 0
            return
        position.copying_at = max(position.copying_at, at)
        if kind == "session_meta":
            ancestors = dict.fromkeys((*position.ancestors, text_at(payload, "id")))
            position.ancestors = tuple(ancestors)[:_MOST_ANCESTORS]


def _created(payload: Mapping[str, Any]) -> float | None:
    seconds = dig(payload, "internal_chat_message_metadata_passthrough", "create_time")
    return moment(seconds * 1000) if isinstance(seconds, float) else None
