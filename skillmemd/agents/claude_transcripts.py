"""Claude Code's transcripts, as its releases have written them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from skillmemd.agents.base import OUR_NAME
from skillmemd.agents.payloads import (
    as_list,
    as_table,
    dig,
    loaded_by_us,
    named,
    subagent,
    text_at,
    typed_slash,
)
from skillmemd.json_text import json_or_none
from skillmemd.model import Mention
from skillmemd.transcripts.base import PastUse, Position, moment
from skillmemd.transcripts.jsonl import JsonLines, holds

_COMMAND = re.compile(
    r"\s*(?:<command-message>[^<]*</command-message>\s*)?<command-name>/?([^<]+)</command-name>"
)


class ClaudeTranscript(JsonLines):
    words: ClassVar[Sequence[bytes]] = (
        b'"Skill"',
        b"<command-name>",
        b'_load_skill"',
        b'"subagent_type"',
    )

    def worth_parsing(self, line: bytes) -> bool:
        # Each session also has long rows that only describe the tools.
        return holds(line, (b'"tool_use"', b"<command-name>"))

    def uses_in(self, row: Any, position: Position) -> Iterator[PastUse]:
        row = _unwrapped(row)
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
                # Early releases call it `command`.
                return named(text_at(block, "input", "skill") or text_at(block, "input", "command"))
            if block.get("name") in ("Agent", "Task"):
                return subagent(text_at(block, "input", "subagent_type"))
            if block.get("name") == mcp_tool_name("load_skill"):
                return loaded_by_us(block.get("input"))
        return ()

    def failed(self, use: PastUse, later: bytes) -> bool:
        if b'"is_error"' not in later:
            return False
        rows = (json_or_none(line) for line in later.split(b"\n") if b'"is_error"' in line)
        return any(
            dig(block, "tool_use_id") == use.call and dig(block, "is_error")
            for row in map(_unwrapped, rows)
            for block in as_list(dig(row, "message", "content"))
        )


def _unwrapped(row: Any) -> Any:
    """Some releases keep a subagent's rows only inside those that report its progress."""
    while dig(row, "type") == "progress" and (inner := as_table(dig(row, "data", "message"))):
        row = {**row, "data": None, **inner}
    return row


def mcp_tool_name(tool: str) -> str:
    return f"mcp__{OUR_NAME}__{tool}"
