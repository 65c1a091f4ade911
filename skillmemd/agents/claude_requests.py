"""What a transcript of Claude Code records of a session's first request. Only sizes are kept."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from skillmemd.agents.base import OUR_NAME
from skillmemd.agents.extras import FirstRequest
from skillmemd.agents.payloads import as_list, dig, text_at
from skillmemd.json_text import json_or_none
from skillmemd.stamps import Stamp
from skillmemd.transcripts.base import moment

#: The rows that matter come first, behind at most a long prompt.
_HEAD_BYTES = 2 << 20
_KINDS = re.compile(
    rb'"type": ?"(?:skill_listing|agent_listing_delta|hook_success|mcp_instructions_delta|model)"'
)
#: The models with a window of 200,000 tokens, unless `[1m]` follows the name.
_SMALL_WINDOW = re.compile(r"haiku|claude-3|(?:sonnet|opus)-4(?:-[015])?(?:[-@]\d{8}|$)")
_SMALL_LISTING = 8000


def sessions_in(projects: Path) -> list[tuple[float, str]]:
    """Subagents' transcripts lie deeper, and are no sessions."""
    found = []
    for folder in _entries(str(projects)):
        for file in _entries(folder.path):
            with suppress(OSError):
                if file.name.endswith(".jsonl") and file.is_file():
                    found.append((file.stat().st_mtime, file.path))
    return found


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []


@lru_cache(maxsize=256)
def folder_of(path: str) -> str:
    """Where the session began."""
    folders = (text_at(json_or_none(line), "cwd") for line in _head(path) if b'"cwd"' in line)
    return next(filter(None, folders), "")


def first_request(path: str) -> FirstRequest | None:
    return _first_request(path, Stamp.of(path))


@lru_cache(maxsize=128)
def _first_request(path: str, stamp: Stamp) -> FirstRequest | None:
    model, our_text = "", None
    subagents: dict[str, int] = {}
    listing: Any = None
    lines = (line for line in _head(path) if _KINDS.search(line))
    for row in map(json_or_none, lines):
        part = dig(row, "attachment")
        match text_at(part, "type"):
            case "model":
                model = model or text_at(part, "identity", "modelId")
            case "hook_success" if "/hook.py" in text_at(part, "command"):
                reply = json_or_none(text_at(part, "stdout").encode(errors="replace"))
                if text_at(part, "hookEvent") == "SessionStart":
                    our_text = len(text_at(reply, "hookSpecificOutput", "additionalContext"))
            case "mcp_instructions_delta" if OUR_NAME in as_list(dig(part, "addedNames")):
                our_text = our_text or 0
            case "agent_listing_delta" if not subagents:
                pairs = zip(_texts(part, "addedTypes"), _texts(part, "addedLines"), strict=False)
                subagents = {name: len(line) + 1 for name, line in pairs}
            case "skill_listing" if not listing and dig(part, "isInitial") is not False:
                listing = row
        if listing and subagents:
            break
    content, at = text_at(listing, "attachment", "content"), moment(dig(listing, "timestamp"))
    skills = _entry_sizes(content, _texts(dig(listing, "attachment"), "names"))
    if not (skills and at):
        return None
    described = frozenset(name for name, size in skills.items() if size > len(f"- {name}\n"))
    if model:
        small = bool(_SMALL_WINDOW.search(model)) and "[1m]" not in model
    else:
        # Older versions name no model. A list that lost descriptions within this size tells.
        cut = len(skills) - len(described) > len(skills) // 4
        small = our_text is None and cut and len(content) <= _SMALL_LISTING * 3 // 2
    return FirstRequest(at, text_at(listing, "cwd"), small, skills, subagents, described, our_text)


def _head(path: str) -> Iterator[bytes]:
    with suppress(OSError), open(path, "rb") as file:
        left = _HEAD_BYTES
        while left > 0 and (line := file.readline(left)):
            left -= len(line)
            yield line


def _texts(part: Any, key: str) -> list[str]:
    return [text for text in as_list(dig(part, key)) if isinstance(text, str)]


def _entry_sizes(content: str, names: list[str]) -> dict[str, int]:
    """A description may have lines that look like entries, so `names` says where each begins."""
    text, starts, at = f"\n{content}\n", {}, 0
    for name in names:
        places = (text.find(f"\n- {name}{end}", at, at + 20_000) for end in (":", "\n", " ("))
        if found := [place for place in places if place >= 0]:
            starts[name] = min(found)
            at = starts[name] + 1
    ends = [*list(starts.values())[1:], len(text) - 1]
    return {name: end - start for (name, start), end in zip(starts.items(), ends, strict=False)}
