"""The tools that find, load and rate skills."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec import to_builtins

from skillmemctl.client import call
from skillmemctl.mcp.tool import Caller, Tool
from skillmemd.errors import DaemonDown, SkillmemError
from skillmemd.paths import Paths
from skillmemd.routing.wording import inert

if TYPE_CHECKING:
    from skillmemd.routing.fallback import Fallback

_RESULTS = 8
_DAEMON_WAIT_S = 20
_TEXT = {"type": "string"}


def tools(caller: Caller) -> list[Tool]:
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


def _search(caller: Caller, arguments: dict[str, Any]) -> str:
    query = arguments["query"]
    rows = _ask(
        caller,
        lambda fallback: fallback.search(query, _RESULTS),
        "search",
        query=query,
        limit=_RESULTS,
        for_model=True,
    )
    if not rows:
        return "No skill matches. Try other words, or carry on without one."
    lines = (inert(f"- {row['skill_ref']}: {row['description']}") for row in rows)
    return "\n".join(("Best first. load_skill gives a skill's instructions.", *lines))


def _load(caller: Caller, arguments: dict[str, Any]) -> str:
    name, file = arguments["name"], arguments.get("file")
    loaded = _ask(
        caller,
        lambda fallback: fallback.load(name, file),
        "load_skill",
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
    return text


def _rate(caller: Caller, arguments: dict[str, Any]) -> str:
    signal = call(
        "rate_skill",
        timeout=_DAEMON_WAIT_S,
        name=arguments["name"],
        rating=int(arguments["rating"]),
        reason=arguments.get("reason"),
        agent=caller.agent,
        dir=caller.dir,
    )
    return inert(f"Noted for {signal['skill_ref']}.")


def _ask(caller: Caller, instead: "Callable[[Fallback], object]", op: str, **arguments: Any) -> Any:
    """The daemon's answer or, if it is dead or hung, the same from its last catalog."""
    try:
        return call(op, timeout=_DAEMON_WAIT_S, dir=caller.dir, **arguments)
    except SkillmemError as error:
        if error.code not in (DaemonDown.code, "timeout"):
            raise
    from skillmemd.routing.fallback import Fallback

    return to_builtins(instead(Fallback(Paths.from_environment(), caller.dir)))
