"""The tools that find, load and rate skills."""

from typing import Any

from skillmemd.mcp_tool import Caller, Tool
from skillmemd.routing.wording import inert

_RESULTS = 8
_TEXT = {"type": "string"}


def tools() -> list[Tool]:
    stars = {"type": "integer", "minimum": 1, "maximum": 5}
    return [
        Tool(
            "search_skills",
            "Find skills for a task, unlisted ones too.",
            _schema(query=_TEXT),
            _search,
            read_only=True,
        ),
        Tool(
            "load_skill",
            "Get a skill's instructions, or a file in its folder.",
            _schema(name=_TEXT, file=_TEXT, optional="file"),
            _load,
            read_only=True,
        ),
        Tool(
            "rate_skill",
            "Rate how well a skill helped.",
            _schema(name=_TEXT, rating=stars, reason=_TEXT, optional="reason"),
            _rate,
        ),
    ]


def _schema(*, optional: str = "", **properties: object) -> dict[str, Any]:
    required = [name for name in properties if name != optional]
    return {"type": "object", "properties": properties, "required": required}


async def _search(caller: Caller, arguments: dict[str, Any]) -> str:
    query = arguments["query"]
    rows = await caller.ask(
        "search",
        dir=caller.dir,
        query=query,
        limit=_RESULTS,
        for_model=True,
    )
    if not rows:
        return "No skill matches. Try other words, or carry on without one."
    lines = (inert(f"- {row['skill_ref']}: {row['description']}") for row in rows)
    return "\n".join(("Best first. load_skill gives a skill's instructions.", *lines))


async def _load(caller: Caller, arguments: dict[str, Any]) -> str:
    name, file = arguments["name"], arguments.get("file")
    loaded = await caller.ask(
        "load_skill",
        dir=caller.dir,
        name=name,
        file=file,
        agent=caller.agent,
        session=caller.session,
    )
    text: str = loaded["text"]
    if loaded["files"]:
        names = ", ".join(loaded["files"])
        files = f"Files in {loaded['folder']}, which load_skill gives by `file`: {names}"
        text += f"\n\n{inert(files)}"
    return "\n\n".join(filter(None, (text, loaded["calls_for"])))


async def _rate(caller: Caller, arguments: dict[str, Any]) -> str:
    signal = await caller.ask(
        "rate_skill",
        name=arguments["name"],
        rating=int(arguments["rating"]),
        reason=arguments.get("reason"),
        agent=caller.agent,
        dir=caller.dir,
    )
    return inert(f"Noted for {signal['skill_ref']}.")
