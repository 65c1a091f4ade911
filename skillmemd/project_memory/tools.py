"""The tools by which an agent reads and adds to a project's memory."""

from typing import Any

from skillmemd.errors import BadRequest
from skillmemd.mcp_tool import Caller, Tool
from skillmemd.project_memory.quoting import as_notes

#: The most characters of a file in one answer.
_PAGE = 20_000
_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}


async def tools(caller: Caller) -> list[Tool]:
    if not await caller.ask("memory_on", dir=caller.dir):
        return []
    return [
        Tool(
            "memory_read",
            "Search this project's memory by query, or read a file of it (default state.md).",
            _schema(query=_TEXT, file=_TEXT, offset={"type": "integer", "minimum": 0}),
            _read,
            read_only=True,
        ),
        Tool(
            "memory_update_state",
            "Edit state.md. overview, active and status (by sub-project) replace; threads, "
            "decisions and shifts add lines; resolve and reword quote existing lines.",
            _schema(
                overview=_TEXT,
                active=_TEXTS,
                threads=_TEXTS,
                decisions=_TEXTS,
                shifts=_TEXTS,
                resolve=_TEXTS,
                reword={"type": "array", "items": _schema("old", "new", old=_TEXT, new=_TEXT)},
                status={"type": "object", "additionalProperties": _TEXT},
            ),
            lambda caller, given: _written("memory_update_state", caller, given),
        ),
        Tool(
            "memory_knowledge",
            "Record a decision or solution under a topic; reason says why the approach before it "
            "was dropped. Or archive the topic, merge sources into it, or split the quoted parts "
            "of one source off into it.",
            _schema(
                "topic",
                topic=_TEXT,
                approach=_TEXT,
                reason=_TEXT,
                context=_TEXT,
                sub_project=_TEXT,
                action={"type": "string", "enum": ["record", "archive", "merge", "split"]},
                sources=_TEXTS,
                parts=_TEXTS,
            ),
            lambda caller, given: _written("memory_knowledge", caller, given),
        ),
        Tool(
            "memory_describe",
            "Say in the project map what a file or folder does.",
            _schema("path", "description", path=_TEXT, description=_TEXT, usage=_TEXT),
            lambda caller, given: _written("memory_describe", caller, given),
        ),
        Tool(
            "memory_log",
            "Log a finished task in 1-3 sentences, after its last edit.",
            _schema("summary", summary=_TEXT, sub_project=_TEXT),
            _log,
        ),
    ]


def _schema(*required: str, **properties: object) -> dict[str, Any]:
    # A misspelt argument must be an error: ignored, it would lose what the agent meant to keep.
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | {"required": list(required)} if required else schema


async def _read(caller: Caller, given: dict[str, Any]) -> str:
    if query := given.get("query"):
        hits = await caller.ask("memory_search", dir=caller.dir, query=query)
        found = (f"{hit['file']}:{hit['line']} [{hit['heading']}] {hit['text']}" for hit in hits)
        return as_notes("", "\n".join(found)) if hits else "No note has those words."
    shown = await caller.ask("memory_show", dir=caller.dir, file=given.get("file"))
    start = int(given.get("offset", 0))
    if start > len(shown["text"]):
        raise BadRequest(f"The file has {len(shown['text'])} characters. Give a smaller offset.")
    lines = [as_notes(shown["file"], shown["text"][start : start + _PAGE])]
    if start + _PAGE < len(shown["text"]):
        lines.append(f"There is more, from offset {start + _PAGE}.")
    if not given.get("file"):
        lines.append(f"Files: {', '.join(shown['files'][:60])}")
    return "\n".join(lines)


async def _written(op: str, caller: Caller, given: dict[str, Any]) -> str:
    written = await caller.ask(op, dir=caller.dir, **given)
    return "\n".join([f"Saved in .memory/{written['file']}.", *written["notes"]])


async def _log(caller: Caller, given: dict[str, Any]) -> str:
    cycled = await caller.ask("memory_cycle", dir=caller.dir, **given)
    done = f"Logged task {cycled['task']}." if cycled["counted"] else "There was nothing to log."
    restored = "Threads that had vanished unresolved are back in state.md."
    return "\n".join([done, *[restored] * bool(cycled["restored"]), *cycled["notes"]])
